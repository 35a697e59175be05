"""`mammolab predict` on a DICOM folder, from an empty cache, beside a script with the same ResNet-18."""

from bench import beside
from dicoms import FORMATS, enlarged_films
from fine_tuning import fine_tune


def rows(bench):
    model, _ = fine_tune(bench, enlarged_films(bench, FORMATS[0]), "--set=training.epochs=1")
    for form in FORMATS[:2]:
        folder, out = enlarged_films(bench, form) / "dicom", bench.new_folder()
        bench.empty_the_cache()
        ours = bench.mammolab("predict", model, folder, "--out", out / "ours.csv").seconds
        theirs = bench.peer("torch_predict.py", model / "weights.safetensors", folder, out / "theirs.csv").seconds
        yield {"Format": form, "mammolab": f"{ours:.1f} s", "pydicom + PyTorch": beside(theirs, ours)}
