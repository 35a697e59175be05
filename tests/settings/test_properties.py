import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mammolab.settings.errors import StudyError
from mammolab.settings.study_file import read_study, resolved_toml
from mammolab.study.presets import PRESETS

DATA = {"target": "cohort.csv"}
values = st.recursive(
    st.booleans()
    | st.integers(-2, 300)
    | st.floats()
    | st.floats(0, 1)
    | st.sampled_from(["", "auto", "f2", "é", "a:b"]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["low", "size", "x"]), inner, max_size=2)
    ),
    max_leaves=4,
)


def keys_of(table):
    for key, value in table.items():
        yield key
        yield from (f"{key}.{inner}" for inner in (keys_of(value) if isinstance(value, dict) else ()))


def recipes(study):
    return [study.recipe(own) for name in study.strategies for own in study.forms(name)]


@pytest.mark.parametrize("preset", ["lesion", "paper-lesion-cnn", "paper-architecture-search"])
def test_any_edit_is_refused_in_words_or_gives_a_study_that_survives_being_written(preset, tmp_path):
    few = {"search.trials": 3} if "search" in preset else {}
    keys = sorted(keys_of(tomllib.loads(resolved_toml(read_study(PRESETS[preset], data=DATA, settings=few)))))
    accepted = []

    @given(st.lists(st.tuples(st.sampled_from(keys), values), min_size=5, max_size=10))
    def check(edits):
        for key, value in edits:
            try:
                study = read_study(PRESETS[preset], data=DATA, settings=few | {key: value})
            except StudyError as error:
                assert str(error).startswith((f"{preset}.toml", "Cannot set"))
                continue
            (file := tmp_path / "study.toml").write_text(resolved_toml(study), encoding="utf-8")
            again = read_study(file, data={}, settings={})
            assert recipes(again) == recipes(study) and tomllib.loads(resolved_toml(again)) == tomllib.loads(
                resolved_toml(study)
            )
            accepted.append(key)

    check()
    assert len(set(accepted)) > 5
