import os
import time
from functools import partial

import dask
import pytest
import torch
from distributed import LocalCluster
from support import ESSAYS, by_length, command
from workloads import die, squares, squares_but_die_once

import maplag
import natadv
from advcommon import InputError
from advcommon.execution import cache, cluster, upkeep
from advcommon.execution.shards import map_rows, text_chunks


def test_only_missing_damaged_or_changed_shards_are_computed(tmp_path, cold):
    log = tmp_path / "log"

    def computed(items, stage="squares/1"):
        log.write_text("")
        assert map_rows(stage, squares, items, str(log), size=2) == [item * item for item in items]
        return log.read_text().split()

    assert computed([0, 1, 2, 3]) == ["0", "2"]
    assert computed([0, 1, 2, 3, 4]) == ["4"]
    for entry in (cache.root() / "squares").iterdir():
        entry.write_bytes(entry.read_bytes().replace(b"[4,9]", b"[4,8]"))
    assert computed([0, 1, 2, 3]) == ["2"]
    assert computed([0, 1], "squares/2") == ["0"]


def test_long_texts_make_short_shards():
    texts = ["a", "b", "c", "long text", ("pre", "mise"), "d"]
    assert text_chunks(range(6), texts, 3, 7) == [[0, 1, 2], [3], [4], [5]]


def test_a_folder_is_rebuilt_when_damaged_and_never_left_half_made(cold):
    builds = []

    def build(folder, checkpoint):
        builds.append(checkpoint.exists())
        checkpoint.mkdir(exist_ok=True)
        (folder / "weights").write_text("whole")
        if len(builds) == 1:
            raise OSError("No space left on device")

    with pytest.raises(OSError, match="No space"):
        cache.folder("stage", "key", build)
    (cache.folder("stage", "key", build) / "weights").write_text("harmed")
    assert (cache.folder("stage", "key", build) / "weights").read_text() == "whole"
    cache.folder("stage", "key", build)
    assert builds == [False, True, False]


def test_the_cache_can_be_seen_and_cleared_without_touching_other_files(tmp_path, cold):
    cache.save(cache.root() / "stage" / "entry", b"x" * 2_000_000)
    (mine := cache.root().parent / "mine.txt").touch()
    assert "2.0 MB  stage" in command("maplag", "cache").stdout
    assert "stage" not in command("natadv", "cache", "--clear").stdout.split(", at")[0]
    assert mine.exists()


def aged_entries():
    """Four entries of 1 MB, from the oldest to the newest."""
    made = [cache.folder("stage", name, lambda new, _: (new / "weights").write_bytes(bytes(10**6))) for name in "ab"]
    for name in "cd":
        cache.save(path := cache.root() / "stage" / name, bytes(10**6))
        made.append(path)
    for hours, path in zip((4, 3, 2, 1), made, strict=True):
        os.utime(path, (time.time() - 3600 * hours,) * 2)
    return made


@pytest.mark.parametrize(("limit", "kept"), [("0.0025", "cd"), ("0.0035", "bcd"), ("0", ""), ("inf", "abcd")])
def test_a_run_deletes_the_entries_used_longest_ago(cold, monkeypatch, limit, kept):
    entries = aged_entries()
    monkeypatch.setenv("ADVCOMMON_CACHE_GB", limit)
    maplag.score(by_length, ESSAYS)
    assert "".join(path.name for path in entries if path.exists()) == kept


def test_a_small_old_shard_outlasts_large_newer_models(cold, monkeypatch):
    entries = aged_entries()
    cache.save(shard := cache.root() / "stage" / "shard", b"minutes of work")
    os.utime(shard, (time.time() - 10**6,) * 2)
    monkeypatch.setenv("ADVCOMMON_CACHE_GB", "0.0015")
    with upkeep.within_limit():
        pass
    assert [path.name for path in [*entries, shard] if path.exists()] == ["d", "shard"]


def test_what_a_live_run_has_used_is_spared_but_not_what_a_killed_one_has(cold, monkeypatch):
    entries, now = aged_entries(), time.time()
    monkeypatch.setenv("ADVCOMMON_CACHE_GB", "0")
    (cache.locks() / "0.killed.run").touch()
    with monkeypatch.context() as earlier:
        earlier.setattr(time, "time", lambda: now - 5400)
        (other := upkeep.within_limit()).__enter__()
    with upkeep.within_limit():
        cache.folder("stage", "a", None)
        cache.load(entries[2])
    assert [path.name for path in entries if path.exists()] == ["a", "c", "d"]
    other.__exit__(None, None, None)


def test_a_failed_run_deletes_nothing_and_a_bad_limit_is_refused(cold, monkeypatch):
    entries = aged_entries()
    monkeypatch.setenv("ADVCOMMON_CACHE_GB", "0")
    with pytest.raises(KeyboardInterrupt), upkeep.within_limit():
        raise KeyboardInterrupt
    for limit in ("10GB", "-1", "nan"):
        monkeypatch.setenv("ADVCOMMON_CACHE_GB", limit)
        with pytest.raises(InputError, match="number of gigabytes"):
            maplag.score(by_length, ESSAYS)
    assert all(path.exists() for path in entries)


def test_a_shard_that_kills_every_worker_is_explained():
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None) as local,
        cluster.connected(local.scheduler_address),
        pytest.raises(InputError, match="--memory-limit"),
    ):
        map_rows("dead/1", die, [1], size=1)


def test_a_cluster_survives_a_killed_worker_and_gives_the_same_file(tmp_path, monkeypatch, tiny_classifier, request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(1)  # as on a worker: sums round differently when threads share them
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as local:
        with cluster.connected(local.scheduler_address):
            assert map_rows("dying/1", squares_but_die_once, range(20), str(tmp_path / "died"), size=2) == [
                n * n for n in range(20)
            ]
        assert (tmp_path / "died").exists()
        files = []
        for name, scheduler in [("there", local.scheduler_address), ("here", None)]:
            monkeypatch.setenv("ADVCOMMON_CACHE", str(tmp_path / f"cache-{name}"))
            files.append(
                natadv.explain(target=tiny_classifier, scheduler=scheduler, out=tmp_path / name).folder
                / "attributions.jsonl"
            )
        assert (
            len(local.scheduler.task_prefixes)
            and sum(p.state_counts["memory"] for p in local.scheduler.task_prefixes.values()) > 10
        )
    assert files[0].read_bytes() == files[1].read_bytes()
