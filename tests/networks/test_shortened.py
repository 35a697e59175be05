import pytest
import timm
import torch

from mammolab.networks.classifier import Classifier
from mammolab.settings.errors import ModelError, StudyError
from mammolab.settings.recipe import Recipe

SIZE = (96, 64)


def shortened(network, after, classes=2, freeze=(), **head):
    settings = {"size": SIZE, "normalisation": "weights"}
    recipe = Recipe(network=network, head={"after": after, **head}, freeze=freeze, preprocessing=settings)
    return Classifier(recipe, classes).eval()


@pytest.mark.parametrize(
    ("network", "after"),
    [
        ("test_resnet", "layer2"),
        ("test_convnext", "stages.2.blocks.1"),
        ("test_vit", "blocks.2"),
        ("densenet121", "features.denseblock1"),
        ("test_efficientnet", "blocks.2"),
    ],
)
def test_its_features_are_those_of_the_whole_network_at_that_layer(tmp_path, network, after):
    whole = timm.create_model(network, **({"img_size": SIZE} if "vit" in network else {})).eval()
    torch.save(whole.state_dict(), tmp_path / "whole.pth")
    classifier, seen = shortened(network, after, classes=3), []
    classifier.start_from(tmp_path / "whole.pth")
    whole.get_submodule(after).register_forward_hook(lambda *given: seen.append(given[2]))
    images = torch.rand(2, 1, *SIZE)
    whole(classifier.network_input(images))
    expected = seen[0] if seen[0].ndim == 4 else seen[0][:, 1:].mT.reshape(2, -1, 6, 4)
    torch.testing.assert_close(
        classifier.body.backbone(classifier.network_input(images)), expected, atol=1e-4, rtol=1e-4
    )
    assert classifier(images).shape == (2, 3)
    assert sum(one.numel() for one in classifier.parameters()) < sum(one.numel() for one in whole.parameters())


def test_a_shortened_model_starts_a_shorter_one_but_not_a_longer(tmp_path):
    first = shortened("test_resnet", "layer2")
    torch.nn.init.normal_(first.body.backbone.network.bn1.weight)
    torch.save(first.state_dict(), tmp_path / "first.pth")
    (second := shortened("test_resnet", "layer1", classes=3)).start_from(tmp_path / "first.pth")
    assert torch.equal(second.body.backbone.network.bn1.weight, first.body.backbone.network.bn1.weight)
    with pytest.raises(ModelError, match="layer3.* is missing.*cut short"):
        shortened("test_resnet", "layer3").start_from(tmp_path / "first.pth")


def test_one_suspicious_place_survives_log_sum_exp_but_not_the_mean():
    scores = torch.full((1, 1, 30, 20), -2.0)
    marked = scores.clone()
    marked[..., 3, 4] = 8
    mean, soft = (shortened("test_resnet", "layer2", pooling=name).body.pooling for name in ("mean", "log-sum-exp"))
    assert mean(scores).item() == soft(scores).item() == pytest.approx(-2)
    assert mean(marked) < -1.9 and soft(marked) > 4


def test_the_head_reads_standardised_channels():
    body, images = shortened("test_convnext", "stages.1").body, torch.randn(6, 3, *SIZE)
    body.fit(images.split(2))
    with torch.no_grad():
        body.head.linear.bias.zero_()
        body.head.linear.weight.zero_()[0, 5] = 1
        scores = body.head(body.backbone(images))
    assert (scores.mean().item(), scores.std().item()) == pytest.approx((0, 1), abs=1e-3)


def test_patterns_freeze_layers_by_their_published_names():
    def learning(*freeze):
        classifier = shortened("test_convnext", "stages.1", freeze=freeze)
        return {name for name, one in classifier.named_parameters() if one.requires_grad}

    assert learning("*.conv_dw") == {name for name in learning() if "conv_dw" not in name} != learning()
    assert learning("*") == {"body.head.linear.weight", "body.head.linear.bias"}


@pytest.mark.parametrize(
    ("network", "after", "message"),
    [
        ("test_resnet", "layer9", r'cannot end at "layer9".*layer1, layer1.0, layer2'),
        ("test_vit", "blocks.1.attn", "cannot end at"),
        ("test_resnet", "layer2.0.downsample.0", "cannot end at"),
        ("test_resnet", "fc", "cannot end at"),
        ("alexnet", "conv3", "is for timm's networks"),
    ],
)
def test_an_end_that_cannot_work_is_refused(network, after, message):
    with pytest.raises(StudyError, match=message):
        shortened(network, after)
