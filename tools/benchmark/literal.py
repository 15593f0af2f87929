"""MA-PLAG to the letter, on stock transformers: whole sentences decoded, and every masked copy under every class."""

import time
from collections.abc import Sequence

import torch
from transformers import AutoModelForMaskedLM, AutoModelForSeq2SeqLM, AutoTokenizer

from maplag.rewriting.phrases import Gap

FILLS, TOP_K, LONGER = 10, 50, 3


@torch.inference_mode()
def literal_seconds(gaps: Sequence[Gap], classes: int) -> float:
    """Seconds to decode and filter these phrases. Fitting is left out: an untuned filter costs the same to run."""
    bart = AutoModelForSeq2SeqLM.from_pretrained("facebook/bart-base").eval()
    roberta = AutoModelForMaskedLM.from_pretrained("FacebookAI/roberta-base").eval()
    tokenizer = AutoTokenizer.from_pretrained("FacebookAI/roberta-base")  # BART has the same vocabulary
    torch.manual_seed(0)
    started = time.perf_counter()
    for gap in gaps:
        left, right = gap.context(None)
        source = tokenizer(f"{left}<mask>{right}", return_tensors="pt")
        before, after = len(tokenizer.tokenize(left.rstrip())), len(tokenizer.tokenize(right))
        limit = before + after + len(tokenizer.tokenize(gap.phrase)) + LONGER + 4
        copies = []
        for output in bart.generate(
            **source, do_sample=True, top_k=TOP_K, num_beams=1, num_return_sequences=FILLS, max_length=limit
        ):
            ids = tokenizer(tokenizer.decode(output, skip_special_tokens=True)).input_ids
            copies += [
                [*ids[:index], tokenizer.mask_token_id, *ids[index + 1 :]]
                for index in range(1 + before, len(ids) - 1 - after)
            ]
        for label in range(classes if copies else 0):
            batch = tokenizer.pad(
                {"input_ids": [[ids[0], 100 + label, *ids[1:]] for ids in copies]}, return_tensors="pt"
            )
            for ids, mask in zip(batch.input_ids.split(32), batch.attention_mask.split(32), strict=True):
                roberta(ids, mask).logits.log_softmax(2)
    return time.perf_counter() - started
