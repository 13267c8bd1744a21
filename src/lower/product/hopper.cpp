#include "lower/product/hopper.h"

#include <fmt/core.h>

#include <algorithm>

#include "lower/code/body.h"
#include "lower/code/source.h"
#include "lower/knobs.h"
#include "lower/product/operand.h"

namespace stoker::lowering {
namespace {

constexpr int kBoxBytes = 16 * 64 * 2;
constexpr int kSwizzleBytes = 128;
constexpr double kProductsPerElement = 256;  // that take as long as moving it

class HopperProduct {
 public:
  HopperProduct(const Context& context, const Job& job, NodeId product)
      : context_(context),
        job_(job),
        product_(product),
        node_(context.graph.nodes[product]),
        planes_(node_.shape[0]),
        rows_(node_.shape[1]),
        columns_(node_.shape[2]),
        terms_(context.graph.nodes[node_.args[0]].shape[2]),
        stage_(context),
        body_(context, stage_, node_.count()) {}

  Stage run() {
    for (const Size& extent : {planes_, rows_, columns_, terms_}) stage_.facts.fits_int(extent);
    holes_ = {{"planes", code(planes_)},
              {"rows", code(rows_)},
              {"columns", code(columns_)},
              {"terms", code(terms_)},
              {"shared", std::to_string(context_.device.shared_bytes_per_block)}};
    add_operand("left", node_.args[0], {"64", "TILE_M"}, {"64", "64"});
    const bool right_across =
        add_operand("right", node_.args[1], {"64", "TILE_N / PAIR"}, {"64", "64 / PAIR"});
    const Store& first = job_.stores[0];
    const bool boxed = job_.stores.size() == 1 && !first.placement && is_float(first.to.dtype) &&
                       dtype_bytes(first.to.dtype) == 2 && stage_.facts.quotient(columns_, 8);
    if (boxed)
      write_in_boxes(first);
    else
      write_directly();
    add_knobs(boxed || right_across ? 64 : 16);

    const std::string tiles = fmt::format("({} * cdiv({}, PAIR * TILE_M) * cdiv({}, TILE_N))",
                                          formula(planes_), formula(rows_), formula(columns_));
    stage_.conditions.push_back(tiles + " <= 2000000000");
    // With BALANCE, no more blocks than need the same number of turns: the others would only draw power.
    kernel_.grid = {fmt::format(
        "PAIR * (BALANCE ? cdiv({0}, cdiv({0}, SM_COUNT / PAIR)) : min({0}, SM_COUNT / PAIR))", tiles)};
    kernel_.block = {"TILE_M == 64 ? 256 : 384"};
    kernel_.cluster = {"PAIR"};
    kernel_.shared = holes_["shared"];
    kernel_.role = "product";
    kernel_.text = snippet("hopper_product", holes_);
    stage_.kernels.push_back(std::move(kernel_));
    stage_.fused.insert(product_);
    stage_.method = "wgmma with tensor copies";
    stage_.weight =
        static_cast<double>(context_.graph.nodes[node_.args[0]].count() +
                            context_.graph.nodes[node_.args[1]].count()) +
        static_cast<double>(node_.count()) * static_cast<double>(terms_.value()) / kProductsPerElement;
    return std::move(stage_);
  }

 private:
  // Returns whether it lies across.
  bool add_operand(const std::string& side, NodeId operand, std::vector<std::string> box_along,
                   std::vector<std::string> box_across) {
    const std::optional<OperandLayout> layout = operand_layout(context_.graph, operand, stage_.facts);
    if (!layout) throw InternalError("a product's operand is not laid out for tensor copies");
    stage_.reads.insert(layout->source);
    const Array& array = context_.arrays[layout->source];
    const Size& lines = context_.graph.nodes[operand].shape[1];
    MapParameter map{.name = side + "_map",
                     .of = array,
                     .offset = layout->offset,
                     .dims = {layout->across ? lines : terms_, layout->across ? terms_ : lines,
                              layout->plane.greatest() + 1},
                     .strides = {layout->pitch, layout->plane_pitch},
                     .box = layout->across ? std::move(box_across) : std::move(box_along),
                     .swizzle = kSwizzleBytes};
    map.box.emplace_back("1");
    kernel_.maps.push_back(std::move(map));
    holes_["element"] = type_name(array.dtype);
    holes_[side + "_across"] = layout->across ? "true" : "false";
    holes_["load_" + side] = snippet(fmt::format("hopper_{}_{}", side, layout->across ? "across" : "along"),
                                     {{"plane", layout->plane.text(stage_.facts)}});
    return layout->across;
  }

