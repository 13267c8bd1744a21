#include "lower/product/streamed.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "base/text.h"
#include "lower/knobs.h"
#include "lower/product/nibbles.h"
#include "lower/product/operand.h"
#include "lower/product/product_stage.h"

namespace stoker::lowering {
namespace {

constexpr int kShortestRun = 8;
constexpr int kMostLines = 8;
constexpr int64_t kWordsInFlight = 32;  // for each thread
constexpr int64_t kWarpsPerSm = 28;     // which then keep memory busy
constexpr int64_t kMostSharedBytes = 96 << 10;

int64_t power_of_two_within(int64_t number) {
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::max<int64_t>(number, 1))));
}

class StreamedProduct : ProductStage {
 public:
  StreamedProduct(const Context& context, const Job& job)
      : ProductStage(context, job), weights_(context, stage_, operand(1).count()) {}

  Stage run() {
    const bool across = lies_across(graph_, operand_id(1));
    pair_up([&](NodeId other) { return lies_across(graph_, other) == across; });
    lines_ = across ? lanes_dividing(product_.columns, kMostLines, stage_.facts) : 1;
    if (lines_ > 1)
      add_weights_across();
    else
      add_weights_along();
    const Staged staged = weights_.end_staged("UNROLL * " + holes_["vectors"]);
    holes_.insert({{"run", std::to_string(run_)},
                   {"constants", lines(constants_)},
                   {"declarations", staged.declarations},
                   {"fetches", staged.fetches},
                   {"unpack", staged.statements},
                   {"weights_outer", weights_.take_outer()}});
    const bool reads_inputs =
        std::ranges::all_of(stage_.reads, [&](NodeId node) { return !context_.in_workspace(node); });
    add_factors(reads_inputs);
    write_directly(plain_row(), 1);
    add_knobs(reads_inputs);
    return finish("streamed_product",
                  constants_.empty() ? "weights streamed to mma.sync" : "4-bit weights streamed to mma.sync");
  }

 private:
  Index first_term() const {
    return Index::variable("run", in_vectors(product_.terms, run_), Level::Vector) * run_;
  }

  // A lane takes as many terms of a line as fill a vector.
  void add_weights_along() {
    const std::optional<NodeId> source = largest_source(graph_, operand_id(1));
    const int64_t bytes =
        source ? graph_.nodes[*source].count() * dtype_bytes(context_.arrays[*source].dtype) : 1;
    const int64_t each_plane = product_.columns.value() * product_.terms.value();
    const int64_t filling =
        std::clamp<int64_t>(power_of_two_within(kVectorBytes * each_plane / std::min(bytes, 2 * each_plane)),
                            kShortestRun, kNibblesInVector);
    run_ = lanes_dividing(product_.terms, static_cast<int>(filling), stage_.facts);
    holes_.insert({{"vectors", "LINES"},
                   {"position", snippet("streamed_along", holes_)},
                   {"column", "own_line * 8 + holder / 4"}});
    weights_.begin_staged(run_);
    const Index first =
        element_of(operand(1).shape, Index::variable("line", product_.columns, Level::Vector), first_term());
    for (size_t product = 0; product < nodes_.size(); ++product) {
      const std::string word = word_along(operand_id(1, product), first);
      weights_.add_after_lanes(
          snippet("streamed_words", {{"product", std::to_string(product)}, {"word", word}}));
    }
  }

  // Code for the weights 2 i and 2 i + 1 of the run that starts there.
  std::string word_along(NodeId node, const Index& first) {
    const DType element = product_.elements[1];
    Access access = follow_views(graph_, {node, first + Index::lane(run_)}, stage_.facts);
    access.index = access.index - Index::lane(run_);
    if (context_.stored[access.node] && context_.arrays[access.node].dtype == element &&
        access.index.level() != Level::Lane && access.index.is_multiple_of(kShortestRun, stage_.facts))
      return weights_.fetch_vector(read(access.node), access.index, run_) + ".words[i]";
    if (run_ == kNibblesInVector)
      if (const std::optional<Nibbles> nibbles = nibbles_of(context_, node, first, element, stage_.facts))
        return word_of(*nibbles);
    const std::string values = weights_.collect("values", weights_.read(node, first + Index::lane(run_)));
    return fmt::format("pack_pair<{0}>({1}[2 * i], {1}[2 * i + 1])", holes_["element"], values);
  }

  std::string word_of(const Nibbles& nibbles) {
    const Array& array = read(nibbles.vector.node);
    const std::string vector =
        weights_.fetch_vector(array, nibbles.vector.index, kVectorBytes / dtype_bytes(array.dtype));
    const std::string places = stage_.names.fresh("nibbles");
    std::vector<std::string> numbers;
    numbers.reserve(nibbles.places.size());
    for (const int place : nibbles.places) numbers.push_back(std::to_string(place));
    constants_.push_back(
        fmt::format("// Where each weight of a run lies in its vector.\nconstexpr int {}[] = {{{}}};", places,
                    join(numbers, ", ")));

    std::string pair = fmt::format("nibble_pair<{0}, {1}, {2}>({3}.words, {4}[2 * i], {4}[2 * i + 1])",
                                   holes_["element"], nibbles.is_signed, nibbles.offset, vector, places);
    for (const Nibbles::Step& step : nibbles.steps) {
      const Value value = convert(weights_.read(step.operand.node, step.operand.index), DType::F32);
      const std::string name = stage_.names.fresh(step.op == Op::Mul ? "scales" : "offsets");
      weights_.add(Level::Vector,
                   fmt::format("const auto {} = twice<{}>({});", name, holes_["element"], value.text));
      pair = fmt::format("{}({}, {})",
                         step.op == Op::Mul   ? "__hmul2"
                         : step.op == Op::Add ? "__hadd2"
                                              : "__hsub2",
                         pair, name);
    }
    return fmt::format("word_of_pair({})", pair);
  }

