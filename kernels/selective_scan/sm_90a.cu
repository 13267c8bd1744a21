// selective_scan: Mamba's selective scan: a linear recurrence with N states for each channel, and input-dependent steps.
// Build with: nvcc -std=c++17 -gencode arch=compute_90a,code=sm_90a -c selective_scan.cu
//
// Call selective_scan_launch, at the end of this file, with these dense row-major tensors:
// - x: bf16[16, 256, 4096]
// - dt: bf16[16, 256, 4096]
// - a: f32[4096, 16]
// - b: bf16[16, 256, 16]
// - c: bf16[16, 256, 16]
// - skip: f32[4096]
// - out: bf16[16, 256, 4096]
// stoker generates all but the device code from the plan below, and `stoker check` holds it to that.

/* stoker
{
  "format": 1,
  "written_by": "a model (unnamed)",
  "knobs": {
    "STEPS": {"value": 8, "choices": [8, 16]},
    "STAGES": {"value": 3, "choices": [3, 4, 5]},
    "FORM": {"value": 0, "choices": [0, 1, 2]},
    "WIDE_FETCH": {"value": 1, "choices": [0, 1]},
    "STREAM_OUT": {"value": 0, "choices": [0, 1]}
  },
  "requires": ["N == 16", "B % 8 == 0", "D % 64 == 0", "L % STEPS == 0"],
  "launches": [
    {
      "kernel": "scan_mma",
      "grid": ["D / 64", "B / 8"],
      "block": [256],
      "shared": "STEPS * 1024 * (2 * STAGES + 4)",
      "args": ["x", "dt", "a", "b", "c", "skip", "out"]
    }
  ],
  "tuned": {
    "name": "selective_scan",
    "spec": "spec.py",
    "dims": {"B": 16, "D": 4096, "L": 256, "N": 16},
    "arch": "sm_90a",
    "sm_count": 132,
    "host_code": 1,
    "checked": "every input family; seed 504476700",
    "device": "NVIDIA H100 80GB HBM3",
    "time_us": 69.44
  }
}
*/

#include <cassert>
#include <cfloat>
#include <climits>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <initializer_list>
#include <cuda.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

namespace selective_scan_device {

using f16 = __half;
using bf16 = __nv_bfloat16;
using int64_t = long long;  // the type that CUDA's atomics and intrinsics take
using uint64_t = unsigned long long;
using intptr_t = int64_t;
using uintptr_t = uint64_t;

inline constexpr int B = 16;
inline constexpr int D = 4096;
inline constexpr int FORM = 0;
inline constexpr int L = 256;
inline constexpr int N = 16;
inline constexpr int SM_COUNT = 132;
inline constexpr int STAGES = 3;
inline constexpr int STEPS = 8;
inline constexpr int STREAM_OUT = 0;
inline constexpr int WIDE_FETCH = 1;

// stoker: device code begins

// Selective scan with an f32 state.
//
// Done directly, the op is bound by ex2. On the declared domain (|a * dt| <= 1.6),
// exp(a * dt) - 1 is a quartic in dt to better than bf16 precision, and its coefficients depend only
// on (channel, state). So one mma gives 128 decays: rows are 8 batches x 2 time steps, columns are
// states. Other mmas broadcast dt * x, add the skip term and sum the outputs across lanes.
// What remains is three f32 operations per state update, and the FMA unit is the bound.
//
// Block: 8 batches x 64 channels. Warp: 8 batches x 8 channels.
// Lane (g, q): batch g, the warp's 8 channels, states 4q .. 4q + 3.

constexpr int TILE_BYTES = STEPS * 1024;  // [step][8 batches][128 bytes]
constexpr int CHUNKS = L / STEPS;
constexpr int PAIRS = STEPS / 2;
constexpr int GROUPS = STEPS / 4;         // the block copies 4 steps with one instruction
constexpr float ROOT = 1.5f;              // basis: s, m, s*m, m*m, with s = 16 dt, m = s (s - ROOT)

__device__ __forceinline__ uint32_t bits_of(__half2 v) { return *reinterpret_cast<uint32_t*>(&v); }
__device__ __forceinline__ __half2 half2_of(uint32_t v) { return *reinterpret_cast<__half2*>(&v); }

__device__ __forceinline__ uint32_t pack_bf16(float lo, float hi) {
  uint32_t r;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(r) : "f"(hi), "f"(lo));
  return r;
}

