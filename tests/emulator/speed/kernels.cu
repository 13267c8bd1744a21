// Each runs on 1024 blocks of 256 threads, with N floats in x and in out.
constexpr int N = 1 << 20;

__global__ void add_scalars(const float* x, float* out) {
  for (int i = blockIdx.x * 256 + threadIdx.x; i < N; i += gridDim.x * 256) out[i] = x[i] + x[N - 1 - i];
}

__global__ void softmax_rows(const float4* x, float4* out) {
  __shared__ float part[8];
  const float4 v = x[blockIdx.x * 256 + threadIdx.x];
  const float4 e = {expf(v.x), expf(v.y), expf(v.z), expf(v.w)};
  float sum = e.x + e.y + e.z + e.w;
  for (int d = 16; d > 0; d /= 2) sum += __shfl_xor_sync(~0u, sum, d);
  if (threadIdx.x % 32 == 0) part[threadIdx.x / 32] = sum;
  __syncthreads();
  sum = 0;
  for (int i = 0; i < 8; ++i) sum += part[i];
  out[blockIdx.x * 256 + threadIdx.x] = {e.x / sum, e.y / sum, e.z / sum, e.w / sum};
}

__global__ void tiled_matmul(const float* x, float* out) {
  __shared__ float a[16][16], b[16][16];
  const int tx = threadIdx.x % 16, ty = threadIdx.x / 16, row = blockIdx.x / 32 * 16 + ty, column = blockIdx.x % 32 * 16 + tx;
  float sum = 0;
  for (int k = 0; k < 64; k += 16) {
    a[ty][tx] = x[row * 64 + k + tx];
    b[ty][tx] = x[(k + ty) * 512 + column];
    __syncthreads();
    for (int i = 0; i < 16; ++i) sum += a[ty][i] * b[i][tx];
    __syncthreads();
  }
  out[row * 512 + column] = sum;
}

__global__ void polynomial(const float* x, float* out) {
  const int i = blockIdx.x * 256 + threadIdx.x;
  float v = x[i], sum = 0;
#pragma unroll 16
  for (int k = 0; k < 256; ++k) sum = fmaf(sum, v, float(k ^ i));
  out[i] = sum;
}
