"""A strided, dilated convolution by im2col."""
import numpy as np

C, F, H, W = 3, 5, 11, 9
OH, OW = (H - 5) // 2 + 1, (W - 5) // 2 + 1


def strided_conv(x: "f32[C, H, W]", w: "f32[F, C, 3, 3]") -> "f32[F, OH, OW]":
    patches = [x[:, i : i + 2 * OH - 1 : 2, j : j + 2 * OW - 1 : 2] for i in (0, 2, 4) for j in (0, 2, 4)]
    columns = np.stack(patches, axis=1).reshape(C * 9, -1)
    return (w.reshape(F, -1) @ columns).reshape(F, OH, OW)
