#include "lower/attention/finish.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "lower/attention/results.h"
#include "lower/reduce/merging.h"

namespace stoker::lowering {
namespace {

constexpr std::string_view kMergers = "(SPLIT > 64 ? 16 : SPLIT > 8 ? 4 : 1)";
constexpr int kMergedLanes = 4;

bool has_finite_fill(const Problem& problem) {
  const Node& fill = problem.node(problem.attention.fill);
  return fill.op != Op::Constant || !std::isinf(fill.reals[0]);
}

std::string add_hidden_keys(Problem& problem) {
  if (!has_finite_fill(problem)) return "";
  Body body(problem.context, problem.stage, 0);
  const Value fill = body.read(problem.attention.fill, Index());
  return snippet("attention_hidden_keys", {{"statements", statements_of(body)},
                                           {"fill", fill.text},
                                           {"line", problem.line_address(problem.attention.values)}});
}

// With `returns_pair`, the one store of whole results is left to the caller.
std::string finish(Problem& problem, int lanes, bool returns_pair) {
  Facts& facts = problem.stage.facts;
  const Index v = Index::variable("v", in_vectors(problem.columns, lanes), Level::Vector);
  const Results results(problem.context, problem.job.frame.source, v * lanes + Index::lane(lanes), facts);
  const auto statements = [&](const std::vector<Store>& stores, int width, bool returns) {
    Body body(problem.context, problem.stage, 0);
    body.begin_scalar(width);
    results.bind(body);
    for (const Store& store : stores) {
      const Index place = results.place_of(store, facts).value();
      if (!returns) {
        body.write(store, place);
        continue;
      }
      const std::string pair = body.collect("results", body.value_to_store(store, place));
      body.add_after_lanes(
          fmt::format("return pack_pair<{0}>({1}[0], {1}[1]);", type_name(store.to.dtype), pair));
    }
    return statements_of(body);
  };
  const auto [whole, of_rows] = results.sort_out(problem.job.stores);
  const std::string row_results =
      of_rows.empty() ? ""
                      : snippet("attention_row_results", {{"statements", statements(of_rows, 1, false)}});
  return snippet("attention_finish", {{"lanes", std::to_string(lanes)},
                                      {"statements", lines({add_hidden_keys(problem), row_results,
                                                            statements(whole, lanes, returns_pair)})}});
}

}  // namespace

void finish_vectors(Problem& problem, int lanes) { problem.holes["finish"] = finish(problem, lanes, false); }

void finish_fragments(Problem& problem) {
  Facts& facts = problem.stage.facts;
  Holes& holes = problem.holes;
  const Results results(problem.context, problem.job.frame.source,
                        Index::variable("column", problem.columns, Level::Vector), facts);
  const std::vector<Store> whole = results.sort_out(problem.job.stores).first;
  std::optional<LineLayout> layout;
  if (whole.size() == 1 && !whole[0].placement && is_float(whole[0].to.dtype) &&
      dtype_bytes(whole[0].to.dtype) == 2)
    layout = line_layout(results.place_of(whole[0], facts).value(), "row", "column", facts);
  const bool in_boxes = layout && layout->pitch != 0;
  holes["finish"] = finish(problem, 2, in_boxes);
  holes["most_spare_boxes"] = in_boxes ? "2" : "0";
  holes["write"] = snippet("attention_write_directly");
  if (!in_boxes) return;
  problem.kernel.maps.push_back(
      line_map("result_map", whole[0].to, *layout, problem.rows, problem.columns, "16"));
  problem.stage.writes.insert(whole[0].to.name);
  holes["write"] = snippet("attention_write_boxes", {{"plane", layout->plane.text(facts)}});
  holes["drain"] = snippet("attention_drain");
}

void finish_in_parts(Problem& problem, int lanes) {
  Holes& holes = problem.holes;
  holes["finish"] = snippet("attention_save", {{"lanes", std::to_string(lanes)}});
  holes["write"] = snippet("attention_write_directly");
  holes["release"] = release_next_kernel(problem.context);
  const bool overlaps = can_overlap(problem.context);
  const Holes merge{{"sizes", holes["sizes"]},
                    {"mergers", std::string(kMergers)},
                    {"sight", has_finite_fill(problem) ? holes["sight"] : ""},
                    {"finish", finish(problem, kMergedLanes, false)},
                    {"await", overlaps ? snippet("await_previous") : ""}};
  const Size lines = problem.planes * problem.rows;
  problem.stage.kernels.push_back(
      {.role = "merge",
       .text = snippet("attention_merge", merge),
       .grid = {fmt::format("cdiv({} / {} * {}, 256)", formula(lines * problem.columns), kMergedLanes,
                            kMergers)},
       .block = {"256"},
       .overlap = overlaps});
  problem.stage.scratch_bytes = fmt::format("SPLIT * {}", formula(lines * partial_bytes(problem.columns)));
}

Size partial_bytes(const Size& columns) { return (columns + 8) * 4; }

}  // namespace stoker::lowering
