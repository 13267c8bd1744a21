N, EOF, HUGE = 64, 3, 1 << 40


def op(a: "f16[N]", b: "f64[N]", c: "f8e4m3[N]", d: "f8e5m2[N]", e: "i8[N]", stream: "u8[N]", _g: "i32[N]", h: "i64[N]", i: "bool[N]") -> ("f32[N]", "bool[N]"):
    return a + b + c + d + e + stream + _g + h, i
