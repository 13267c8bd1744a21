#include "llm/allowance.h"

#include <algorithm>

namespace stoker {
namespace {

constexpr double kMillion = 1e6;
constexpr double kCacheWriteFactor = 1.25;  // as Anthropic charges; no provider charges more by default

// A prompt's tokens are known only from the reply. Code that is dense with digits comes near this.
constexpr int64_t kFewestBytesPerToken = 2;
constexpr int64_t kFramingTokens = 100;

}  // namespace

double Price::of(const TokenCounts& tokens) const {
  const int64_t plain = std::max<int64_t>(0, tokens.input - tokens.cached - tokens.cache_written);
  return (input *
              (static_cast<double>(plain) + kCacheWriteFactor * static_cast<double>(tokens.cache_written)) +
          cached * static_cast<double>(tokens.cached) + output * static_cast<double>(tokens.output)) /
         kMillion;
}

Spending worst_case(const Prompt& prompt, const Price& price) {
  const int64_t input =
      static_cast<int64_t>(prompt.system.size() + prompt.user.size()) / kFewestBytesPerToken + kFramingTokens;
  const int64_t output = prompt.token_limit.value_or(kUsualReplyTokens);
  return {.tokens = input + output,
          .cost = price.of({.input = input, .cache_written = input, .output = output})};
}

int64_t Allowance::affordable_reply(Prompt prompt, const Price& price, const Spending& spent) const {
  prompt.token_limit = 0;
  const Spending asking = worst_case(prompt, price);
  auto most = static_cast<double>(full_reply());
  if (tokens) most = std::min(most, static_cast<double>(*tokens - spent.tokens - asking.tokens));
  if (cost) {
    const double left = *cost - spent.cost - asking.cost;
    if (left < 0) return 0;
    if (price.output > 0) most = std::min(most, left * kMillion / price.output);
  }
  return static_cast<int64_t>(std::max(most, 0.0));
}

}  // namespace stoker
