"""What PyTorch's users do, in one process, since it takes seconds to start. test_torch.py runs it."""

import copy
import inspect
import random

import gpudbg
import pytest
import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import nn

on_cpu_only = pytest.mark.skipif(
    not torch.cuda.get_device_name().startswith("gpudbg"), reason="on a GPU, PyTorch's own kernels run"
)


@triton.jit
def double(n, B: tl.constexpr, out_ptr, x_ptr):
    i = tl.arange(0, B)
    tl.store(out_ptr + i, tl.load(x_ptr + i, mask=i < tl.minimum(n, 64)) * 2, mask=i < n)


def ones(*shape, dtype=torch.float32):
    return torch.ones(shape, dtype=dtype).cuda()


def next_line():
    return inspect.currentframe().f_back.f_lineno + 1


# ---- Tensors ----

MAKERS = {
    "empty": lambda: torch.empty(7, 10, device="cuda", dtype=torch.float16),
    "uploaded": lambda: ones(7, 10, dtype=torch.float16),
    "computed": lambda: ones(7, 10, dtype=torch.float16) + 1,
    "resized": lambda: torch.empty(0, device="cuda", dtype=torch.float16).resize_(7, 10),
}


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_an_overrun_inside_the_rounding_is_named_by_its_index(make):
    x = ones(64, dtype=torch.float16)
    with gpudbg.session() as found:
        double[(1,)](70, 128, make(), x)
    assert found == []
    with gpudbg.session(allow="oob") as found:
        double[(1,)](71, 128, make(), x)
    assert [each.detail for each in found] == [
        "0 bytes past the end: out_ptr[7, 0], where out_ptr is float16[7, 10]"
    ]


def test_a_view_is_named_by_its_own_index():
    both = ones(3, 64)
    with gpudbg.session(allow="oob") as found:
        double[(1,)](65, 128, both[2].view(4, 16).t(), both[0])
    assert [each.detail.partition(": ")[2] for each in found] == [
        "out_ptr[0, 4], where out_ptr is float32[16, 4]"
    ]


