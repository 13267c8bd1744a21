//@ map
// Each thread takes UNROLL vectors of ${lanes}, and loads them all before it computes.
__global__ void __launch_bounds__(BLOCK) ${signature} {
  ${arrays}
  constexpr ${index} VECTORS = ${vectors};
  const ${index} first = ${index}(blockIdx.x) * (BLOCK * UNROLL) + int(threadIdx.x);
  ${outer}
  ${sweep}
  ${tail}
}

//@ map_tail
// What is left after the last whole vector.
if (const ${index} last = VECTORS * ${lanes} + first; first < ${lanes} && last < ${count}) {
  ${statements}
}
