#include "lower/attention/problem.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "kernel/expression.h"
#include "lower/attention/results.h"
#include "lower/attention/space.h"
#include "lower/knobs.h"

namespace stoker::lowering {
namespace {

constexpr int kSwizzleBytes = 128;
constexpr double kProductsPerElement = 256;  // that take as long as moving it

// By so many powers of two may a weight pass 1 before the sums are rescaled.
constexpr int64_t kSlack = 8;

}  // namespace

std::string statements_of(Body& body) {
  const std::string inner = body.end_scalar();
  return lines({body.take_outer(), inner});
}

MapParameter line_map(std::string name, const Array& array, const LineLayout& layout, const Size& lines,
                      const Size& width, const std::string& height) {
  return {.name = std::move(name),
          .of = array,
          .offset = layout.offset,
          .dims = {width, lines, layout.plane.greatest() + 1},
          .strides = {layout.pitch, layout.plane_pitch},
          .box = {"64", height, "1"},
          .swizzle = kSwizzleBytes};
}

Problem::Problem(const Context& its_context, const Job& its_job)
    : context(its_context), job(its_job), attention(attention_of(node(job.frame.source))), stage(context) {
  const std::vector<NodeId>& operands = node(attention.scores).args;
  for (size_t i = 0; i < operands.size(); ++i) (i % 2 == 0 ? query : key).parts.push_back(operands[i]);
  value.parts = {attention.values};
  planes = node(operands[0]).shape[0];
  rows = node(operands[0]).shape[1];
  keys = node(attention.values).shape[1];
  columns = node(attention.values).shape[2];
  row_ = Index::variable("plane", planes, Level::Outer) * rows + Index::variable("row", rows, Level::Outer);
  for (const Size& size : {planes * rows, keys}) stage.facts.fits_int(size);

  const auto width = [&](size_t part) {
    return part < key.parts.size() ? node(key.parts[part]).shape[2] : 0;
  };
  const auto holds_values = [&](size_t part) {
    return stored(key.parts[part]) == stored(attention.values) && stage.facts.less(columns, width(part) + 1);
  };
  if (key.parts.size() == 2 && holds_values(1))
    for (Operand* operand : {&query, &key}) std::swap(operand->parts[0], operand->parts[1]);
  shares_cache = holds_values(0);

  Body body(context, stage, 0);
  const Value scale = body.read(attention.scale, Index());
  const bool has_mask = node(attention.mask).op != Op::Constant || node(attention.mask).integers[0] == 0;
  holes = {{"planes", code(planes)},
           {"rows", code(rows)},
           {"keys", code(keys)},
           {"columns", code(columns)},
           {"width", code(width(0))},
           {"second_width", code(width(1))},
           {"element", type_name(context.arrays[stored(attention.values).source].dtype)},
           {"scale", scale.text},
           {"scale_statements", body.take_outer()},
           {"changes", attention.logits == attention.scores ? "" : visit(attention.logits)},
           {"mask", has_mask ? visit(attention.mask) : ""},
           {"boxes", ""},
           {"prefetches", ""},
           {"release", ""},
           {"drain", ""}};
  add_sight();
  holes["sizes"] = snippet("attention_sizes", holes);
  holes["logits"] = snippet("attention_logits", holes);

  stage.fused = Results(context, job.frame.source, Index(), stage.facts).nodes();
  // A peak that others see must be the true one.
  add_knob(stage, "SLACK", kSlack,
           stage.fused.size() > 1 ? std::vector<int64_t>{0} : std::vector<int64_t>{0, kSlack});
  add_knob(stage, "STORE", 0, {0, 1});
}

StoredLines Problem::stored(NodeId part) {
  const std::optional<StoredLines> lines = stored_lines(context.graph, part, stage.facts);
  if (!lines || !stage.facts.quotient(node(part).shape[2], kChunkElements))
    throw InternalError("an operand of attention is not laid out in lines");
  stage.reads.insert(lines->source);
  return *lines;
}

Value Problem::read(Body& body, NodeId id, const Index& index) const {
  return body.read(id, node(id).shape.empty() ? Index() : index);
}

void Problem::add_sight() {
  Body body(context, stage, 0);
  const auto bound = [&](NodeId id) {
    return node(id).op == Op::Size ? code(node(id).size)
                                   : fmt::format("clamp_index({}, KEYS + 1)", read(body, id, row_).text);
  };
  Holes own{{"first", bound(attention.first)},
            {"end", bound(attention.end)},
            {"solid", read(body, attention.solid, row_).text}};
  own["statements"] = statements_of(body);
  const bool by_row =
      std::ranges::any_of(own, [](const auto& hole) { return identifiers_in(hole.second).contains("row"); });
  is_triangular = by_row && node(attention.first).op == Op::Size;
  holes["by_row"] = by_row ? "true" : "false";
  holes["sight"] = snippet("attention_sight", own);
}

// Code that puts the logits, or the mask, into a fragment of scores.
std::string Problem::visit(NodeId result) {
  const bool masks = result == attention.mask;
  const auto element = [&](int lanes) {
    return row_ * keys + Index::variable("v", in_vectors(keys, lanes), Level::Vector) * lanes +
           Index::lane(lanes);
  };
  const bool loads = std::ranges::any_of(accesses_of(context, result, element(1)), [&](const Access& at) {
    return at.node != attention.scores && at.index.level() != Level::Outer;
  });
  const int lanes = loads ? lanes_dividing(keys, 2, stage.facts) : 1;
  const Index index = element(lanes);
  Body body(context, stage, 0);
  body.begin_scalar(lanes);
  body.bind(attention.scores, index, {"own[e]", DType::F32, Level::Lane});
  // However much they cost, the steps from the scores cannot come from memory.
  const std::vector<bool> from_scores = dependents_of(context.graph, {attention.scores});
  for (NodeId id = attention.scores + 1; id <= result && !masks; ++id)
    if (from_scores[id] && context.stored[id])
      body.bind(id, index, body.define("term", body.value_to_store({.node = id, .read_back = true}, index)));
  const std::string text = read(body, result, index).text;
  body.add(Level::Lane,
           masks ? fmt::format("if (!({})) own[e] = -INFINITY;", text) : fmt::format("own[e] = {};", text));
  return snippet("attention_visit", {{"lanes", std::to_string(lanes)}, {"statements", statements_of(body)}});
}

std::string Problem::term_boxes() const {
  std::vector<std::string> boxes;
  for (const NodeId part : key.parts)
    boxes.push_back(fmt::format("cdiv({}, 64)", formula(node(part).shape[2])));
  return boxes.size() == 1 ? boxes[0] : "(" + join(boxes, " + ") + ")";
}

std::string Problem::value_boxes() const { return fmt::format("cdiv({}, 64)", formula(columns)); }

std::string Problem::row_tiles(const std::string& height) const {
  return fmt::format("{} * cdiv({}, {})", formula(planes), formula(rows), height);
}

std::vector<std::string> Problem::within_pages(const std::string& tile_keys) {
  std::vector<std::string> conditions;
  for (const Operand* operand : {&key, &value})
    for (const NodeId part : operand->parts)
      if (const std::optional<Paging> paging = stored(part).paging; paging && paging->lines != keys)
        conditions.push_back(fmt::format("{} % {} == 0", formula(paging->lines), tile_keys));
  return conditions;
}

int64_t Problem::value_of(const std::string& formula) const {
  Constants constants{{"SM_COUNT", context.device.sm_count}};
  for (const Knob& knob : stage.knobs) constants[knob.name] = knob.value;
  for (const Dim& dim : context.graph.dims) constants[kDimMark + dim.name] = dim.value;
  const auto number = [&](const std::string& word) {
    return constants.contains(word) ? fmt::format("({})", constants[word]) : word;
  };
  return evaluate_expression(rename_identifiers(formula, number), {});
}

bool Problem::holds(const std::vector<std::string>& conditions) const {
  return std::ranges::all_of(conditions,
                             [&](const std::string& condition) { return value_of(condition) != 0; });
}

// Statements that turn `line` into a page's position and a line of that page.
std::string Problem::find_page(const StoredLines& lines) {
  if (!lines.paging) return "";
  Body body(context, stage, 0);
  const Value position = read(body, lines.paging->picked.node, lines.paging->picked.index);
  return snippet("attention_page", {{"lines", code(lines.paging->lines)},
                                    {"pages", code(lines.paging->pages)},
                                    {"position", position.text},
                                    {"statements", statements_of(body)}});
}

void Problem::add_boxes(const Operand& operand, const std::string& height) {
  Holes own{{"name", operand.name}, {"second", ""}};
  for (size_t part = operand.parts.size(); part-- > 0;) {
    const StoredLines at = stored(operand.parts[part]);
    const Shape& shape = node(operand.parts[part]).shape;
    const std::string name = (part > 0 ? "second_" : "") + operand.name + "_map";
    kernel.maps.push_back(line_map(name, context.arrays[at.source], at.layout,
                                   at.paging ? at.paging->lines : shape[1], shape[2], height));
    holes["prefetches"] = lines({holes["prefetches"], fmt::format("prefetch_map({});", name)});
    own["page"] = find_page(at);
    own["plane"] = at.layout.plane.text(stage.facts);
    if (part > 0) own["second"] = snippet("attention_second_box", own);
  }
  holes["boxes"] = lines({holes["boxes"], snippet("attention_box", own)});
}

std::string Problem::line_address(NodeId part) {
  const StoredLines at = stored(part);
  const Index line =
      Index::variable("line", at.paging ? at.paging->lines : node(part).shape[1], Level::Vector);
  const Index start = at.layout.plane * at.layout.plane_pitch + line * at.layout.pitch + at.layout.offset;
  return snippet("attention_line", {{"page", find_page(at)},
                                    {"array", context.arrays[at.source].name},
                                    {"index", start.text(stage.facts)}});
}

std::string Problem::copy(const Operand& operand, Holes where) {
  std::vector<std::string> copies;
  for (const NodeId part : operand.parts) {
    where["width"] = code(node(part).shape[2]);
    where["line"] = line_address(part);
    copies.push_back(snippet("attention_copy", where));
    where["target"] += fmt::format(" + Terms::FIRST * {} * 128", where["height"]);
  }
  return lines(copies);
}

Stage Problem::build(const std::string& section, const std::string& method) {
  kernel.text = snippet(section, holes);
  stage.kernels.insert(stage.kernels.begin(), std::move(kernel));
  stage.method = method;
  const auto per_key = static_cast<double>(node(key.parts[0]).shape[2].value() + columns.value());
  stage.weight = static_cast<double>(planes.value()) * static_cast<double>(keys.value()) * per_key *
                 (1 + static_cast<double>(rows.value()) / kProductsPerElement);
  return std::move(stage);
}

}  // namespace stoker::lowering
