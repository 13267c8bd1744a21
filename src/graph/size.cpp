#include "graph/size.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <numeric>

#include "base/error.h"
#include "base/text.h"

namespace stoker {
namespace {

int64_t checked_product(int64_t a, int64_t b) {
  int64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result)) throw UserError("a tensor's size overflows 64 bits");
  return result;
}

class SizeParser {
 public:
  SizeParser(std::string_view text, const Constants& dims) : whole_(text), rest_(text), dims_(dims) {}

  Size parse() {
    Size size = sum();
    if (!trim(rest_).empty()) fail();
    return size;
  }

 private:
  [[noreturn]] void fail() const { throw InternalError(fmt::format("bad size formula: {}", whole_)); }

  bool take(char c) {
    rest_ = trim(rest_);
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  Size sum() {
    Size size = product();
    while (true) {
      if (take('+'))
        size = size + product();
      else if (take('-'))
        size = size - product();
      else
        return size;
    }
  }

  Size product() {
    Size size = factor();
    while (true) {
      if (take('*')) {
        size = size * factor();
      } else if (take('/')) {
        const std::optional<Size> quotient = size.divided_by(factor());
        if (!quotient) fail();
        size = *quotient;
      } else {
        return size;
      }
    }
  }

  Size factor() {
    if (take('-')) return -factor();
    if (take('(')) {
      Size size = sum();
      if (!take(')')) fail();
      return size;
    }
    const std::string word(rest_.begin(), std::ranges::find_if_not(rest_, is_identifier_char));
    rest_.remove_prefix(word.size());
    if (const std::optional<int64_t> number = parse_integer(word)) return *number;
    if (!dims_.contains(word)) fail();
    return Size::dim(word, dims_.at(word));
  }

  std::string_view whole_;
  std::string_view rest_;
  const Constants& dims_;
};

void add_power(std::map<std::string, int>& powers, const std::string& name, int by) {
  powers[name] += by;
  if (powers[name] == 0) powers.erase(name);
}

std::vector<std::string> factors_of(int64_t number, const std::map<std::string, int>& powers) {
  std::vector<std::string> factors;
  if (number != 1) factors.push_back(std::to_string(number));
  for (const auto& [name, power] : powers) factors.insert(factors.end(), power, name);
  if (factors.empty()) factors.emplace_back("1");
  return factors;
}

}  // namespace

Size::Size(int64_t number) : value_(number) { add_term({}, {number, 1}); }

Size Size::dim(const std::string& name, int64_t value) {
  Size size;
  size.add_term({{name, 1}}, {1, 1});
  size.value_ = value;
  return size;
}

Size Size::parse(std::string_view text, const Constants& dims) { return SizeParser(text, dims).parse(); }

void Size::add_term(const Powers& powers, Ratio factor) {
  Ratio& sum = terms_[powers];
  const int64_t top = checked_product(sum.top, factor.bottom) + checked_product(factor.top, sum.bottom);
  const int64_t bottom = checked_product(sum.bottom, factor.bottom);
  const int64_t common = bottom < 0 ? -std::gcd(top, bottom) : std::gcd(top, bottom);
  sum = {top / common, bottom / common};
  if (top == 0) terms_.erase(powers);
}

bool Size::is_number() const {
  return terms_.empty() || (terms_.size() == 1 && terms_.begin()->first.empty());
}

bool Size::is_always_integer() const {
  return std::ranges::all_of(terms_, [](const auto& term) {
    return term.second.bottom == 1 &&
           std::ranges::all_of(term.first, [](const auto& dim) { return dim.second > 0; });
  });
}

bool Size::is_never_negative() const {
  // Write each dim as 1 plus a number that is not negative. If no factor is then negative, the least value
  // is at dims of 1, where a quotient is at least 0.
  Size shifted;
  for (const auto& [powers, factor] : terms_) {
    Size term;
    term.add_term({}, factor);
    for (const auto& [name, power] : powers) {
      const Size base = power > 0 ? dim(name, 0) + 1 : dim("1/" + name, 0);
      for (int i = 0; i < std::abs(power); ++i) term = term * base;
    }
    shifted = shifted + term;
  }
  return std::ranges::all_of(shifted.terms_, [](const auto& term) {
    const Ratio& factor = term.second;
    return factor.top > (term.first.empty() ? -factor.bottom : 0);  // the whole value is an integer
  });
}

