#pragma once

#include <string>
#include <vector>

#include "lower/attention/form.h"
#include "lower/code/body.h"
#include "lower/code/source.h"

namespace stoker::lowering {

// One attention's stage in the making, with the parts that all its kernels share.
class Problem {
 public:
  // Queries, keys or values. Where the scores are the sum of two products, there are two parts.
  struct Operand {
    std::string name;
    std::vector<NodeId> parts;
  };

  Problem(const Context& its_context, const Job& its_job);

  const Node& node(NodeId id) const { return context.graph.nodes[id]; }

  // Formulas for the plan.
  std::string term_boxes() const;
  std::string value_boxes() const;
  std::string row_tiles(const std::string& height) const;  // of all planes
  // The conditions under which no tile of so many keys spans two pages.
  std::vector<std::string> within_pages(const std::string& tile_keys);
  // A formula's value at the traced dims and the knobs' present values.
  int64_t value_of(const std::string& formula) const;
  bool holds(const std::vector<std::string>& conditions) const;

  // Lets the kernel name boxes of so many lines for tensor copies.
  void add_boxes(const Operand& operand, const std::string& height);
  // Statements that start asynchronous copies. The holes are lines, height, threads, target, top and thread.
  std::string copy(const Operand& operand, Holes where);
  // A lambda that gives the address of one of a part's lines.
  std::string line_address(NodeId part);

  Stage build(const std::string& section, const std::string& method);

  const Context& context;
  const Job& job;
  const Attention attention;
  Stage stage;
  Kernel kernel{.role = "attention"};  // it runs before any that the stage already has
  Holes holes;

  Size planes, rows, keys, columns;
  Operand query{"query"}, key{"key"}, value{"value"};
  bool shares_cache = false;   // the values are the first columns of the keys
  bool is_triangular = false;  // rows differ in where their keys end, and all start at the first

 private:
  StoredLines stored(NodeId part);
  std::string find_page(const StoredLines& lines);
  Value read(Body& body, NodeId id, const Index& index) const;
  void add_sight();
  std::string visit(NodeId result);

  Index row_;  // among those of all planes
};

// All that a body has written for single elements.
std::string statements_of(Body& body);

MapParameter line_map(std::string name, const Array& array, const LineLayout& layout, const Size& lines,
                      const Size& width, const std::string& height);

}  // namespace stoker::lowering