__device__ __forceinline__ uint32_t mul_bf16x2(uint32_t lhs, uint32_t rhs) {
  uint32_t r;
  asm("mul.rn.bf16x2 %0, %1, %2;" : "=r"(r) : "r"(lhs), "r"(rhs));
  return r;
}

// ---- memory helpers ----

__device__ __forceinline__ void copy_async_if(uint32_t dst, const void* src, int on) {
  if (WIDE_FETCH) {
    asm volatile("{ .reg .pred p; setp.ne.s32 p, %2, 0; @p cp.async.cg.shared.global.L2::256B [%0], [%1], 16; }"
                 :: "r"(dst), "l"(src), "r"(on) : "memory");
  } else {
    asm volatile("{ .reg .pred p; setp.ne.s32 p, %2, 0; @p cp.async.cg.shared.global [%0], [%1], 16; }"
                 :: "r"(dst), "l"(src), "r"(on) : "memory");
  }
}

__device__ __forceinline__ void store_global_if(void* dst, uint4 v, int on) {
  if (STREAM_OUT) {
    asm volatile("{ .reg .pred p; setp.ne.s32 p, %5, 0; @p st.global.cs.v4.b32 [%0], {%1, %2, %3, %4}; }"
                 :: "l"(dst), "r"(v.x), "r"(v.y), "r"(v.z), "r"(v.w), "r"(on) : "memory");
  } else {
    asm volatile("{ .reg .pred p; setp.ne.s32 p, %5, 0; @p st.global.v4.b32 [%0], {%1, %2, %3, %4}; }"
                 :: "l"(dst), "r"(v.x), "r"(v.y), "r"(v.z), "r"(v.w), "r"(on) : "memory");
  }
}

__device__ __forceinline__ uint2 load_global8(const void* src) {
  uint2 v;
  asm volatile("ld.global.v2.b32 {%0, %1}, [%2];" : "=r"(v.x), "=r"(v.y) : "l"(src) : "memory");
  return v;
}

__device__ __forceinline__ uint4 load_shared16(uint32_t addr) {
  uint4 v;
  asm volatile("ld.shared.v4.b32 {%0, %1, %2, %3}, [%4];"
               : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "r"(addr) : "memory");
  return v;
}

__device__ __forceinline__ void load_shared_floats(float (&v)[4], uint32_t addr) {
  asm volatile("ld.shared.v4.f32 {%0, %1, %2, %3}, [%4];"
               : "=f"(v[0]), "=f"(v[1]), "=f"(v[2]), "=f"(v[3]) : "r"(addr) : "memory");
}

// Stores four bf16 values as four floats.
__device__ __forceinline__ void store_widened(uint32_t addr, uint2 v) {
  asm volatile("st.shared.v4.b32 [%0], {%1, %2, %3, %4};"
               :: "r"(addr), "r"(v.x << 16), "r"(v.x & 0xffff0000u), "r"(v.y << 16), "r"(v.y & 0xffff0000u)
               : "memory");
}

__device__ __forceinline__ void store_fragments(uint32_t addr, uint32_t first, uint32_t second) {
  asm volatile("stmatrix.sync.aligned.m8n8.x2.shared.b16 [%0], {%1, %2};"
               :: "r"(addr), "r"(first), "r"(second) : "memory");
}

// ---- tensor core helpers ----

__device__ __forceinline__ void mma_decay(float (&res)[4], const uint32_t (&basis)[4], const uint32_t (&coef)[2]) {
  const float start = FORM == 1 ? 1.0f : 0.0f;  // gives the decay, or the decay minus one
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
      "{%10, %11, %12, %13};"
      : "=f"(res[0]), "=f"(res[1]), "=f"(res[2]), "=f"(res[3])
      : "r"(basis[0]), "r"(basis[1]), "r"(basis[2]), "r"(basis[3]), "r"(coef[0]), "r"(coef[1]),
        "f"(start), "f"(start), "f"(start), "f"(start));
}

