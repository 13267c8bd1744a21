#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "graph/size.h"

namespace stoker::lowering {

// Answers questions about sizes at the traced dims, and notes each "yes" that other dims could make
// false. The notes become the kernel's `requires`, so code may rely on every "yes".
class Facts {
 public:
  // `integers` are formulas with a division in them that the graph's own conditions make exact.
  explicit Facts(std::vector<Size> integers = {}) : integers_(std::move(integers)) {}

  bool less(const Size& a, const Size& b);

  // The exact quotient. A size that merely happens to divide another counts only if it is a vector's width.
  std::optional<Size> quotient(const Size& size, const Size& divisor);

  // Whether an int holds this, with room for a loop to step past it.
  bool fits_int(const Size& size);
  std::string index_type(const Size& extent) { return fits_int(extent) ? "int" : "int64_t"; }

  void merge(const Facts& other);
  std::vector<std::string> conditions() const;

 private:
  bool is_integer(const Size& size) const;

  std::vector<Size> integers_;
  std::vector<Size> small_;  // sizes assumed to fit an int, none of them bounded by another
  std::set<std::string> assumed_;
};

}  // namespace stoker::lowering
