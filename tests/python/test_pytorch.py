"""PyTorch's own operators on the virtual GPU, against the CPU. Runs below `drywarp run` and `drywarp check`."""

import copy
import threading

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.testing import assert_close


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


class Recurrent(nn.Module):
    def __init__(self, kind):
        super().__init__()
        self.network = kind(8, 6, num_layers=2, batch_first=True, bidirectional=True)

    def forward(self, x):
        return self.network(x)[0]


def convolutional():
    layers = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(4, 4, 3, groups=4)
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(16, 5))


def transformer():
    return nn.Sequential(
        nn.TransformerEncoderLayer(16, 2, 32, dropout=0, batch_first=True), nn.RMSNorm(16), nn.Linear(16, 3)
    )


MODELS = {
    "convolutional": (convolutional, (4, 3, 10, 10)),
    "transformer": (transformer, (2, 7, 16)),
    "lstm": (lambda: Recurrent(nn.LSTM), (2, 3, 8)),
    "gru": (lambda: Recurrent(nn.GRU), (2, 3, 8)),
}


def train(model, x, steps=3):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    for _ in range(steps):
        optimizer.zero_grad()
        (model(x) - 1).square().mean().backward()
        optimizer.step()
    return model.state_dict()


@pytest.mark.parametrize("name", MODELS)
def test_training_follows_the_cpu(name):
    make, shape = MODELS[name]
    model, x = make(), torch.randn(shape)
    on_gpu = train(copy.deepcopy(model).cuda(), x.cuda())
    assert_close(on_gpu, train(model, x), check_device=False, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("name", ["convolutional", "transformer"])
def test_autocast_learns(name, dtype):
    make, shape = MODELS[name]
    model, x = make().cuda(), torch.randn(shape, device="cuda")
    optimizer, scaler = torch.optim.AdamW(model.parameters(), lr=0.02, fused=True), torch.GradScaler(init_scale=64)
    losses = []
    for _ in range(6):
        optimizer.zero_grad()
        with torch.autocast("cuda", dtype):
            y = model(x)
            loss = -y.log_softmax(-1)[..., 0].mean()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        losses.append(loss.item())
    assert y.dtype == dtype and losses[-1] < losses[0] / 2


BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.CUDNN_ATTENTION]


def attend(backend, tensors, **options):
    leaves = [each.detach().requires_grad_() for each in tensors]
    with sdpa_kernel(backend):
        output = F.scaled_dot_product_attention(*leaves, **options)
    return output, *torch.autograd.grad(output.sin().sum(), leaves)


@pytest.mark.parametrize(
    ("backend", "heads", "value_size", "has_bias", "is_causal"),
    [
        *((backend, 4, 16, False, True) for backend in BACKENDS),
        (SDPBackend.FLASH_ATTENTION, 2, 16, False, False),
        (SDPBackend.EFFICIENT_ATTENTION, 4, 8, False, True),
        (SDPBackend.EFFICIENT_ATTENTION, 4, 16, True, False),
    ],
)
def test_attention(backend, heads, value_size, has_bias, is_causal):
    shapes = [(2, 4, 9, 16), (2, heads, 9, 16), (2, heads, 9, value_size), *[(1, 4, 9, 9)] * has_bias]
    tensors = [torch.randn(shape).half() for shape in shapes]
    options = {"is_causal": is_causal, "enable_gqa": heads != 4}
    expected = attend(SDPBackend.MATH, [each.float() for each in tensors], **options)
    actual = attend(backend, [each.cuda() for each in tensors], **options)
    assert_close(actual, expected, check_device=False, check_dtype=False, rtol=1e-2, atol=1e-2)


@pytest.mark.parametrize("backend", BACKENDS)
def test_attention_drops_the_same_weights_both_ways(backend):
    query = torch.randn(1, 1, 16, 16, device="cuda").half()
    value = torch.eye(16, device="cuda").half()[None, None].requires_grad_()
    with sdpa_kernel(backend):
        weights = F.scaled_dot_product_attention(query, query, value, dropout_p=0.5)
    weights.backward(value.detach())
    assert 64 < (weights == 0).sum() < 192
    assert_close(value.grad, weights.detach().mT)


def test_the_generator_decides_random_values():
    state = torch.cuda.get_rng_state()
    on_cpu = torch.get_rng_state()
    first = [torch.randn(5, device="cuda"), F.dropout(torch.ones(64, device="cuda")), torch.randn(5, device="cuda")]
    torch.cuda.set_rng_state(state)
    assert_close([torch.randn(5, device="cuda"), F.dropout(torch.ones(64, device="cuda"))], first[:2])
    assert not first[0].equal(first[2]) and torch.get_rng_state().equal(on_cpu)


