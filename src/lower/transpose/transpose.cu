//@ transpose
// A block moves a HEIGHT x WIDTH tile through shared memory, so that both its reads and its writes run along
// rows. Neighbouring blocks cover BAND tiles of the input's rows before they go down.
__global__ void __launch_bounds__(BLOCK) ${signature} {
  ${arrays}
  ${tiles}
  constexpr int ACROSS = (${length} + WIDTH - 1) / WIDTH;
  constexpr int DOWN = (${last} + HEIGHT - 1) / HEIGHT;
  constexpr int SPAN = BAND < ACROSS ? BAND : ACROSS;
  constexpr bool WHOLE = ${length} % WIDTH == 0 && ${last} % HEIGHT == 0;
  const int plane = blockIdx.x / (ACROSS * DOWN);
  const int number = blockIdx.x % (ACROSS * DOWN);
  const int band = number / (SPAN * DOWN);
  const int span = ACROSS % SPAN == 0 ? SPAN : min(SPAN, ACROSS - band * SPAN);
  const int left = (band * SPAN + number % (SPAN * DOWN) % span) * WIDTH;
  const int top = number % (SPAN * DOWN) / span * HEIGHT;
  ${outer}
  {
    constexpr int STEPS = HEIGHT * WIDTH / (BLOCK * ${lanes_in});
    ${sweep_in}
  }
  __syncthreads();
  constexpr int STEPS = HEIGHT * WIDTH / (BLOCK * ${lanes_out});
  ${sweep_out}
}

//@ transpose_in
const int line = (j * BLOCK + threadIdx.x) / (WIDTH / ${lanes_in});
const int place = (j * BLOCK + threadIdx.x) % (WIDTH / ${lanes_in}) * ${lanes_in};
const int down = top + line;
const int across = (left + place) / ${lanes_in};

//@ transpose_out
const int place = (j * BLOCK + threadIdx.x) / (HEIGHT / ${lanes_out});
const int line = (j * BLOCK + threadIdx.x) % (HEIGHT / ${lanes_out}) * ${lanes_out};
const int down = (top + line) / ${lanes_out};
const int across = left + place;