__device__ __forceinline__ void mma_bf16_k8(float (&acc)[4], uint32_t top, uint32_t bottom, uint32_t weights) {
  asm("mma.sync.aligned.m16n8k8.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
      : "+f"(acc[0]), "+f"(acc[1]), "+f"(acc[2]), "+f"(acc[3])
      : "r"(top), "r"(bottom), "r"(weights));
}

// Adds each quad's partial sums, indexed [2 * channel parity + step], into two columns of acc.
__device__ __forceinline__ void mma_reduce(float (&acc)[4], const float (&part)[4], const uint32_t (&route)[2]) {
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
      "{%0, %1, %2, %3};"
      : "+f"(acc[0]), "+f"(acc[1]), "+f"(acc[2]), "+f"(acc[3])
      : "r"(__float_as_uint(part[0])), "r"(__float_as_uint(part[1])), "r"(__float_as_uint(part[2])),
        "r"(__float_as_uint(part[3])), "r"(route[0]), "r"(route[1]));
}

// Fits expm1(rate * s / 16) on s in [0, 1.6] as k0 s + k1 m + k2 s m + k3 m m.
__device__ __forceinline__ void fit_decay(float rate, uint32_t& low, uint32_t& high) {
  constexpr float s0 = 0.08f, s1 = 0.57f, s2 = 1.18f, s3 = 1.56f;
  const float alpha = rate * 0.0625f;
  const float v0 = expm1f(alpha * s0) * (1.0f / s0);
  const float v1 = expm1f(alpha * s1) * (1.0f / s1);
  const float v2 = expm1f(alpha * s2) * (1.0f / s2);
  const float v3 = expm1f(alpha * s3) * (1.0f / s3);
  const float d01 = (v1 - v0) * (1.0f / (s1 - s0));
  const float d12 = (v2 - v1) * (1.0f / (s2 - s1));
  const float d23 = (v3 - v2) * (1.0f / (s3 - s2));
  const float d012 = (d12 - d01) * (1.0f / (s2 - s0));
  const float d123 = (d23 - d12) * (1.0f / (s3 - s1));
  const float k3 = (d123 - d012) * (1.0f / (s3 - s0));
  const float mono2 = d012 - k3 * (s0 + s1 + s2);
  const float mono1 = d01 - d012 * (s0 + s1) + k3 * (s0 * s1 + s0 * s2 + s1 * s2);
  const float mono0 = v0 - d01 * s0 + d012 * (s0 * s1) - k3 * (s0 * s1 * s2);
  const float k2 = mono2 + (2.0f * ROOT) * k3;
  const float k1 = mono1 + ROOT * k2 - (ROOT * ROOT) * k3;
  const float k0 = mono0 + ROOT * k1;
  low = bits_of(__floats2half2_rn(k0, k1));
  high = bits_of(__floats2half2_rn(k2, k3));
}

// What a lane holds for two consecutive time steps.
struct Operands {
  uint32_t xs[2], dts[2], drive[2];  // bf16x2 of channels 2q and 2q + 1, by step
  uint32_t basis[2][4];              // mma fragments, by channel parity
  float bs[2][4], cs[2][4];          // [step][state]
};

// The factors for two channels and two time steps.
struct Factors {
  float drive[4];        // dt * x, [2 * step + channel parity]
  float decay[2][2][4];  // [channel parity][state / 2][2 * step + state % 2]
};

__device__ __forceinline__ void load_operands(Operands& op, uint32_t in_addr, uint32_t bc_addr) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(op.xs[0]), "=r"(op.xs[1]), "=r"(op.dts[0]), "=r"(op.dts[1]) : "r"(in_addr) : "memory");
  load_shared_floats(op.bs[0], bc_addr);
  load_shared_floats(op.cs[0], bc_addr + 512);
  load_shared_floats(op.bs[1], bc_addr + 1024);
  load_shared_floats(op.cs[1], bc_addr + 1536);
}

