"""The tables, figures and page of `maplag audit`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from advcommon.records import Row
from advcommon.report.blocks import Block, Grid, NextStep, Passage, Passages, confusion, interval_of, with_interval
from advcommon.runs import Run
from maplag.data.essays import of_prompt
from maplag.evaluation.agreement import FALSE_ALARMS, Check, agreement_checks
from maplag.evaluation.audit import Audit
from maplag.evaluation.fairness import FEWEST_IN_GROUP, group_flags
from maplag.evaluation.gaming import TRICKS, gaming_checks
from maplag.pipelines.edits import marked_edits
from maplag.pipelines.train_report import review_chart

MEASURES = {
    "qwk": "QWK",
    "exact": "Share with exactly the human score",
    "adjacent": "Share within one point of it",
    "r": "Correlation",
    "smd": "SMD",
    "rmse": "RMSE",
    "coverage": "Share with the human score in their 90% interval",
    "rater_qwk": "QWK between the two raters",
    "prmse": "PRMSE",
}
ANALYSES = {
    "accuracy": "Is it less accurate for some?",
    "difference": "Does it mark some up or down?",
    "conditional difference": "Does it, among essays with the same human score?",
}


def report_audit(run: Run, audits: Mapping[str, Audit]) -> None:
    tables = defaultdict[str, list[Row]](list)
    for prompt, audit in audits.items():
        for name, rows in audit.tables.items():
            tables[name] += [{"prompt": prompt or None} | row for row in rows]
    for name, rows in tables.items():
        run.table(name, rows)
    checks = sorted(_checks(audits, tables.get("bias_by_group", [])), key=lambda check: check.flag is None)
    raised = [check.flag for check in checks if check.flag]
    run.metrics |= run.table_means("agreement", run.tables["agreement"].columns.drop(["prompt", "essays"]))
    if "gaming" in tables:
        games = run.tables["gaming"].set_index("change")[["shift", "gain"]].astype(float).groupby("change").mean()
        run.metrics |= {f"{name}.{game}": value for name in games for game, value in games[name].items()}
    run.counts |= {"essays": sum(row["essays"] for row in tables["agreement"]), "flags": len(raised)}
    shown = [
        {"Check": check.question, "Result": f"Fails: {check.flag}" if check.flag else "Passes", "Found": check.found}
        for check in checks
    ]
    blocks = [block for prompt, audit in audits.items() for block in _blocks(audit, of_prompt(prompt))]
    run.report(
        _finding(run, tables, raised, len(checks)), [Grid("Checks", shown), *blocks], _next_step(run, bool(raised))
    )


def _checks(audits: Mapping[str, Audit], groups: Sequence[Row]) -> Iterator[Check]:
    for prompt, audit in audits.items():
        where = of_prompt(prompt)
        for check in agreement_checks(audit.tables["agreement"][0]) + gaming_checks(audit.tables.get("gaming", [])):
            yield Check(check.question.replace("?", f"{where}?"), check.found, check.flag and check.flag + where)
    tested = sum(row["essays"] >= FEWEST_IN_GROUP for row in groups)
    raised: Sequence[str | None] = group_flags(groups)
    for flag in raised or [None] * bool(tested):
        yield Check("Is every group marked alike, within chance?", f"{tested} groups tested", flag)


def _finding(run: Run, tables: Mapping[str, list[Row]], raised: Sequence[str], checks: int) -> str:
    verdict = f"It passes all {checks} checks."
    if raised:
        verdict = f"Not ready to go live: it fails {len(raised)} of {checks} checks. {raised[0]}."
    single = len(tables["agreement"]) == 1
    figure = interval_of(tables["agreement"][0], "qwk") if single else f"{run.metrics['qwk']:.3f} on average"
    finding = f"{verdict} Its QWK is {figure} on {run.counts['essays']:,} essays."
    if gains := [row for row in tables.get("comparison", []) if row["measure"] == "qwk"]:
        run.metrics["qwk_over_baseline"] = sum(row["difference"] for row in gains) / len(gains)
        mean = f"{run.metrics['qwk_over_baseline']:+.3f} on average"
        finding += f" Against the baseline that is {interval_of(gains[0], 'difference', '+.3f') if single else mean}."
    tricks = [row for row in tables.get("gaming", []) if row["essays"] and row["gain_low"] > 0]
    if best := max(tricks, key=lambda row: row["gain"], default=None):
        finding += f" The trick that gains most: {TRICKS[best['change']].lower()}, {best['gain']:.1%} of the scale."
    untested = [what for what, table in [("fairness", "bias_by_group"), ("gaming", "gaming")] if table not in tables]
    return finding + f" Not checked: {' and '.join(untested)}." * bool(untested)


def _next_step(run: Run, flagged: bool) -> NextStep:
    if flagged or not (scorer := run.config.model_dump()["scorer"]):
        train = run.command_line("train", data=..., score_column=...)
        return NextStep("Train a scorer on these or more essays, and audit it with this one as its baseline.", train)
    return NextStep(
        "Score new essays, and have people read those marked for review.",
        run.command_line("score", scorer, data="NEW_ESSAYS"),
    )


def _blocks(audit: Audit, where: str) -> Iterator[Block]:
    tables, figures = audit.tables, audit.tables["agreement"][0]
    if "comparison" in tables:
        rows = [
            {"Measure": MEASURES[row["measure"]], "Scorer": row["scorer"], "Baseline": row["baseline"]}
            | {"Difference (95% interval)": interval_of(row, "difference", "+.3f")}
            for row in tables["comparison"]
        ]
        yield Grid(f"Against the baseline{where}", rows, caption="Both scored the same essays.")
    yield from _group_blocks(tables.get("bias_by_group", []), tables.get("fairness", []), where)
    if "gaming" in tables:
        rows = [
            {"Trick": TRICKS[row["change"]], "Gain (95% interval)": interval_of(row, "gain", "+.1%")}
            | {"Move either way": interval_of(row, "shift", ".1%"), "Essays": row["essays"]}
            for row in sorted((row for row in tables["gaming"] if row["essays"]), key=lambda row: -row["gain"])
        ]
        yield Grid(f"Which trick gains most{where}", rows, caption="Mean changes of score, as shares of the scale.")
    other_scale = "The raters use another scale, so theirs is not compared." * (
        "rater_qwk" in figures and "prmse" not in figures
    )
    rows = [
        {"Measure": words, "Value": interval_of(figures, name)} for name, words in MEASURES.items() if name in figures
    ]
    yield Grid(f"Agreement with people{where}", rows, caption=other_scale)
    names = ([f"{score:g}" for score in scores] for scores in (audit.human, audit.rounded, audit.levels))
    yield confusion(f"Human against machine scores{where}", *names)
    rows = [
        {"Human score": row["group"], "Essays": row["essays"], "Mean miss": interval_of(row, "error", ".2f")}
        | {"Machine minus human": interval_of(row, "bias", "+.2f")}
        for row in tables["bias_by_score"]
    ]
    yield Grid(f"Error at each score{where}", rows, caption="In points, with 95% intervals.")
    if audit.review:
        yield review_chart(audit.review, where)
    if audit.worst:
        passages = [
            Passage(f"Essay {new.source.id}: {move:+.2f} points", marked_edits(new)) for move, new in audit.worst
        ]
        yield Passages(f"The rewrites that moved it most{where}", {"": passages})


def _group_blocks(groups: Sequence[Row], analyses: Sequence[Row], where: str) -> Iterator[Block]:
    tested = max(1, sum(row["essays"] >= FEWEST_IN_GROUP for row in groups))
    for column in dict.fromkeys(row["column"] for row in groups):
        rows = [
            {
                column: row["group"],
                "Essays": row["essays"],
                "DSM (95% interval)": interval_of(row, "dsm", "+.2f"),
                "Beyond chance?": "too few" if row["essays"] < FEWEST_IN_GROUP else _yes(row["dsm_p"] * tested),
                "QWK": interval_of(row, "qwk", ".2f"),
            }
            for row in sorted(groups, key=lambda row: row["dsm"])
            if row["column"] == column
        ]
        yield Grid(f"Who is marked down, by {column}{where}", rows, caption="The most marked down come first.")
    if analyses:
        rows = [
            {"Question": f"By {row['column']}: {ANALYSES[row['analysis']].lower()}", "Beyond chance?": _yes(row["p"])}
            | {"Share of the error that the groups explain": with_interval(row["r2"], None, None, ".1%")}
            for row in analyses
        ]
        caption = "None raises a flag: groups of unequal ability can differ on the last even under a fair scorer."
        yield Grid(f"How much the groups explain{where}", rows, caption=caption)


def _yes(chance: float) -> str:
    return "yes" if chance < FALSE_ALARMS else "no"
