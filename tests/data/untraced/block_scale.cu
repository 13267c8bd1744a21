/* stoker
{"format": 1, "requires": ["N <= 32"],
 "launches": [{"kernel": "block_scale", "grid": ["M"], "block": ["N"], "args": ["x", "w", "out0", "out1"]}]}
*/
#include <cuda_bf16.h>

// The product's operand is rounded to bf16, as a tensor core would have it.
__global__ void block_scale(const __nv_bfloat16* x, const __nv_bfloat16* w, unsigned char* out0,
                            __nv_bfloat16* out1) {
  x += blockIdx.x * K;
  float largest = 0;
  for (int j = 0; j < K; ++j) largest = fmaxf(largest, fabsf(x[j]));
  const unsigned exponent = max(__float_as_uint(largest) >> 23, 1u);
  if (threadIdx.x == 0) out0[blockIdx.x] = exponent;
  float sum = 0;
  for (int k = 0; k < K; ++k) {
    const __nv_bfloat16 operand = tanhf(float(x[k]) / __uint_as_float(exponent << 23));
    sum += float(operand) * float(w[k * N + threadIdx.x]);
  }
  out1[blockIdx.x * N + threadIdx.x] = sum;
}
