/* stoker
{"format": 1, "requires": [],
 "launches": [{"kernel": "solve", "grid": ["cdiv(B, 32)"], "block": [32], "args": ["a", "b", "out"]}]}
*/
// Elimination with partial pivoting, a system to a thread.
__global__ void solve(const float* a, const float* b, float* out) {
  const int system = blockIdx.x * 32 + threadIdx.x;
  if (system >= B) return;
  float m[N][N + 1];
  for (int i = 0; i < N; ++i) {
    for (int j = 0; j < N; ++j) m[i][j] = a[(system * N + i) * N + j];
    m[i][N] = b[system * N + i];
  }
  for (int k = 0; k < N; ++k) {
    int pivot = k;
    for (int i = k + 1; i < N; ++i)
      if (fabsf(m[i][k]) > fabsf(m[pivot][k])) pivot = i;
    for (int j = k; j <= N; ++j) {
      const float kept = m[k][j];
      m[k][j] = m[pivot][j];
      m[pivot][j] = kept;
    }
    for (int i = k + 1; i < N; ++i) {
      const float factor = m[i][k] / m[k][k];
      for (int j = k; j <= N; ++j) m[i][j] -= factor * m[k][j];
    }
  }
  for (int i = N - 1; i >= 0; --i) {
    for (int j = i + 1; j < N; ++j) m[i][N] -= m[i][j] * m[j][N];
    m[i][N] /= m[i][i];
    out[system * N + i] = m[i][N];
  }
}
