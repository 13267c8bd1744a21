#include "lower/sort/sort.h"

#include <fmt/core.h>

#include <algorithm>

#include "lower/code/body.h"
#include "lower/code/source.h"
#include "lower/knobs.h"

namespace stoker::lowering {
namespace {

constexpr int64_t kLongestRow = 1 << 29;

}  // namespace

Stage lower_sort(const Context& context, NodeId id) {
  const Node& node = context.graph.nodes[id];
  const Size length = node.shape.back();
  const Size rows = element_count(Shape(node.shape.begin(), node.shape.end() - 1));
  const int64_t padded = next_power_of_two(length.value());
  Stage stage(context);
  if (padded > kLongestRow || !stage.facts.less(length, padded + 1))
    throw UserError(
        fmt::format("a sorted row has {} elements; the limit is {}", length.value(), kLongestRow));
  stage.writes.insert(context.arrays[id].name);

  Body body(context, stage, node.count());
  const DType type =
      dtype_bytes(context.type_of(node.args[0])) < 4 ? DType::I32 : context.type_of(node.args[0]);
  const Index element =
      Index::variable("row", rows, Level::Outer) * length + Index::variable("column", length, Level::Vector);
  const int64_t bytes = 2 * padded * dtype_bytes(type);
  const bool in_shared = bytes <= context.device.shared_bytes_per_block;
  Holes holes{{"number", type_name(type)},
              {"padded", std::to_string(padded)},
              {"row_index", stage.facts.index_type(rows)},
              {"length", code(length)},
              {"items", snippet(in_shared ? "sort_in_shared" : "sort_in_scratch")},
              {"target", context.arrays[id].name},
              {"result", node.op == Op::Sort ? "key" : "place"},
              {"key", convert(body.read(node.args[0], element), type).text}};
  holes["statements"] = body.end_scalar();
  holes["outer"] = body.take_outer();

  add_knob(stage, "BLOCK", padded / 4, powers_of_two(kWarp, padded / 2, kLargestBlock));
  stage.kernels.push_back({.role = "sort",
                           .text = snippet("sort", holes),
                           .grid = {formula(rows)},
                           .block = {"BLOCK"},
                           .shared = in_shared ? std::to_string(bytes) : ""});
  if (!in_shared) stage.scratch_bytes = fmt::format("{} * {}", bytes, formula(rows));
  stage.method = "bitonic sort";
  stage.weight = 16.0 * static_cast<double>(node.count());
  return stage;
}

}  // namespace stoker::lowering