  // A lane takes a vector of lines for each term of its run, and makes words of the terms two by two.
  void add_weights_across() {
    run_ = lanes_dividing(product_.terms, kShortestRun, stage_.facts);
    holes_.insert({{"vectors", std::to_string(run_ / 2)},
                   {"position", snippet("streamed_across", holes_)},
                   {"column", "holder / 4 * LINES + own_line"}});
    weights_.begin_staged(lines_);
    const Index line = Index::variable("v", in_vectors(product_.columns, lines_), Level::Vector) * lines_ +
                       Index::lane(lines_);
    const Index term = first_term() + Index::variable("pair", run_ / 2, Level::Vector) * 2;
    for (size_t product = 0; product < nodes_.size(); ++product) {
      const Value even = weights_.read(operand_id(1, product), element_of(operand(1).shape, line, term));
      const Value odd =
          weights_.read(operand_id(1, product), element_of(operand(1).shape, line, term + Size(1)));
      weights_.add(Level::Lane, fmt::format("weights[{}][e][pair] = pack_pair<{}>({}, {});", product,
                                            holes_["element"], even.text, odd.text));
    }
  }

  void add_factors(bool weights_are_inputs) {
    const Index line = Index::variable("line", product_.rows, Level::Vector);
    const Access first =
        follow_views(graph_, {operand_id(0), element_of(operand(0).shape, line, first_term())}, stage_.facts);
    if (!operand_layout(graph_, operand_id(0), stage_.facts))
      throw InternalError("a streamed product's rows are not dense");
    holes_["factor"] = fmt::format("{}[{}]", read(first.node).name, first.index.text(stage_.facts));
    const bool starts_early =
        weights_are_inputs && context_.in_workspace(first.node) && can_overlap(context_);
    holes_.insert({{"await_before", starts_early ? "" : "${await}"},
                   {"await_inside",
                    starts_early ? snippet("streamed_await", {{"wait", snippet("await_previous")}}) : ""},
                   {"await_after", starts_early ? "${await}" : ""}});
  }

  // Starts with as many warps as can be resident at once, so that all end together.
  void add_knobs(bool weights_are_inputs) {
    const auto products = std::ssize(nodes_);
    const int64_t rows = product_.rows.value();
    const int64_t height = add_knob(stage_, "HEIGHT", std::min<int64_t>(next_power_of_two(rows), 32),
                                    powers_of_two(8, rows, 64));
    // More lines use each load of the rows more often.
    const int64_t lines =
        lines_ > 1
            ? add_knob(stage_, "LINES", lines_, {lines_})
            : add_knob(stage_, "LINES", std::min(rows, height) * run_ > 128 * products ? 4 : 2, {2, 4, 8});
    const int64_t steps = ceil_div(product_.terms.value(), int64_t{4} * run_);
    const int64_t words = std::max<int64_t>(weights_.fetched_words(), 1) * (lines_ > 1 ? run_ / 2 : lines);
    const int64_t unroll =
        add_knob(stage_, "UNROLL", kWordsInFlight / words,
                 powers_of_two(1, steps, std::max<int64_t>(3 * kWordsInFlight / words, 1)));

    const int64_t sums = products * lines * height / 4;
    const int64_t needed = 24 + unroll * words + sums + height / 8 * run_ / 2;
    const int64_t registers = needed <= 72    ? 72
                              : needed <= 96  ? 96
                              : needed <= 128 ? 128
                              : needed <= 168 ? 168
                                              : 255;
    holes_["bounds"] =
        add_register_knob(context_, stage_, "32 * WARPS", registers, {64, 72, 80, 96, 128, 168, 255});
    const int64_t tiles =
        product_.planes.value() * ceil_div(rows, height) * ceil_div(product_.columns.value(), 8 * lines);
    const int64_t resident = context_.device.sm_count * std::min(kWarpsPerSm, 2048 / registers);
    const int64_t turns = ceil_div(steps, unroll);
    const int64_t sharers = power_of_two_within(std::min(resident / tiles, turns));
    const int64_t warps = add_knob(stage_, "WARPS", std::clamp<int64_t>(sharers, 2, sums > 64 ? 4 : 8),
                                   powers_of_two(1, steps, 16));
    add_knob(stage_, "PARTS", sharers / warps,
             powers_of_two(1, steps, context_.device.capability() >= 90 ? 8 : 1));
    add_knob(stage_, "LOAD", weights_are_inputs ? 3 : 0,
             weights_are_inputs ? std::vector<int64_t>{0, 1, 2, 3} : std::vector<int64_t>{0});

    kernel_.grid = {"PARTS * " + count_tiles("HEIGHT", "8 * LINES")};
    kernel_.block = {"32 * WARPS"};
    if (context_.device.capability() >= 90) kernel_.cluster = {"PARTS"};
    kernel_.shared = fmt::format("(WARPS + 1) * HEIGHT * LINES * {}", 32 * products);
    stage_.conditions.push_back(fmt::format("{} <= {}", kernel_.shared, kMostSharedBytes));
    stage_.conditions.push_back(
        fmt::format("{} * LINES * HEIGHT / 4 + 40 <= min(REGISTERS, 2048 / WARPS)", products));
  }

  Body weights_;
  int run_ = kShortestRun;  // the terms that a lane takes at a step
  int lines_ = 1;           // in a vector
  std::vector<std::string> constants_;
};

}  // namespace

Stage lower_streamed_product(const Context& context, const Job& job) {
  return StreamedProduct(context, job).run();
}

}  // namespace stoker::lowering
