"""mammolab demo"""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from mammolab.evaluation.results import Results
from mammolab.files.atomic import write_text
from mammolab.files.outputs import claim_folder, write_table
from mammolab.progress import track
from mammolab.workflows.phantoms import draw_phantom
from mammolab.workflows.run import run

_PATIENTS = 150


def demo(out: str | Path = "mammolab-demo", *, overwrite: bool = False) -> Results:
    """Run a whole study on generated phantoms, offline. Its inputs stay in `out`/data, to learn from."""
    folder = Path(out)
    claim_folder(folder, 'the study "Demo on synthetic phantoms"', overwrite=overwrite)
    data = folder / "data"
    write_table(data / "cohort.csv", _write_phantoms(data))
    write_text(data / "study.toml", Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return run(data / "study.toml", out=folder)


def _write_phantoms(folder: Path) -> pd.DataFrame:
    random, rows = np.random.default_rng(0), []
    (folder / "images").mkdir(parents=True, exist_ok=True)
    with track("Drawing phantoms", _PATIENTS) as advance:
        for number in range(_PATIENTS):
            malignant, side = number % 2, str(random.choice(["L", "R"]))
            # The classes overlap a little, as real ones do.
            suspicion = float(np.clip(random.normal(0.7 if malignant else 0.15, 0.18), 0, 1))
            for view in ("CC", "MLO"):
                phantom = draw_phantom(random, suspicion=suspicion, side=side, view=view)
                path = f"images/{number:03}_{view}.png"
                Image.fromarray((phantom.pixels * 65535).astype(np.uint16)).save(folder / path, compress_level=1)
                label = "malignant" if malignant else "benign"
                place = {"path": path, "patient": f"PH{number:03}", "side": side, "view": view}
                rows.append({**place, "label": label, **phantom.box._asdict()})
            advance("")
    return pd.DataFrame(rows)
