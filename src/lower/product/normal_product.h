#pragma once

#include <optional>

#include "lower/context.h"
#include "lower/product/contraction.h"
#include "lower/product/operand_copies.h"

namespace stoker::lowering {

// Brings contractions into the form of product/product.h, and chooses an engine for each.
class ProductNormalizer {
 public:
  ProductNormalizer(Builder& builder, const DeviceInfo& device, const Method& method, ProductTable& table)
      : builder_(builder), device_(device), method_(method), table_(table), copies_(builder, method, table) {}

  // A node with the contraction's result. Nothing if it is better done as a reduction.
  std::optional<NodeId> rewrite(Contraction contraction);

 private:
  struct Draft;

  std::optional<Draft> draft_of(const Contraction& contraction);
  bool has_wgmma(DType element) const;
  bool choose_window(Draft& draft);
  bool choose_streamed(Draft& draft) const;
  void choose_matrices(Draft& draft) const;
  int64_t parts_for(const Draft& draft) const;
  std::optional<NodeId> add_in_parts(Contraction contraction, int64_t parts);
  NodeId add_product(Draft draft);

  Builder& builder_;
  const DeviceInfo& device_;
  Method method_;
  ProductTable& table_;
  OperandCopies copies_;
};

}  // namespace stoker::lowering
