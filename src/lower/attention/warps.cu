//@ attention_warps
// Attention by mma.sync; the scores never leave the SM. A block takes a tile of rows and every SPLIT-th tile
// of keys. Its TEAMS take those in turn, each through its own ring of STAGES tiles. In a team, ROW_WARPS
// warps lie down the rows, with SLABS of 16 each, and SLICES warps share the terms of the scores and the
// columns of the values. At the end the teams' partial softmaxes are merged in shared memory.
//
//   HOLD_QUERIES  keep the queries in registers
__global__ void __launch_bounds__(32 * ROW_WARPS * SLICES * TEAMS) ${signature} {
  ${arrays}
  const int part = blockIdx.x % SPLIT;
  ${sizes}
  ${logits}
  ${boxes}
  ${finish}

  constexpr int TEAM = 32 * ROW_WARPS * SLICES;
  constexpr int CLUSTER = ${cluster};
  constexpr int TILE_ROWS = 16 * SLABS * ROW_WARPS;
  constexpr int ROW_TILES = (ROWS + TILE_ROWS - 1) / TILE_ROWS;
  constexpr int TERM_STEPS = Terms::COUNT * 4 / SLICES;
  constexpr int KEY_STEPS = TILE_KEYS / 16;
  constexpr int STRIPS = (COLUMNS + 16 * SLICES - 1) / (16 * SLICES);
  constexpr int BOX_BYTES = TILE_KEYS * 128;
  constexpr int VALUE_BOXES = ${value_boxes};
  constexpr int VALUES_AT = VALUE_BOXES == 0 ? 0 : Terms::COUNT * BOX_BYTES;
  constexpr int STAGE_BYTES = (Terms::COUNT + VALUE_BOXES) * BOX_BYTES;
  constexpr int RINGS_AT = Terms::COUNT * TILE_ROWS * 128;
  constexpr int EXCHANGE_AT = RINGS_AT + TEAMS * STAGES * STAGE_BYTES;

  extern __shared__ uint4 dynamic_shared[];
  uint4* const memory = dynamic_shared + -shared_address(dynamic_shared) % 1024 / 16;
  const int warp = __shfl_sync(~0u, threadIdx.x / 32, 0);
  const int team = TEAMS == 1 ? 0 : warp / (ROW_WARPS * SLICES);
  const int slice = warp % SLICES;
  const int first_slab = warp / SLICES % ROW_WARPS * SLABS;
  const int plane = blockIdx.x / (SPLIT * ROW_TILES);
  // Under a causal mask the last rows take longest, and so go first.
  const int first_row = (ROW_TILES - 1 - blockIdx.x / SPLIT % ROW_TILES) * TILE_ROWS;
  const uint32_t query_boxes = shared_address(memory);
  const auto stage_at = [&](uint32_t turn) {
    return query_boxes + RINGS_AT + (team * STAGES + turn % STAGES) * STAGE_BYTES;
  };

  // The queries are asked for first, so that they do not queue behind the keys.
  ${copy_queries}
  commit_copies();
  ${release}
  const KeyTiles tiles =
      find_key_tiles<ROWS, KEYS, TILE_ROWS, TILE_KEYS, ${by_row}>(plane, first_row, sight_of);
  const auto tile_at = [&](int turn) { return tiles.first + part + (team + turn * TEAMS) * SPLIT; };
  ${start_loads}
  __syncthreads();

  uint32_t queries[SLABS][TERM_STEPS][4];
  // A slice has every SLICES-th step of terms, and strip of columns.
  const auto load_queries = [&](int step) {
    const SharedTile<128> box{query_boxes + step * SLICES / 4 * TILE_ROWS * 128};
    #pragma unroll
    for (int slab = 0; slab < SLABS; ++slab)
      box.load_left(queries[slab][step], first_slab + slab, step * SLICES % 4 + slice);
  };
  #pragma unroll
  for (int step = 0; step < TERM_STEPS; ++step)
    if (HOLD_QUERIES && Terms::has_terms(step * SLICES)) load_queries(step);
  float sums[SLABS][STRIPS * 8] = {};
  Softmax<SLACK> softmax[SLABS] = {};
  #pragma unroll
  for (auto& one : softmax) one.scale = scale;

  #pragma unroll 1
  for (int turn = 0; tile_at(turn) < tiles.end; ++turn) {
    const uint32_t stage = stage_at(turn);
    ${await_tile}
    float scores[SLABS][TILE_KEYS / 2] = {};
    #pragma unroll
    for (int step = 0; step < TERM_STEPS; ++step) {
      if (!Terms::has_terms(step * SLICES)) continue;
      if (!HOLD_QUERIES) load_queries(step);
      #pragma unroll
      for (int strip = 0; strip < KEY_STEPS; ++strip) {
        uint32_t keys[4];
        SharedTile<128>{stage + step * SLICES / 4 * BOX_BYTES}.load_right(keys, strip,
                                                                          step * SLICES % 4 + slice);
        #pragma unroll
        for (int slab = 0; slab < SLABS; ++slab)
          mma_strip<Element>(scores[slab], strip, queries[slab][step], keys);
      }
    }
    if constexpr (SLICES > 1) add_slices<SLICES, TEAM>(scores, memory + EXCHANGE_AT / 16, warp, 1 + team);

    uint32_t weights[SLABS][KEY_STEPS][4];
    #pragma unroll
    for (int slab = 0; slab < SLABS; ++slab) {
      make_logits(scores[slab], plane, first_row + (first_slab + slab) * 16, tile_at(turn),
                  tiles.is_edge(tile_at(turn)));
      if (softmax[slab].follow(scores[slab])) softmax[slab].rescale(sums[slab]);
      softmax[slab].exponentiate(scores[slab]);
      pack_weights<Element>(weights[slab], scores[slab]);
    }

    #pragma unroll
    for (int step = 0; step < KEY_STEPS; ++step) {
      #pragma unroll
      for (int strip = 0; strip < STRIPS; ++strip) {
        uint32_t values[4];
        SharedTile<128, true>{stage + VALUES_AT + strip * SLICES / 4 * BOX_BYTES}.load_right(
            values, strip * SLICES % 4 + slice, step);
        #pragma unroll
        for (int slab = 0; slab < SLABS; ++slab)
          mma_strip<Element>(sums[slab], strip, weights[slab][step], values);
      }
    }
    ${refill}
  }

  const Partials<TILE_ROWS, COLUMNS> partials{reinterpret_cast<float*>(memory)};
  __syncthreads();
  #pragma unroll
  for (int slab = 0; slab < SLABS; ++slab)
    finish_fragment<TILE_ROWS, COLUMNS, SLICES>(
        sums[slab], softmax[slab].rows(), team, (first_slab + slab) * 16, slice * 16,
        [&](int, int line, int v, Weighted<2> own) { partials.save(team, line, v, own); });
  meet_in_cluster<CLUSTER>();
  const int vectors = min(TILE_ROWS, ROWS - first_row) * (COLUMNS / 4);
  #pragma unroll 4
  for (int i = part % CLUSTER * TEAMS * TEAM + threadIdx.x; i < vectors; i += CLUSTER * TEAMS * TEAM) {
    const int line = i / (COLUMNS / 4);
    const int v = i % (COLUMNS / 4);
    finish(plane, first_row + line, v, partials.merged<CLUSTER, TEAMS>(line, v));
  }
  if constexpr (CLUSTER > 1) meet_in_cluster<CLUSTER>();  // the others may still be reading this block's
}

