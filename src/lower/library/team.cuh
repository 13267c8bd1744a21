// Threads that work on one row together.

//@ shuffled
// Moves a value of any size between threads, a word at a time.
template <class Value, class Move>
__device__ __forceinline__ Value shuffled(Value value, Move move) {
  uint32_t words[sizeof(Value) / 4];
  memcpy(words, &value, sizeof value);
#pragma unroll
  for (uint32_t& word : words) word = move(word);
  memcpy(&value, words, sizeof value);
  return value;
}

//@ merge_lanes
// Gives each group of LANES lanes its total.
template <int LANES, class Accumulator>
__device__ __forceinline__ void merge_lanes(Accumulator& mine) {
#pragma unroll
  for (int distance = LANES / 2; distance > 0; distance /= 2)
    mine.merge(shuffled(mine, [=](uint32_t word) { return __shfl_xor_sync(~0u, word, distance); }));
}

//@ send
// Writes to the shared memory of one of the cluster's blocks.
template <class Value>
__device__ __forceinline__ void send(Value value, Value* slot, int block) {
  uint32_t address = __cvta_generic_to_shared(slot);
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(block));
  shuffled(value, [&](uint32_t word) {
    asm volatile("st.shared::cluster.u32 [%0], %1;" :: "r"(address), "r"(word) : "memory");
    address += 4;
    return word;
  });
}

//@ Team
// THREADS threads in each of a cluster's PARTS blocks; a block holds ROWS teams. To merge its threads'
// accumulators, a team publishes each, synchronizes once, and collects each.
template <int THREADS, int ROWS, int PARTS>
struct Team {
  static constexpr int SIZE = THREADS * PARTS;
  static constexpr int LANES = THREADS < 32 ? THREADS : 32;
  static constexpr int WARPS = SIZE / LANES;
  static constexpr int SLOTS = WARPS == 1 ? 1 : ROWS * WARPS;

  static __device__ int place() { return ROWS == 1 ? 0 : threadIdx.x / THREADS; }
  static __device__ int64_t number() { return int64_t(blockIdx.x / PARTS) * ROWS + place(); }
  static __device__ int member() { return blockIdx.x % PARTS * THREADS + threadIdx.x % THREADS; }

  // A block's shared memory may be written only once that block has started.
  static __device__ void announce() {
    if constexpr (PARTS > 1) asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory");
  }
  static __device__ void await_blocks() {
    if constexpr (PARTS > 1) {
      __syncwarp();
      asm volatile("barrier.cluster.wait.aligned;" ::: "memory");
    }
  }

  template <class Accumulator>
  static __device__ __forceinline__ void publish(Accumulator& mine, Accumulator* slots) {
    merge_lanes<LANES>(mine);
    Accumulator* slot = slots + place() * WARPS + member() / 32;
    if constexpr (PARTS > 1) {
      if (threadIdx.x % 32 < PARTS) send(mine, slot, threadIdx.x % 32);
    } else if constexpr (WARPS > 1) {
      if (threadIdx.x % 32 == 0) *slot = mine;
    }
  }

  static __device__ void synchronize() {
    if constexpr (PARTS > 1) {
      __syncwarp();
      asm volatile("barrier.cluster.arrive.release.aligned;" ::: "memory");
      asm volatile("barrier.cluster.wait.acquire.aligned;" ::: "memory");
    } else if constexpr (WARPS > 1) {
      __syncthreads();
    }
  }

  template <class Accumulator>
  static __device__ __forceinline__ void collect(Accumulator& mine, const Accumulator* slots) {
    if constexpr (WARPS > 1) {
      constexpr int READERS = WARPS > 16 ? 32 : WARPS > 8 ? 16 : WARPS > 4 ? 8 : WARPS > 2 ? 4 : 2;
      const int reader = threadIdx.x % READERS;
      slots += place() * WARPS;
      mine = reader < WARPS ? slots[reader] : Accumulator::empty();
#pragma unroll
      for (int i = READERS; i < WARPS; i += READERS)
        if (i + reader < WARPS) mine.merge(slots[i + reader]);
      merge_lanes<READERS>(mine);
    }
  }
};

//@ scan_chunk
// Turns a chunk's terms into running results. Each warp holds a run of STEPS x Group::LANES vectors, and
// `carry` what came before the chunk. Successive calls must alternate between two sets of slots.
template <class Group, class Accumulator, int STEPS, int COUNT>
__device__ __forceinline__ void scan_chunk(Accumulator (&terms)[STEPS][COUNT], Accumulator& carry,
                                           Accumulator* slots) {
  constexpr int LANES = Group::LANES;
  const int lane = threadIdx.x % LANES;
  const auto from_below = [](Accumulator value, int distance) {
    return shuffled(value, [=](uint32_t word) { return __shfl_up_sync(~0u, word, distance, LANES); });
  };
  const auto from_lane = [](Accumulator value, int source) {
    return shuffled(value, [=](uint32_t word) { return __shfl_sync(~0u, word, source, LANES); });
  };
  const auto scan_lanes = [&](Accumulator value) {
#pragma unroll
    for (int distance = 1; distance < LANES; distance *= 2) {
      const Accumulator below = from_below(value, distance);
      if (lane >= distance) value.merge(below);
    }
    return value;
  };

  Accumulator before[STEPS];  // within the warp's run
  Accumulator run = Accumulator::empty();
#pragma unroll
  for (int step = 0; step < STEPS; ++step) {
#pragma unroll
    for (int i = 1; i < COUNT; ++i) terms[step][i].merge(terms[step][i - 1]);
    const Accumulator through = scan_lanes(terms[step][COUNT - 1]);
    const Accumulator below = from_below(through, 1);
    before[step] = run;
    if (lane > 0) before[step].merge(below);
    run.merge(from_lane(through, LANES - 1));
  }

  Accumulator start = carry;
  if constexpr (Group::WARPS > 1) {
    const int warp = Group::member() / 32;
    slots += Group::place() * Group::WARPS;
    if (lane == 0) slots[warp] = run;
    __syncthreads();
    const Accumulator through = scan_lanes(lane < Group::WARPS ? slots[lane] : Accumulator::empty());
    const Accumulator earlier = from_lane(through, warp > 0 ? warp - 1 : 0);
    if (warp > 0) start.merge(earlier);
    run = from_lane(through, Group::WARPS - 1);
  }
  carry.merge(run);

#pragma unroll
  for (int step = 0; step < STEPS; ++step) {
    before[step].merge(start);
#pragma unroll
    for (int i = 0; i < COUNT; ++i) terms[step][i].merge(before[step]);
  }
}

//@ Keyed
// An element and its place, ordered as NumPy's stable sort orders them: NaN last. Padding follows everything.
template <class Number>
struct Keyed {
  Number key;
  int place;  // negative for padding

  __device__ bool operator<(const Keyed& other) const {
    if (place < 0 || other.place < 0) return place > other.place;
    const bool both_nan = key != key && other.key != other.key;
    if (key == other.key || both_nan) return place < other.place;
    return key < other.key || other.key != other.key;
  }
};
