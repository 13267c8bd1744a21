#include "lower/product/result_views.h"

#include <algorithm>

#include "lower/cuts.h"
#include "lower/product/contraction.h"

namespace stoker::lowering {
namespace {

constexpr int kLongestEpilogue = 32;  // nodes between a product and its views

class ViewMover : Builder {
 public:
  // `moved` is a copy of the graph, without its nodes.
  ViewMover(const Graph& old, Graph& moved) : Builder(moved), old_(old), users_(old.nodes.size()) {
    for (NodeId id = 0; id < std::ssize(old.nodes); ++id)
      for (const NodeId arg : old.nodes[id].args) users_[arg].push_back(id);
    for (const Tensor& output : old.outputs) users_[output.node].push_back(kOutput);
  }

  void run() {
    for (Node node : old_.nodes) {
      const std::optional<NodeId> moved =
          node.op == Op::View && is_only_viewed(node.args[0]) ? viewed(node, node.args[0], 0) : std::nullopt;
      for (NodeId& arg : node.args) arg = renamed_[arg];
      renamed_.push_back(moved ? *moved : add(std::move(node)));
    }
    rename_tensors(renamed_);
  }

 private:
  static constexpr NodeId kOutput = -1;

  // By one transpose or by two halves, which in turn only serve elementwise work or an output.
  bool is_only_viewed(NodeId id) const {
    const std::vector<NodeId>& views = users_[id];
    return views.size() <= 2 && std::ranges::all_of(views, [&](NodeId user) {
             if (user == kOutput) return false;
             const Node& view = old_.nodes[user];
             return view.op == Op::View && !is_reshape(old_, view) &&
                    view.shape == old_.nodes[views[0]].shape &&
                    view.count() * std::ssize(views) == old_.nodes[id].count() &&
                    std::ranges::all_of(users_[user], [&](NodeId next) {
                      return next == kOutput || is_elementwise(old_.nodes[next].op);
                    });
           });
  }

  // That view of an old node, unless no product would gain by it.
  std::optional<NodeId> viewed(const Node& view, NodeId id, int depth) {
    const Node& node = old_.nodes[id];
    if (node.op == Op::Contract && !node.left.empty()) return product_along(view, node);
    if (!is_elementwise(node.op) || depth == kLongestEpilogue) return std::nullopt;
    std::vector<std::optional<NodeId>> args;
    for (const NodeId arg : node.args) {
      const bool is_own = users_[arg].size() == 1 && !old_.nodes[arg].shape.empty();
      args.push_back(is_own ? viewed(view, arg, depth + 1) : std::nullopt);
    }
    if (std::ranges::none_of(args, [](const auto& arg) { return arg.has_value(); })) return std::nullopt;
    Node result = node;
    result.shape = view.shape;
    for (size_t place = 0; place < args.size(); ++place) {
      const NodeId arg = renamed_[node.args[place]];
      const std::optional<NodeId> moved = args[place];
      result.args[place] = moved                   ? *moved
                           : shape_of(arg).empty() ? arg
                                                   : Builder::view(arg, view.shape, view.strides, view.size);
    }
    return add(std::move(result));
  }

  std::optional<NodeId> product_along(const Node& view, Node node) {
    for (NodeId& arg : node.args) arg = renamed_[arg];
    Contraction contraction = contraction_of(*this, node);
    Facts facts = new_facts();
    const std::vector<Index> coordinates = coordinates_of(position_in(view), node.shape, facts);
    for (Node& operand : contraction.operands) {
      Index position(operand.size);
      for (size_t loop = 0; loop < coordinates.size(); ++loop)
        position = position + coordinates[loop] * operand.strides[loop];
      const std::optional<Shape> strides = steps_of(position, view.shape.size());
      if (!strides) return std::nullopt;
      const auto replace_results = [&](Shape& sizes, const Shape& with) {
        sizes.insert(sizes.erase(sizes.begin(), sizes.begin() + contraction.rank()), with.begin(),
                     with.end());
      };
      replace_results(operand.shape, view.shape);
      replace_results(operand.strides, *strides);
      operand.size = position.offset();
    }
    contraction.result.shape = view.shape;
    assume(facts);
    return add_contraction(*this, contraction);
  }

  const Graph& old_;
  std::vector<std::vector<NodeId>> users_;
  std::vector<NodeId> renamed_;
};

}  // namespace

Graph move_views_into_products(const Graph& graph) {
  Graph moved = graph;
  moved.nodes.clear();
  ViewMover(graph, moved).run();
  drop_unused_nodes(moved);
  return moved;
}

}  // namespace stoker::lowering
