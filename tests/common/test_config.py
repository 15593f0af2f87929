import pytest
from support import SENTIMENT

from advcommon import InputError
from advcommon.config import presets, resolve
from maplag.config import Config as EssayConfig
from natadv.config import Config


def test_the_order_is_preset_file_set_flags(tmp_path):
    (file := tmp_path / "mine.yaml").write_text("seed: 1\ncount: 2\nprobe: {rows: 3}\n")
    config = resolve(
        Config, "natadv", {"config": ["anli", file], "set": ["count=4", "seed=5"], "seed": 6, "data": "a.csv"}
    )
    assert (config.probe.longest, config.probe.rows, config.count, config.seed) == (70, 3, 4, 6)


def test_changing_one_nested_setting_keeps_its_neighbours_defaults():
    changed = resolve(Config, "natadv", {"set": ["hardening.training.epochs=9"]}).hardening.training
    assert changed == Config().hardening.training.model_copy(update={"epochs": 9})


def test_a_label_that_looks_like_a_boolean_stays_text():
    assert resolve(Config, "natadv", {"set": ["harmless_label=no"]}).harmless_label == "no"


def test_the_samples_models_are_never_used_on_a_users_data():
    assert resolve(Config, "natadv", {}).target == SENTIMENT
    assert resolve(Config, "natadv", {"data": "a.csv"}).target is None


@pytest.mark.parametrize(("package", "kind"), [("natadv", Config), ("maplag", EssayConfig)])
def test_every_preset_is_valid(package, kind):
    assert all(isinstance(resolve(kind, package, {"config": name}), kind) for name in presets(package))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"set": ["probe.rowz=3"]}, "Did you mean 'probe.rows'"),
        ({"config": "dynahat"}, "Did you mean 'dynahate'"),
        ({"count": 0}, "'count' cannot be 0"),
        ({"set": ["count"]}, "key=value"),
    ],
)
def test_bad_settings_name_the_fix(options, message):
    with pytest.raises(InputError, match=message):
        resolve(Config, "natadv", options)


@pytest.mark.parametrize(
    ("content", "message"),
    [("seed: !!python/name:os.getcwd", "plain YAML"), ("format_version: 99", "Upgrade"), ("- a", "name: value")],
)
def test_unsafe_or_newer_files_are_refused(tmp_path, content, message):
    (file := tmp_path / "mine.yaml").write_text(content)
    with pytest.raises(InputError, match=message):
        resolve(Config, "natadv", {"config": file})
