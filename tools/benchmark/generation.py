"""The generator's training and decoding against the stock `Trainer` and `generate`."""

import random
from collections.abc import Iterator
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, DataCollatorForSeq2Seq, Trainer, TrainingArguments

from advcommon.execution.shards import chunks
from advcommon.models.batching import pad
from advcommon.models.device import choose_runtime
from advcommon.models.references import find_model
from advcommon.models.runtime import Runtime
from advcommon.records import Row
from advcommon.text import words
from benchmark.attribution import TASKS
from benchmark.timing import Operations, cold_cache, timed
from natadv.config import Config
from natadv.data.datasets import load_dataset
from natadv.data.examples import written
from natadv.data.splits import shuffled
from natadv.generators.tuned.decoding import Request, decode
from natadv.generators.tuned.prompts import Prompt, encode
from natadv.generators.tuned.training import DEV_SHARE, fit_generator, mean_loss, training_rows, with_control_tokens

DECODED = 150


def generation(data: Path, task: str, count: int) -> Iterator[Row]:
    """The same rows, model, epochs, batch size, learning rate and precision. Keys are random, which costs the same."""
    config, draw = Config(), random.Random(0)
    rows = [
        e
        for e in shuffled(load_dataset([data / TASKS[task][0]], config).labelled, 0)
        if 3 <= len(words(written(e.text))) <= 30
    ][:count]
    labels, examples = sorted({str(e.label) for e in rows}), []
    for row in rows:
        own = words(written(row.text))
        keys = tuple(draw.sample(own, max(1, len(own) // 5)))
        examples.append(
            (
                Prompt(None if isinstance(row.text, str) else row.text[0], keys, None, labels.index(str(row.label))),
                written(row.text),
            )
        )
    base = find_model(config.generator.model)
    usual = choose_runtime(config)
    runtime = usual.exact
    settings = config.generator.training
    start, tokenizer = with_control_tokens(base, labels, Runtime(), 0)
    model = AutoModelForCausalLM.from_pretrained(base.name)
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    model.load_state_dict(start.state_dict())
    encoded, held = training_rows(examples, tokenizer), max(1, round(DEV_SHARE * count))
    tokenizer.pad_token, losses = tokenizer.eos_token, []
    trainer = Trainer(
        model,
        TrainingArguments(
            "stock",
            num_train_epochs=settings.epochs,
            per_device_train_batch_size=settings.batch_size,
            learning_rate=settings.learning_rate,
            warmup_steps=0.06,
            save_strategy="no",
            report_to=[],
            disable_tqdm=True,
            use_cpu=runtime.device == "cpu",
        ),
        DataCollatorForSeq2Seq(tokenizer),
        [{"input_ids": ids, "labels": [-100] * index + ids[index:]} for ids, index in encoded[held:]],
    )
    theirs = timed(trainer.train)[1]
    with torch.no_grad():
        losses.append(mean_loss(model.eval(), encoded[:held], Runtime()))
    with cold_cache():
        with Operations() as operations:
            (tuned, history), ours = timed(lambda: fit_generator(examples, labels, base, config.generator, runtime, 0))
        quicker = ours  # at one precision, a second fit would only read the cache
        if usual != runtime:
            quicker = timed(lambda: fit_generator(examples, labels, base, config.generator, usual, 0))[1]
        result: Row = {
            "work": f"generator training, {task}",
            "peer": "Trainer",
            "ours": ours,
            "theirs": theirs,
            "rows": count,
            "at_usual_precision": quicker,
        }
        yield result | {"dev_loss": [min(history["dev_loss"]), *losses], "gflops": operations.rate(ours)}
        requests = [
            Request(prompt, (prompt.label + 1) % len(labels), index)
            for index, (prompt, _) in enumerate(examples[:DECODED])
        ]
        plain = config.decoding.model_copy(update={"guidance": 0})
        model = AutoModelForCausalLM.from_pretrained(tuned.name).to(runtime.device)
        decode(requests[:2], [], tuned, runtime, plain, 0)  # neither side is timed loading
        with Operations() as operations:
            ours = timed(lambda: decode(requests, [], tuned, runtime, plain, 0))[1]
        guided = timed(lambda: decode(requests, [], tuned, runtime, config.decoding, 0))[1]
        decode(requests[:2], [], tuned, usual, plain, 0)
        quicker = timed(lambda: decode(requests, [], tuned, usual, plain, 0))[1]
    options = {
        "do_sample": True,
        "top_k": plain.top_k,
        "temperature": plain.temperature,
        "pad_token_id": tokenizer.eos_token_id,
    }
    batches = [
        pad(part, tokenizer.eos_token_id, runtime.device, left=True)
        for part in chunks(encode([r.prompt for r in requests], tokenizer), 50)
    ]
    theirs = timed(
        lambda: [
            model.generate(ids, attention_mask=mask, max_new_tokens=plain.tokens, **options) for ids, mask in batches
        ]
    )[1]
    yield {
        "work": f"decoding, {task}",
        "peer": "generate",
        "ours": ours,
        "theirs": theirs,
        "with_guidance": guided,
        "at_usual_precision": quicker,
        "gflops": operations.rate(ours),
    }
