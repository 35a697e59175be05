from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT

from mammolab.settings.errors import StudyError
from mammolab.settings.lesion_space import LesionSpace
from mammolab.settings.study_file import read_study, resolved_toml
from mammolab.study.presets import find_study


def preset(name="paper-architecture-search", **settings):
    return read_study(find_study(name), data={"target": "x"}, settings=settings)


def test_the_preset_is_the_papers_space_and_every_draw_lies_in_it():
    study = preset()
    assert study.search.network.model_dump() == LesionSpace().model_dump() and study.search.trials == 260
    assert study.searches == [{"best-auc": "auc", "best-f2": "f2"}]
    forms = preset(**{"search.trials": 3000}).forms("best-auc")
    networks, sizes = [one.network for one in forms], [one.preprocessing.size for one in forms]
    for name, wanted in (("kernels", (4, 64)), ("kernel_sizes", (3, 11)), ("pools", (2, 4)), ("dense", (5, 200))):
        drawn = {value for network in networks for value in getattr(network, name)}
        assert (min(drawn), max(drawn)) == wanted
    assert {(len(one.kernels), len(one.dense)) for one in networks} == {(a, b) for a in (2, 3, 4, 5) for b in (1, 2, 3)}
    assert {one.vectorisation for one in networks} == {"flatten", "mean", "max"}
    assert {network.last_map(size) for network, size in zip(networks, sizes, strict=True)} == set(range(1, 11))
    assert min(sizes) == 78 and 600 < max(sizes) <= 612


class Steered(Random):
    """Takes the given values in turn, each of which must be on offer."""

    def __init__(self, values):
        super().__init__()
        self.values = iter(values)

    def choices(self, population, weights=None):
        value = next(self.values)
        assert value in population
        return [value]


@pytest.mark.parametrize("name", ["model-1", "model-2"])
def test_the_published_winners_can_be_drawn(name):
    published = preset("paper-lesion-cnn").strategies[name]
    network, size = published.network, published.preprocessing.size
    blocks = zip(network.kernel_sizes, network.pools, strict=True)
    steps = Steered([3, size, *blocks, *network.kernels, "flatten", 2, *network.dense])
    assert LesionSpace(centred=False).draw(steps) == (network, size)


def span(least, most):
    return st.lists(st.integers(least, most), min_size=2, max_size=2).map(sorted)


@given(span(2, 5), span(16, 700), span(1, 12), span(1, 12), span(1, 5), st.integers())
def test_a_space_is_refused_or_gives_valid_networks(layers, size, last_map, kernel_sizes, pools, seed):
    try:
        space = LesionSpace(layers=layers, size=size, last_map=last_map, kernel_sizes=kernel_sizes, pools=pools)
    except ValueError as error:
        assert "no network" in str(error)
        return
    network, side = space.draw(Random(seed))
    assert size[0] <= side <= size[1] and last_map[0] <= network.last_map(side) <= last_map[1]
    assert network.input_side(network.last_map(side)) == side


def test_more_trials_only_add_to_the_end_and_the_seed_matters():
    few, many = (preset(**{"search.trials": count}).forms("best-f2") for count in (5, 9))
    assert many[:5] == few != preset(**{"search.trials": 5, "seed": 1}).forms("best-f2")


def test_a_small_space_is_tried_once_and_a_strategy_can_have_its_own():
    own = {"choices": {"network": ["resnet18", "resnet50"], "preprocessing": {"size": [64, 96, 128]}}}
    study = preset(**{"strategies.best-f2.search": own})
    assert study.searches == [{"best-auc": "auc"}, {"best-f2": "f2"}]
    assert len({(one.network, one.preprocessing.size) for one in study.forms("best-f2")}) == 6
    assert (len(study.forms("best-f2")), study.widest_wave) == (6, 266)
    assert {one.start for one in study.forms("best-f2")} == {"imagenet"}


