"""Train, dev and test. A rewrite always goes where its source goes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from advcommon.errors import InputError
from maplag.data.essays import Essay

FOLDS = 5


def split_essays(essays: Sequence[Essay], seed: int, fold: int = 0, hold_out: bool = True) -> dict[str, list[Essay]]:
    """One prompt's essays, by their split column, or else 60/20/20 within each score. Each part is shuffled.

    Equal texts stay together. Without `hold_out`, the test fifth is trained on.
    """
    random = np.random.default_rng(seed)
    originals = [essay for essay in essays if not essay.source_id]
    originals = [originals[index] for index in random.permutation(len(originals))]
    given = {essay.split for essay in originals}
    drawn: dict[str, str] = {}
    for essay in sorted(originals, key=lambda essay: essay.scored):
        if essay.split in (None, "train"):
            part = {0: "test", 1: "dev"}.get((len(drawn) + 2 - fold) % FOLDS, "train")
            wanted = part not in given and (part != "test" or (hold_out and given == {None}))
            drawn.setdefault(essay.text, part if wanted else "train")
    where = {essay.id: drawn[essay.text] if essay.split in (None, "train") else str(essay.split) for essay in originals}
    parts: dict[str, list[Essay]] = {"train": [], "dev": [], "test": []}
    for essay in [*originals, *(essay for essay in essays if essay.source_id)]:
        if (part := where.get(essay.source_id or essay.id, "")) == "":
            raise InputError(
                f"Rewrite '{essay.id}' has no scored source '{essay.source_id}' in the data. Pass the whole file."
            )
        parts[part].append(replace(essay, split=part))
    return parts
