#pragma once

#include <map>
#include <utility>
#include <vector>

#include "lower/context.h"
#include "lower/product/window.h"

namespace stoker::lowering {

// Gives each engine operands that it can read: in place where they can be, else from copies in the workspace.
class OperandCopies {
 public:
  OperandCopies(Builder& builder, const Method& method, ProductTable& table)
      : builder_(builder), method_(method), table_(table) {}

  // The view's elements as a node of the shape [planes, lines, terms]. Equal requests get the same node.
  NodeId matrices(const Node& view, const Shape& shape, DType element, Engine engine);

  // Whether the engine for tiles would compute that operand as it loads it.
  bool is_fused(NodeId source, DType element) const;

  // Makes the image's channels dense, and lengthens their loop if it must. False if they cannot be.
  bool lay_out(Image& image, DType element);

 private:
  struct Request {
    NodeId source;
    Size offset;
    Shape extents, strides, shape;
    DType element;
    Engine engine;

    bool operator==(const Request& other) const = default;
  };

  NodeId new_matrices(Node view, const Shape& shape, DType element, Engine engine);
  bool is_readable(NodeId operand, DType element, Engine engine) const;
  bool is_scalar(DType element) const { return element == DType::F32 && !builder_.graph().allows_tf32; }
  bool is_at_hand(NodeId source, DType element) const;
  NodeId copy(NodeId id, DType element);

  Builder& builder_;
  Method method_;
  ProductTable& table_;
  std::map<std::pair<NodeId, DType>, NodeId> copies_;
  std::vector<std::pair<Request, NodeId>> answered_;
};

}  // namespace stoker::lowering