std::string Size::text(std::string_view one) const {
  if (is_number()) return std::to_string(value_);
  int64_t bottom = 1;
  Powers below;
  for (const auto& [powers, factor] : terms_) {
    bottom = std::lcm(bottom, factor.bottom);
    for (const auto& [name, power] : powers)
      if (power < 0) below[name] = std::max(below[name], -power);
  }
  // A quotient's numerator is larger than its value, by a factor that is not known here.
  const int64_t safe = std::numeric_limits<int>::max() / (below.empty() ? 2 * bottom : 1024 * bottom);
  const bool widen = !one.empty() && std::abs(value_) > safe;

  std::string top;
  for (const auto& [own, ratio] : std::vector(terms_.rbegin(), terms_.rend())) {
    Powers powers = below;
    for (const auto& [name, power] : own) powers[name] += power;
    const int64_t factor = ratio.top * (bottom / ratio.bottom);
    std::vector<std::string> factors = factors_of(std::abs(factor), powers);
    if (widen && factors.size() > 1) factors.emplace(factors.begin(), one);
    if (!top.empty())
      top += factor < 0 ? " - " : " + ";
    else if (factor < 0)
      top += "-";
    top += join(factors, " * ");
  }
  if (bottom == 1 && below.empty()) return top;
  const std::vector<std::string> divisors = factors_of(bottom, below);
  return fmt::format("{} / {}", terms_.size() > 1 ? "(" + top + ")" : top,
                     divisors.size() > 1 ? "(" + join(divisors, " * ") + ")" : divisors[0]);
}

// Long division. The values of the parts are not kept up, since they need not be integers.
std::optional<Size> Size::formula_over(const Size& divisor) const {
  const auto higher = [](const Powers& a, const Powers& b) {
    Powers difference = a;
    for (const auto& [name, power] : b) difference[name] -= power;
    for (const auto& [name, power] : difference)
      if (power != 0) return power > 0;
    return false;
  };
  const auto leading = [&](const Size& size) -> std::pair<Powers, Ratio> {
    return *std::ranges::min_element(size.terms_,
                                     [&](const auto& a, const auto& b) { return higher(a.first, b.first); });
  };
  const auto [divisor_powers, divisor_factor] = leading(divisor);
  Size quotient;
  Size rest = *this;
  rest.value_ = 0;
  for (size_t step = 0; step < terms_.size() + 2 && !rest.terms_.empty(); ++step) {
    auto [powers, factor] = leading(rest);
    for (const auto& [name, power] : divisor_powers) add_power(powers, name, -power);
    Size part;
    part.add_term(powers, {checked_product(factor.top, divisor_factor.bottom),
                           checked_product(factor.bottom, divisor_factor.top)});
    quotient = quotient + part;
    rest = rest - part * divisor;
  }
  if (!rest.terms_.empty()) return std::nullopt;
  return quotient;
}

std::optional<Size> Size::divided_by(const Size& divisor) const {
  if (divisor.value_ == 0 || value_ % divisor.value_ != 0) return std::nullopt;
  std::optional<Size> quotient = formula_over(divisor);
  if (quotient) quotient->value_ = value_ / divisor.value_;
  return quotient;
}

Size operator+(const Size& a, const Size& b) {
  Size sum = a;
  for (const auto& [powers, factor] : b.terms_) sum.add_term(powers, factor);
  sum.value_ += b.value_;
  return sum;
}

Size operator*(const Size& a, const Size& b) {
  Size product;
  for (const auto& [a_powers, a_factor] : a.terms_) {
    for (const auto& [b_powers, b_factor] : b.terms_) {
      Size::Powers powers = a_powers;
      for (const auto& [name, power] : b_powers) add_power(powers, name, power);
      product.add_term(powers, {checked_product(a_factor.top, b_factor.top),
                                checked_product(a_factor.bottom, b_factor.bottom)});
    }
  }
  product.value_ = checked_product(a.value_, b.value_);
  return product;
}

Size element_count(const Shape& shape) {
  Size count = 1;
  for (const Size& extent : shape) count = count * extent;
  return count;
}

Shape row_major_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return strides;
}

std::vector<int64_t> values_of(const std::vector<Size>& sizes) {
  std::vector<int64_t> values;
  values.reserve(sizes.size());
  for (const Size& size : sizes) values.push_back(size.value());
  return values;
}

}  // namespace stoker
