import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import DATA, needs_data

from mammolab.cohort.splits import draw_splits, given_splits
from mammolab.cohort.table import read_cohort
from mammolab.cohort.vocabulary import patient_keys
from mammolab.settings.errors import StudyError, TableError
from mammolab.settings.study import Split


@given(st.integers(0, 10**6), st.integers(1, 5))
def test_splits_keep_patients_whole_strata_even_and_test_sets_apart(seed, runs):
    random = np.random.default_rng(seed)
    patients, severity = (
        pd.Series(random.integers(120, size=400)).astype(str),
        pd.Series(random.poisson(0.3, 400)),
    )
    splits = draw_splits(patients, severity, None, Split(runs=runs, test=0.2), seed)
    strata = severity.groupby(patients).max()
    for split in splits:
        assert (split.groupby(patients).nunique() == 1).all()
        tested = (split.groupby(patients).first() == "test").groupby(strata).sum()
        assert (abs(tested - 0.2 * strata.value_counts()) <= 1).all()
    times_tested = sum(split == "test" for split in splits)
    assert times_tested.max() == 1 and (runs < 5 or times_tested.min() == 1)
    shuffled = draw_splits(patients[::-1], severity[::-1], None, Split(runs=runs, test=0.2), seed)
    assert shuffled[0].sort_index().equals(splits[0])


def test_more_runs_than_test_sets():
    with pytest.raises(StudyError, match="0.25 or less"):
        draw_splits(pd.Series(["a"]), pd.Series([0]), None, Split(runs=4, test=0.3), 0)


@pytest.mark.parametrize("ids", [("p1", "P1 "), ("007", "7"), ("12", "12.0")])
def test_a_patient_on_two_sides_is_refused_however_she_is_spelled(ids):
    cohort = read_cohort(pd.DataFrame({"path": ["a", "b"], "patient": ids, "split": ["Train", "TEST"]}))
    with pytest.raises(TableError, match="row 3: patient .* is in test here, but in train in row 2"):
        given_splits(cohort, patient_keys(cohort.cells))


def test_one_id_from_two_sources_is_two_patients():
    rows = {"path": ["a", "b"], "patient": "1", "source": ["x", "y"], "split": ["train", "test"]}
    cohort = read_cohort(pd.DataFrame(rows))
    assert list(given_splits(cohort, patient_keys(cohort.cells))) == ["train", "test"]


@needs_data
def test_the_official_split_is_kept_and_validation_is_the_papers_size():
    rows = read_cohort(DATA / "cbis-mass-crops/cohort.csv").cells
    malignant = (rows["label"] == "malignant").astype(int)
    (split,) = draw_splits(patient_keys(rows), malignant, rows["split"], Split(validation=0.1214), 0)
    assert (split == "test").equals(rows["split"] == "test")
    assert (split == "validation").sum() == pytest.approx(160, abs=15)
