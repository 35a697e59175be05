import numpy as np
import pandas as pd

from mammolab.report.search_choices import effects


def test_a_planted_effect_is_found_and_later_rungs_are_ignored():
    random = np.random.default_rng(0)
    trials = pd.DataFrame({"trial": range(200), "rung": 1, "validation_auc": 0.0, "failure": ""})
    trials["network.kernels"] = [str([8] * layers) for layers in random.integers(2, 6, 200)]
    trials["training.learning_rate"] = random.random(200)
    trials["validation_auc"] = 0.6 + 0.03 * trials["network.kernels"].str.count("8") + random.normal(0, 0.02, 200)
    later = trials.assign(rung=2, validation_auc=10 * trials["training.learning_rate"])
    layers, rate = effects(pd.concat([trials, later]))
    assert (layers.choice, list(layers.aucs)) == ("layers", ["2", "3", "4", "5"])
    assert layers.share > 0.6 and layers.p < 1e-9 and rate.share < 0.03 and rate.p > 0.05
