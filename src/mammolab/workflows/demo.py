"""mammolab demo"""

from pathlib import Path

import numpy as np
import pandas as pd
from pydicom import Dataset, FileMetaDataset, uid

from mammolab.evaluation.results import Results
from mammolab.files.atomic import write_text
from mammolab.files.claims import Claim, file_marks
from mammolab.progress import say, track
from mammolab.settings.study_file import read_study
from mammolab.workflows.build_cohort import build_cohort
from mammolab.workflows.phantoms import draw_phantom
from mammolab.workflows.prepare import prepare
from mammolab.workflows.run import run

_PATIENTS = 150
_STUDY = Path(__file__).with_suffix(".toml")


def demo(out: str | Path = "mammolab-demo", *, overwrite: bool = False) -> Results:
    """Run a whole study on generated phantoms, offline. Its inputs stay in `out`/data, to learn from."""
    study, folder = read_study(_STUDY, data={}, settings={}), Path(out)
    data = folder / "data"
    file, cohort = data / "study.toml", data / "cohort.csv"
    with Claim(folder, "run", {"cohort": file_marks(cohort)}, overwrite, study.name).held():
        _write_phantoms(data / "dicom").to_excel(table := data / "outcomes.xlsx", index=False, engine="openpyxl")
        say(build_cohort(data / "dicom", labels=table, rows="lesion", out=cohort, overwrite=True).summary)
        say(prepare(cohort, settings=study.preprocessing.model_dump(), out=data / "prepared", overwrite=True).summary)
        if overwrite or not file.exists():  # the user may have edited it
            write_text(file, _STUDY.read_text(encoding="utf-8"))
    return run(file, out=folder, overwrite=overwrite)


def _write_phantoms(folder: Path) -> pd.DataFrame:
    """Gives their outcomes, as a hospital might list them."""
    random, outcomes = np.random.default_rng(0), []
    with track("Drawing phantoms", _PATIENTS) as advance:
        for number in range(_PATIENTS):
            malignant, side = number % 2, str(random.choice(["Left", "Right"]))
            # The classes overlap a little, as real ones do.
            suspicion = float(np.clip(random.normal(0.7 if malignant else 0.15, 0.18), 0, 1))
            patient, accession = f"PHANTOM{number:03}", f"{number + 1:06}"
            (folder / patient).mkdir(parents=True, exist_ok=True)
            for view in ("CC", "MLO"):
                phantom = draw_phantom(random, suspicion=suspicion, side=side[0], view=view)
                dataset = _as_dicom(phantom.pixels, patient, view, inverted=number % 3 == 0)
                dataset.AccessionNumber, dataset.ImageLaterality = accession, side[0]
                dataset.save_as(folder / patient / f"{view}.dcm", enforce_file_format=True)
                place = {"Patient ID": patient, "Accession": accession, "Side": side, "View": view}
                outcomes.append({**place, "Pathology": "Malignant" if malignant else "Benign", **phantom.box._asdict()})
            advance("")
    return pd.DataFrame(outcomes)


def _as_dicom(pixels: np.ndarray, patient: str, view: str, *, inverted: bool) -> Dataset:
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.SOPClassUID = uid.DigitalMammographyXRayImageStorageForPresentation
    dataset.Modality, dataset.Manufacturer, dataset.PatientID, dataset.ViewPosition = "MG", "Synthetic", patient, view
    dataset.StudyInstanceUID = uid.generate_uid(entropy_srcs=[patient])
    dataset.SOPInstanceUID = uid.generate_uid(entropy_srcs=[patient, view])
    dataset.WindowCenter, dataset.WindowWidth = 2048, 4096
    stored = np.rint((1 - pixels if inverted else pixels) * 4095).astype(np.uint16)
    dataset.set_pixel_data(stored, "MONOCHROME1" if inverted else "MONOCHROME2", 12, generate_instance_uid=False)
    return dataset
