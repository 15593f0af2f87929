"""`maplag audit`: agreement, bias, gaming and attacks, prompt by prompt."""

import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from advcommon.errors import InputError
from advcommon.models.references import ModelRef
from advcommon.records import Row
from advcommon.report.blocks import Block, Grid, Passage, Passages, confusion
from advcommon.runs import Run
from maplag import attack
from maplag.agreement import agreement, bias_by, flags, group_flags, mean_with_interval, with_raters
from maplag.annotations import Annotations
from maplag.config import Config
from maplag.essays import Essay, by_prompt
from maplag.gaming import GAMES
from maplag.pipelines.augment import marked
from maplag.rewrite import Rewrite
from maplag.rewriter import fit_rewriter
from maplag.scorers.manifest import text_hash
from maplag.scorers.opening import open_scorer
from maplag.scorers.reading import rereading
from maplag.scorers.scale import nearest_step
from maplag.scorers.trained import TrainedScorer

Tables = dict[str, list[Row]]


def audit(
    run: Run, essays: Sequence[Essay], annotations: Annotations, models: Mapping[str, ModelRef], config: Config
) -> None:
    tables: Tables = defaultdict(list)
    blocks, raised = list[Block](), list[str]()
    index = {essay.place: at for at, essay in enumerate(essays)}
    for prompt, group in by_prompt([e for e in essays if e.score is not None and not e.source_id]).items():
        scorer = open_scorer(models["scorer"], prompt, config)
        where = f", prompt {prompt}" if prompt else ""
        unseen = _unseen(run, group, scorer, where)
        levels = sorted({essay.scored for essay in group} | set(scorer.entry.levels if scorer.entry else ()))
        sample = random.Random(config.seed).sample(unseen, min(len(unseen), config.audit.essays))
        with rereading([essay.text for essay in unseen]):
            with run.stage("agreement"):
                found, shown, problems, scale = _agreement(
                    unseen, [index[essay.place] for essay in unseen], annotations, scorer, levels, where, config
                )
            if sample:
                found["gaming"], passages = _gaming(run, sample, group, scorer, scale, models, config)
        if sample:
            caption = f"Over those of {len(sample)} essays that each change could edit, as shares of the scale. "
            caption += "Shift is the absolute change; gain has a sign."
            shown.append(Grid(f"Gaming and attacks{where}", found["gaming"], caption=caption))
            shown += [Passages(f"The rewrites that moved it most{where}", {"": passages})] if passages else []
        for name, rows in found.items():
            tables[name] += [{"prompt": prompt or None} | row for row in rows]
        blocks += shown
        raised += [f"{problem}{where}" for problem in problems]
    raised += group_flags(tables.get("bias_by_group", []))
    for name, rows in tables.items():
        run.table(name, rows)
    run.metrics |= run.table_means("agreement", run.tables["agreement"].columns.drop(["prompt", "essays"]))
    if "gaming" in tables:
        games = (
            run.tables["gaming"].groupby("change")[["shift", "gain"]].agg(lambda column: column.astype(float).mean())
        )
        run.metrics |= {f"{name}.{game}": value for name in games for game, value in games[name].items()}
    run.counts |= {"essays": sum(row["essays"] for row in tables["agreement"]), "flags": len(raised)}
    outcome = (
        f"{len(raised)} flag{'s' * (len(raised) > 1)} raised, the first: {raised[0]}" if raised else "no flags raised"
    )
    finding = f"QWK is {run.metrics['qwk']:.3f} on {run.counts['essays']:,} essays, with {outcome}."
    run.report(finding, [Grid("Flags", [{"flag": flag} for flag in raised]), *blocks])


