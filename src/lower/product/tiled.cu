//@ tiled_product
// A block takes one tile, down bands of BAND tiles so that L2 keeps what they share. Its terms pass through a ring of
// STAGES stages, TILE_K at a time. Each warp sums WARP_M x WARP_N results, and reads the operands of its next step
// while it multiplies those of this one.
__global__ void __launch_bounds__(${bounds}) ${signature} {
  ${arrays}
  constexpr int THREADS = 32 * WARPS_M * WARPS_N;
  constexpr int TILE_M = WARPS_M * WARP_M;
  constexpr int TILE_N = WARPS_N * WARP_N;
  constexpr int K_BLOCKS = (${terms} + TILE_K - 1) / TILE_K;
  constexpr uint32_t TILES_M = (${rows} + TILE_M - 1) / TILE_M;
  constexpr uint32_t TILES_N = (${columns} + TILE_N - 1) / TILE_N;
  constexpr uint32_t HEIGHT = BAND < TILES_M ? BAND : TILES_M;
  constexpr bool WHOLE = ${rows} % TILE_M == 0 && ${columns} % TILE_N == 0;

  extern __shared__ uint4 dynamic_shared[];
  char* const ring = reinterpret_cast<char*>(dynamic_shared);
  const int warp_top = threadIdx.x / 32 % WARPS_M * WARP_M;
  const int warp_left = threadIdx.x / 32 / WARPS_M * WARP_N;
  const int lane = threadIdx.x % 32;
  const uint32_t band = blockIdx.x % (TILES_M * TILES_N) / (HEIGHT * TILES_N);
  const uint32_t within = blockIdx.x % (TILES_M * TILES_N) % (HEIGHT * TILES_N);
  const uint32_t height = TILES_M % HEIGHT == 0 ? HEIGHT : min(HEIGHT, TILES_M - band * HEIGHT);
  const int plane = blockIdx.x / (TILES_M * TILES_N);
  const int top = (band * HEIGHT + within % height) * TILE_M;
  const int left = within / height * TILE_N;
  ${await}

  ${arithmetic}
  constexpr int STAGE_BYTES = LEFT_BYTES + RIGHT_BYTES;

  // A block's loads start in PARTS parts, at its first steps. Whatever lies beyond an operand's edge becomes zero.
  constexpr int PARTS = SPREAD ? STEPS - 1 : 1;
  ${declarations}
  const auto start_loads = [&](int block, uint32_t stage, int part) {
    ${start_loads}
  };
  const auto end_loads = [&](int block, uint32_t stage) {
    ${end_loads}
    commit_copies();
  };

  #pragma unroll
  for (int block = 0; block < STAGES - 1; ++block) {
    #pragma unroll
    for (int part = 0; part < PARTS; ++part) start_loads(block, block * STAGE_BYTES, part);
    end_loads(block, block * STAGE_BYTES);
  }
  await_copies<STAGES - 2>();
  __syncthreads();
  uint32_t reading = 0, writing = (STAGES - 1) * STAGE_BYTES;
  read_step(reading, 0);
  #pragma unroll 1
  for (int block = 0; block < K_BLOCKS; ++block) {
    #pragma unroll
    for (int step = 0; step < STEPS; ++step) {
      if (step == STEPS - 1) {
        end_loads(block + STAGES - 1, writing);
        await_copies<STAGES - 2>();
        __syncthreads();
        writing = reading;
        reading = reading == (STAGES - 1) * STAGE_BYTES ? 0 : reading + STAGE_BYTES;
      }
      read_step(reading, (step + 1) % STEPS);
      if (step < PARTS) start_loads(block + STAGES - 1, writing, step);
      multiply(step);
    }
  }
  await_copies<0>();

  ${outer}
  #pragma unroll
  for (int i = 0; i < WARP_M * WARP_N / 32; i += ${lanes}) {
    ${result}
    const int v = column / ${lanes};
    if (WHOLE || (row < ${rows} && column < ${columns})) {
      ${statements}
    }
  }
}

//@ tiled_mma
constexpr int STEPS = TILE_K * ${bytes} / 32;
constexpr int LEFT_BYTES = TILE_M * TILE_K * ${bytes};
constexpr int RIGHT_BYTES = TILE_N * TILE_K * ${bytes};
using LeftTile = ${left_tile};
using RightTile = ${right_tile};
${sum} sums[WARP_M / 16][WARP_N / 8][4] = {};
uint32_t lefts[2][WARP_M / 16][4], rights[2][WARP_N / 16][4];
const auto read_step = [&](uint32_t stage, int step) {
  const LeftTile left_tile{shared_address(ring) + stage};
  const RightTile right_tile{shared_address(ring) + stage + LEFT_BYTES};
  #pragma unroll
  for (int i = 0; i < WARP_M / 16; ++i) left_tile.load_left(lefts[step % 2][i], warp_top / 16 + i, step);
  #pragma unroll
  for (int i = 0; i < WARP_N / 16; ++i) right_tile.load_right(rights[step % 2][i], warp_left / 16 + i, step);
};
const auto multiply = [&](int step) {
  ${rounding}
  #pragma unroll
  for (int n = 0; n < WARP_N / 8; ++n) {
    const uint32_t* right = &rights[step % 2][n / 2][n % 2 * 2];
    #pragma unroll
    for (int i = 0; i < WARP_M / 16; ++i) {
      const int m = n % 2 ? WARP_M / 16 - 1 - i : i;  // to and fro, so that an operand always stays
      ${mma}(sums[m][n], lefts[step % 2][m], right[0], right[1]);
    }
  }
};

