#pragma once

// The stores that an attention's stage carries out itself.

#include <optional>

#include "lower/attention/form.h"
#include "lower/code/body.h"

namespace stoker::lowering {

// The results of one attention at the variables `plane` and `row`, and at a column.
class Results {
 public:
  // `sums` is the node of the Sums or Means.
  Results(const Context& context, NodeId sums, const Index& column, Facts& facts);

  // Gives the body their values, from the templates' `own`.
  void bind(Body& body) const;

  // The store's element that belongs to them, if it only rearranges them or computes from them in place.
  std::optional<Index> place_of(const Store& store, Facts& facts) const;
  // The stores with an element for each column, and those with one for each row.
  std::pair<std::vector<Store>, std::vector<Store>> sort_out(const std::vector<Store>& stores) const;

  std::set<NodeId> nodes() const;

 private:
  const Context& context_;
  NodeId sums_;
  std::map<NodeId, Index> places_;
};

// The frame of the last attention whose stage can do the store.
std::optional<Frame> attention_frame(const Context& context, const Store& store,
                                     const std::set<NodeId>& unfused);

}  // namespace stoker::lowering
