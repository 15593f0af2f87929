"""Where shards run: in this process, or on the workers of a Dask scheduler."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from advcommon.errors import InputError
from advcommon.execution import memory

_client: ContextVar[Any] = ContextVar("client", default=None)
_one_at_a_time = threading.RLock()


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    if address is None:
        yield
        return
    try:
        from distributed import Client

        client = Client(address, timeout=10, set_as_default=False)
    except ImportError as error:
        raise InputError("--scheduler needs Dask. Install this package with its 'cluster' extra.") from error
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler: no Dask scheduler answers at {address}. Check the address.") from error
    token = _client.set(client)
    try:
        yield
    finally:
        _client.reset(token)
        client.close()


def completed(work: Callable[..., Any], shards: Mapping[int, Any], context: Sequence[Any]) -> Iterator[tuple[int, Any]]:
    """Each shard's number and result, as it finishes. Dask reruns the shards of a worker that dies."""
    if (client := _client.get()) is None:
        yield from ((index, _Task(work, shard, context)()) for index, shard in shards.items())
        return
    from distributed import KilledWorker, as_completed

    largest_first = sorted(shards, key=lambda index: -len(shards[index]))  # so that the workers finish together
    futures = {client.submit(_Task(work, shards[index], context), pure=False): index for index in largest_first}
    try:
        for future, result in as_completed(futures, loop=client.loop, with_results=True):
            yield futures[future], result
    except KilledWorker as error:
        raise InputError(
            "Dask's workers died again and again on one shard, most likely for want of memory. Start them with "
            "--memory-limit 0 or a higher limit, and run the same command to carry on."
        ) from error


class _Task:
    """Hides its arguments from Dask, which would take a tuple of texts for a task and copy every dataclass."""

    def __init__(self, work: Callable[..., Any], shard: Any, context: Sequence[Any]) -> None:
        self.work, self.shard, self.context = work, shard, context

    def __call__(self) -> Any:
        with _one_at_a_time:  # a worker's threads share one copy of each model, hooks included
            output = self.work(self.shard, *self.context)
        memory.give_back()
        return output
