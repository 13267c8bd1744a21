// A block scans a row 128 elements at a time, and carries their total.
/* stoker
{
  "format": 1,
  "requires": [],
  "launches": [
    {"kernel": "cumsum", "grid": ["M"], "block": [128], "args": ["x", "out"]}
  ]
}
*/
__global__ void cumsum(const float* x, float* out) {
  __shared__ float totals[4];
  int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  float carry = 0.f;
  for (int first = 0; first < N; first += 128) {
    int i = first + threadIdx.x;
    float v = i < N ? x[blockIdx.x * N + i] : 0.f;
    for (int d = 1; d < 32; d *= 2) {
      float below = __shfl_up_sync(0xffffffffu, v, d);
      if (lane >= d) v += below;
    }
    if (lane == 31) totals[warp] = v;
    __syncthreads();
    for (int k = 0; k < warp; ++k) v += totals[k];
    if (i < N) out[blockIdx.x * N + i] = carry + v;
    for (int k = 0; k < 4; ++k) carry += totals[k];
    __syncthreads();
  }
}
