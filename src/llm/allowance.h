#pragma once

// What requests cost, and how much a run may spend on them.

#include <cstdint>
#include <optional>

#include "llm/model.h"

namespace stoker {

// Enough for a model to think for many minutes and write 400 lines.
inline constexpr int64_t kUsualReplyTokens = 64000;

// Of a million tokens.
struct Price {
  double input = 0;
  double cached = 0;
  double output = 0;

  double of(const TokenCounts& tokens) const;
};

struct Spending {
  int64_t tokens = 0;
  double cost = 0;
};

// The most that a request can come to. With no token limit, a reply counts as a usual one.
Spending worst_case(const Prompt& prompt, const Price& price);

struct Allowance {
  std::optional<int64_t> tokens;  // in the whole run
  std::optional<double> cost;
  std::optional<int64_t> reply_tokens;

  bool is_limited() const { return tokens || cost; }
  int64_t full_reply() const { return reply_tokens.value_or(kUsualReplyTokens); }

  // The longest reply, up to a full one, whose worst case stays within the limits; 0 if there is none.
  int64_t affordable_reply(Prompt prompt, const Price& price, const Spending& spent) const;
};

}  // namespace stoker
