#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>

#include "llm/allowance.h"
#include "search/move.h"
#include "store/journal.h"

namespace stoker {

// How far a reply got, in ascending order. The names are part of the journal and of `optimize --json`.
enum class Fate : uint8_t {
  CutOff,
  NoKernel,
  BadEdit,
  BrokenPlan,
  Repeat,       // its text or its binary has been tried
  NotCompiled,  // or the device cannot launch it
  Refused,      // by the check
  Passed,
  Improved,  // on the best time that was known when it was asked for
};

inline constexpr std::array<std::string_view, 9> kFateNames{"cut_off",     "no_kernel", "bad_edit",
                                                            "broken_plan", "repeat",    "not_compiled",
                                                            "refused",     "passed",    "improved"};

// A request, and what came of it. Their texts stay in the journal: a night's worth would fill memory.
struct Exchange {
  RequestRecord request;
  std::optional<ReplyRecord> reply;
  bool under_way = false;  // a reply may yet come
  bool mended = false;     // a repair has been asked for

  Move move() const { return parse_move(request.move); }

  // Nothing until there is a reply, and it has been judged.
  std::optional<Fate> fate() const;

  bool is_open() const { return under_way || (reply && reply->fate.empty()); }
};

struct ReplyTotals {
  int64_t requests = 0;
  int64_t waiting = 0;
  int64_t replies = 0;
  int64_t parsed = 0;  // each of these counts those after it too
  int64_t compiled = 0;
  int64_t passed = 0;
  int64_t improved = 0;
  std::map<std::string, int64_t> fates;
  int64_t input_tokens = 0;
  int64_t cached_tokens = 0;
  int64_t output_tokens = 0;
  bool counted = true;  // false if any of those are estimates
  double cost = 0;
};

// A run's exchanges with models, kept in step with its journal. Exchanges stay at their addresses.
class Ledger {
 public:
  explicit Ledger(Journal& journal);

  // The exchange is under way.
  Exchange& open(RequestRecord request);
  void resume(Exchange& exchange);

  // Puts a reply in the journal, and nowhere else. Any thread may call.
  ReplyRecord store(const RequestRecord& request, Reply reply, size_t prompt_bytes, const Price& price) const;

  void receive(ReplyRecord stored);
  void fail(Exchange& exchange, const ModelFailure& failure);

  // These need a reply. The second also records the fields that the caller has set in it.
  void set_design(Exchange& exchange, RowId design);
  void settle(Exchange& exchange, Fate fate);

  ExchangeTexts texts(const Exchange& exchange) const { return journal_.texts(exchange.request.id); }

  std::map<RowId, Exchange>& exchanges() { return exchanges_; }
  const std::map<RowId, Exchange>& exchanges() const { return exchanges_; }

  // The exchange that a chain of repairs began with, and how many repairs there have been.
  std::pair<const Exchange*, int> root_of(const Exchange& exchange) const;

  // With the worst case of each request that may be billed and has no reply.
  Spending spending() const;

  const ReplyTotals& totals() const;

 private:
  Journal& journal_;
  std::map<RowId, Exchange> exchanges_;
  mutable std::optional<ReplyTotals> totals_;  // reset by each change
};

}  // namespace stoker
