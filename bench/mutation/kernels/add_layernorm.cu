// A block takes a row: its mean, then its variance about that mean.
/* stoker
{
  "format": 1,
  "requires": ["N <= 8192"],
  "launches": [
    {"kernel": "add_layernorm", "grid": ["M"], "block": [64], "args": ["x", "residual", "w", "b", "out0", "out1"]}
  ]
}
*/
__device__ float block_sum(float v) {
  __shared__ float part[2];
  for (int d = 16; d > 0; d /= 2) v += __shfl_xor_sync(0xffffffffu, v, d);
  if (threadIdx.x % 32 == 0) part[threadIdx.x / 32] = v;
  __syncthreads();
  float total = part[0] + part[1];
  __syncthreads();
  return total;
}
__global__ void add_layernorm(const bf16* x, const bf16* residual, const bf16* w, const bf16* b, bf16* y, bf16* h) {
  __shared__ float row[N];
  int start = blockIdx.x * N;
  float sum = 0.f;
  for (int i = threadIdx.x; i < N; i += 64) {
    row[i] = float(x[start + i]) + float(residual[start + i]);
    h[start + i] = bf16(row[i]);
    sum += row[i];
  }
  float mean = block_sum(sum) / N;
  float squares = 0.f;
  for (int i = threadIdx.x; i < N; i += 64) squares += (row[i] - mean) * (row[i] - mean);
  float scale = rsqrtf(block_sum(squares) / N + 1e-5f);
  for (int i = threadIdx.x; i < N; i += 64) y[start + i] = bf16((row[i] - mean) * scale * float(w[i]) + float(b[i]));
}
