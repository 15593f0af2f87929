"""Models with random weights, for tests and for timing a machine that has none of the real ones."""

from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers import ByteLevelBPETokenizer, processors

REVIEWS = Path(__file__).parents[1] / "packages/natadv/natadv/samples/reviews.csv"


def random_model(folder: Path, architecture: str, kind: str, tiny: bool = True, **settings: Any) -> str:
    """Save random weights and a tokenizer learnt from the bundled reviews. Nothing is downloaded."""
    special = {"bos": "<s>", "pad": "<pad>", "eos": "</s>", "unk": "<unk>", "mask": "<mask>"}
    pieces = ByteLevelBPETokenizer(trim_offsets=True)
    pieces.train([str(REVIEWS)], vocab_size=900, special_tokens=list(special.values()), show_progress=False)
    pieces.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    tokens = {f"{role}_token": text for role, text in special.items()} | {"cls_token": "<s>", "sep_token": "</s>"}
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=pieces._tokenizer, **tokens)
    small: dict[str, Any] = {
        "hidden_size": 32,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "intermediate_size": 64,
    }
    small |= {"vocab_size": len(tokenizer), "initializer_range": 0.2}
    ids = {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
    config = transformers.AutoConfig.for_model(architecture, **(small if tiny else {}) | ids | settings)
    torch.manual_seed(0)
    getattr(transformers, f"AutoModelFor{kind}").from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)
