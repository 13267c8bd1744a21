#include "search/chains.h"

#include <algorithm>
#include <cmath>

#include "search/promise.h"

namespace stoker {
namespace {

// At temperature T, a step that is slower by the share T is accepted about one time in three.
constexpr double kFirstTemperature = 0.03;
constexpr double kLastTemperature = 0.004;  // about the noise of a quick timing
constexpr double kCooling = 0.9;            // for each new candidate

constexpr int kPatience = 24;           // new candidates that bring no gain, before a restart
constexpr int kMostKnownSteps = 64;     // in a row: the chain's surroundings have all been measured
constexpr double kRestartAtBest = 0.7;  // the other restarts begin at a setting not yet tried

constexpr double kClosePromise = 0.05;  // a blind jump to a design with less would waste a measurement
constexpr double kTuningWeight = 100;   // a model waits for the result
constexpr double kKeenness = 2;         // for the designs with the most promise

constexpr int kChainsInFive = 2;  // the rest are scouts

// A chain measures one in seven of the moves that look worse by a standard deviation of the timings.
constexpr double kTrust = 2;

int chains_among(int count, Strategy strategy) {
  if (strategy == Strategy::Random) return 0;
  return strategy == Strategy::Guided ? (count * kChainsInFive + 4) / 5 : count;
}

bool is_guess(Move move) { return move == Move::Guess || move == Move::Recall; }

}  // namespace

Chains::Chains(Catalog& catalog, int count, const std::vector<ChainRecord>& saved, uint64_t seed,
               Strategy strategy)
    : catalog_(catalog),
      strategy_(strategy),
      random_(seed),
      chains_(chains_among(count, strategy)),
      scouts_(count - chains_.size()) {
  for (size_t i = 0; i < std::min(saved.size(), chains_.size()); ++i)
    if (Candidate* current = catalog.find(saved[i].candidate))
      chains_[i] = {.current = current,
                    .temperature = saved[i].temperature,
                    .best_us = saved[i].best_us,
                    .stale = saved[i].stale};
}

void Chains::advance(int64_t room) {
  close_designs_ = close_designs();
  const int64_t catalog_limit = catalog_.size() + room;
  for (Chain& chain : chains_) advance(chain, catalog_limit);
  for (const Candidate*& target : scouts_) {
    if (target != nullptr && !target->is_pending()) {
      count_guess(*target);
      target = nullptr;
    }
    while (target == nullptr && catalog_.size() < catalog_limit) {
      Design* design = choose_design();
      if (design == nullptr) break;
      target = strategy_ == Strategy::Random ? propose_unknown(*design) : propose_guess(*design);
    }
  }
}

double Chains::limit_us(const Candidate& candidate) const {
  if (strategy_ == Strategy::Random) return INFINITY;
  double limit = 0;
  for (const Chain& chain : chains_)
    if (chain.step && chain.step->target == &candidate && std::isfinite(chain.step->limit_us))
      limit = std::max(limit, chain.step->limit_us);
  return limit;
}

std::vector<ChainRecord> Chains::positions() const {
  std::vector<ChainRecord> records;
  for (const Chain& chain : chains_)
    if (chain.current != nullptr)
      records.push_back({.candidate = chain.current->id,
                         .temperature = chain.temperature,
                         .best_us = chain.best_us,
                         .stale = chain.stale});
  return records;
}

void Chains::advance(Chain& chain, int64_t catalog_limit) {
  while (true) {
    if (chain.step) {
      if (chain.step->target != nullptr && chain.step->target->is_pending()) return;
      settle(chain);
    }
    if (catalog_.size() >= catalog_limit) return;
    if (!is_spent(chain)) {
      take_step(chain);
    } else if (!restart(chain)) {
      return;
    }
  }
}

void Chains::settle(Chain& chain) {
  const ChainStep step = *std::exchange(chain.step, std::nullopt);
  if (is_guess(step.move)) return count_guess(*step.target);
  if (step.target != nullptr) catalog_.count_step(step.move, step.is_accepted());
  if (!step.is_accepted()) return;
  chain.current = step.target;
  if (step.target->time_us < chain.best_us) {
    chain.best_us = step.target->time_us;
    chain.stale = 0;
  }
}

bool Chains::is_spent(const Chain& chain) const {
  return chain.current == nullptr || !chain.current->passed() || chain.stale >= kPatience ||
         chain.known_steps >= kMostKnownSteps || promise_of(*chain.current->design, catalog_) == 0 ||
         is_left_to_guesses(*chain.current->design);
}

void Chains::take_step(Chain& chain) {
  const int64_t size = catalog_.size();
  const double temperature = strategy_ == Strategy::Greedy ? 0 : chain.temperature;
  const double trust = strategy_ == Strategy::Guided ? kTrust : 0;
  chain.step = draw_step(catalog_, *chain.current, close_designs_, temperature, trust, random_);
  if (catalog_.size() == size) {
    ++chain.known_steps;
    return;
  }
  chain.known_steps = 0;
  ++chain.stale;
  chain.temperature = std::max(kLastTemperature, chain.temperature * kCooling);
}

// False if no design is worth more work.
bool Chains::restart(Chain& chain) {
  Design* design = choose_design();
  if (design == nullptr) return false;
  // A chain that found nothing new must not be sent back to where it was.
  const bool may_go_to_best = chain.known_steps < kMostKnownSteps && design->best != nullptr;
  chain = {.temperature = kFirstTemperature, .best_us = INFINITY};
  const bool guesses = is_left_to_guesses(*design);
  if (!guesses && may_go_to_best && random_.uniform() < kRestartAtBest) {
    chain.current = design->best;
    chain.best_us = design->best->time_us;
    return true;
  }

  if (Candidate* target = guesses ? propose_guess(*design) : propose_unknown(*design))
    chain.step = ChainStep{.move = target->move, .target = target, .limit_us = INFINITY};
  return true;
}

// While the cost model holds all that is known of a design, a step of a chain is worth less than a guess. A
// chain that draws such a design makes one guess, as a scout would.
bool Chains::is_left_to_guesses(const Design& design) const {
  return strategy_ == Strategy::Guided && design.candidates.size() < CostModel::kCapacity;
}

Candidate* Chains::propose_guess(Design& design) {
  const auto known = [&](const Setting& setting) { return design.candidates.contains(setting); };
  if (const auto recalled = std::ranges::find_if_not(design.recalled, known);
      recalled != design.recalled.end())
    return &catalog_.propose(design, *recalled, Move::Recall, 0);
  const std::optional<Setting> setting = design.cost_model.guess(design.space, known, random_);
  return setting ? &catalog_.propose(design, *setting, Move::Guess, 0) : propose_unknown(design);
}

// Null, and the design is marked, once it has no setting left.
Candidate* Chains::propose_unknown(Design& design) {
  const auto known = [&](const Setting& setting) { return design.candidates.contains(setting); };
  const std::optional<Setting> setting = design.space.find_unknown(known, random_);
  design.exhausted = !setting;
  return setting ? &catalog_.propose(design, *setting, Move::Restart, 0) : nullptr;
}

void Chains::count_guess(const Candidate& guess) {
  catalog_.count_step(guess.move, &guess == guess.design->best);
}

Design* Chains::choose_design() {
  std::vector<double> weights;
  for (const Design& design : catalog_.designs())
    weights.push_back(awaits_tuning(design, catalog_) ? kTuningWeight
                                                      : std::pow(promise_of(design, catalog_), kKeenness));
  const auto index = draw_weighted(weights, random_);
  return index ? &catalog_.designs()[*index] : nullptr;
}

std::vector<Design*> Chains::close_designs() const {
  std::vector<Design*> designs;
  for (Design& design : catalog_.designs())
    if (design.best != nullptr && promise_of(design, catalog_) > kClosePromise) designs.push_back(&design);
  return designs;
}

}  // namespace stoker
