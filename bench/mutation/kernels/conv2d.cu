// A thread takes one output element.
/* stoker
{
  "format": 1,
  "requires": [],
  "launches": [
    {"kernel": "conv2d", "grid": ["cdiv(B * H * W * F, 64)"], "block": [64], "args": ["x", "w", "out"]}
  ]
}
*/
__global__ void conv2d(const f16* x, const f16* w, f16* out) {
  int at = blockIdx.x * 64 + threadIdx.x;
  if (at >= B * H * W * F) return;
  int f = at % F, col = at / F % W, row = at / (F * W) % H, image = at / (F * W * H);
  float acc = 0.f;
  for (int i = 0; i < 3; ++i)
    for (int j = 0; j < 3; ++j) {
      int r = row + i - 1, c = col + j - 1;
      if (r >= 0 && r < H && c >= 0 && c < W)
        for (int k = 0; k < C; ++k) {
          float weight = float(w[((f * 3 + i) * 3 + j) * C + k]);
          acc += float(x[((image * H + r) * W + c) * C + k]) * weight;
        }
    }
  out[at] = f16(fmaxf(acc, 0.f));
}
