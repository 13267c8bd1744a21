"""The gallery's ops in PyTorch, under the names of their specs' functions.

A formula takes the spec's inputs, and as keywords any dims that their shapes do not give. It serves three
ways: eager, through torch.compile, and on float64 inputs as the reference.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

Formula = Callable[..., Tensor | tuple[Tensor, ...]]


@dataclass(frozen=True)
class Peers:
    formula: Formula
    libraries: dict[str, Formula] = field(default_factory=dict)  # kernels that eager does not choose
    caveat: str = ""


def bind_dims(formula: Formula, dims: dict[str, int]) -> Callable[..., tuple[Tensor, ...]]:
    wanted = {name: dims[name] for name in inspect.getfullargspec(formula).kwonlyargs}

    def bound(*inputs: Tensor) -> tuple[Tensor, ...]:
        outputs = formula(*inputs, **wanted)
        return outputs if isinstance(outputs, tuple) else (outputs,)

    return bound


def wide_dtype(x: Tensor) -> torch.dtype:
    return torch.promote_types(x.dtype, torch.float32)


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return functional.silu(gate) * up


def rmsnorm(x: Tensor, w: Tensor) -> Tensor:
    return functional.rms_norm(x, w.shape, w, 1e-6)


def add_layernorm(x: Tensor, residual: Tensor, w: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    h = x + residual
    return functional.layer_norm(h, w.shape, w, b, 1e-5), h


def softmax(x: Tensor) -> Tensor:
    return x.softmax(-1)


def cross_entropy(logits: Tensor, label: Tensor) -> Tensor:
    return functional.cross_entropy(logits.to(wide_dtype(logits)), label.long(), reduction="none")


def rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    a, b = x.chunk(2, -1)
    c, s = cos[:, None, :], sin[:, None, :]
    return torch.cat([(a * c - b * s).to(x.dtype), (b * c + a * s).to(x.dtype)], -1)


def transpose(x: Tensor) -> Tensor:
    return x.T.contiguous()


def bias_grad(grad: Tensor, y: Tensor) -> Tensor:
    return torch.where(y > 0, grad, 0).sum(0, dtype=wide_dtype(grad))


def cumsum(x: Tensor) -> Tensor:
    return x.cumsum(1)


def groupnorm_silu(x: Tensor, w: Tensor, b: Tensor, *, G: int) -> Tensor:
    return functional.silu(functional.group_norm(x, G, w, b, 1e-5))


def matmul(a: Tensor, b: Tensor) -> Tensor:
    return a @ b


def gemv_as_linear(w: Tensor, x: Tensor) -> Tensor:
    return functional.linear(x[None], w)[0]


def gemv_int4(packed: Tensor, scale: Tensor, x: Tensor) -> Tensor:
    q = torch.stack([packed & 15, packed >> 4], -1).reshape(*scale.shape, -1)
    w = (q.to(scale.dtype) - 8) * scale[:, :, None]
    return w.flatten(1) @ x


def norm_gated_mlp(x: Tensor, g: Tensor, w_gate: Tensor, w_up: Tensor) -> Tensor:
    h = rmsnorm(x, g)
    return swiglu(h @ w_gate.T, h @ w_up.T)


def linear_gelu(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    return functional.gelu(functional.linear(x, w, b), approximate="tanh")


def linear_gelu_fused(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    return torch._addmm_activation(b, x, w.T, use_gelu=True)


def channels_first(x: Tensor) -> Tensor:
    """A view in the order of axes that PyTorch expects. The memory stays channels last."""
    return x.permute(0, 3, 1, 2)


def conv2d(x: Tensor, w: Tensor) -> Tensor:
    return functional.conv2d(channels_first(x), channels_first(w), padding=1).relu().permute(0, 2, 3, 1)


def conv2d_fused(x: Tensor, w: Tensor) -> Tensor:
    ones = (1, 1)  # stride, padding and dilation
    y = torch.cudnn_convolution_relu(channels_first(x), channels_first(w), None, ones, ones, ones, 1)
    return y.permute(0, 2, 3, 1)


def attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return functional.scaled_dot_product_attention(q, k, v, is_causal=True)


def gqa_decode(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """The heads that share a key-value head are its queries."""
    grouped = q.unflatten(1, (k.shape[1], -1))
    return functional.scaled_dot_product_attention(grouped, k, v).flatten(1, 2)


def gqa_decode_by_head(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return functional.scaled_dot_product_attention(q[:, :, None], k, v, enable_gqa=True)[:, :, 0]


def mla_decode(q: Tensor, cache: Tensor, *, C: int) -> Tensor:
    scores = q @ cache.mT / q.shape[-1] ** 0.5
    return scores.softmax(-1) @ cache[..., :C]


def on_each_backend(formula: Formula) -> dict[str, Formula]:
    def on(backend: SDPBackend) -> Formula:
        def call(*inputs: Tensor) -> Any:
            with sdpa_kernel(backend):
                return formula(*inputs)

        return call

    return {"cuDNN": on(SDPBackend.CUDNN_ATTENTION), "FlashAttention": on(SDPBackend.FLASH_ATTENTION)}


PEERS = {
    "swiglu": Peers(swiglu),
    "rmsnorm": Peers(rmsnorm),
    "add_layernorm": Peers(add_layernorm),
    "softmax": Peers(softmax),
    "cross_entropy": Peers(cross_entropy),
    "rope": Peers(rope),
    "transpose": Peers(transpose),
    "bias_grad": Peers(bias_grad),
    "cumsum": Peers(cumsum),
    "groupnorm_silu": Peers(groupnorm_silu),
    "gemv": Peers(matmul, {"cuBLAS GEMM": gemv_as_linear}),
    "gemv_int4": Peers(
        gemv_int4, caveat="specialised libraries such as Marlin are far faster than these peers"
    ),
    "norm_gated_mlp": Peers(norm_gated_mlp),
    "matmul": Peers(matmul),
    "matmul_f32": Peers(matmul),
    "linear_gelu": Peers(linear_gelu, {"cuBLASLt fused": linear_gelu_fused}),
    "conv2d": Peers(conv2d, {"cuDNN fused": conv2d_fused}),
    "attention": Peers(attention, on_each_backend(attention)),
    "gqa_decode": Peers(gqa_decode, on_each_backend(gqa_decode_by_head)),
    "mla_decode": Peers(
        mla_decode, caveat="specialised libraries such as FlashMLA are far faster than these peers"
    ),
}
