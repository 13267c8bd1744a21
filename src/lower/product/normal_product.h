#pragma once

#include <array>
#include <map>
#include <optional>

#include "lower/builder.h"

namespace stoker::lowering {

// Brings contractions into the form of product/operand.h, with operands that tensor copies can read.
class ProductNormalizer {
 public:
  explicit ProductNormalizer(Builder& builder) : builder_(builder), type_(operand_type_of(builder)) {}

  // The operands are views with an axis for each of the node's loops. Nothing if it is no job for tensor
  // cores.
  std::optional<NodeId> rewrite(const Node& node, std::array<Node, 2> operands);

 private:
  static std::optional<DType> operand_type_of(const Builder& builder);
  NodeId matrices(Node view, const Shape& shape);
  NodeId narrow(NodeId id);

  Builder& builder_;
  std::optional<DType> type_;
  std::map<NodeId, NodeId> narrowed_;
};

}  // namespace stoker::lowering