__device__ __forceinline__ void make_basis(Operands& op) {
  constexpr uint32_t REBIAS = 0u - (108u << 10) * 0x10001u;  // bf16x2 dt -> f16x2 16 dt, exactly
#pragma unroll
  for (int step = 0; step < 2; ++step) {
    op.drive[step] = mul_bf16x2(op.xs[step], op.dts[step]);
    const __half2 s = half2_of(op.dts[step] * 8u + REBIAS);
    const __half2 m = __hmul2(s, __hsub2(s, half2_of(0x3E003E00u)));  // 0x3E00 is ROOT
    const uint32_t even = __byte_perm(bits_of(s), bits_of(m), 0x5410);
    const uint32_t odd = __byte_perm(bits_of(s), bits_of(m), 0x7632);
    op.basis[0][step] = even;
    op.basis[1][step] = odd;
    op.basis[0][2 + step] = bits_of(__hmul2(half2_of(even), __low2half2(m)));
    op.basis[1][2 + step] = bits_of(__hmul2(half2_of(odd), __high2half2(m)));
  }
}

__device__ __forceinline__ void make_factors(Factors& f, const Operands& op, const uint32_t (&coef)[2][2][2],
                                             uint32_t pick) {
#pragma unroll
  for (int i = 0; i < 4; ++i) f.drive[i] = 0.0f;
  mma_bf16_k8(f.drive, op.drive[0], op.drive[1], pick);
#pragma unroll
  for (int e = 0; e < 2; ++e) {
#pragma unroll
    for (int hf = 0; hf < 2; ++hf) mma_decay(f.decay[e][hf], op.basis[e], coef[e][hf]);
  }
}

__device__ __forceinline__ float advance_state(float h, float decay, float drive, float weight) {
  if (FORM == 0) return fmaf(drive, weight, fmaf(decay, h, h));
  if (FORM == 1) return fmaf(decay, h, drive * weight);
  return fmaf(decay, h, fmaf(drive, weight, h));
}

