#include "search/ledger.h"

#include <algorithm>

namespace stoker {
namespace {

// clear() would keep the memory.
void release(std::string& text) { std::string().swap(text); }

void add_reply(ReplyTotals& totals, const ReplyRecord& reply, std::optional<Fate> fate) {
  ++totals.replies;
  if (reply.design != 0 || fate >= Fate::Repeat) ++totals.parsed;
  if (fate >= Fate::Refused) ++totals.compiled;
  if (fate >= Fate::Passed) ++totals.passed;
  if (fate >= Fate::Improved) ++totals.improved;
  if (fate) ++totals.fates[reply.fate];
  totals.input_tokens += reply.input_tokens;
  totals.cached_tokens += reply.cached_tokens;
  totals.output_tokens += reply.output_tokens;
  totals.counted = totals.counted && reply.counted;
  totals.cost += reply.cost;
}

}  // namespace

std::optional<Fate> Exchange::fate() const {
  if (!reply) return std::nullopt;
  const auto* found = std::ranges::find(kFateNames, reply->fate);
  if (found == kFateNames.end()) return std::nullopt;
  return static_cast<Fate>(found - kFateNames.begin());
}

Ledger::Ledger(Journal& journal) : journal_(journal) {
  for (RequestRecord& request : journal.requests()) {
    if (exchanges_.contains(request.mends) && request.failure.empty())
      exchanges_[request.mends].mended = true;
    const RowId id = request.id;
    exchanges_[id].request = std::move(request);
  }
  for (ReplyRecord& reply : journal.replies()) receive(std::move(reply));
}

Exchange& Ledger::open(RequestRecord request) {
  const RowId id = request.id = journal_.add(request);
  release(request.kernel);
  release(request.prompt);
  if (request.mends != 0) exchanges_.at(request.mends).mended = true;
  totals_.reset();
  return exchanges_[id] = {.request = std::move(request), .under_way = true};
}

void Ledger::resume(Exchange& exchange) {
  exchange.under_way = true;
  totals_.reset();
}

ReplyRecord Ledger::store(const RequestRecord& request, Reply reply, size_t prompt_bytes,
                          const Price& price) const {
  const TokenCounts tokens = reply.tokens.value_or(
      TokenCounts{.input = estimated_tokens(prompt_bytes),
                  .output = estimated_tokens(reply.text.size() + reply.thinking_bytes)});
  ReplyRecord record{.request = request.id,
                     .text = std::move(reply.text),
                     .cut_off = reply.cut_off,
                     .input_tokens = tokens.input,
                     .cached_tokens = tokens.cached,
                     .output_tokens = tokens.output,
                     .counted = reply.tokens.has_value(),
                     .cost = price.of(tokens)};
  journal_.add_reply(record);
  release(record.text);
  return record;
}

void Ledger::receive(ReplyRecord stored) {
  Exchange& exchange = exchanges_.at(stored.request);
  exchange.under_way = false;
  exchange.reply = std::move(stored);
  totals_.reset();
}

void Ledger::fail(Exchange& exchange, const ModelFailure& failure) {
  RequestRecord& request = exchange.request;
  exchange.under_way = false;
  request.failure = failure.message;
  if (!failure.may_be_billed) {
    request.held_tokens = 0;
    request.held_cost = 0;
  }
  // A request that the server refuses, perhaps for its length, must not be sent again.
  if (request.mends != 0 && failure.prospect != Prospect::Request)
    exchanges_.at(request.mends).mended = false;
  journal_.record_failure(request);
  totals_.reset();
}

void Ledger::set_design(Exchange& exchange, RowId design) {
  exchange.reply.value().design = design;
  journal_.record_reading(exchange.reply.value());
  totals_.reset();
}

void Ledger::settle(Exchange& exchange, Fate fate) {
  exchange.reply.value().fate = kFateNames.at(static_cast<size_t>(fate));
  journal_.record_reading(exchange.reply.value());
  totals_.reset();
}

std::pair<const Exchange*, int> Ledger::root_of(const Exchange& exchange) const {
  const Exchange* root = &exchange;
  int repairs = 0;
  for (; root->request.mends != 0 && root->request.mends < root->request.id; ++repairs)
    root = &exchanges_.at(root->request.mends);
  return {root, repairs};
}

Spending Ledger::spending() const {
  Spending spent;
  for (const auto& [id, exchange] : exchanges_) {
    const std::optional<ReplyRecord>& reply = exchange.reply;
    spent.tokens += reply ? reply->input_tokens + reply->output_tokens : exchange.request.held_tokens;
    spent.cost += reply ? reply->cost : exchange.request.held_cost;
  }
  return spent;
}

const ReplyTotals& Ledger::totals() const {
  if (totals_) return *totals_;
  ReplyTotals& totals = totals_.emplace();
  for (const auto& [id, exchange] : exchanges_) {
    ++totals.requests;
    if (exchange.under_way) ++totals.waiting;
    if (exchange.reply) add_reply(totals, *exchange.reply, exchange.fate());
  }
  return totals;
}

}  // namespace stoker
