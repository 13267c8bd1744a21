M, N = 8, 64


def op(x: "bf16[M, N]", stream: "f32[N]") -> "bf16[M, N]":
    return x * stream
