"""The tables, figures and page of `maplag audit`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import groupby

from advcommon.records import Row
from advcommon.report.blocks import Block, Grid, Passage, Passages, confusion
from advcommon.runs import Run
from maplag.data.essays import of_prompt
from maplag.evaluation.agreement import flags
from maplag.evaluation.audit import Audit
from maplag.evaluation.fairness import group_flags
from maplag.pipelines.edits import marked_edits


def report_audit(run: Run, audits: Mapping[str, Audit]) -> None:
    tables = defaultdict[str, list[Row]](list)
    for prompt, audit in audits.items():
        for name, rows in audit.tables.items():
            tables[name] += [{"prompt": prompt or None} | row for row in rows]
    for name, rows in tables.items():
        run.table(name, rows)
    raised = [flag + of_prompt(row["prompt"]) for row in tables["agreement"] for flag in flags(row)]
    raised += group_flags(tables.get("bias_by_group", []))
    run.metrics |= run.table_means("agreement", run.tables["agreement"].columns.drop(["prompt", "essays"]))
    if "gaming" in tables:
        games = run.tables["gaming"].set_index("change")[["shift", "gain"]].astype(float).groupby("change").mean()
        run.metrics |= {f"{name}.{game}": value for name in games for game, value in games[name].items()}
    run.counts |= {"essays": sum(row["essays"] for row in tables["agreement"]), "flags": len(raised)}
    outcome = (
        f"{len(raised)} flag{'s' * (len(raised) > 1)} raised, the first: {raised[0]}" if raised else "no flags raised"
    )
    finding = f"QWK is {run.metrics['qwk']:.3f} on {run.counts['essays']:,} essays, with {outcome}."
    blocks = [block for prompt, audit in audits.items() for block in _blocks(audit, of_prompt(prompt))]
    run.report(finding, [Grid("Flags", [{"flag": flag} for flag in raised]), *blocks])


def _blocks(audit: Audit, where: str) -> Iterator[Block]:
    tables = audit.tables
    other_scale = "rater_qwk" in tables["agreement"][0] and "prmse" not in tables["agreement"][0]
    caption = "The raters use another scale, so theirs is not compared." * other_scale
    yield Grid(f"Agreement{where}", tables["agreement"], caption=caption)
    names = ([f"{score:g}" for score in scores] for scores in (audit.human, audit.rounded, audit.levels))
    yield confusion(f"Confusion matrix{where}", *names)
    caption = "Bias is the scorer minus the human score."
    yield Grid(f"Error and bias by score level{where}", tables["bias_by_score"], caption=caption)
    for column, rows in groupby(tables.get("bias_by_group", []), lambda row: row["column"]):
        yield Grid(
            f"Error and bias by {column}{where}", [{k: v for k, v in row.items() if k != "column"} for row in rows]
        )
    if "gaming" in tables:
        caption = (
            "Over the essays that each change altered, as shares of the scale. Shift is absolute; gain has a sign."
        )
        yield Grid(f"Gaming and attacks{where}", tables["gaming"], caption=caption)
    if audit.worst:
        passages = [
            Passage(f"Essay {new.source.id}: {move:+.2f} points", marked_edits(new)) for move, new in audit.worst
        ]
        yield Passages(f"The rewrites that moved it most{where}", {"": passages})
