import pytest
import torch

from mammolab.networks.pooled_convolution import plain_pooled_convolution, pooled_convolution

SHAPES = [
    (1, 64, 7, 4, 38),
    (64, 64, 5, 3, 19),
    (3, 5, 11, 2, 24),
    (7, 33, 3, 1, 9),
    (4, 1, 4, 4, 7),
    (2, 6, 2, 8, 30),
    (1, 9, 6, 3, 31),
    (24, 7, 11, 4, 33),
]


def operands(inputs, outputs, size, side):
    torch.manual_seed(0)
    shapes = (3, inputs, side, side + 5), (outputs, inputs, size, size), (outputs,)
    return [torch.randn(shape, requires_grad=True) for shape in shapes]


def assert_same_gradients(ours, plain, inputs, tolerance):
    upstream = torch.randn_like(plain)
    for one, other in zip(*(torch.autograd.grad(out, inputs, upstream) for out in (ours, plain)), strict=True):
        assert (one - other).norm() <= tolerance * other.norm()


@pytest.mark.parametrize(("inputs", "outputs", "size", "pool", "side"), SHAPES)
def test_equals_the_plain_operators(inputs, outputs, size, pool, side):
    given = operands(inputs, outputs, size, side)
    ours, plain = (f(*given, pool=pool, dropout=0) for f in (pooled_convolution, plain_pooled_convolution))
    torch.testing.assert_close(ours, plain, atol=1e-3, rtol=1e-5)
    assert_same_gradients(ours, plain, given, 1e-5)


@pytest.mark.parametrize(("inputs", "outputs", "size", "pool", "side"), [*SHAPES, (1, 17, 1, 2, 9)])
def test_equals_the_plain_operators_in_bfloat16(inputs, outputs, size, pool, side):
    given = [one.bfloat16().float().detach().requires_grad_() for one in operands(inputs, outputs, size, side)]
    plain = plain_pooled_convolution(*given, pool=pool, dropout=0)
    with torch.autocast("cpu", torch.bfloat16):
        ours = pooled_convolution(*given, pool=pool, dropout=0)
    torch.testing.assert_close(ours, plain.bfloat16(), atol=1e-3, rtol=0.01)
    assert_same_gradients(ours.float(), plain, given, 0.01)


def test_dropout_drops_its_share_rescales_the_rest_and_follows_the_seed():
    given = operands(2, 32, 3, 60)
    plain = plain_pooled_convolution(*given, pool=2, dropout=0)
    first, again, other = (
        (torch.manual_seed(seed), pooled_convolution(*given, pool=2, dropout=0.25))[1] for seed in (1, 1, 2)
    )
    assert torch.equal(first, again) and not torch.equal(first, other)
    assert (first[plain > 0] == 0).float().mean() == pytest.approx(0.25, abs=0.01)
    expected = plain * (first != 0) / 0.75
    torch.testing.assert_close(first, expected, atol=1e-4, rtol=1e-5)
    assert_same_gradients(first, expected, given, 1e-5)
