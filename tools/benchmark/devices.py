"""Each kind of model step on this machine's best device, and on two of its cores.

The weights are random and of the default models' shapes, so nothing is downloaded and every text runs its full length.
"""

from collections.abc import Callable, Iterator
from pathlib import Path

import torch

from advcommon.attribution import gradients
from advcommon.config import Attribution, Shared, Training
from advcommon.models.device import choose_runtime
from advcommon.models.references import find_model
from advcommon.models.runtime import Runtime
from advcommon.models.transformer import TransformerClassifier
from advcommon.records import Row
from advcommon.tables.read import read_table
from benchmark.timing import cold_cache, timed
from natadv.config import Generator, Prompting
from natadv.generators.prompted.writers import Prompt, sample_lines
from natadv.generators.tuned import prompts
from natadv.generators.tuned.training import fit_generator
from random_models import REVIEWS, random_model

SMOLLM = {"hidden_size": 960, "num_hidden_layers": 32, "num_attention_heads": 15, "num_key_value_heads": 5}
SMOLLM |= {"intermediate_size": 2560, "vocab_size": 900}


def devices(_: Path) -> Iterator[Row]:
    """Each step runs once untimed, which loads its model."""
    texts = [f"{row['text']} {copy}" for copy in range(4) for row in read_table(REVIEWS).rows]
    classifier = find_model(random_model(Path("classifier"), "roberta", "SequenceClassification", tiny=False))
    writer = find_model(random_model(Path("writer"), "llama", "CausalLM", False, **SMOLLM))
    base = find_model(random_model(Path("base"), "gpt2", "CausalLM", tiny=False, n_layer=6))
    cues, examples = ("Text:",) * 16, [(prompts.Prompt(None, (), 0, 1), text) for text in texts]
    asked = [Prompt("Write.", " ".join(texts[n : n + 7]), cues, cues, ("good",) * 16, {}) for n in range(4)]

    def target(runtime: Runtime) -> TransformerClassifier:
        return TransformerClassifier(classifier, runtime, ("a", "b"))

    def train(runtime: Runtime) -> None:
        with cold_cache():
            fit_generator(examples, ["a", "b"], base, Generator(training=Training(epochs=1, batch_size=32)), runtime, 0)

    steps: dict[str, Callable[[Runtime], object]] = {
        f"verdicts on {len(texts)} texts": lambda each: target(each.exact).probabilities(texts),
        "IG on 64 texts": lambda each: gradients.explain(texts[:64], [0] * 64, target(each), Attribution(settle=False)),
        "64 prompted texts": lambda each: sample_lines(asked, writer, each, Prompting(tokens=20), 0),
        f"an epoch on {len(texts)} texts": train,
    }
    best, cpu = (choose_runtime(Shared(device=device)) for device in ("auto", "cpu"))
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    for name, step in steps.items():
        ours, theirs = ([timed(lambda: step(each))[1] for _ in range(2)][1] for each in (best, cpu))  # noqa: B023
        device = torch.cuda.get_device_name() if best.device == "cuda" else best.device
        yield {"work": name, "device": device, "peer": f"two cores, {cpu.precision}", "ours": ours, "theirs": theirs}
    torch.set_num_threads(threads)
