//@ sort
// A block sorts one row, padded to a power of two, with a bitonic network.
__global__ void __launch_bounds__(BLOCK) ${signature} {
  ${arrays}
  using Item = Keyed<${number}>;
  constexpr int PADDED = ${padded};
  const ${row_index} row = blockIdx.x;
  ${items}
  ${outer}
  for (int column = threadIdx.x; column < PADDED; column += BLOCK) {
    if (column < ${length}) {
      ${statements}
      items[column] = {${key}, column};
    } else {
      items[column] = {0, -1};
    }
  }
  for (int run = 2; run <= PADDED; run *= 2) {
    for (int gap = run / 2; gap > 0; gap /= 2) {
      __syncthreads();
      for (int pair = threadIdx.x; pair < PADDED / 2; pair += BLOCK) {
        const int low = 2 * pair - (pair & (gap - 1));
        const Item near = items[low];
        const Item far = items[low + gap];
        if ((low & run) == 0 ? far < near : near < far) {
          items[low] = far;
          items[low + gap] = near;
        }
      }
    }
  }
  __syncthreads();
  for (int column = threadIdx.x; column < ${length}; column += BLOCK)
    ${target}[int64_t(row) * ${length} + column] = items[column].${result};
}

//@ sort_in_shared
extern __shared__ uint4 sorted_bytes[];
Item* items = reinterpret_cast<Item*>(sorted_bytes);

//@ sort_in_scratch
Item* items = reinterpret_cast<Item*>(scratch) + int64_t(row) * PADDED;
