#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stoker {

// Names with integer values: dims, knobs and SM_COUNT.
using Constants = std::map<std::string, int64_t>;

// An extent, stride or offset: its value at the traced dims, and the formula that gives it at others.
// A formula is a sum of products of dims, with rational factors and powers that may be negative, as in
// `K / G + 1`. Every division in it is exact wherever the graph's conditions hold.
class Size {
 public:
  Size(int64_t number = 0);  // NOLINT(google-explicit-constructor): a number is a size
  static Size dim(const std::string& name, int64_t value);

  // Reads integers and dims joined by + - * / and parentheses.
  static Size parse(std::string_view text, const Constants& dims);

  int64_t value() const { return value_; }
  bool is_number() const;

  // Whether the formula alone, for any dims of at least 1, shows it to be so.
  bool is_always_integer() const;
  bool is_never_negative() const;

  // The formula in C. Where `one` is given, such as "1LL", products that overflow an int start with it.
  std::string text(std::string_view one = {}) const;

  // The quotient, if the values divide and it has a formula. It is valid where `*this % divisor == 0`.
  std::optional<Size> divided_by(const Size& divisor) const;

  friend Size operator+(const Size& a, const Size& b);
  friend Size operator*(const Size& a, const Size& b);
  friend Size operator-(const Size& a) { return a * Size(-1); }
  friend Size operator-(const Size& a, const Size& b) { return a + -b; }

  // Equal formulas. Compare value() for equality at the traced dims alone.
  bool operator==(const Size& other) const = default;

 private:
  using Powers = std::map<std::string, int>;
  struct Ratio {
    int64_t top = 0;
    int64_t bottom = 1;
    bool operator==(const Ratio& other) const = default;
  };

  void add_term(const Powers& powers, Ratio factor);
  std::optional<Size> formula_over(const Size& divisor) const;

  std::map<Powers, Ratio> terms_;
  int64_t value_ = 0;
};

using Shape = std::vector<Size>;

Size element_count(const Shape& shape);
Shape row_major_strides(const Shape& shape);
std::vector<int64_t> values_of(const std::vector<Size>& sizes);

}  // namespace stoker
