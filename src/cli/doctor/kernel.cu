/* stoker
{"format": 1, "launches": [{"kernel": "square", "grid": ["cdiv(N, 64)"], "block": [64], "args": ["x", "out"]}]}
*/
__global__ void square(const float* x, float* out) {
  const int i = blockIdx.x * 64 + threadIdx.x;
  if (i < N) out[i] = x[i] * x[i];
}
