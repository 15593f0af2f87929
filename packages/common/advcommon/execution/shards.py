"""Run a function over fixed shards of rows. This one mechanism gives reuse, resume and scale-out.

A shard's content never depends on what is already cached or on the number of workers, so neither does its result.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar, get_type_hints

import numpy as np
import safetensors.numpy
from pydantic import TypeAdapter

from advcommon import progress
from advcommon.execution import cache, cluster
from advcommon.parts import models_of
from advcommon.records import Text

USUAL_CHARACTERS = 200
Item = TypeVar("Item")
Output = TypeVar("Output")


def chunks(items: Sequence[Item], size: int) -> list[list[Item]]:
    return [list(items[start : start + size]) for start in range(0, len(items), size)]


def text_chunks(items: Sequence[Item], texts: Sequence[Text], size: int, characters: int) -> list[list[Item]]:
    """Chunks that also end once they hold this many characters, so that a kill never loses much work."""
    found, held = list[list[Item]](), characters
    for item, text in zip(items, texts, strict=True):
        if held >= characters or len(found[-1]) == size:
            found.append([])
            held = 0
        found[-1].append(item)
        held += len("".join(text))
    return found


def run_shards(
    stage: str, work: Callable[..., list[Output]], shards: Sequence[Sequence[Any]], *context: Any
) -> list[list[Output]]:
    """`work(shard, *context)` for each shard.

    `stage` is `name/version`: raise the version when `work` changes its results. `work` returns a list of arrays or
    of anything that pydantic can store as JSON; its return annotation says which.

    Work with a model whose answers may change, such as a function, is reused only to finish the run that began it.
    """
    encode, decode = _codec(get_type_hints(work)["return"])
    may_change = any(ref.is_black_box for ref in models_of(context).values())
    name, shared = stage.partition("/")[0], cache.digest(stage, context, cache.attempt_token() if may_change else None)
    paths = [cache.root() / name / cache.digest(shared, shard) for shard in shards]
    results = {index: decode(content) for index, path in enumerate(paths) if (content := cache.load(path)) is not None}
    missing = {index: shard for index, shard in enumerate(shards) if index not in results}
    with progress.bar(sum(map(len, shards)), sum(len(shards[index]) for index in results)) as bar:
        for index, output in cluster.completed(work, missing, context):
            cache.save(paths[index], content := encode(output))
            results[index] = decode(content)
            bar.update(len(shards[index]))
    return [results[index] for index in range(len(shards))]


def map_rows(
    stage: str,
    work: Callable[..., list[Output]],
    items: Sequence[Any],
    *context: Any,
    size: int,
    texts: Sequence[Text] = (),
) -> list[Output]:
    """One output per item, computed in shards of `size` items, or of fewer where the items' `texts` are long."""
    shards = text_chunks(items, texts, size, size * USUAL_CHARACTERS) if texts else chunks(items, size)
    return [output for shard in run_shards(stage, work, shards, *context) for output in shard]


def _codec(kind: Any) -> tuple[Callable[[Any], bytes], Callable[[bytes], Any]]:
    if kind == list[np.ndarray]:
        return (
            lambda arrays: safetensors.numpy.save(
                {f"{index:08}": np.ascontiguousarray(a) for index, a in enumerate(arrays)}
            ),
            lambda content: [array for _, array in sorted(safetensors.numpy.load(content).items())],
        )
    adapter = TypeAdapter(kind)
    return adapter.dump_json, adapter.validate_json
