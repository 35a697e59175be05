import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import torchvision
from onnx import helper, numpy_helper

from mammolab.networks.alexnet import LocalResponseNorm, bvlc_alexnet
from mammolab.networks.classifier import Classifier
from mammolab.networks.weights import read_weights
from mammolab.settings.errors import ModelError
from mammolab.settings.recipe import Recipe
from mammolab.training.optimiser import Optimiser


def classifier(network, classes=1000):
    preprocessing = {"size": 227, "normalisation": "weights"}
    return Classifier(Recipe(network=network, preprocessing=preprocessing), classes).eval()


@pytest.fixture(scope="module")
def caffe():
    return classifier("bvlc_alexnet")


def test_caffes_size_initialisation_and_bias_rate(caffe):
    assert sum(parameter.numel() for parameter in caffe.parameters()) == 60_965_224
    layers = [getattr(caffe.body, name) for name in ["conv1", "conv2", "conv3", "conv4", "conv5", "fc6", "fc7", "fc8"]]
    assert [layer.weight.std().item() for layer in layers] == pytest.approx([0.01] * 5 + [0.005, 0.005, 0.01], rel=0.02)
    assert [layer.bias.mean().item() for layer in layers] == pytest.approx([0, 0.1, 0, 0.1, 0.1, 0.1, 0.1, 0])
    optimiser = Optimiser(caffe, Recipe(network="x").training)
    optimiser.step(0.1)
    weights, biases = optimiser.state_dict()[0]["param_groups"]
    assert (weights["lr"], biases["lr"], biases["weight_decay"], len(biases["params"])) == (0.1, 0.2, 0, 8)


def test_response_normalisation_and_its_gradient_equal_torchs():
    maps = (100 * torch.rand(2, 12, 5, 4)).requires_grad_()
    ours, theirs = LocalResponseNorm(12)(maps), torch.nn.LocalResponseNorm(5)(maps)
    torch.testing.assert_close(ours, theirs)
    upstream = torch.randn_like(theirs)
    torch.testing.assert_close(*(torch.autograd.grad(one, maps, upstream)[0] for one in (ours, theirs)))


def write_zoo_file(path):
    """Written node by node from Caffe's definition, with the ONNX zoo's names, and random weights."""
    random, nodes, arrays = np.random.default_rng(0), [], [numpy_helper.from_array(np.array([1, 9216]), "shape")]

    def add(kind, *extra, **options):
        source = nodes[-1].output[0] if nodes else "data_0"
        nodes.append(helper.make_node(kind, [source, *extra], [f"out_{len(nodes)}"], **options))

    def layer(kind, name, shape, **options):
        weight = random.standard_normal(shape, np.float32) * np.float32((2 / np.prod(shape[1:])) ** 0.5)
        arrays.append(numpy_helper.from_array(random.standard_normal(shape[0], np.float32), f"{name}_b_0"))
        arrays.append(numpy_helper.from_array(weight, f"{name}_w_0"))
        add(kind, f"{name}_w_0", f"{name}_b_0", **options)
        if name != "fc8":
            add("Relu")

    def pool(*, normalised):
        if normalised:
            add("LRN", size=5, alpha=1e-4, beta=0.75, bias=1.0)
        add("MaxPool", kernel_shape=[3, 3], strides=[2, 2])

    layer("Conv", "conv1", (96, 3, 11, 11), strides=[4, 4])
    pool(normalised=True)
    layer("Conv", "conv2", (256, 48, 5, 5), pads=[2] * 4, group=2)
    pool(normalised=True)
    layer("Conv", "conv3", (384, 256, 3, 3), pads=[1] * 4)
    layer("Conv", "conv4", (384, 192, 3, 3), pads=[1] * 4, group=2)
    layer("Conv", "conv5", (256, 192, 3, 3), pads=[1] * 4, group=2)
    pool(normalised=False)
    add("Reshape", "shape")
    for name, shape in (("fc6", (4096, 9216)), ("fc7", (4096, 4096)), ("fc8", (1000, 4096))):
        layer("Gemm", name, shape, transB=1)
    ends = (("data_0", [1, 3, 227, 227]), (nodes[-1].output[0], [1, 1000]))
    data, logits = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name, shape in ends)
    graph = helper.make_graph(nodes, "bvlc_alexnet", [data], [logits], arrays)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 12)], ir_version=7), path)


def test_the_onnx_zoos_format_gives_onnxruntimes_output(tmp_path):
    write_zoo_file(path := tmp_path / "bvlcalexnet-12.onnx")
    ours, grey = classifier("bvlc_alexnet"), torch.rand(1, 1, 227, 227)
    ours.start_from(path)
    ours.body.fc8.load_state_dict({part: read_weights(path)[f"fc8.{part}"] for part in ("weight", "bias")})
    bgr = (255 * grey - torch.tensor([104, 117, 123])[:, None, None]).numpy()
    (expected,) = onnxruntime.InferenceSession(path).run(None, {"data_0": bgr})
    np.testing.assert_allclose(ours(grey).detach(), expected, atol=1e-4 * np.abs(expected).max())


def test_torchvisions_file_gives_torchvisions_output_and_does_not_fit_caffes(tmp_path, caffe):
    theirs, ours, grey = torchvision.models.alexnet().eval(), classifier("alexnet"), torch.rand(2, 1, 224, 224)
    torch.save(theirs.state_dict(), tmp_path / "alexnet.pth")
    ours.start_from(tmp_path / "alexnet.pth")
    assert not torch.equal(ours.body.fc8.weight, theirs.classifier[6].weight)
    ours.body.fc8.load_state_dict(theirs.classifier[6].state_dict())
    normalise = torchvision.transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    torch.testing.assert_close(ours(grey), theirs(normalise(grey.expand(-1, 3, -1, -1))))
    with pytest.raises(ModelError, match=r"do not fit.*conv1.weight is \(64, 3, 11, 11\)"):
        caffe.start_from(tmp_path / "alexnet.pth")


def test_one_grey_channel_learns_as_three_do():
    front, grey = bvlc_alexnet(1).conv1, torch.rand(2, 1, 40, 40)
    gradients = [
        torch.autograd.grad(front(one).square().sum(), front.weight)[0] for one in (grey, grey.repeat(1, 3, 1, 1))
    ]
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-4)
