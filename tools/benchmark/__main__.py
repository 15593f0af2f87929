"""Usage: python -m benchmark --data FOLDER, from `tools/`. The folder's layout is in docs/results.md."""

import contextlib
import json
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import click
import torch

from advcommon.execution import cache
from advcommon.records import Row
from benchmark import peers
from benchmark.attacks import attacks
from benchmark.attribution import attribution
from benchmark.devices import devices
from benchmark.failures import failures
from benchmark.generation import generation
from benchmark.judges import judges
from benchmark.repair import repair_banking77, repair_yelp
from benchmark.rewriting import cluster, edit_sizes, new_threshold, rewriting
from benchmark.scaling import classifier_commands, essay_commands
from benchmark.scoring import scoring
from benchmark.timing import matrix_rates

CANDIDATES = {"yelp": 1500, "banking77": 1500, "sms": 400, "snli": 1500, "dynahate": 900, "anli": 600}
CASES: dict[str, Callable[[Path], Iterator[Row]]] = {
    "augment-5": partial(rewriting, prompt="5", size=0.5, essays=40, sentences=20, slow_essays=0),
    "edit-sizes": partial(edit_sizes, essays=15),
    "augment-2": partial(rewriting, prompt="2", size=0.015, essays=20, sentences=20, slow_essays=0, fp32=True),
    **{f"ig-{task}": partial(attribution, task=task, method="ig", count=32) for task in ("dynahate", "sst2", "snli")},
    **{
        f"lime-{task}": partial(attribution, task=task, method="lime", count=5) for task in ("dynahate", "sst2", "snli")
    },
    "generator-dynahate": partial(generation, task="dynahate", count=500),
    "generator-sst2": partial(generation, task="sst2", count=300),
    "cluster": partial(cluster, prompt="5", size=0.1),
    **{
        f"judges-{case}": partial(judges, case=case)
        for case in ("banking77", "sms", "yelp", "sst", "anli", "snli", "dynahate")
    },
    **{f"generate-{case}": partial(failures, case=case, count=count) for case, count in CANDIDATES.items()},
    "attacks-yelp": partial(attacks, case="yelp", texts={"hotflip": 500, "textfooler": 100, "deepwordbug": 100}),
    "attacks-dynahate": partial(attacks, case="dynahate", texts={"hotflip": 700, "textfooler": 60, "deepwordbug": 30}),
    "repair-yelp": repair_yelp,
    "repair-banking77": repair_banking77,
    "scoring-ellipse": scoring,
    "essay-commands": essay_commands,
    "classifier-commands": classifier_commands,
    "devices": devices,
    "threshold": partial(new_threshold, prompt="5", size=0.05),
}


@click.command()
@click.option("--data", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path), required=True)
@click.option(
    "--out",
    type=click.Path(resolve_path=True, path_type=Path),
    default=peers.ROOT / "experiments/results/benchmark.json",
)
@click.option("--keep", type=click.Path(resolve_path=True, path_type=Path), help="Leave each case's outputs here.")
@click.argument("cases", nargs=-1, type=click.Choice(list(CASES)))
def main(data: Path, out: Path, keep: Path | None, cases: tuple[str, ...]) -> None:
    """Run the named cases, or all. Each row is saved as it arrives, in place of its case's earlier rows."""
    # Timed commands run in another folder, and must still find our function targets.
    os.environ["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
    results = json.loads(out.read_bytes()) if out.exists() else {}
    machine = {
        "cpu": torch.cpu.get_capabilities().get("cpu_name"),
        "threads": torch.get_num_threads(),
        "gpu": torch.cuda.is_available(),
    }
    machine["gflops"] = {name: round(rate) for name, rate in matrix_rates().items()}
    click.echo(machine)
    scratch = tempfile.TemporaryDirectory()
    for name in cases or CASES:
        results[name], results.setdefault("machines", {})[name] = [], machine
        (folder := (keep or Path(scratch.name)) / name).mkdir(parents=True, exist_ok=True)
        with contextlib.chdir(folder):
            for row in CASES[name](data):
                row |= {"ratio": row["theirs"] / row["ours"]} if "theirs" in row else {}
                results[name].append(json.loads(json.dumps(row), parse_float=lambda text: float(f"{float(text):.4g}")))
                cache.write_atomically(out, json.dumps(results, indent=1).encode(), b"\n")
                click.echo("  ".join(f"{key}: {value}" for key, value in results[name][-1].items()))


if __name__ == "__main__":
    main()
