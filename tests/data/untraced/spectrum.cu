/* stoker
{"format": 1, "requires": [],
 "launches": [{"kernel": "spectrum", "grid": ["B"], "block": [32], "args": ["x", "out"]}]}
*/
__global__ void spectrum(const float* x, float* out) {
  for (int k = threadIdx.x; k <= N / 2; k += 32) {
    float re = 0, im = 0;
    for (int n = 0; n < N; ++n) {
      const float window = sinpif(n / (N - 1.0f));
      const float sample = x[blockIdx.x * N + n] * window * window;
      float sine, cosine;
      sincospif(2.0f * (k * n % N) / N, &sine, &cosine);
      re += sample * cosine;
      im -= sample * sine;
    }
    out[blockIdx.x * (N / 2 + 1) + k] = re * re + im * im;
  }
}