//@ attention_tensor_start
__shared__ uint64_t barriers[TEAMS][STAGES];
const auto full = [&](uint32_t turn) { return Barrier{shared_address(&barriers[team][turn % STAGES])}; };
const auto load_tile = [&](int turn) {
  if (tile_at(turn) >= tiles.end) return;
  full(turn).arrive_expecting(STAGE_BYTES);
  #pragma unroll
  for (int box = 0; box < Terms::COUNT; ++box)
    key_box(box, plane, tile_at(turn) * TILE_KEYS).load<LOAD>(stage_at(turn) + box * BOX_BYTES, full(turn));
  ${load_values}
};
if (threadIdx.x % TEAM == 0) {
  for (int turn = 0; turn < STAGES; ++turn) full(turn).initialize(1);
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  for (int turn = 0; turn < STAGES; ++turn) load_tile(turn);
}
await_copies<0>();

//@ attention_tensor_values
#pragma unroll
for (int box = 0; box < VALUE_BOXES; ++box)
  value_box(box, plane, tile_at(turn) * TILE_KEYS)
      .load<LOAD>(stage_at(turn) + VALUES_AT + box * BOX_BYTES, full(turn));

//@ attention_tensor_await
full(turn).wait(uint32_t(turn) / STAGES % 2);

//@ attention_tensor_refill
meet_at<TEAM>(1 + team);
if (threadIdx.x % TEAM == 0) load_tile(turn + STAGES);
__syncwarp();

//@ attention_async_start
const auto load_tile = [&](int turn) {
  if (tile_at(turn) < tiles.end) {
    ${copies}
  }
  commit_copies();
};
#pragma unroll
for (int turn = 0; turn < STAGES - 1; ++turn) load_tile(turn);
await_copies<STAGES - 1>();

//@ attention_async_await
await_copies<STAGES - 2>();
meet_at<TEAM>(1 + team);
load_tile(turn + STAGES - 1);
