/* stoker
{"format": 1, "requires": [],
 "launches": [{"kernel": "escape", "grid": ["cdiv(N, 32)"], "block": [32],
               "args": ["re", "im", "out0", "out1"]}]}
*/
__global__ void escape(const float* re, const float* im, int* out0, bool* out1) {
  const int i = blockIdx.x * 32 + threadIdx.x;
  if (i >= N) return;
  float x = 0, y = 0;
  int steps = 0;
  for (; steps < STEPS && x * x + y * y < 4; ++steps) {
    const float next = x * x - y * y + re[i];
    y = 2 * x * y + im[i];
    x = next;
  }
  out0[i] = steps;
  out1[i] = steps < STEPS;
}
