"""From mammograms and outcomes to trained classifiers, sound comparisons and a report."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mammolab.evaluation.results import Results as Results
    from mammolab.imaging.breast import segment_breast as segment_breast
    from mammolab.imaging.read import read_image as read_image
    from mammolab.model.model import Model as Model
    from mammolab.model.model import load_model as load_model
    from mammolab.settings.errors import MammolabError as MammolabError
    from mammolab.workflows.build_cohort import build_cohort as build_cohort
    from mammolab.workflows.demo import demo as demo
    from mammolab.workflows.evaluate import evaluate as evaluate
    from mammolab.workflows.export import export as export
    from mammolab.workflows.init import init as init
    from mammolab.workflows.listing import Listing as Listing
    from mammolab.workflows.predict import predict as predict
    from mammolab.workflows.prepare import prepare as prepare
    from mammolab.workflows.run import run as run

# Each is loaded at its first use, so that importing mammolab takes no time.
_HOMES = {
    "Listing": "workflows.listing",
    "MammolabError": "settings.errors",
    "Model": "model.model",
    "Results": "evaluation.results",
    "build_cohort": "workflows.build_cohort",
    "demo": "workflows.demo",
    "evaluate": "workflows.evaluate",
    "export": "workflows.export",
    "init": "workflows.init",
    "load_model": "model.model",
    "predict": "workflows.predict",
    "prepare": "workflows.prepare",
    "read_image": "imaging.read",
    "run": "workflows.run",
    "segment_breast": "imaging.breast",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name == "__version__":
        return import_module("importlib.metadata").version("mammolab")
    if name not in _HOMES:
        raise AttributeError(f"module 'mammolab' has no attribute '{name}'")
    return getattr(import_module(f"mammolab.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
