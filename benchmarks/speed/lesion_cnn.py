"""Training the lesion paper's two networks, beside Keras. Each turn is a fresh process, and the median counts."""

import json
import pickle
import sys
import time
from dataclasses import replace
from pathlib import Path
from statistics import median


def rows(bench, turns=3):
    from mammolab.study.budget import forward_operations

    peak = bench.script("lesion_cnn.py").result
    for strategy in ("model-1", "model-2"):
        job = planned(cohort(bench), "paper-lesion-cnn").fits[int(strategy[-1]) - 1].job
        timings = [[ours(bench, job), keras(bench, job), keras(bench, job, "pool-first")] for _ in range(turns)]
        speed, usual, rewritten = (median(one.result for one in turn) for turn in zip(*timings, strict=True))
        xla = keras(bench, job, "pool-first", "xla").result
        yield {
            "Network": strategy,
            "mammolab": f"{speed:.0f}",
            "Keras": f"{usual:.0f} ({speed / usual:.1f}x)",
            "Keras, pooling before ReLU": f"{rewritten:.0f} ({speed / rewritten:.1f}x)",
            "The same with XLA": f"{xla:.0f}",
            f"Forward pass alone, of the peak of {peak / 1e9:.0f} GFLOP/s": f"{speed * forward_operations(job) / peak:.0%}",
            "Peak memory": f"{timings[0][0].gigabytes:.1f} GB",
        }


def cohort(bench):
    return bench.data / "cbis-mass/lesions.csv"


def planned(cohort, preset, settings=None):
    from mammolab.settings.study_file import read_study
    from mammolab.study.planner import plan_study
    from mammolab.study.presets import find_study

    changes = {"evaluation.test": False} | (settings or {})
    return plan_study(read_study(find_study(preset), data={"target": cohort}, settings=changes), Path("unused"))


def ours(bench, job):
    (file := bench.new_folder() / "job").write_bytes(pickle.dumps(job))
    return bench.script("lesion_cnn.py", file)


def keras(bench, job, *options):
    return bench.peer("keras_cnn.py", job.recipe.model_dump_json(), *options)


def images_a_second(job, rows=640):
    """Through the real loop, with augmentation, normalisation, the optimiser and weight averaging."""
    from mammolab.settings.study import Compute
    from mammolab.training.device import computing_on
    from mammolab.training.job import Examples
    from mammolab.training.loop import Trainer

    job = replace(job, training=Examples(job.training.samples[:rows], job.training.classes[:rows]))
    with computing_on(Compute(device="cpu")) as device:
        trainer = Trainer(job, device)
        trainer.learn(1)
        start = time.perf_counter()
        trainer.learn(2)
        return rows / (time.perf_counter() - start)


def matrix_product_peak():
    """Operations a second in bfloat16, on all cores."""
    import timeit

    import torch

    squares = [torch.randn(side, side).bfloat16() for side in (1024, 2048, 4096)]
    return max(2 * len(one) ** 3 / min(timeit.repeat(lambda one=one: one @ one, number=1)) for one in squares)


if __name__ == "__main__":
    given = sys.argv[1:]
    print(json.dumps(images_a_second(pickle.loads(Path(*given).read_bytes())) if given else matrix_product_peak()))