__global__ void __launch_bounds__(256, 1)
scan_mma(const uint16_t* x, const uint16_t* dt, const float* a, const uint16_t* b, const uint16_t* c,
         const float* skip, uint16_t* out) {
  extern __shared__ __align__(128) unsigned char shared_bytes[];
  const uint32_t in_base = uint32_t(__cvta_generic_to_shared(shared_bytes));  // STAGES x (x tile, dt tile)
  const uint32_t bc_base = in_base + 2 * STAGES * TILE_BYTES;                 // 2 x [step][b, c][batch][16] f32
  const uint32_t out_base = bc_base + 2 * TILE_BYTES;                         // 2 output tiles

  const int tid = threadIdx.x, lane = tid & 31, warp = tid >> 5;
  const int g = lane >> 2, q = lane & 3;
  const int first_batch = blockIdx.y * 8;
  const int first_channel = blockIdx.x * 64;
  const int warp_channel = first_channel + warp * 8;

  // The small tables are requested first, and used after the large loads have started.
  float rate[2][2];
#pragma unroll
  for (int e = 0; e < 2; ++e) {
#pragma unroll
    for (int hf = 0; hf < 2; ++hf)
      rate[e][hf] = a[(warp_channel + 2 * q + e) * N + 4 * (g >> 1) + 2 * hf + (g & 1)];
  }
  const float skip_value = skip[warp_channel + g];

  const uint16_t* bc_src = ((warp & 1) ? c : b) + (int64_t(first_batch + g) * L + (warp >> 1)) * N + 4 * q;
  uint2 bc_raw[GROUPS];
#pragma unroll
  for (int i = 0; i < GROUPS; ++i) bc_raw[i] = load_global8(bc_src + i * 4 * N);

  // Copy role: 16 bytes of one (step, batch) row. Rows are XOR-swizzled by batch.
  const int copy_col = tid & 7, copy_batch = (tid >> 3) & 7, copy_step = tid >> 6;
  const uint32_t copy_offset = copy_step * 1024 + copy_batch * 128 + ((copy_col ^ copy_batch) << 4);
  const int64_t origin = (int64_t(first_batch + copy_batch) * L + copy_step) * D + first_channel + copy_col * 8;
  constexpr int64_t CHUNK_STRIDE = int64_t(STEPS) * D;
  constexpr int64_t GROUP_STRIDE = int64_t(4) * D;

#pragma unroll
  for (int s = 0; s < STAGES - 1; ++s) {
#pragma unroll
    for (int i = 0; i < GROUPS; ++i) {
      const uint32_t dst = in_base + s * 2 * TILE_BYTES + i * 4096 + copy_offset;
      const int64_t at = origin + s * CHUNK_STRIDE + i * GROUP_STRIDE;
      copy_async_if(dst, x + at, s < CHUNKS);
      copy_async_if(dst + TILE_BYTES, dt + at, s < CHUNKS);
    }
    asm volatile("cp.async.commit_group;" ::: "memory");
  }

  // Constant mma operands. Index p names the channel pair (2p, 2p + 1).
  uint32_t coef[4][2][2][2];
#pragma unroll
  for (int e = 0; e < 2; ++e) {
#pragma unroll
    for (int hf = 0; hf < 2; ++hf) {
      uint32_t low, high;
      fit_decay(rate[e][hf], low, high);
#pragma unroll
      for (int p = 0; p < 4; ++p) {
        coef[p][e][hf][0] = q == p ? low : 0u;
        coef[p][e][hf][1] = q == p ? high : 0u;
        asm volatile("" : "+r"(coef[p][e][hf][0]), "+r"(coef[p][e][hf][1]));
      }
    }
  }
  const int half_shift = (g & 1) * 16;
  uint32_t pick[4], route[4][2];
#pragma unroll
  for (int p = 0; p < 4; ++p) {
    pick[p] = q == p ? (0x3F80u << half_shift) : 0u;
    route[p][0] = g == 2 * p ? 0x3F800000u : 0u;
    route[p][1] = g == 2 * p + 1 ? 0x3F800000u : 0u;
    asm volatile("" : "+r"(pick[p]), "+r"(route[p][0]), "+r"(route[p][1]));
  }
  // diag(skip), as the sum of two bf16 matrices.
  const uint32_t head_bits = pack_bf16(skip_value, 0.0f) & 0xffffu;
  const uint32_t tail_bits = pack_bf16(skip_value - __uint_as_float(head_bits << 16), 0.0f) & 0xffffu;
  const uint32_t skip_head = (g >> 1) == q ? (head_bits << half_shift) : 0u;
  const uint32_t skip_tail = (g >> 1) == q ? (tail_bits << half_shift) : 0u;

#pragma unroll
  for (int i = 0; i < GROUPS; ++i) {
    store_widened(bc_base + i * 4096 + tid * 16, bc_raw[i]);
    // The first chunk reads this output tile and drops it.
    store_widened(out_base + TILE_BYTES + i * 4096 + copy_offset, make_uint2(0u, 0u));
  }

  float state[8][4];
#pragma unroll
  for (int ch = 0; ch < 8; ++ch) {
#pragma unroll
    for (int n = 0; n < 4; ++n) state[ch][n] = 0.0f;
  }

  const uint32_t fragment_offset = ((lane >> 3) & 1) * 1024 + (lane & 7) * 128 + ((warp ^ (lane & 7)) << 4);
  int read_stage = 0, fill_stage = STAGES - 1;

#pragma unroll 1
  for (int chunk = 0; chunk < CHUNKS; ++chunk) {
    const int side = chunk & 1;
    const uint32_t in_addr = in_base + (read_stage * 2 + (lane >> 4)) * TILE_BYTES + fragment_offset;
    const uint32_t bc_addr = bc_base + side * TILE_BYTES + lane * 16;
    const uint32_t bc_fill = bc_base + (side ^ 1) * TILE_BYTES + tid * 16;
    const uint32_t result_addr = out_base + side * TILE_BYTES + fragment_offset;
    const uint32_t flush_addr = out_base + (side ^ 1) * TILE_BYTES + copy_offset;
    const uint32_t fill_addr = in_base + fill_stage * 2 * TILE_BYTES + copy_offset;
    const int fetch_on = chunk + STAGES - 1 < CHUNKS;
    const int flush_on = chunk > 0;
    const int64_t fetch_at = origin + (chunk + STAGES - 1) * CHUNK_STRIDE;
    const uint16_t* x_next = x + fetch_at;
    const uint16_t* dt_next = dt + fetch_at;
    uint16_t* out_prev = out + (origin + (chunk - 1) * CHUNK_STRIDE);
    const uint16_t* bc_next = bc_src + (chunk + 1 < CHUNKS ? chunk + 1 : chunk) * (STEPS * N);

#pragma unroll
    for (int i = 0; i < GROUPS; ++i) bc_raw[i] = load_global8(bc_next + i * 4 * N);

    asm volatile("cp.async.wait_group %0;" :: "n"(STAGES - 2) : "memory");
    __syncthreads();

    Operands ops[2];
    Factors factors[2];
    uint4 flushed = make_uint4(0u, 0u, 0u, 0u);
    uint32_t result0 = 0u, result1 = 0u;

    load_operands(ops[0], in_addr, bc_addr);
    make_basis(ops[0]);
    make_factors(factors[0], ops[0], coef[0], pick[0]);

#pragma unroll
    for (int pr = 0; pr < PAIRS; ++pr) {
      Operands& now = ops[pr & 1];
      Operands& next = ops[(pr & 1) ^ 1];
      if (pr + 1 < PAIRS) load_operands(next, in_addr + (pr + 1) * 2048, bc_addr + (pr + 1) * 2048);

      // Global traffic is spread through the arithmetic.
      const int group = pr >> 1;
      if ((pr & 1) == 0) {
        flushed = load_shared16(flush_addr + group * 4096);
        copy_async_if(fill_addr + group * 4096, x_next + group * GROUP_STRIDE, fetch_on);
      } else {
        store_global_if(out_prev + group * GROUP_STRIDE, flushed, flush_on);
        copy_async_if(fill_addr + TILE_BYTES + group * 4096, dt_next + group * GROUP_STRIDE, fetch_on);
      }
      if (pr == PAIRS - 1) {
#pragma unroll
        for (int i = 0; i < GROUPS; ++i) store_widened(bc_fill + i * 4096, bc_raw[i]);
      }

      float acc[4] = {0.0f, 0.0f, 0.0f, 0.0f};
      mma_bf16_k8(acc, now.xs[0], now.xs[1], skip_tail);
      mma_bf16_k8(acc, now.xs[0], now.xs[1], skip_head);

#pragma unroll
      for (int p = 0; p < 4; ++p) {
        // The tensor cores run one channel pair ahead of the FMAs.
        if (p < 3) {
          make_factors(factors[(p & 1) ^ 1], now, coef[(p + 1) & 3], pick[(p + 1) & 3]);
        } else if (pr + 1 < PAIRS) {
          make_basis(next);
          make_factors(factors[0], next, coef[0], pick[0]);
        }
        const Factors& f = factors[p & 1];
        float part[4] = {0.0f, 0.0f, 0.0f, 0.0f};
#pragma unroll
        for (int step = 0; step < 2; ++step) {
#pragma unroll
          for (int e = 0; e < 2; ++e) {
#pragma unroll
            for (int n = 0; n < 4; ++n) {
              state[2 * p + e][n] = advance_state(state[2 * p + e][n], f.decay[e][n >> 1][2 * step + (n & 1)],
                                                  f.drive[2 * step + e], now.bs[step][n]);
            }
          }
#pragma unroll
          for (int n = 0; n < 4; ++n) {
#pragma unroll
            for (int e = 0; e < 2; ++e) {
              const float h = state[2 * p + e][n];
              part[2 * e + step] = n == 0 ? h * now.cs[step][n] : fmaf(h, now.cs[step][n], part[2 * e + step]);
            }
          }
        }
        mma_reduce(acc, part, route[p]);
      }

      // Results are stored one pair late, so that nothing waits for the mma chain.
      if (pr > 0) store_fragments(result_addr + (pr - 1) * 2048, result0, result1);
      result0 = pack_bf16(acc[0], acc[1]);
      result1 = pack_bf16(acc[2], acc[3]);
    }
    store_fragments(result_addr + (PAIRS - 1) * 2048, result0, result1);
    asm volatile("cp.async.commit_group;" ::: "memory");

    fill_stage = read_stage;
    read_stage = read_stage + 1 == STAGES ? 0 : read_stage + 1;
  }

  // The last chunk's outputs.
  __syncthreads();
  const uint32_t last_addr = out_base + ((CHUNKS - 1) & 1) * TILE_BYTES + copy_offset;
  uint16_t* out_last = out + (origin + (CHUNKS - 1) * CHUNK_STRIDE);
  uint4 last[GROUPS];
#pragma unroll
  for (int i = 0; i < GROUPS; ++i) last[i] = load_shared16(last_addr + i * 4096);
#pragma unroll
  for (int i = 0; i < GROUPS; ++i) store_global_if(out_last + i * GROUP_STRIDE, last[i], 1);
}