@pytest.mark.parametrize("p", [0, 0.1, 0.75, 1])
def test_dropout_keeps_its_share(p):
    torch.manual_seed(0)
    x = torch.ones(301, 333, device="cuda").T
    result, mask = torch.native_dropout(x, p, True)
    assert result.stride() == mask.stride() == x.stride()
    assert mask.float().mean().item() == pytest.approx(1 - p, abs=0.01 * (0 < p < 1))
    torch.testing.assert_close(result, mask / (1 - p or 1))
    assert torch.native_dropout(x[:0], p, True)[0].shape == (0, 301)


def test_views_outputs_and_numbers():
    x = torch.arange(24.0, device="cuda").view(2, 3, 4)
    x[:, 1, ::2] %= 5
    expected = torch.arange(24.0).view(2, 3, 4)
    expected[:, 1, ::2] %= 5
    grown = torch.add(x, 1, out=torch.empty(0, device="cuda"))
    with pytest.warns(UserWarning, match="resized"):
        regrown = torch.mul(x, 2, out=torch.zeros(3, device="cuda"))
    assert_close(
        [x, grown, regrown, x[x > 20]],
        [expected, expected + 1, expected * 2, expected[expected > 20]],
        check_device=False,
    )


def test_sparse_gradients():
    table, indices = nn.Embedding(9, 4, sparse=True), torch.tensor([1, 5, 1])
    tables = table, copy.deepcopy(table).cuda()
    for each in tables:
        each(indices.to(each.weight.device)).square().sum().backward()
        torch.optim.SparseAdam(each.parameters()).step()
    assert_close(tables[1].weight, table.weight, check_device=False)


def test_what_fails_on_a_card_fails():
    x = torch.ones(2, 2, device="cuda")
    with pytest.raises(RuntimeError, match="same device"):
        x + torch.ones(2, 2)
    with pytest.raises(RuntimeError, match="not implemented"):
        x.long() @ x.long()
    with pytest.raises(RuntimeError, match="generator"):
        x.uniform_(generator=torch.Generator())


def test_an_operator_that_cannot_run_names_itself():
    with pytest.raises(NotImplementedError, match="aten::_sparse_semi_structured_tile"):
        torch._sparse_semi_structured_tile(torch.ones(128, 128, device="cuda").half())


def test_streams_keep_their_order():
    side, pinned = torch.cuda.Stream(), torch.arange(1 << 20, dtype=torch.float32).pin_memory()
    with torch.cuda.stream(side):
        x = pinned.to("cuda", non_blocking=True) * 2
    torch.cuda.current_stream().wait_stream(side)
    x.record_stream(torch.cuda.current_stream())
    assert (x + 1).cpu().equal(pinned * 2 + 1)


def test_a_graph_replays_training():
    model, x = convolutional(), torch.randn(4, 3, 10, 10)
    on_gpu, given = copy.deepcopy(model).cuda(), torch.zeros_like(x, device="cuda")
    optimizer, graph = torch.optim.SGD(on_gpu.parameters(), lr=0.1), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        on_gpu(given).square().mean().backward()
        optimizer.step()
        noise = torch.rand(8, device="cuda")
    given.copy_(x)
    noises = []
    for _ in range(2):
        graph.replay()
        noises.append(noise.tolist())
        model.zero_grad()
        model(x).square().mean().backward()
        torch.optim.SGD(model.parameters(), lr=0.1).step()
    assert noises[0] != noises[1]
    assert_close(on_gpu.state_dict(), model.state_dict(), check_device=False, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("mode", ["default", "reduce-overhead"])
def test_compiled_code(mode):
    torch.compiler.reset()
    model, x = transformer(), torch.randn(2, 7, 16)
    on_gpu = copy.deepcopy(model).cuda()
    train(torch.compile(on_gpu, mode=mode), x.cuda())
    assert_close(on_gpu.state_dict(), train(model, x), check_device=False, rtol=1e-3, atol=1e-4)


def test_a_backward_pass_has_its_own_thread():
    x, threads = torch.ones(2, device="cuda", requires_grad=True), []
    x.register_hook(lambda _gradient: threads.append(threading.get_ident()))
    x.sum().backward()
    assert len(threads) == 1 and threads[0] != threading.get_ident()
