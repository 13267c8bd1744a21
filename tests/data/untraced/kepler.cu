/* stoker
{"format": 1, "requires": [],
 "launches": [{"kernel": "kepler", "grid": ["cdiv(N, 32)"], "block": [32], "args": ["mean", "e", "out"]}]}
*/
__global__ void kepler(const float* mean, const float* e, float* out) {
  const int i = blockIdx.x * 32 + threadIdx.x;
  if (i >= N) return;
  float anomaly = mean[i];
  for (int k = 0; k < 8; ++k)
    anomaly -= (anomaly - e[i] * sinf(anomaly) - mean[i]) / (1 - e[i] * cosf(anomaly));
  out[i] = anomaly;
}