// stoker: device code ends

}  // namespace selective_scan_device

namespace selective_scan_host {

inline cudaError_t check_pointers(uintptr_t alignment, std::initializer_list<const void*> pointers) {
  for (const void* pointer : pointers) {
    if (pointer == nullptr) return cudaErrorInvalidValue;
    if (reinterpret_cast<uintptr_t>(pointer) % alignment != 0) return cudaErrorMisalignedAddress;
  }
  return cudaSuccess;
}

inline cudaError_t read_attribute(cudaDeviceAttr attribute, int& value) {
  int device = 0;
  const cudaError_t error = cudaGetDevice(&device);
  return error ? error : cudaDeviceGetAttribute(&value, attribute, device);
}

inline cudaError_t check_capability(int lowest, int highest) {
  int major = 0, minor = 0;
  cudaError_t error = read_attribute(cudaDevAttrComputeCapabilityMajor, major);
  if (!error) error = read_attribute(cudaDevAttrComputeCapabilityMinor, minor);
  if (error) return error;
  const int capability = 10 * major + minor;
  return capability >= lowest && capability <= highest ? cudaSuccess : cudaErrorNoKernelImageForDevice;
}

enum : unsigned { kCooperative = 1, kOverlap = 2 };

struct Launch {
  const void* kernel;
  dim3 grid, block;
  int shared_bytes = 0;
  dim3 cluster = {0, 0, 0};
  unsigned flags = 0;
};

// Opts in to more shared memory, and larger clusters, than every device has.
inline cudaError_t prepare(const Launch& launch) {
  cudaError_t error = cudaSuccess;
  if (launch.shared_bytes > 0)
    error =
        cudaFuncSetAttribute(launch.kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, launch.shared_bytes);
  if (!error && launch.cluster.x * launch.cluster.y * launch.cluster.z > 8)
    error = cudaFuncSetAttribute(launch.kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1);
  return error;
}

template <class... Arguments>
cudaError_t enqueue(const Launch& launch, cudaStream_t stream, const Arguments&... arguments) {
  cudaLaunchAttribute attributes[3] = {};
  cudaLaunchConfig_t config = {launch.grid, launch.block, size_t(launch.shared_bytes), stream, attributes, 0};
  const auto add = [&](cudaLaunchAttributeID id) -> cudaLaunchAttributeValue& {
    attributes[config.numAttrs].id = id;
    return attributes[config.numAttrs++].val;
  };
  if (launch.cluster.x > 0)
    add(cudaLaunchAttributeClusterDimension).clusterDim = {launch.cluster.x, launch.cluster.y,
                                                           launch.cluster.z};
  if (launch.flags & kCooperative) add(cudaLaunchAttributeCooperative).cooperative = 1;
  if (launch.flags & kOverlap)
    add(cudaLaunchAttributeProgrammaticStreamSerialization).programmaticStreamSerializationAllowed = 1;
  const void* addresses[] = {&arguments..., nullptr};
  const cudaError_t error = prepare(launch);
  return error ? error : cudaLaunchKernelExC(&config, launch.kernel, const_cast<void**>(addresses));
}

}  // namespace selective_scan_host

extern "C" size_t selective_scan_workspace_bytes() { return 0; }

extern "C" cudaError_t selective_scan_launch(const __nv_bfloat16* x, const __nv_bfloat16* dt, const float* a,
    const __nv_bfloat16* b, const __nv_bfloat16* c, const float* skip, __nv_bfloat16* out, void* workspace,
    cudaStream_t stream) {
  namespace host = selective_scan_host;
  cudaError_t error = host::check_pointers(16, {x, dt, a, b, c, skip, out});
  (void)workspace;
  if (!error) error = host::check_capability(90, 90);
  const host::Launch launch_1 = {(const void*)selective_scan_device::scan_mma, {64, 2, 1}, {256, 1, 1},
      81920};

  if (!error) error = host::enqueue(launch_1, stream, x, dt, a, b, c, skip, out);
  return error;
}
