// A block turns a 32 by 32 tile in shared memory.
/* stoker
{
  "format": 1,
  "requires": [],
  "launches": [
    {"kernel": "transpose", "grid": ["cdiv(N, 32)", "cdiv(M, 32)"], "block": [32, 4], "args": ["x", "out"]}
  ]
}
*/
__global__ void transpose(const bf16* x, bf16* out) {
  __shared__ bf16 tile[32][32];
  int m0 = blockIdx.y * 32, n0 = blockIdx.x * 32, t = threadIdx.x;
  for (int r = threadIdx.y; r < 32; r += 4)
    if (m0 + r < M && n0 + t < N) tile[r][t] = x[(m0 + r) * N + n0 + t];
  __syncthreads();
  for (int r = threadIdx.y; r < 32; r += 4)
    if (n0 + r < N && m0 + t < M) out[(n0 + r) * M + m0 + t] = tile[t][r];
}
