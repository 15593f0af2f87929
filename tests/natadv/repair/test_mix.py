import pytest

from natadv.data.examples import Example
from natadv.repair.mix import Mix


@pytest.mark.parametrize(
    ("labels", "weights"),
    [("aaaab", [0.625] * 4 + [2.5]), ("aaabb", []), ("aa", [1, 1]), ("a" * 10 + "b", [0.55] * 10 + [3]), ("", [])],
)
def test_lopsided_failures_count_evenly_by_label(labels, weights):
    assert Mix([Example("", "text", label) for label in labels], [], [], []).weights == pytest.approx(weights)
