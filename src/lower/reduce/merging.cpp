#include "lower/reduce/merging.h"

#include <fmt/core.h>

#include "lower/code/source.h"

namespace stoker::lowering {
namespace {

constexpr std::string_view kMergers = "(PARTS >= 512 ? 128 : PARTS >= 128 ? 32 : 8)";

// For each accumulator, its place in the scratch memory for this `part` and `row`.
std::vector<std::string> partials(const Reductions& reductions, const Frame& frame) {
  std::vector<std::string> places;
  int bytes = 0;
  for (const Reduction& reduction : reductions.all()) {
    const std::string offset = bytes == 0 ? "" : fmt::format(" + {}LL * PARTS * {}", bytes, code(frame.rows));
    places.push_back(fmt::format("reinterpret_cast<{}*>(scratch{})[int64_t(part) * {} + row]",
                                 reduction.accumulator.type, offset, code(frame.rows)));
    bytes += reduction.padded_bytes();
  }
  return places;
}

}  // namespace

std::string declare_accumulators(const std::vector<Reduction>& reductions) {
  std::vector<std::string> statements;
  statements.reserve(reductions.size());
  for (const Reduction& reduction : reductions)
    statements.push_back(fmt::format("auto {} = {}::empty();", reduction.name, reduction.accumulator.type));
  return lines(statements);
}

std::string merge_in_team(const std::vector<Reduction>& reductions, Stage& stage) {
  std::vector<std::string> publish;
  std::vector<std::string> collect;
  for (const Reduction& reduction : reductions) {
    const std::string slots = stage.names.fresh(reduction.name + "_slots");
    publish.push_back(fmt::format("__shared__ {} {}[Row::SLOTS];", reduction.accumulator.type, slots));
    publish.push_back(fmt::format("Row::publish({}, {});", reduction.name, slots));
    collect.push_back(fmt::format("Row::collect({}, {});", reduction.name, slots));
  }
  return reductions.empty() ? "" : lines({lines(publish), "Row::synchronize();", lines(collect)});
}

std::string release_next_kernel(const Context& context) {
  return can_overlap(context) ? snippet("release_next") : "";
}

std::string save_partials(const Reductions& reductions, const Frame& frame) {
  std::vector<std::string> statements = partials(reductions, frame);
  for (size_t i = 0; i < statements.size(); ++i)
    statements[i] += fmt::format(" = {};", reductions.all()[i].name);
  return lines(statements);
}

void add_merging_kernel(const Context& context, const Job& job, const Reductions& reductions, Stage& stage) {
  const Size& rows = job.frame.rows;
  stage.facts.fits_int(rows);
  std::vector<std::string> merges = partials(reductions, job.frame);
  for (size_t i = 0; i < merges.size(); ++i)
    merges[i] = fmt::format("{}.merge({});", reductions.all()[i].name, merges[i]);
  Body body(context, stage, rows.value());
  const Holes holes{{"mergers", std::string(kMergers)},
                    {"rows", code(rows)},
                    {"await", can_overlap(context) ? snippet("await_previous") : ""},
                    {"declarations", declare_accumulators(reductions.all())},
                    {"merges", lines(merges)},
                    {"exchange", merge_in_team(reductions.all(), stage)},
                    {"statements", reductions.write_row(body, Index::variable("row", rows, Level::Outer))}};
  stage.kernels.push_back({.role = "merge",
                           .text = snippet("merge_parts", holes),
                           .grid = {fmt::format("cdiv({} * {}, 256)", formula(rows), kMergers)},
                           .block = {"256"},
                           .overlap = can_overlap(context)});
  stage.scratch_bytes = fmt::format("{} * PARTS * {}", reductions.bytes(), formula(rows));
}

}  // namespace stoker::lowering
