ROWS, N = 4, 64


def copy(x: "bf16[ROWS, N]") -> "bf16[ROWS, N]":
    """Ends a comment */ and a string ''' if it can."""
    return x
