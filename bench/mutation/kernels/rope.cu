// A thread rotates one pair.
/* stoker
{
  "format": 1,
  "requires": [],
  "launches": [
    {"kernel": "rope", "grid": ["cdiv(B * S * H * (D / 2), 64)"], "block": [64], "args": ["x", "cos", "sin", "out"]}
  ]
}
*/
__global__ void rope(const bf16* x, const float* cosines, const float* sines, bf16* out) {
  constexpr int HALF = D / 2;
  int pair = blockIdx.x * 64 + threadIdx.x;
  if (pair >= B * S * H * HALF) return;
  int d = pair % HALF, head = pair / HALF, position = head / H % S;
  float c = cosines[position * HALF + d];
  float s = sines[position * HALF + d];
  float a = float(x[head * D + d]);
  float b = float(x[head * D + HALF + d]);
  out[head * D + d] = bf16(a * c - b * s);
  out[head * D + HALF + d] = bf16(b * c + a * s);
}