  // The element that the templates call `products[e]`.
  Index bind_products(int lanes) {
    const Index element = (Index::variable("plane", planes_, Level::Outer) * rows_ +
                           Index::variable("row", rows_, Level::Vector)) *
                              columns_ +
                          Index::variable("v", in_vectors(columns_, lanes), Level::Vector) * lanes +
                          Index::lane(lanes);
    body_.begin_scalar(lanes);
    body_.bind(product_, element, {"products[e]", DType::F32, Level::Lane});
    return element;
  }

  void write_in_boxes(const Store& store) {
    const std::string results = body_.collect("results", body_.value_to_store(store, bind_products(2)));
    holes_["result"] = type_name(store.to.dtype);
    body_.add_after_lanes(
        fmt::format("pairs[i] = pack_pair<{0}>({1}[0], {1}[1]);", holes_["result"], results));
    holes_["statements"] = body_.end_scalar();
    holes_["outer"] = body_.take_outer();
    holes_["box_bytes"] = std::to_string(kBoxBytes);
    for (const auto& [hole, section] : Holes{{"summary", "summary"},
                                             {"writing", "writing"},
                                             {"early_blocks", "early"},
                                             {"tile_end", "tile_end"},
                                             {"kernel_end", "end"}})
      holes_[hole] = snippet("hopper_boxed_" + section, holes_);
    stage_.writes.insert(store.to.name);
    kernel_.maps.push_back({.name = "result_map",
                            .of = store.to,
                            .dims = {columns_, rows_, planes_},
                            .strides = {columns_, rows_ * columns_},
                            .box = {"64", "16", "1"},
                            .swizzle = kSwizzleBytes});
    // Only bf16 has the range of the sums.
    add_knob(stage_, "DEFER", store.to.dtype == DType::BF16 ? 1 : 0, {0, 1});
    add_knob(stage_, "STORE", 1, {0, 1});
  }

  void write_directly() {
    const int lanes = lanes_dividing(columns_, 2, stage_.facts);
    const Index element = bind_products(lanes);
    for (const Store& store : job_.stores) body_.write(store, element);
    holes_["statements"] = body_.end_scalar();
    holes_.insert({{"outer", body_.take_outer()},
                   {"lanes", std::to_string(lanes)},
                   {"box_bytes", "0"},
                   {"summary", ""},
                   {"writing", snippet("hopper_direct_writing")},
                   {"early_blocks", ""},
                   {"kernel_end", ""}});
    holes_["tile_end"] = snippet("hopper_direct_tile_end", holes_);
    add_knob(stage_, "STORE", 0, {0, 1});
  }

  // Starts with the largest tile that leaves most multiprocessors some work.
  void add_knobs(int64_t narrowest) {
    const auto tiles = [&](int64_t height, int64_t width) {
      return planes_.value() * ceil_div(rows_.value(), height) * ceil_div(columns_.value(), width);
    };
    int64_t height = rows_.value() > 64 ? 128 : 64;
    int64_t width = std::clamp<int64_t>(next_power_of_two(columns_.value()), narrowest, 256);
    const int64_t enough = context_.device.sm_count * 2 / 3;
    while (tiles(height, width) < enough && width > 64) width /= 2;
    if (tiles(height, width) < enough) height = 64;

    std::vector<int64_t> widths = powers_of_two(narrowest, columns_.value(), 256);
    if (columns_.value() > 128) widths.push_back(192);
    add_knob(stage_, "TILE_M", height, powers_of_two(64, rows_.value(), 256));
    add_knob(stage_, "TILE_N", width, widths);
    add_knob(stage_, "PAIR", ceil_div(rows_.value(), height) % 2 == 0 ? 2 : 1,
             powers_of_two(1, ceil_div(rows_.value(), 64), 2));
    add_knob(stage_, "BAND", 8, powers_of_two(1, ceil_div(rows_.value(), 64), 32));
    add_knob(stage_, "BALANCE", 1, {0, 1});
    add_knob(stage_, "STAGGER", 1, {0, 1});
    stage_.conditions.emplace_back("TILE_M * TILE_N <= 32768 && SM_COUNT >= PAIR");
  }

  const Context& context_;
  const Job& job_;
  NodeId product_;
  const Node& node_;
  Size planes_, rows_, columns_, terms_;
  Stage stage_;
  Body body_;
  Kernel kernel_;
  Holes holes_;
};

}  // namespace

Stage lower_hopper_product(const Context& context, const Job& job, NodeId product) {
  return HopperProduct(context, job, product).run();
}

}  // namespace stoker::lowering
