//@ row_scan
// A team of THREADS goes along its row in chunks, UNROLL vectors of ${lanes} each, and carries the total so far.
__global__ void __launch_bounds__(${bounds}) ${signature} {
  ${arrays}
  using Row = Team<THREADS, ROWS, 1>;
  using Running = ${type};
  constexpr ${index} VECTORS = ${vectors};
  __shared__ Running slots[2][Row::SLOTS];
  const bool active = ${rows} % ROWS == 0 || Row::number() < ${rows};
  const ${row_index} row = active ? Row::number() : 0;
  const int own = Row::member() / Row::LANES * Row::LANES * UNROLL + Row::member() % Row::LANES;
  ${outer}
  auto carry = Running::empty();
  int turn = 0;
  #pragma unroll 1
  for (${index} chunk = 0; chunk < VECTORS; chunk += THREADS * UNROLL, turn ^= 1) {
    Running running[UNROLL][${lanes}];
    #pragma unroll
    for (int i = 0; i < UNROLL * ${lanes}; ++i) running[i / ${lanes}][i % ${lanes}] = Running::empty();
    ${read}
    scan_chunk<Row>(running, carry, slots[turn]);
    ${write}
  }
}

//@ column_scan
// A thread walks down ${lanes} neighbouring columns, with UNROLL vectors in flight.
__global__ void __launch_bounds__(BLOCK) ${signature} {
  ${arrays}
  using Running = ${type};
  const ${row_index} strip = ${row_index}(blockIdx.x) * BLOCK + int(threadIdx.x);
  if (strip >= ${strips}) return;
  ${outer}
  Running running[${lanes}];
  #pragma unroll
  for (int e = 0; e < ${lanes}; ++e) running[e] = Running::empty();
  #pragma unroll 1
  for (${index} first = 0; first < ${length}; first += UNROLL) {
    ${sweep}
  }
}