//@ tiled_rounding
round_operands(lefts[step % 2]);
round_operands(rights[step % 2]);

//@ tiled_mma_result
const int row = top + warp_top + i / (WARP_N / 2) * 16 + lane / 4 + i / 2 % 2 * 8;
const int column = left + warp_left + i % (WARP_N / 2) / 4 * 8 + lane % 4 * 2 + i % 2;
const ${sum}* products[] = {&sums[i / (WARP_N / 2)][i % (WARP_N / 2) / 4][i % 4]};

//@ tiled_fma
// A thread's results are squares of 4 x 4. Lanes that differ in one low bit share their rows or their columns,
// which lets shared memory serve a warp's vectors in two cycles.
constexpr int STEPS = TILE_K;
constexpr int LEFT_BYTES = TILE_K * (TILE_M + 4) * 4;
constexpr int RIGHT_BYTES = TILE_K * (TILE_N + 4) * 4;
const int thread_top = warp_top + (lane % 2 + lane / 8 * 2) * 4;
const int thread_left = warp_left + lane / 2 % 4 * 4;
float sums[WARP_M / 8][WARP_N / 4] = {};
Pack<float, 4> lefts[2][WARP_M / 32], rights[2][WARP_N / 16];
const auto read_step = [&](uint32_t stage, int step) {
  const float* left_term = reinterpret_cast<const float*>(ring + stage) + step * (TILE_M + 4);
  const float* right_term = reinterpret_cast<const float*>(ring + stage + LEFT_BYTES) + step * (TILE_N + 4);
  #pragma unroll
  for (int i = 0; i < WARP_M / 32; ++i) lefts[step % 2][i] = load_pack<4>(left_term + thread_top + i * 32);
  #pragma unroll
  for (int i = 0; i < WARP_N / 16; ++i) rights[step % 2][i] = load_pack<4>(right_term + thread_left + i * 16);
};
const auto multiply = [&](int step) {
  #pragma unroll
  for (int n = 0; n < WARP_N / 4; ++n) {
    #pragma unroll
    for (int i = 0; i < WARP_M / 8; ++i) {
      const int m = n % 2 ? WARP_M / 8 - 1 - i : i;  // to and fro, so that an operand always stays
      sums[m][n] = fmaf(lefts[step % 2][m / 4][m % 4], rights[step % 2][n / 4][n % 4], sums[m][n]);
    }
  }
};

//@ tiled_fma_result
const int row = top + thread_top + i / WARP_N * 32 + i / (WARP_N / 4) % 4;
const int column = left + thread_left + i % (WARP_N / 4) / 4 * 16 + i % 4;
const float* products[] = {&sums[i / (WARP_N / 4)][i % (WARP_N / 4)]};

//@ tiled_along
const int own_line = ${share}::row(j);
const int own_term = ${share}::column(j) * ${lanes};
const int first_line = ${first} + ${share}::row(0);
const int first_v = block * (TILE_K / ${lanes}) + ${share}::column(0);
const int line = first_line + ${share}::down(j);
const int v = first_v + ${share}::along(j);
const bool inside = (${lines} % ${tile} == 0 || line < ${lines}) &&
                    (${terms} % TILE_K == 0 ? block < ${terms} / TILE_K : v < ${terms} / ${lanes});

//@ tiled_across
const int own_line = ${share}::column(j) * ${lanes};
const int own_term = ${share}::row(j);
const int first_term = block * TILE_K + ${share}::row(0);
const int first_v = ${first} / ${lanes} + ${share}::column(0);
const int term = first_term + ${share}::down(j);
const int v = first_v + ${share}::along(j);
const bool inside = (${lines} % ${tile} == 0 || v < ${lines} / ${lanes}) &&
                    (${terms} % TILE_K == 0 ? block < ${terms} / TILE_K : term < ${terms});

//@ tiled_copy
#pragma unroll
for (int j = 0; j < ${share}::STEPS; ++j) {
  ${position}
  if (j % PARTS == part && ${share}::has(j))
    copy_async<${vector_bytes}>(shared_address(ring) + ${place},
                   ${source}, ${conditions});
}

//@ tiled_fetch
#pragma unroll
for (int j = 0; j < ${share}::STEPS; ++j) {
  ${position}
  if (part == 0 && ${share}::has(j) && inside) {
    ${fetches}
  }
}

//@ tiled_compute
#pragma unroll
for (int j = 0; j < ${share}::STEPS; ++j) {
  ${position}
  float values[${lanes}] = {};
  if (${share}::has(j) && inside) {
    ${statements}
  }
  if (${share}::has(j)) store_pack(reinterpret_cast<${element}*>(ring + ${place}), values);
}
