"""A three-operand einsum with an ellipsis, and a tensordot."""
from numpy import einsum, tensordot

B, T, I, J, O = 2, 3, 5, 7, 4


def bilinear_form(a: "f32[B, T, I]", w: "f32[O, I, J]", b: "f32[B, T, J]", mix: "f32[T, O]") -> "f32[B]":
    return tensordot(einsum("...i,oij,...j->...o", a, w, b, optimize=True), mix, axes=([1, 2], [0, 1]))
