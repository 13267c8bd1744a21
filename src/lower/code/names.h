#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "graph/graph.h"

namespace stoker::lowering {

// Hands out marked names that differ from each other.
class NamePool {
 public:
  explicit NamePool(const NamePool* outer = nullptr) : outer_(outer) {}

  // As near to `wish`, which may be any text, as an identifier can be.
  std::string fresh(std::string_view wish);

 private:
  bool has(const std::string& name) const;

  const NamePool* outer_;
  std::set<std::string> taken_;
};

// Takes the marks off. Dims keep their names; whatever else would clash gains an underscore.
class Spelling {
 public:
  Spelling(const Graph& graph, std::string_view library, std::string_view kernels);

  std::string operator()(std::string_view text) const;

 private:
  std::map<std::string, std::string> spellings_;
};

}  // namespace stoker::lowering
