// What the attention kernels share: the sizes, and the spec's own code as lambdas.

//@ attention_sizes
constexpr int PLANES = ${planes};
constexpr int ROWS = ${rows};
constexpr int KEYS = ${keys};
constexpr int COLUMNS = ${columns};

//@ attention_logits
using Element = ${element};
using Terms = TermBoxes<${width}, ${second_width}>;
${scale_statements}
const float scale = ${scale};
${sight}
// For a warp's 16 rows from `top` on, and a tile of keys. Only a tile at the edge of their sight is masked.
const auto make_logits = [&](float (&scores)[TILE_KEYS / 2], int plane, int top, int tile, bool is_edge) {
  ${changes}
  if (is_edge) {
    ${mask}
    hide_keys<ROWS>(scores, plane, top, tile * TILE_KEYS, sight_of);
    pin_sums(scores);
  }
};

//@ attention_visit
visit_fragment<ROWS, KEYS, ${lanes}>(scores, top, tile * TILE_KEYS, [&](int row, int v, float* own) {
  ${statements}
});

//@ attention_finish
const auto finish = [&](int plane, int row, int v, Weighted<${lanes}> own) {
  ${statements}
};

//@ attention_sight
const auto sight_of = [&](int plane, int row) {
  ${statements}
  return Sight{${first}, ${end}, ${solid}};
};

//@ attention_row_results
if (v == 0) {
  ${statements}
}

//@ attention_box
const auto ${name}_box = [&](int box, int plane, int line) {
  ${second}
  ${page}
  return Box{&${name}_map, box * 64, line, int(${plane})};
};

//@ attention_second_box
if (box >= Terms::FIRST) {
  ${page}
  return Box{&second_${name}_map, (box - Terms::FIRST) * 64, line, int(${plane})};
}

//@ attention_page
const int page = line / ${lines};
${statements}
const int position = wrap_index(${position}, ${pages});
line %= ${lines};

//@ attention_line
[&](int line) {
  ${page}
  return &${array}[${index}];
}

//@ attention_hidden_keys
${statements}
add_hidden_keys<KEYS>(own, sight_of(plane, row), ${fill}, v, ${line});

//@ attention_copy
copy_lines<${lines}, ${width}, ${height}, ${threads}>(${target}, ${top}, ${thread}, ${line});

//@ attention_write_boxes
finish_in_boxes<ROWS, COLUMNS, SPARE_BOXES, STORE>(sums, rows, plane,
                                                   Box{&result_map, left, top, int(${plane})},
                                                   spare_boxes + warp * SPARE_BOXES * 2048, finish);

//@ attention_drain
asm volatile("cp.async.bulk.wait_group 0;" ::: "memory");

//@ attention_write_directly
finish_fragment<ROWS, COLUMNS>(sums, rows, plane, top, left, finish);

//@ attention_save
const auto finish = [&](int plane, int row, int v, Weighted<${lanes}> own) {
  Partials<PLANES * ROWS, COLUMNS>{reinterpret_cast<float*>(scratch)}.save(part, plane * ROWS + row, v, own);
};

//@ attention_merge
// Merges what the SPLIT parts of each row's keys came to.
__global__ void __launch_bounds__(256) ${signature} {
  ${arrays}
  ${sizes}
  constexpr int MERGERS = ${mergers};
  ${sight}
  ${finish}
  const Partials<PLANES * ROWS, COLUMNS> partials{reinterpret_cast<float*>(scratch)};
  const int64_t vector = (int64_t(blockIdx.x) * 256 + threadIdx.x) / MERGERS;
  const bool active = vector < int64_t(PLANES * ROWS) * (COLUMNS / 4);
  const int line = active ? vector / (COLUMNS / 4) : 0;
  const int v = vector % (COLUMNS / 4);
  ${await}
  auto merged = Weighted<4>::empty();
  #pragma unroll 8
  for (int part = threadIdx.x % MERGERS; part < SPLIT; part += MERGERS)
    merged.merge(partials.load(part, line, v));
  merge_lanes<MERGERS>(merged);
  if (active && threadIdx.x % MERGERS == 0) finish(line / ROWS, line % ROWS, v, merged);
}
