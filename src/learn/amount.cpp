#include "learn/amount.h"

#include <algorithm>

#include "base/text.h"
#include "kernel/expression.h"

namespace stoker::learn {
namespace {

constexpr size_t kMostTerms =
    1024;  // constants that are defined by each other can double in length each time

int64_t apply_to_last(const std::string& op, size_t operands, const std::vector<int64_t>& stack) {
  const auto first = stack.end() - static_cast<ptrdiff_t>(operands);
  if (operands == 3) return first[0] != 0 ? first[1] : first[2];
  if (operands == 2) return apply_operator(first[0], op, first[1]);
  if (op == "~") return ~*first;
  return apply_operator(0, op == "!" ? "==" : "-", *first);
}

}  // namespace

Amount Amount::number(int64_t value) {
  Amount amount;
  amount.terms_.push_back({.number = value});
  return amount;
}

Amount Amount::knob(size_t place) {
  Amount amount;
  amount.terms_.push_back({.knob = place});
  return amount;
}

std::optional<Amount> Amount::parse(std::string_view text, const Names& names) {
  std::vector<ExpressionTerm> postfix;
  try {
    postfix = postfix_of(text);
  } catch (const ExpressionError&) {
    return std::nullopt;
  }
  std::vector<Amount> stack;
  for (const ExpressionTerm& term : postfix) {
    if (term.operands == 0) {
      const auto named = names.find(term.text);
      const std::optional<int64_t> value = parse_integer(term.text);
      if (!value && named == names.end()) return std::nullopt;
      stack.push_back(value ? number(*value) : named->second);
      continue;
    }
    const auto first = stack.end() - static_cast<ptrdiff_t>(term.operands);
    Amount whole;
    for (auto operand = first; operand != stack.end(); ++operand)
      whole.terms_.insert(whole.terms_.end(), operand->terms_.begin(), operand->terms_.end());
    whole.terms_.push_back({.op = term.text, .operands = term.operands});
    if (whole.terms_.size() > kMostTerms) return std::nullopt;
    if (std::all_of(first, stack.end(), std::mem_fn(&Amount::is_number)))
      if (const std::optional<int64_t> value = whole.at({})) whole = number(*value);
    stack.erase(first, stack.end());
    stack.push_back(std::move(whole));
  }
  return stack.back();
}

std::optional<int64_t> Amount::at(const Setting& setting) const {
  if (is_number()) return terms_.front().number;
  std::vector<int64_t> stack;
  stack.reserve(terms_.size());
  try {
    for (const Term& term : terms_) {
      const int64_t value = term.operands > 0 ? apply_to_last(term.op, term.operands, stack)
                            : term.knob       ? setting[*term.knob]
                                              : term.number;
      stack.resize(stack.size() - term.operands);
      stack.push_back(value);
    }
  } catch (const ExpressionError&) {
    return std::nullopt;
  }
  return stack.back();
}

std::vector<std::pair<int64_t, Amount>> Amount::roundings() const {
  std::vector<std::pair<int64_t, Amount>> found;
  for (size_t i = 0; i < terms_.size(); ++i) {
    if (terms_[i].op != "cdiv") continue;
    Amount divisor = ending_at(i);
    const Amount dividend = ending_at(i - divisor.terms_.size());
    if (!dividend.is_number()) continue;
    const int64_t value = dividend.terms_.front().number;
    const auto is_same = [&](const auto& one) {
      return one.first == value && one.second.terms_ == divisor.terms_;
    };
    if (std::ranges::none_of(found, is_same)) found.emplace_back(value, std::move(divisor));
  }
  return found;
}

// The operand whose last term lies just before `end`.
Amount Amount::ending_at(size_t end) const {
  size_t begin = end;
  for (size_t missing = 1; missing > 0; --missing) missing += terms_[--begin].operands;
  Amount operand;
  operand.terms_.assign(terms_.begin() + static_cast<ptrdiff_t>(begin),
                        terms_.begin() + static_cast<ptrdiff_t>(end));
  return operand;
}

}  // namespace stoker::learn
