//@ streamed_product
// Few rows meet many weights, so memory is the bound. A block takes 8 * LINES columns of the result, and its warps
// and those of the cluster's other PARTS - 1 blocks share the terms. Each weight goes straight from memory to a
// register, UNROLL runs of ${run} terms at a time, and is the left operand of an mma. The order of a sum's terms is
// free, so a lane's run simply stands for the terms that the instruction expects of that lane.
__global__ void __launch_bounds__(${bounds}) ${signature} {
  ${arrays}
  ${constants}
  constexpr int PRODUCTS = ${products};
  constexpr int RUN = ${run};
  constexpr int RUNS = ${terms} / RUN;
  constexpr int GROUPS = HEIGHT / 8;
  constexpr int RESULTS = HEIGHT * 8 * LINES;
  constexpr int SHARE = RESULTS / PARTS;
  constexpr uint32_t TILES_M = (${rows} + HEIGHT - 1) / HEIGHT;
  constexpr uint32_t TILES_N = (${columns} + 8 * LINES - 1) / (8 * LINES);
  const int warp = threadIdx.x / 32;
  const int lane = threadIdx.x % 32;
  const int part = blockIdx.x % PARTS;
  const int top = blockIdx.x / PARTS % TILES_M * HEIGHT;
  const int left = blockIdx.x / PARTS / TILES_M % TILES_N * (8 * LINES);
  const int plane = blockIdx.x / PARTS / TILES_M / TILES_N;
  if constexpr (PARTS > 1) asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory");
  ${await_before}
  ${weights_outer}

  float sums[PRODUCTS][LINES / 2][GROUPS][4] = {};
  const int start = (part * WARPS + warp) * 4 * UNROLL;
  #pragma unroll 1
  for (int first = start; first < RUNS; first += PARTS * WARPS * 4 * UNROLL) {
    ${declarations}
    #pragma unroll
    for (int j = 0; j < UNROLL * ${vectors}; ++j) {
      const int run = first + j / ${vectors} * 4 + lane % 4;
      ${position}
      if (RUNS % (4 * UNROLL) == 0 || run < RUNS) {
        ${fetches}
      }
    }
    ${await_inside}
    #pragma unroll
    for (int step = 0; step < UNROLL; ++step) {
      const int run = first + step * 4 + lane % 4;
      uint32_t weights[PRODUCTS][LINES][RUN / 2] = {};
      Pack<${element}, RUN> factors[GROUPS] = {};
      if (RUNS % (4 * UNROLL) == 0 || run < RUNS) {
        #pragma unroll
        for (int group = 0; group < GROUPS; ++group) {
          const int line = min(top + group * 8 + lane / 4, ${rows} - 1);
          factors[group] = load_pack<RUN>(&${factor});
        }
        #pragma unroll
        for (int j = step * ${vectors}; j < (step + 1) * ${vectors}; ++j) {
          ${position}
          ${unpack}
        }
      }
      #pragma unroll
      for (int i = 0; i < RUN / 2; i += 2) {
        #pragma unroll
        for (int k = 0; k < PRODUCTS * LINES; k += 2) {
          const uint32_t* upper = &weights[k / LINES][k % LINES][i];
          const uint32_t* lower = &weights[k / LINES][k % LINES + 1][i];
          #pragma unroll
          for (int group = 0; group < GROUPS; ++group)
            mma<${element}>(sums[k / LINES][k % LINES / 2][group], {upper[0], lower[0], upper[1], lower[1]},
                factors[group].words[i], factors[group].words[i + 1]);
        }
      }
    }
  }
  ${await_after}

  // The warps' sums meet in shared memory, and each block of the cluster finishes a share of the results.
  extern __shared__ uint4 dynamic_shared[];
  auto& of_warps = *reinterpret_cast<float (*)[WARPS][PRODUCTS * RESULTS]>(dynamic_shared);
  auto& of_parts = *reinterpret_cast<float (*)[PARTS][PRODUCTS][SHARE]>(&of_warps + 1);
  #pragma unroll
  for (int i = 0; i < PRODUCTS * RESULTS / 32; ++i)
    of_warps[warp][i * 32 + lane] = sums[i / (2 * LINES * GROUPS)][i / (4 * GROUPS) % (LINES / 2)][i / 4 % GROUPS][i % 4];
  __syncthreads();
  if constexpr (PARTS > 1) asm volatile("barrier.cluster.wait.aligned;" ::: "memory");
  for (int i = threadIdx.x; i < PRODUCTS * RESULTS; i += 32 * WARPS) {
    float total = 0;
    #pragma unroll
    for (int other = 0; other < WARPS; ++other) total += of_warps[other][i];
    float* slot = &of_parts[part][i / RESULTS][i % SHARE];
    if constexpr (PARTS > 1) send(total, slot, i % RESULTS / SHARE);
    if constexpr (PARTS == 1) *slot = total;
  }
  if constexpr (PARTS > 1) asm volatile("barrier.cluster.arrive.release; barrier.cluster.wait.acquire;" ::: "memory");
  if constexpr (PARTS == 1) __syncthreads();

  ${outer}
  for (int i = threadIdx.x; i < SHARE; i += 32 * WARPS) {
    float products[PRODUCTS][1] = {};
    #pragma unroll
    for (int k = 0; k < PARTS * PRODUCTS; ++k)
      products[k % PRODUCTS][0] += of_parts[k / PRODUCTS][k % PRODUCTS][i];
    const int holder = (part * SHARE + i) % 32;
    const int place = (part * SHARE + i) / 32;
    const int own_line = place / (4 * GROUPS) * 2 + place / 2 % 2;
    const int row = top + place / 4 % GROUPS * 8 + holder % 4 * 2 + place % 2;
    const int v = left + ${column};
    if (row < ${rows} && v < ${columns}) {
      ${statements}
    }
  }
}

//@ streamed_along
const int line = min(left + j % LINES * 8 + lane / 4, ${columns} - 1);

//@ streamed_across
const int v = min(left / LINES + lane / 4, ${columns} / LINES - 1);
const int pair = j % (RUN / 2);

//@ streamed_await
// The first weights are on their way while the kernel before this one ends.
if (first == start) ${wait}

//@ streamed_words
#pragma unroll
for (int i = 0; i < RUN / 2; ++i)
  weights[${product}][j % LINES][i] = ${word};
