#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/json.h"
#include "report/page/sections.h"
#include "search/move.h"

namespace stoker {
namespace {

constexpr size_t kMostExamples = 3;
constexpr size_t kMostErrors = 5;

using Tally = std::map<std::string, int64_t>;

struct MoveAccount {
  int64_t candidates = 0;
  int64_t refused = 0;
  int64_t proposed = 0;
  int64_t accepted = 0;
  int64_t champions = 0;
  double gain = 1;
  int64_t requests = 0;
  int64_t tokens = 0;
  double cost = 0;
};

struct ModelAccount {
  int64_t requests = 0;
  int64_t replies = 0;
  int64_t input_tokens = 0;
  int64_t cached_tokens = 0;
  int64_t output_tokens = 0;
  bool counted = true;
  double cost = 0;
  int64_t held_tokens = 0;
  double held_cost = 0;
  Tally fates;
  Tally errors;
};

// The commonest first, each with its count and its share of `whole`.
Json ranked(const Tally& tally, const char* key, int64_t whole, size_t most = SIZE_MAX) {
  std::vector<std::pair<std::string, int64_t>> entries(tally.begin(), tally.end());
  std::ranges::stable_sort(entries, std::greater(), [](const auto& entry) { return entry.second; });
  entries.resize(std::min(entries.size(), most));
  Json rows = Json::array();
  for (const auto& [name, count] : entries)
    rows.push_back(
        {{key, name}, {"count", count}, {"share", static_cast<double>(count) / static_cast<double>(whole)}});
  return rows;
}

// A design's first champion is owed to the move that made the design, though tuning may have found its knobs.
void credit_gains(const RunHistory& history, std::map<std::string, MoveAccount>& accounts) {
  std::set<RowId> crowned;
  const PastCandidate* former = nullptr;
  for (const PastCandidate* champion : history.standing_champions()) {
    const bool is_first = crowned.insert(champion->design).second;
    MoveAccount& account = accounts[is_first ? history.design_of(*champion).move : champion->move];
    ++account.champions;
    if (former != nullptr) account.gain *= former->time_us / champion->time_us;
    former = champion;
  }
}

std::map<std::string, MoveAccount> account_for_moves(const RunHistory& history) {
  std::map<std::string, MoveAccount> accounts;
  for (const PastCandidate& candidate : history.candidates) {
    MoveAccount& account = accounts[candidate.move];
    ++account.candidates;
    if (!candidate.failure.empty()) ++account.refused;
  }
  for (const MoveRecord& move : history.moves) {
    if (move.proposed == 0) continue;
    accounts[move.move].proposed = move.proposed;
    accounts[move.move].accepted = move.accepted;
  }
  for (const auto& [request, reply] : history.exchanges) {
    MoveAccount& account = accounts[request.move];
    ++account.requests;
    account.tokens += reply.input_tokens + reply.output_tokens;
    account.cost += reply.cost;
  }
  credit_gains(history, accounts);
  return accounts;
}

// The latest, and each of another design, since one design tends to fail in one way.
Json examples_of(const RunHistory& history, const std::string& reason) {
  Json examples = Json::array();
  std::set<RowId> designs;
  for (auto candidate = history.candidates.rbegin();
       candidate != history.candidates.rend() && examples.size() < kMostExamples; ++candidate)
    if (candidate->failure == reason && candidate->twin == 0 && designs.insert(candidate->design).second)
      examples.push_back({{"origin", history.design_of(*candidate).origin},
                          {"knobs", knobs_json(*candidate)},
                          {"detail", excerpt(candidate->detail)}});
  return examples;
}

void enter(ModelAccount& account, const PastExchange& exchange) {
  const auto& [request, reply] = exchange;
  ++account.requests;
  if (reply.request == 0) {
    account.held_tokens += request.held_tokens;
    account.held_cost += request.held_cost;
    if (!request.failure.empty()) ++account.errors[excerpt(request.failure)];
    return;
  }
  ++account.replies;
  account.input_tokens += reply.input_tokens;
  account.cached_tokens += reply.cached_tokens;
  account.output_tokens += reply.output_tokens;
  account.counted = account.counted && reply.counted;
  account.cost += reply.cost;
  ++account.fates[reply.fate.empty() ? "unjudged" : reply.fate];
}

}  // namespace

Json moves_json(const RunHistory& history) {
  const std::map<std::string, MoveAccount> by_name = account_for_moves(history);
  std::vector<std::pair<std::string, MoveAccount>> accounts(by_name.begin(), by_name.end());
  std::ranges::stable_sort(accounts, {}, [](const auto& entry) { return parse_move(entry.first); });
  const auto log_gain = [](const MoveAccount& account) { return std::max(0.0, std::log(account.gain)); };
  double all_gains = 0;
  for (const auto& [name, account] : accounts) all_gains += log_gain(account);

  Json moves = Json::array();
  for (const auto& [name, account] : accounts)
    moves.push_back({{"move", name},
                     {"gain", account.gain},
                     {"share", all_gains > 0 ? log_gain(account) / all_gains : 0},
                     {"champions", account.champions},
                     {"candidates", account.candidates},
                     {"refused", account.refused},
                     {"proposed", account.proposed},
                     {"accepted", account.accepted},
                     {"requests", account.requests},
                     {"tokens", account.tokens},
                     {"cost", account.cost}});
  return moves;
}

Json failures_json(const RunHistory& history) {
  Tally reasons;
  for (const PastCandidate& candidate : history.candidates)
    if (!candidate.failure.empty()) ++reasons[candidate.failure];
  Json failures = ranked(reasons, "reason", std::ssize(history.candidates));
  for (Json& failure : failures) {
    const std::string reason = failure["reason"];
    failure["examples"] = examples_of(history, reason);
  }
  return failures;
}

Json models_json(const RunHistory& history) {
  std::map<std::string, ModelAccount> accounts;
  for (const PastExchange& exchange : history.exchanges) enter(accounts[exchange.request.model], exchange);
  Json models = Json::array();
  for (const auto& [name, account] : accounts)
    models.push_back({{"name", name},
                      {"requests", account.requests},
                      {"replies", account.replies},
                      {"input_tokens", account.input_tokens},
                      {"cached_tokens", account.cached_tokens},
                      {"output_tokens", account.output_tokens},
                      {"tokens_counted", account.counted},
                      {"cost", account.cost},
                      {"held_tokens", account.held_tokens},
                      {"held_cost", account.held_cost},
                      {"fates", ranked(account.fates, "fate", account.replies)},
                      {"errors", ranked(account.errors, "message", account.requests, kMostErrors)}});
  return models;
}

}  // namespace stoker
