#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "search/knob_space.h"

namespace stoker::learn {

// An integer expression whose only unknowns are knobs. It is parsed once, and evaluated for many settings.
class Amount {
 public:
  using Names = std::map<std::string, Amount>;

  static Amount number(int64_t value);
  static Amount knob(size_t place);

  // Nothing unless the text is a plan's kind of expression over those names.
  static std::optional<Amount> parse(std::string_view text, const Names& names);

  // Nothing after an overflow or a division by zero.
  std::optional<int64_t> at(const Setting& setting) const;

  bool is_number() const { return terms_.size() == 1 && !terms_.front().knob; }

  // The operands of each distinct cdiv of a number by what is not one.
  std::vector<std::pair<int64_t, Amount>> roundings() const;

 private:
  struct Term {
    std::string op;  // empty for a number or a knob
    size_t operands = 0;
    int64_t number = 0;
    std::optional<size_t> knob;

    bool operator==(const Term&) const = default;
  };

  Amount ending_at(size_t end) const;

  std::vector<Term> terms_;  // each follows its operands
};

}  // namespace stoker::learn
