from mammolab.files.digest import digest
from mammolab.settings.lesion_cnn import LesionCnn
from mammolab.settings.recipe import Recipe
from mammolab.training import job


def test_no_default_has_changed_under_finished_jobs():
    """Keys leave defaults out. So a new setting only changes this digest, but a changed default needs a new version."""
    network = LesionCnn(kernels=(1, 1), kernel_sizes=(1, 1), pools=(1, 1), dense=(1,))
    assert (job._TRAINING_VERSION, digest(Recipe(network=network).model_dump(mode="json"))) == (
        4,
        "d95dc7299141890dcdbb7a9f",
    )