def test_a_strategys_space_keeps_the_studys_other_limits():
    study = preset(**{"search.network.kernels": [4, 8], "strategies.best-f2.search.network.layers": 2})
    networks = [one.network for one in study.forms("best-f2")]
    assert {len(one.kernels) for one in networks} == {2} and max(max(one.kernels) for one in networks) == 8


def test_ranges_of_whole_numbers_and_numpys_values():
    choices = {"training.batch_size": {"low": 8, "high": 64}, "preprocessing.size": {"low": 64, "high": 300}}
    own = {"choices": choices | {"network": ["resnet18"], "augmentation.rotation": list(np.arange(0, 20, 10))}}
    study = preset(**{"strategies.best-f2.search": own})
    forms = study.forms("best-f2")
    assert len({one.training.batch_size for one in forms}) > 40 and "rotation" in resolved_toml(study)
    assert {one.preprocessing.as_prepared().size for one in forms} <= {64, 128, 256, 300}


def test_the_resolved_file_draws_the_same_candidates(tmp_path):
    study = preset(**{"search.choices": {"training.learning_rate": {"low": 1e-4, "high": 1e-2}}})
    (tmp_path / "study.toml").write_text(resolved_toml(study))
    again = read_study(tmp_path / "study.toml", data={}, settings={})
    assert again.forms("best-auc") == study.forms("best-auc")
    rates = sorted(one.training.learning_rate for one in study.forms("best-auc"))
    assert 1e-4 <= rates[0] < 2e-4 and 7e-4 < rates[130] < 14e-4 and 5e-3 < rates[-1] <= 1e-2


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("search.network.kernels", [64, 4], r"search.network.kernels: \[64, 4\] is empty"),
        ("search.network.kernels", [4, 8, 16], r"\[least, most\]"),
        ("search.network.layers", [2, 9], r"within \[2, 5\]"),
        ("search.network.vectorisation", [], "vectorisation"),
        ("search.network", {"layers": 2, "size": [300, 612]}, "no network .* widen"),
        ("search.trials", 0, "search.trials"),
        ("search.trials", 10**9, "search.trials.*10000"),
        ("search.rungs", [12, 3], "more epochs than the one before"),
        ("search.choices", {"training.learning_rat": [1]}, 'Did you mean "training.learning_rate"'),
        ("search.choices", {"training.learning_rate": []}, "one or more values"),
        ("search.choices", {"training.learning_rate": {"low": 1, "high": 0.1}}, "is empty"),
        ("search.choices", {"training.learning_rate": [1e-3, -1]}, "gives training.learning_rate = -1"),
        ("search.choices", {"training.epochs": [1, 2]}, "the rungs set it"),
        ("search.choices", {"preprocessing.size": [99]}, "search.network.size"),
        ("strategies.best-auc.network", "resnet18", "nothing to search"),
        ("strategies", {"one": {"network": "resnet18"}}, "no strategy is searched"),
        ("strategies.other", {"network": "resnet18", "search": {"trials": 2}}, "needs its rule"),
        ("tasks.malignancy", {"classes": ["a", "b", "c"]}, "F2 needs two classes"),
        ("search.choices", {"preprocessing.margin": {"low": 0, "high": 1}}, "needs a list"),
        ("strategies.best-f2.search.network", {"layers": 2, "last_map": 1}, "search.network: no network"),
        ("strategies.best-f2.search", {"network": {"layers": 3}, "choices": {"network": ["resnet18"]}}, "names its"),
        ("compute.cluster", "head", "HOST:PORT"),
    ],
)
def test_a_bad_search_is_refused(key, value, message):
    with pytest.raises(StudyError, match=message):
        preset(**{key: value})


def test_the_manuals_example_is_a_study(tmp_path):
    (tmp_path / "study.toml").write_text((ROOT / "docs/search.md").read_text().split("```toml")[1].split("```")[0])
    assert len(read_study(tmp_path / "study.toml", data={}, settings={}).forms("tuned")) == 40