def _unseen(run: Run, essays: list[Essay], scorer: TrainedScorer, where: str) -> list[Essay]:
    """Agreement on the essays that a model was fitted on would flatter it."""
    seen = set(scorer.entry.seen if scorer.entry else ())
    unseen = [essay for essay in essays if text_hash(essay.text) not in seen]
    if not unseen:
        raise InputError(
            f"The model was fitted on every one of these essays{where}. Audit it on essays that it has not seen."
        )
    if len(unseen) < len(essays):
        run.note(f"Left out {len(essays) - len(unseen):,} essays that the model was fitted on{where}.", warn=False)
    return unseen


def _agreement(
    essays: list[Essay],
    rows: list[int],
    annotations: Annotations,
    scorer: TrainedScorer,
    levels: list[float],
    where: str,
    config: Config,
) -> tuple[Tables, list[Block], list[str], float]:
    human = np.array([essay.scored for essay in essays])
    scores, seed = scorer.score([essay.text for essay in essays], config.lower_flagged), config.seed
    raw, rounded = scores.unrounded, scores.predictions if scorer.entry else nearest_step(scores.raw, levels)
    levels = sorted({*levels, *rounded.tolist()})
    figures = agreement(human, raw, rounded)
    figures |= with_raters(human, raw, np.array(annotations.raters, float)[rows]) if annotations.raters else {}
    other_scale = "rater_qwk" in figures and "prmse" not in figures
    by_level = [
        {k: v for k, v in row.items() if not k.startswith("dsm")} for row in bias_by(human.tolist(), human, raw, seed)
    ]
    tables: Tables = {"agreement": [{"essays": len(essays)} | figures], "bias_by_score": by_level}
    names = ([f"{score:g}" for score in scores] for scores in (human, rounded, levels))
    blocks: list[Block] = [
        Grid(
            f"Agreement{where}",
            tables["agreement"],
            caption="The raters use another scale, so theirs is not compared." * other_scale,
        ),
        confusion(f"Confusion matrix{where}", *names),
        Grid(f"Error and bias by score level{where}", by_level, caption="Bias is the scorer minus the human score."),
    ]
    problems = flags(figures)
    for column, values in annotations.groups.items():
        groups = bias_by([values[at] for at in rows], human, raw, seed)
        tables.setdefault("bias_by_group", []).extend({"column": column} | row for row in groups)
        blocks.append(Grid(f"Error and bias by {column}{where}", groups))
    return tables, blocks, problems, levels[-1] - levels[0] or 1


def _gaming(
    run: Run,
    sample: list[Essay],
    essays: list[Essay],
    scorer: TrainedScorer,
    scale: float,
    models: Mapping[str, ModelRef],
    config: Config,
) -> tuple[list[Row], list[Passage]]:
    draw, rewrites = random.Random(config.seed), list[Rewrite]()
    changed = {name: [game(essay.text, draw) for essay in sample] for name, game in GAMES.items()}
    if config.audit.queries:
        fit = partial(fit_rewriter, essays, essays, models, run=run)
        victims = attack.victims(sample, fit(config), fit(attack.widened(config)), config.audit.queries, run)
        with run.stage("attack"):
            attacks = victims.attacked(scorer)
        rewrites = attacks["targeted"]
        changed["rewritten"] = [new.text for new in attacks["untargeted"]]
        changed["targeted"] = [new.text for new in rewrites]
    with run.stage("gaming"):
        before = scorer.raw([essay.text for essay in sample])
        moves = {name: (scorer.raw(texts) - before) / scale for name, texts in changed.items()}
    rows = []
    for name, texts in changed.items():
        move = moves[name][[text.split() != essay.text.split() for text, essay in zip(texts, sample, strict=True)]]
        shift, gain = mean_with_interval("shift", abs(move), config.seed), mean_with_interval("gain", move, config.seed)
        rows.append({"change": name, "essays": len(move)} | shift | gain)
    worst = sorted(zip(moves.get("targeted", []), rewrites, strict=True), key=lambda pair: -abs(pair[0]))[:10]
    return rows, [
        Passage(f"Essay {new.source.id}: {move * scale:+.2f} points", marked(new)) for move, new in worst if new.fills
    ]
