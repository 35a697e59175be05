import pytest
from support import STUDY

from mammolab.settings.errors import StudyError
from mammolab.settings.study_file import parse_value, read_study, resolved_toml


@pytest.fixture
def read(tmp_path):
    def read(settings=None, text=STUDY):
        (tmp_path / "study.toml").write_bytes(text.encode())
        return read_study(tmp_path / "study.toml", data={}, settings=settings or {})

    return read


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"training.epoch": 5}, r'study.toml, training: unknown key "epoch".*Did you mean "epochs"'),
        ({"trainng.epochs": 5}, r'unknown key "trainng".*Did you mean "training"'),
        ({"strategies.plain.network.pool": [2]}, r'strategies.plain.network: unknown key "pool"'),
        ({"training.epochs": 0}, r"training.epochs: .*greater than or equal to 1, but is 0"),
        ({"training.epochs": "many"}, r"training.epochs: .*integer.*'many'"),
        ({"training.epochs.x": 1}, "is a value, not a table"),
        ({"preprocessing.size": 16, "strategies.plain.network.pools": [4, 4]}, "plain: .*size of 28 or more"),
        ({"strategies.plain.network.pools": [2]}, "one entry a block"),
        ({"strategies.plain.threshold": "sensitivity=90"}, "no threshold rule"),
        ({"tasks.malignancy.ignore": ["Benign"]}, '"benign" is named twice'),
        ({"tasks.a/b.classes": ["x", "y"]}, "will name a folder"),
        ({"data": {}}, "--data target="),
        ({"data.targt": "x.csv"}, "nothing uses this cohort"),
        ({"format": 2, "later": 1}, "upgrade"),
        ({"tasks.Aux.classes": ["x", "y"]}, "Windows does not allow"),
    ],
)
def test_mistakes_are_named(read, settings, message):
    with pytest.raises(StudyError, match=message):
        read(settings)


def test_bad_toml_names_the_line(read):
    with pytest.raises(StudyError, match="line 3"):
        read(text=STUDY.replace('"cohort.csv"', "“cohort.csv”"))


def test_notepads_file_reads_the_same(read):
    assert read(text="\ufeff" + STUDY.replace("\n", "\r\n")) == read()


def test_a_strategy_overrides_key_by_key_but_epochs_are_capped(read):
    study = read({"strategies.turned.training": {"epochs": 9, "batch_size": 4}})
    training = study.recipe(study.strategies["turned"]).training
    assert (training.epochs, training.batch_size, training.learning_rate) == (3, 4, 3e-3)


def test_the_default_cap_cuts_no_strategy_short_in_silence(read):
    with pytest.raises(StudyError, match="set it to 99"):
        read({"strategies.turned.training.epochs": 99}, STUDY.replace("epochs = 3", ""))


def test_the_resolved_file_is_the_same_study(read, tmp_path):
    study = read()
    assert study.data["target"] == tmp_path / "cohort.csv"
    again = read(text=resolved_toml(study))
    assert list(map(again.recipe, again.strategies.values())) == list(map(study.recipe, study.strategies.values()))
    assert "weight_decay" in resolved_toml(study)


@pytest.mark.parametrize(
    ("text", "value"), [("5", 5), ("1e-3", 0.001), ("False", False), ("f2", "f2"), ("[1, 2]", [1, 2])]
)
def test_values_on_the_command_line(text, value):
    assert parse_value(text) == value
