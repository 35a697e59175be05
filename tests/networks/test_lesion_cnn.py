import pytest
import torch

from mammolab.networks.lesion_cnn import lesion_cnn
from mammolab.settings.lesion_cnn import LesionCnn
from mammolab.settings.study_file import read_study
from mammolab.study.presets import find_study


@pytest.mark.parametrize(
    ("strategy", "side", "last_map", "dense"), [("model-1", 238, 8, (50, 10)), ("model-2", 286, 10, (50, 20))]
)
def test_the_preset_holds_the_papers_networks(strategy, side, last_map, dense):
    study = read_study(find_study("paper-lesion-cnn"), data={"target": "x"}, settings={})
    recipe = study.recipe(study.strategies[strategy])
    assert (recipe.preprocessing.size, recipe.network.dense) == (side, dense)
    assert recipe.network.input_side(last_map) == side
    network = lesion_cnn(recipe.network, channels=1, shape=(side, side), outputs=1)
    assert network.conv3(network.conv2(network.conv1(torch.rand(1, 1, side, side)))).shape == (
        1,
        64,
        last_map,
        last_map,
    )
    blocks = network.conv1, network.conv2, network.conv3
    assert sum(one.numel() for block in blocks for one in block.parameters()) == 64 * (50 + 1601 + 577)


@pytest.mark.parametrize("vectorisation", ["flatten", "mean", "max"])
@pytest.mark.parametrize("blocks", [2, 5])
def test_every_member_gives_one_logit_and_learns_in_every_layer(blocks, vectorisation):
    design = LesionCnn(
        kernels=[8] * blocks,
        kernel_sizes=[3] * blocks,
        pools=[2] * blocks,
        vectorisation=vectorisation,
        dense=[9],
    )
    shape = design.input_side(1), design.input_side(2) + 1
    network = lesion_cnn(design, channels=1, shape=shape, outputs=1)
    logits = network(torch.randn(4, 1, *shape))
    logits.sum().backward()
    assert logits.shape == (4, 1)
    assert all(one.grad.any() for one in network.parameters())


def test_centred_units_are_blind_to_a_common_offset():
    design = {"kernels": [4, 4], "kernel_sizes": [3, 3], "pools": [2, 2], "dense": [5]}
    images = torch.rand(2, 1, 20, 20)
    for centred in (True, False):
        network = lesion_cnn(LesionCnn(**design, centred=centred), channels=1, shape=(20, 20), outputs=1).eval()
        assert torch.allclose(network(images), network(images + 3), atol=1e-4) == centred
