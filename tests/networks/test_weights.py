import huggingface_hub
import pytest
import safetensors.torch
import timm
import torch
import torchvision

from mammolab.networks.classifier import Classifier
from mammolab.networks.downloads import find_weights
from mammolab.settings.errors import ModelError
from mammolab.settings.recipe import Recipe


def classifier(network, size=64):
    return Classifier(Recipe(network=network, preprocessing={"size": size, "normalisation": "weights"}), 2).eval()


def test_resnet152_takes_torchvisions_weights(tmp_path):
    theirs, ours = torchvision.models.resnet152().eval(), classifier("resnet152")
    safetensors.torch.save_file(theirs.state_dict(), tmp_path / "model.safetensors")
    ours.start_from(tmp_path / "model.safetensors")
    theirs.fc, grey = ours.body.fc, torch.rand(1, 1, 64, 64)
    torch.testing.assert_close(ours(grey), theirs(ours.normalisation(grey)), rtol=1e-3, atol=0)


@pytest.mark.parametrize("network", ["test_vit", "test_convnext", "test_efficientnet"])
def test_any_timm_model_at_any_size(tmp_path, network):
    theirs, ours = timm.create_model(network), classifier(network, size=(96, 64))
    torch.save(theirs.state_dict(), tmp_path / "weights.pth")
    ours.start_from(tmp_path / "weights.pth")
    name, weight = [(name, one) for name, one in theirs.named_parameters() if one.ndim > 1][2]
    assert torch.equal(ours.body.get_parameter(name), weight)
    assert ours(torch.rand(2, 1, 96, 64)).shape == (2, 1)


@pytest.mark.parametrize(("network", "message"), [("resnet34", "is missing"), ("resnet10t", "do not fit")])
def test_another_networks_weights_are_refused(tmp_path, network, message):
    torch.save(timm.create_model("resnet18").state_dict(), tmp_path / "weights.pth")
    with pytest.raises(ModelError, match=message):
        classifier(network).start_from(tmp_path / "weights.pth")


def test_a_pickle_that_would_run_code_is_refused(tmp_path):
    torch.save(torch.nn.Linear(1, 1), tmp_path / "module.pth")
    with pytest.raises(ModelError, match="cannot be read as weights"):
        classifier("test_resnet").start_from(tmp_path / "module.pth")


@pytest.mark.parametrize(
    ("network", "address"),
    [
        ("bvlc_alexnet", "onnxmodelzoo/bvlcalexnet-12/bvlcalexnet-12.onnx"),
        ("resnet152", "timm/resnet152.tv_in1k/model.safetensors"),
        ("alexnet", "alexnet-owt-7be5be79.pth"),
    ],
)
def test_a_failed_download_says_how_to_supply_the_file(tmp_path, monkeypatch, network, address):
    asked = []

    def offline(*place, **_):
        asked.append("/".join(place))
        raise ConnectionError

    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    monkeypatch.setattr(torch.hub, "download_url_to_file", offline)
    with pytest.raises(ModelError, match=f"--set weights.{network}=FILE"):
        find_weights(network, "imagenet")
    assert address in asked[0]
