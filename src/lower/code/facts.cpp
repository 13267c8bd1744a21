#include "lower/code/facts.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "lower/code/source.h"

namespace stoker::lowering {
namespace {

constexpr int64_t kIntLimit = 2'000'000'000;
constexpr int64_t kWidestVector = 64;

std::string text_of(const Size& size) { return mark_dims(size.text()); }

bool is_vector_width(const Size& size) {
  return size.is_number() && size.value() <= kWidestVector &&
         std::has_single_bit(static_cast<uint64_t>(size.value()));
}

}  // namespace

bool Facts::less(const Size& a, const Size& b) {
  if (a.value() >= b.value()) return false;
  if (!(b - a - 1).is_never_negative()) assumed_.insert(fmt::format("{} < {}", text_of(a), text_of(b)));
  return true;
}

bool Facts::is_integer(const Size& size) const {
  return size.is_always_integer() || std::ranges::any_of(integers_, [&](const Size& integer) {
           const std::optional<Size> times = size.divided_by(integer);
           return times && times->is_always_integer();
         });
}

std::optional<Size> Facts::quotient(const Size& size, const Size& divisor) {
  std::optional<Size> result = size.divided_by(divisor);
  if (!result || is_integer(*result)) return result;
  if (!is_vector_width(divisor)) return std::nullopt;
  assumed_.insert(fmt::format("{} % {} == 0", formula(size), divisor.value()));
  integers_.push_back(*result);
  return result;
}

bool Facts::fits_int(const Size& size) {
  if (size.value() > kIntLimit) return false;
  const auto bounds_it = [&](const Size& other) { return (other - size).is_never_negative(); };
  if (size.is_number() || std::ranges::any_of(small_, bounds_it)) return true;
  std::erase_if(small_, [&](const Size& other) { return (size - other).is_never_negative(); });
  small_.push_back(size);
  return true;
}

void Facts::merge(const Facts& other) {
  assumed_.insert(other.assumed_.begin(), other.assumed_.end());
  for (const Size& size : other.small_) fits_int(size);
}

std::vector<std::string> Facts::conditions() const {
  std::vector<std::string> conditions(assumed_.begin(), assumed_.end());
  for (const Size& size : small_) conditions.push_back(fmt::format("{} <= {}", text_of(size), kIntLimit));
  return conditions;
}

}  // namespace stoker::lowering
