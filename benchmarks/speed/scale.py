"""Every command, on a small and a large synthetic export. As a program: a command, with its Python call timed."""

import sys
import time

_SIZES = {500: 1500, 55_000: 150_000}
"""Images, and scores."""
_NETWORK = "{ kernels = [8, 8], kernel_sizes = [5, 3], pools = [2, 2], dense = [8] }"
_STUDY = f"""
tasks.malignancy = {{ negative = ["negative", "recalled-benign"], positive = ["malignant"] }}
preprocessing.size = 32
training.epochs = 1
strategies.small.network = {_NETWORK}
"""


def rows(bench):
    by_size = {size: dict(_commands(bench, size, scores)) for size, scores in _SIZES.items()}
    for name in by_size[min(_SIZES)]:
        yield {"Command": name} | {f"{size:,} images": cells.get(name, "") for size, cells in by_size.items()}
    for name, cell in _others(bench):
        yield {"Command": name, "": cell, " ": ""}


def _time(bench, *arguments):
    timed = bench.script("scale.py", *arguments)
    return f"{timed.seconds:.1f} s ({timed.result:.1f}), {timed.gigabytes:.1f} GB"


def _commands(bench, size, scores):
    from dicoms import screening_export

    export, work = screening_export(bench, size), bench.new_folder()
    cohort, model = work / "cohort.csv", work / "run/models/small/malignancy"
    (work / "study.toml").write_text(_STUDY)
    run = "run", work / "study.toml", f"--data=target={cohort}", "--out", work / "run"
    yield "`cohort`", _time(bench, "cohort", export / "dicom", "--labels", export / "outcomes.csv", "--out", cohort)
    yield "`prepare`", _time(bench, "prepare", cohort, "--size", 32, "--out", work / "prepared")
    yield "`run --dry-run`", _time(bench, *run, "--dry-run")
    yield "`run`, one epoch", _time(bench, *run)
    yield "`run` again", _time(bench, *run)
    yield "`predict`", _time(bench, "predict", model, cohort, "--out", work / "predictions.csv")
    yield "`evaluate`", _time(bench, "evaluate", *_write_scores(work, scores), "--out", work / "evaluation")
    if size == min(_SIZES):
        explained = "--out", work / "explained.csv", "--explain", work / "maps"
        yield "`predict --explain`", _time(bench, "predict", model, cohort, *explained)
        yield "`export`", _time(bench, "export", model, "--out", work / "model.onnx")


def _others(bench):
    import tomllib

    import tomli_w
    from dicoms import screening_export

    import mammolab

    work = bench.new_folder()
    yield "`--help`", f"{bench.mammolab('--help').seconds:.2f} s"
    yield "`init`", f"{bench.mammolab('init', 'lesion').seconds:.2f} s"
    yield (
        "A mistake in the study",
        f"{bench.mammolab('run', 'lesion', '--set=a=1', '--out', work, status=1).seconds:.2f} s",
    )
    yield "`demo`", _time(bench, "demo", "--out", work / "demo")

    export, paper = screening_export(bench, 5000), tomllib.loads(mammolab.init("paper-pretraining"))
    bench.mammolab("cohort", export / "dicom", "--labels", export / "outcomes.csv", "--out", work / "cohort.csv")
    study = tomllib.loads(_STUDY) | {key: paper[key] for key in ("tasks", "split")} | {"data": {"target": "cohort.csv"}}
    study["strategies"] = {f"seed-{seed}": study["strategies"]["small"] | {"seed": seed} for seed in range(6)}
    study["training"]["batch_size"] = 128
    (work / "study.toml").write_text(tomli_w.dumps(study))
    run = "run", work / "study.toml", "--out", work / "run"
    bench.mammolab(*run)
    yield "A finished study of 180 jobs on 5,000 images, again", _time(bench, *run)
    yield (
        "The same with another threshold: all statistics and the report",
        _time(bench, *run, "--set=evaluation.threshold=f2"),
    )


def _write_scores(folder, count):
    import numpy as np
    import pandas as pd

    random, rows = np.random.default_rng(0), np.arange(count)
    table = pd.DataFrame({"id": rows, "patient": rows // 4, "side": np.resize(list("LLRR"), count), "threshold": 0.5})
    table["truth"] = np.repeat(random.random(count // 2) < 0.1, 2).astype(int)
    table["density"] = np.repeat(random.choice(list("abcd"), count // 4), 4)
    for name in "ab":
        score = 1 / (1 + np.exp(2 - table["truth"] - random.normal(size=count)))
        table.assign(score=score).to_csv(folder / f"{name}.csv", index=False)
        yield folder / f"{name}.csv"


if __name__ == "__main__":
    import mammolab
    from mammolab.cli import main

    name = {"cohort": "build_cohort"}.get(sys.argv[1], sys.argv[1])
    function, seconds = getattr(mammolab, name), []

    def timed_call(*arguments, **options):
        start = time.perf_counter()
        result = function(*arguments, **options)
        seconds.append(time.perf_counter() - start)
        return result

    setattr(mammolab, name, timed_call)
    try:
        main()
    finally:
        print(*seconds)
