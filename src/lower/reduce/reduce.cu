//@ rows
// ${summary}
__global__ void __launch_bounds__(${bounds}) ${signature} {
  ${arrays}
  using Row = Team<THREADS, ROWS, PARTS>;
  constexpr int BLOCK = THREADS * ROWS;
  constexpr int TEAM = Row::SIZE;
  ${shelves}
  Row::announce();
  const int thread = Row::member();
  const bool active = ${rows} % ROWS == 0 || Row::number() < ${rows};
  const ${row_index} row = active ? Row::number() : 0;
  ${layout}
  ${passes}
  ${finish}
}

//@ rows_finish
if (active && thread == 0) {
  ${statements}
}

//@ split_rows
// Each row is shared among PARTS blocks, whose partial results the next kernel merges.
__global__ void __launch_bounds__(THREADS) ${signature} {
  ${arrays}
  using Row = Team<THREADS, 1, 1>;
  constexpr int TEAM = THREADS * PARTS;
  ${release}
  const int row = blockIdx.x / PARTS;
  const int part = blockIdx.x % PARTS;
  const int thread = part * THREADS + threadIdx.x;
  ${layout}
  ${passes}
  if (threadIdx.x == 0) {
    ${finish}
  }
}

//@ aligned_row
constexpr ${index} VECTORS = ${vectors};

//@ ragged_row
// A row is a head up to a 128-byte boundary, a body of whole vectors, and a tail.
const int head = -(int64_t(row) * ${length}) & (${boundary} - 1);
const ${index} VECTORS = (${length} - head) / ${lanes};

//@ streaming_pass
#pragma unroll 1
for (${index} first = thread; first < VECTORS; first += TEAM * UNROLL) {
  ${sweep}
}

//@ edge_pass
for (int spare = thread; ${active}spare < ${length} - VECTORS * ${lanes}; spare += TEAM) {
  const ${index} edge = spare < head ? spare : spare + VECTORS * ${lanes};
  ${statements}
}

//@ columns
// Threads lie across the rows, WIDTH vectors of ${lanes} wide, and DEPTH of them share each row's terms.
__global__ void __launch_bounds__(WIDTH * DEPTH) ${signature} {
  ${arrays}
  constexpr ${row_index} VECTORS = ${vectors};
  constexpr int RESULTS = WIDTH * ${lanes};
  ${release}
  const int depth = threadIdx.x / WIDTH;
  const int part = blockIdx.x / ((VECTORS + WIDTH - 1) / WIDTH);
  const ${row_index} left = blockIdx.x % ((VECTORS + WIDTH - 1) / WIDTH) * ${row_index}(WIDTH);
  const ${row_index} v = min(left + int(threadIdx.x % WIDTH), VECTORS - 1);
  ${outer}
  ${declarations}
  #pragma unroll
  for (int e = 0; e < ${lanes}; ++e) {
    ${clear}
  }
  #pragma unroll 1
  for (${index} first = part * DEPTH * UNROLL + depth; first < ${length}; first += PARTS * DEPTH * UNROLL) {
    ${sweep}
  }
  #pragma unroll
  for (int e = 0; e < ${lanes}; ++e) {
    ${publish}
  }
  __syncthreads();
  for (int result = threadIdx.x; result < RESULTS; result += WIDTH * DEPTH) {
    const ${row_index} row = left * ${lanes} + result;
    if (row >= ${rows}) break;
    const int slot = result % ${lanes} * WIDTH + result / ${lanes};
    ${collect}
    ${finish}
  }
}

//@ columns_declare
__shared__ ${type} ${slots}[DEPTH][RESULTS];
${type} ${lanes}[${count}];

//@ columns_collect
${type} ${name} = ${slots}[0][slot];
for (int other = 1; other < DEPTH; ++other) ${name}.merge(${slots}[other][slot]);

//@ release_next
asm volatile("griddepcontrol.launch_dependents;");  // the next kernel starts early, and waits for this one

//@ await_previous
asm volatile("griddepcontrol.wait;" ::: "memory");

//@ merge_parts
// Merges each row's partial results.
__global__ void __launch_bounds__(256) ${signature} {
  ${arrays}
  constexpr int MERGERS = ${mergers};
  using Row = Team<MERGERS, 256 / MERGERS, 1>;
  const bool active = Row::number() < ${rows};
  const int row = active ? Row::number() : 0;
  ${await}
  ${declarations}
  #pragma unroll 8
  for (int part = Row::member(); part < PARTS; part += MERGERS) {
    ${merges}
  }
  ${exchange}
  if (active && Row::member() == 0) {
    ${statements}
  }
}
