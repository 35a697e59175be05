"""mammolab export"""

import json
from collections.abc import Callable
from pathlib import Path

from mammolab.files.atomic import write_text
from mammolab.model.model import load_model
from mammolab.report.recipe_words import preprocessing_steps
from mammolab.settings.errors import OutputError


def export(
    model: str | Path, *, out: str | Path, network: str | Callable | None = None, overwrite: bool = False
) -> tuple[Path, Path]:
    """Write a model as ONNX, and beside it a JSON file on its input and output. Gives the two paths."""
    loaded, files = load_model(model, network=network), (Path(out), Path(f"{out}.json"))
    for file in files:
        if file.is_dir() or (file.exists() and not overwrite):
            raise OutputError(f"{file} exists. Choose another --out{', or pass --overwrite' * file.is_file()}.")
    from mammolab.model.onnx_export import INPUT, OUTPUT, write_onnx

    write_onnx(loaded, files[0])
    about = loaded.description
    settings, is_binary = about.recipe.preprocessing, len(about.task.groups) == 2
    guide = {
        "purpose": about.purpose,
        "input": {
            "name": INPUT,
            "type": "float32, from 0 to 1",
            "shape": ["batch", settings.channels, *settings.shape],
            "steps": preprocessing_steps(settings),
            "settings": settings.model_dump(mode="json", exclude={"normalisation"}, exclude_none=True),
            "note": "Shrinking averages areas, and enlarging is bicubic. The graph does its own normalisation. "
            "With these settings, mammolab prepare gives the pixels as PNGs.",
        },
        "output": {
            "name": OUTPUT,
            "shape": ["batch"] if is_binary else ["batch", len(about.task.groups)],
            "probability_of": about.task.class_names[1] if is_binary else about.task.class_names,
            **about.readout.thresholds,
            **about.readout.prevalences,
        },
    }
    if breast := about.readout.breast:
        guide["breast_score"] = f"sigmoid({breast.slope!r} * logit(mean of its scores) + {breast.offsets[1]!r})"
    write_text(files[1], json.dumps(guide | {"leaky": True} if about.leaky else guide, indent=2, ensure_ascii=False))
    return files
