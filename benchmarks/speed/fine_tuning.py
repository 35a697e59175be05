"""ResNet-18 from a DICOM folder to its last epoch, beside MONAI. mammolab's time is `cohort` and `run`, whole."""

from bench import beside
from dicoms import FORMATS, enlarged_films

EPOCHS = 10
_STUDY = f"""
tasks.malignancy = {{ negative = ["negative", "recalled-benign"], positive = ["malignant"] }}
preprocessing = {{ size = 224, stretch = true }}
augmentation = {{ rotation = 15, zoom = 0.1, flips = true }}
training.epochs = {EPOCHS}
strategies.resnet.network = "resnet18"
"""


def rows(bench):
    for form in FORMATS[:2]:
        films = enlarged_films(bench, form)
        bench.empty_the_cache()
        _, ours = fine_tune(bench, films)
        theirs = {
            name: beside(bench.peer("monai_fine_tuning.py", films, EPOCHS, precision).seconds, ours)
            for name, precision in (("MONAI", "float32"), ("MONAI in bfloat16, channels last", "bfloat16"))
        }
        yield {"Format": form, "mammolab": f"{ours:.1f} s", **theirs}


def fine_tune(bench, films, *options):
    """Gives the model's folder, and the seconds."""
    work = bench.new_folder()
    (work / "study.toml").write_text(_STUDY)
    listing = bench.mammolab("cohort", films / "dicom", "--labels", films / "outcomes.csv", "--out", work / "c.csv")
    run = bench.mammolab("run", work / "study.toml", f"--data=target={work}/c.csv", "--out", work / "run", *options)
    return work / "run/models/resnet/malignancy", listing.seconds + run.seconds
