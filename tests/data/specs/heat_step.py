"""One explicit step of the heat equation, with a fixed border."""
H, W = 9, 13


def heat_step(u: "f64[H, W]", alpha: float = 0.1) -> "f64[H, W]":
    new = u.copy()
    inner = new[1:-1, 1:-1]
    inner += alpha * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1])
    return new
