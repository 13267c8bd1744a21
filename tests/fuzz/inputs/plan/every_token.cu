/* stoker {"format": 1, "launches": [{"kernel": "k", "grid": ["M"], "block": [32], "args": ["out"]}]} */
#pragma once
#include <array>
%:define A(x) \
  x // one
using namespace std;
constexpr int f(int n) { return std::min(n, 1'000); }
__host__ __device__ float2 max(float2 a);
#if __CUDA_ARCH__
extern "C" { __global__ void k(int* p) { if (p) atomicAdd(p, '\''); asm(R"x(ld.acquire)x" "\"" ); cuda::ptx::g(1e-3f); } }
#endif
