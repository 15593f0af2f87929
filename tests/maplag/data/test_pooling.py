from unittest.mock import Mock

import pytest

from maplag.config import Config
from maplag.data.essays import load_essays
from maplag.data.pooling import prompt_groups


@pytest.mark.parametrize(
    ("size", "tops", "settings", "groups"),
    [
        (60, (4, 4), {}, 1),
        (60, (4, 4), {"pool": False}, 2),
        (300, (4, 4), {}, 2),
        (60, (3, 4), {}, 2),
        (60, (3, 4), {"scale": (0, 4, 1)}, 1),
        (12, (4, 60), {}, 2),
    ],
)
def test_only_small_prompts_on_one_scale_are_pooled_unasked(size, tops, settings, groups):
    rows = [
        {
            "id": n,
            "essay": f"Essay {n}.",
            "prompt": f"p{prompt}",
            "score": (n % 5 * top // 4 if top > 4 else n % (top + 1)),
        }
        for prompt, top in enumerate(tops)
        for n in range(size)
    ]
    found = prompt_groups(Mock(), load_essays([rows], config := Config(**settings)).essays, config)
    assert len(found) == groups and all(len({essay.id for essay in own}) == len(own) for own in found.values())
