"""The technical terms that reports use. A page defines each where it first appears."""

import re

TERMS = {
    "QWK": "quadratic weighted kappa: agreement beyond chance, from 0 (none) to 1 (perfect), in which a large miss "
    "counts for much more than a small one.",
    "SMD": "standardised mean difference: the mean machine score minus the mean human score, in standard deviations.",
    "DSM": "difference of standardised means: how far a group's machine scores stand above or below its human scores, "
    "in standard deviations.",
    "PRMSE": "the share of the variation in true scores that the scorer explains, allowing for raters' own errors.",
    "RMSE": "root mean squared error, in points of the scale.",
    "Macro-F1": "the mean over labels of F1, which runs from 0 to 1 and falls with both misses and false alarms.",
    "AUC": "the chance of ranking a random pair the right way round; 0.5 is guessing.",
    "95% interval": "the range of true values that fit these rows. A difference whose interval holds 0 may be chance.",
    "Confirmed failure": "a text on which independent models, the judges, contradict your model and are sure enough.",
    "Suspect": "a text on which a judge contradicts your model, but not surely enough to confirm it.",
}


def first_uses(text: str, defined: set[str]) -> dict[str, str]:
    """Return the definitions that `text` needs beyond those already `defined`, which they then join."""
    used = [term for term in TERMS if term not in defined and re.search(rf"\b{term}s?\b", text, re.IGNORECASE)]
    defined.update(used)
    return {term: TERMS[term] for term in used}
