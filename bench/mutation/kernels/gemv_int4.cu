// A warp takes a row, and each lane two weights at a time.
/* stoker
{
  "format": 1,
  "requires": ["G % 2 == 0"],
  "launches": [
    {"kernel": "gemv_int4", "grid": ["cdiv(N, 2)"], "block": [64], "args": ["packed", "scale", "x", "out"]}
  ]
}
*/
__global__ void gemv_int4(const uint8_t* packed, const f16* scale, const f16* x, f16* out) {
  int row = blockIdx.x * 2 + threadIdx.x / 32, lane = threadIdx.x % 32;
  if (row >= N) return;
  float acc = 0.f;
  for (int k = 2 * lane; k < K; k += 64) {
    int pair = packed[row * (K / 2) + k / 2];
    float s = float(scale[row * (K / G) + k / G]);
    float low = ((pair & 15) - 8) * s;
    float high = ((pair >> 4) - 8) * s;
    acc += low * float(x[k]) + high * float(x[k + 1]);
  }
  for (int d = 16; d > 0; d /= 2) acc += __shfl_xor_sync(0xffffffffu, acc, d);
  if (lane == 0) out[row] = f16(acc);
}
