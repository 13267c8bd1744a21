// The unrolled loops at the heart of most kernels.

//@ sweep
#pragma unroll
for (int j = 0; j < ${steps}; ++j) {
  ${position}
  if (${guard}) {
    ${statements}
  }
}

//@ lanes
#pragma unroll
for (int e = 0; e < ${lanes}; ++e) {
  ${statements}
}