class Doubled(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x * 2

    @staticmethod
    def backward(context, gradient):
        result = torch.empty_like(gradient)
        double[(1,)](65, 128, result, gradient.contiguous())
        return result


def test_the_backward_pass_names_the_forward_line():
    x = ones(64).requires_grad_()
    with gpudbg.session(allow="oob") as found:
        line = next_line()
        y = Doubled.apply(x)
        y.sum().backward()
    assert f"in the backward pass of torch_suite.py:{line} " in found.text
    assert "_glue" not in found.text


def test_autotuning_runs():
    tuned = triton.autotune([triton.Config({"B": size}) for size in (64, 128)], key=[])(double)
    out = torch.empty(64, device="cuda")
    tuned[(1,)](64, out_ptr=out, x_ptr=ones(64))
    assert out.tolist() == [2] * 64


# ---- What `init` takes as written ----


def unwritten_reads(x):
    with gpudbg.session(allow="uninit") as found:
        double[(1,)](64, 64, torch.empty(64, device="cuda"), x)
    return sum(each.count for each in found if each.kind == "uninit")


@on_cpu_only
def test_a_recycled_block_is_unwritten():
    address = ones(64).data_ptr()
    x = torch.empty(64, device="cuda")
    assert x.data_ptr() == address
    assert unwritten_reads(x)
    assert not unwritten_reads(x.zero_())


@on_cpu_only
def test_an_operator_writes_only_its_views_elements():
    x = torch.empty(8, 8, device="cuda")
    x[:, :7] = 1
    x.sum()
    assert unwritten_reads(x)
    x[:, 7] = 1
    assert not unwritten_reads(x)


# ---- Operators ----


def random_view(chance, tensor):
    tensor = tensor.permute(chance.sample(range(3), 3))
    return tensor[tuple(slice(chance.randrange(2), None, chance.randint(1, 3)) for _ in range(3))]


CHANGES = [
    lambda x: x.mul_(3),
    lambda x: x.copy_(x.flip(0).half()),
    lambda x: x.copy_(x.cpu().flip(1)),
    lambda x: torch.add(x.clone(), 1, out=x),
    lambda x: x.masked_fill_(x > 50, -1),
    lambda x: x.zero_(),
    lambda x: x.copy_(torch.cat([x, x]).sort(0).values[::2]),
    lambda x: x.add_(torch.cumsum(x, 1, out=x.new_empty(0)) % 7),
]


@pytest.mark.parametrize("seed", range(4))
def test_changes_through_views_agree_with_the_cpu(seed):
    host = torch.arange(120.0).reshape(4, 5, 6)
    device = host.cuda()
    for step, change in enumerate(random.Random(seed).sample(CHANGES * 2, 2 * len(CHANGES))):
        for tensor in (host, device):
            change(random_view(random.Random(seed * 100 + step), tensor))
        assert torch.equal(device.cpu(), host), step


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.image = nn.Sequential(nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Flatten(2))
        self.attend = nn.TransformerEncoderLayer(16, 2, 32, dropout=0, batch_first=True)
        self.recur, self.norm, self.out = nn.LSTM(16, 8), nn.RMSNorm(8), nn.Linear(8, 3)

    def forward(self, x):
        return self.out(self.norm(self.recur(self.attend(self.image(x)))[0])).mean(1)


def trained(model, x, labels):
    optimiser = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
    for _ in range(3):
        optimiser.zero_grad()
        F.cross_entropy(model(x), labels).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimiser.step()
    return model.state_dict()


@on_cpu_only
def test_training_agrees_with_the_cpu():
    torch.manual_seed(1)
    model, x, labels = Model(), torch.randn(5, 1, 6, 6), torch.randint(3, (5,))
    with gpudbg.session() as found:
        ours = trained(copy.deepcopy(model).cuda(), x.cuda(), labels.cuda())
    torch.testing.assert_close(ours, trained(model, x, labels), check_device=False, atol=1e-4, rtol=1e-3)
    assert found == []


def test_results_of_unusual_forms_agree_with_the_cpu():
    a, b, lengths = torch.eye(4, 3) + 1, torch.ones(4, 3), ((4,), (1,))
    for work in [
        lambda a, b: torch.linalg.lstsq(a, b, driver="gels").solution,
        lambda a, b: a.chalf().to(torch.complex64),
        lambda a, b: F.ctc_loss(a.log_softmax(1)[:, None], b[:1, :1].long(), *lengths),
    ]:
        with gpudbg.session() as found:
            torch.testing.assert_close(work(a.cuda(), b.cuda()).cpu(), work(a, b), atol=1e-4, rtol=1e-4)
        assert found == []


def test_mixed_precision_reaches_the_operators_that_only_cuda_has():
    half = ones(3, 2, 4, dtype=torch.float16)
    with torch.autocast("cuda"):
        assert nn.LSTM(4, 4).cuda()(half)[0].dtype == torch.float16
    product = torch.mm(half[0], half[0].t(), out_dtype=torch.float32)
    assert (product.dtype, product.tolist()) == (torch.float32, [[4, 4], [4, 4]])


def test_a_tensor_prints():
    assert repr(torch.arange(3, device="cuda") / 2) == "tensor([0.0000, 0.5000, 1.0000], device='cuda:0')"


def test_random_numbers_follow_the_cuda_generator():
    torch.cuda.manual_seed(5)
    on_cpu, state = torch.get_rng_state(), torch.cuda.get_rng_state()
    first, second = (torch.rand(4, device="cuda").tolist() for _ in range(2))
    torch.cuda.set_rng_state(state)
    assert torch.rand(4, device="cuda").tolist() == first != second
    assert torch.rand(4, device="cuda", generator=torch.Generator("cuda").manual_seed(5)).tolist() == first
    assert torch.equal(torch.get_rng_state(), on_cpu)


def test_a_tensor_left_on_the_cpu_is_refused():
    with pytest.raises(RuntimeError, match="same device"):
        ones(3) + torch.ones(3)


@on_cpu_only
def test_a_nan_is_named_where_it_is_born_and_not_where_it_goes():
    x = torch.tensor([1.0, -1.0]).cuda()
    with gpudbg.session() as found:
        line = next_line()
        y = x.sqrt()
        (y * 2).sum()
        torch.full((2,), float("nan"), device="cuda")
    assert [(each.message, each.line) for each in found] == [("NaN born in aten::sqrt", line)]


@on_cpu_only
def test_a_nan_in_a_derivative_names_the_forward_line_unless_it_is_masked():
    x = torch.zeros(3, device="cuda", requires_grad=True)
    with gpudbg.session() as found:
        x.norm().backward()
        line = next_line()
        y = x.sqrt()
        (y * 0).sum().backward()
    assert [(each.kind, each.line) for each in found] == [("nan", line)]
