N = 1027


def add(a: "f32[N]", b: "f32[N]") -> "f32[N]":
    return a + b
