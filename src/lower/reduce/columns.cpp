#include "lower/reduce/columns.h"

#include <fmt/core.h>

#include <algorithm>

#include "lower/code/source.h"
#include "lower/knobs.h"
#include "lower/reduce/merging.h"

namespace stoker::lowering {
namespace {

constexpr int64_t kLongestUnsplitColumn = 512;

void add_accumulators(const Reductions& reductions, int lanes, Body& body, Stage& stage, const Frame& frame,
                      Holes& holes) {
  const Index row =
      Index::variable("v", in_vectors(frame.rows, lanes), Level::Outer) * lanes + Index::lane(lanes);
  const Index column = Index::variable("column", frame.length, Level::Vector);
  for (const Reduction& reduction : reductions.all()) {
    const Holes own{{"type", reduction.accumulator.type},
                    {"name", reduction.name},
                    {"lanes", stage.names.fresh(reduction.name + "_lanes")},
                    {"slots", stage.names.fresh(reduction.name + "_slots")},
                    {"count", std::to_string(lanes)}};
    const auto append = [&](const std::string& hole, const std::string& text) {
      holes[hole] = lines({holes[hole], text});
    };
    append("declarations", snippet("columns_declare", own));
    append("clear", fill("${lanes}[e] = ${type}::empty();", own));
    append("publish", fill("${slots}[depth][e * WIDTH + threadIdx.x % WIDTH] = ${lanes}[e];", own));
    append("collect", snippet("columns_collect", own));
    reductions.add_term(body, reduction, own.at("lanes") + "[e]", row, column);
  }
}

// Returns whether the terms are split among blocks.
bool add_knobs(const Context& context, Stage& stage, int64_t vectors, int64_t length, int words) {
  const int64_t resident = context.device.sm_count * int64_t{context.device.threads_per_sm};
  const int64_t wanted_depth =
      std::min(next_power_of_two(ceil_div(resident, vectors)), next_power_of_two(length));
  const int64_t width =
      add_knob(stage, "WIDTH", std::max(kUsualBlock / wanted_depth, kWarp),
               powers_of_two(std::min<int64_t>(next_power_of_two(vectors), 8), vectors, 512));
  const int64_t depth = add_knob(stage, "DEPTH", kUsualBlock / width,
                                 powers_of_two(1, std::max(length, ceil_div(kWarp, width)), kUsualBlock));
  const int64_t unroll = add_unroll_knob(stage, words, words > 8 ? 2 : 4, length);

  const int64_t blocks = ceil_div(vectors, width);
  const bool split = length > kLongestUnsplitColumn && blocks * kUsualBlock < resident / 2;
  const int64_t most = ceil_div(length, depth * unroll);
  add_knob(stage, "PARTS", std::min(resident / (blocks * kUsualBlock), most),
           split ? powers_of_two(2, std::min(length / 8, 16 * resident / (blocks * kUsualBlock)), 8192)
                 : std::vector<int64_t>{1});
  stage.conditions.push_back(fmt::format("WIDTH * DEPTH >= {} && WIDTH * DEPTH <= {}", kWarp, kLargestBlock));
  add_cache_knobs(context, stage);
  return split;
}

}  // namespace

Stage lower_columns(const Context& context, const Job& job) {
  const Frame& frame = job.frame;
  Stage stage(context);
  const Reductions reductions(context, job, stage);
  int lanes = best_lanes(context, reductions.accesses(), {}, frame.count().value());
  while (lanes > 1 && kUsualBlock * lanes * reductions.bytes() > kStaticSharedBytes) lanes /= 2;
  lanes = lanes_dividing(frame.rows, lanes, stage.facts);

  Holes holes{{"index", stage.facts.index_type(frame.length)},
              {"row_index", stage.facts.index_type(frame.rows)},
              {"rows", code(frame.rows)},
              {"length", code(frame.length)},
              {"lanes", std::to_string(lanes)},
              {"vectors", code(in_vectors(frame.rows, lanes))}};
  Body body(context, stage, frame.count().value());
  body.begin(lanes);
  add_accumulators(reductions, lanes, body, stage, frame, holes);
  holes["sweep"] = body.end({"UNROLL", fill("const ${index} column = first + j * DEPTH;", holes),
                             fill("${length} % (DEPTH * UNROLL) == 0 || column < ${length}", holes)});
  holes["outer"] = body.take_outer();

  const bool split =
      add_knobs(context, stage, frame.rows.value() / lanes, frame.length.value(), body.fetched_words());
  int bytes = 0;
  for (const Reduction& reduction : reductions.all()) bytes += reduction.accumulator.bytes;
  stage.conditions.push_back(fmt::format("WIDTH * DEPTH * {} <= {}", lanes * bytes, kStaticSharedBytes));
  holes["release"] = split ? release_next_kernel(context) : "";
  holes["finish"] = split ? save_partials(reductions, frame)
                          : reductions.write_row(body, Index::variable("row", frame.rows, Level::Vector));
  stage.kernels.push_back({.role = "columns",
                           .text = snippet("columns", holes),
                           .grid = {fmt::format("cdiv({}, WIDTH * {}) * PARTS", formula(frame.rows), lanes)},
                           .block = {"WIDTH * DEPTH"}});
  if (split) add_merging_kernel(context, job, reductions, stage);
  stage.method = split ? "columns split among blocks" : "columns streamed";
  return stage;
}

}  // namespace stoker::lowering
