#include "search/cost_model.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <set>

namespace stoker {
namespace {

constexpr size_t kFewestSamples = 8;
constexpr size_t kMostPending = 32;

// Knobs that do nothing make many settings as fast as the best. These two keep the guesses from dwelling on
// them: times that differ by less than this share are less than a rank apart, and a smaller gain in score
// than this counts for nothing.
constexpr double kWholeRank = 0.01;
constexpr double kLeastGain = 0.15;

// Of the capacity. The rest is spread over all the other timings.
constexpr size_t kFastestKept = 32;
constexpr size_t kLatestKept = 48;

// The chances that a draw changes one more knob.
constexpr double kFarChance = 0.9;
constexpr double kNearChance = 0.5;

// Until there are enough samples to learn from. A design as written is seldom bad, so some guesses stay near
// the best; most do, and by one knob, if that setting is trusted. Each of the others is the loneliest of a
// few random settings.
constexpr double kOpeningNearShare = 0.25;
constexpr double kTrustedNearShare = 0.85;
constexpr int kSingleChanges = 32;  // draws; if all of those are known, later ones change more knobs
constexpr int kOpeningRivals = 8;
constexpr int kOpeningDraws = 256;

// A later guess weighs the runners-up, a batch drawn around the fastest timings, and then batches drawn
// around the most promising of all those.
constexpr size_t kRunnersUp = 16;
constexpr size_t kFirstBatch = 32;
constexpr double kMeanLeaderRank = 5;
constexpr double kFarShare = 0.5;
constexpr int kClimbs = 2;
constexpr size_t kClimbBatch = 16;
constexpr size_t kClimbers = 4;
constexpr size_t kDrawsPerSetting = 4;  // conditions cost more than the model, and may hold almost nowhere

// With a prior: the share of the opening guesses that it makes, and what a setting loses of its favour for
// each tried one nearby. Later, favour is one more coordinate, and each guess also weighs some favoured
// settings.
constexpr double kOpeningFavouredShare = 0.85;
constexpr double kCrowdingCost = 0.15;
constexpr double kCrowdingFall = 3;
constexpr double kFavourWeight = 0.5;
constexpr size_t kFavouredBatch = 8;
constexpr double kMeanFavouredRank = 30;

// The value below which that share of a standard normal distribution lies, by Newton's method.
double normal_quantile(double share) {
  double x = 0;
  for (int i = 0; i < 8; ++i)
    x -= (std::erfc(-x / std::numbers::sqrt2) / 2 - share) * std::sqrt(2 * std::numbers::pi) *
         std::exp(x * x / 2);
  return x;
}

// For ascending times, the first of them finite. Ranks are the same whether the slowest setting takes twice
// or a thousand times as long, and their normal scores spread out the fastest. A failure counts as the
// median: the fastest settings often lie next to those that ask too much of the device.
std::vector<float> scores_of(const std::vector<double>& times) {
  std::vector<double> ranks{0.5};
  for (size_t i = 1; i < times.size() && std::isfinite(times[i]); ++i)
    ranks.push_back(ranks.back() + std::min(1.0, std::log(times[i] / times[i - 1]) / kWholeRank));
  std::vector<float> scores;
  for (size_t i = 0; i < times.size(); ++i) {
    const double rank = ranks[i < ranks.size() ? i : ranks.size() / 2];
    scores.push_back(static_cast<float>(-normal_quantile(rank / (ranks.back() + 0.5))));
  }
  return scores;
}

}  // namespace

void CostModel::believe(Prior prior) {
  prior_ = std::move(prior);
  release_fit();
}

void CostModel::expect(const Setting& setting) { pending_.push_back(setting); }

void CostModel::observe(const Setting& setting, double time_us) {
  if (std::erase(pending_, setting) == 0)
    std::erase_if(samples_, [&](const Sample& earlier) { return earlier.setting == setting; });
  const Sample sample{.setting = setting, .time_us = time_us > 0 ? time_us : INFINITY, .number = arrivals_++};
  samples_.insert(std::ranges::upper_bound(samples_, sample.time_us, {}, &Sample::time_us), sample);
}

std::optional<Setting> CostModel::guess(const KnobSpace& space, const Known& known, Random& random) {
  if (prior_ && !outlook_) outlook_.emplace(prior_, space);
  const bool has_time = !samples_.empty() && std::isfinite(samples_.front().time_us);
  if (has_time && samples_.size() >= kFewestSamples) {
    train(space);
    return most_promising(space, known, random);
  }
  if (outlook_ && random.uniform() < kOpeningFavouredShare)
    if (std::optional<Setting> setting = most_favoured(space, known)) return setting;
  if (!has_time) return std::nullopt;
  if (random.uniform() < (trusts_start_ ? kTrustedNearShare : kOpeningNearShare))
    if (std::optional<Setting> setting = near_best(space, known, random)) return setting;
  return loneliest(space, known, random);
}

double CostModel::merit(const Setting& setting) const {
  return fit_ ? fit_->process.mean(point_of(setting)) : 0;
}

void CostModel::release_fit() {
  fit_.reset();
  outlook_.reset();
}

std::vector<Point> CostModel::tried_points(const KnobFeatures& features) const {
  std::vector<Point> tried;
  for (const Sample& sample : samples_) tried.push_back(features.point_of(sample.setting));
  for (const Setting& setting : pending_) tried.push_back(features.point_of(setting));
  return tried;
}

// The prior's errors are alike for settings that are alike, so its best few would be one bet many times over.
std::optional<Setting> CostModel::most_favoured(const KnobSpace& space, const Known& known) const {
  const KnobFeatures features(space);
  const std::vector<Point> tried = tried_points(features);
  std::optional<Setting> chosen;
  double highest = -std::numeric_limits<double>::infinity();
  for (const Setting& setting : outlook_->leaders()) {
    double worth = outlook_->favour(setting);
    if (worth <= highest) break;
    if (known(setting)) continue;
    const Point point = features.point_of(setting);
    for (const Point& other : tried)
      worth -= kCrowdingCost * std::exp(-kCrowdingFall * features.squared_distance(point, other));
    if (worth <= highest) continue;
    highest = worth;
    chosen = setting;
  }
  return chosen;
}

std::optional<Setting> CostModel::near_best(const KnobSpace& space, const Known& known,
                                            Random& random) const {
  const Setting& best = samples_.front().setting;
  for (int i = 0; trusts_start_ && i < kSingleChanges; ++i)
    if (const auto change = space.change_one(best, random); change && !known(change->setting))
      return change->setting;
  for (int i = 0; i < kOpeningDraws; ++i)
    if (Setting setting = space.shake(best, kNearChance, random); !known(setting) && space.is_valid(setting))
      return setting;
  return std::nullopt;
}

std::optional<Setting> CostModel::loneliest(const KnobSpace& space, const Known& known,
                                            Random& random) const {
  const KnobFeatures features(space);
  const std::vector<Point> tried = tried_points(features);

  std::optional<Setting> chosen;
  double least_crowding = INFINITY;
  for (int i = 0, rivals = 0; i < kOpeningDraws && rivals < kOpeningRivals; ++i) {
    std::optional<Setting> setting = space.draw_uniformly(random);
    if (!setting || known(*setting)) continue;
    ++rivals;
    const Point point = features.point_of(*setting);
    double crowding = 0;
    for (const Point& other : tried) crowding += std::exp(-features.squared_distance(point, other));
    if (crowding >= least_crowding) continue;
    least_crowding = crowding;
    chosen = std::move(setting);
  }
  return chosen;
}

// The fastest first. The latest timings keep it from making the same mistake twice, and those spread over the
// ranks remind it of what is slow.
std::vector<const CostModel::Sample*> CostModel::training_set() const {
  const auto is_kept = [&](size_t rank) {
    return rank < kFastestKept || samples_[rank].number + kLatestKept >= arrivals_;
  };
  size_t others = 0;
  for (size_t rank = 0; rank < samples_.size(); ++rank) others += is_kept(rank) ? 0 : 1;
  const size_t room = kCapacity - (samples_.size() - others);

  std::vector<const Sample*> chosen;
  for (size_t rank = 0, passed_over = 0; rank < samples_.size(); ++rank)
    if (is_kept(rank) || passed_over++ * room % others < room) chosen.push_back(&samples_[rank]);
  return chosen;
}

// For the fit.
Point CostModel::point_of(const Setting& setting) const {
  Point point = fit_->features.point_of(setting);
  if (outlook_) point.push_back(outlook_->favour(setting));
  return point;
}

void CostModel::train(const KnobSpace& space) {
  if (!fit_) {
    const KnobFeatures features(space);
    std::vector<double> weights = features.weights();
    if (outlook_) weights.push_back(kFavourWeight);
    using Trend = GaussianProcess::Trend;
    fit_ = {.features = features,
            .process = GaussianProcess(weights, outlook_ ? Trend::LastCoordinate : Trend::None)};
  }
  std::vector<Point> points;
  std::vector<double> times;
  for (const Sample* sample : training_set()) {
    points.push_back(point_of(sample->setting));
    times.push_back(sample->time_us);
  }
  for (size_t i = pending_.size() - std::min(pending_.size(), kMostPending); i < pending_.size(); ++i)
    points.push_back(point_of(pending_[i]));
  fit_->process.fit(points, scores_of(times));
  fit_->process.adapt();
}

// A local search on the expected improvement: a space may be far too large to list.
std::optional<Setting> CostModel::most_promising(const KnobSpace& space, const Known& known, Random& random) {
  std::set<Setting> seen;
  std::vector<std::pair<double, Setting>> ranking;
  const auto consider = [&](const Setting& setting) {
    if (!seen.insert(setting).second || known(setting) || !space.is_valid(setting)) return;
    ranking.emplace_back(fit_->process.expected_improvement(point_of(setting), kLeastGain), setting);
  };
  const auto add_batch = [&](size_t count, const auto& draw) {
    const size_t goal = ranking.size() + count;
    for (size_t i = 0; i < count * kDrawsPerSetting && ranking.size() < goal; ++i) consider(draw());
    std::ranges::sort(ranking, std::greater());
  };

  for (const Setting& setting : fit_->runners_up) consider(setting);
  if (outlook_ && !outlook_->leaders().empty()) {
    const std::vector<Setting>& leaders = outlook_->leaders();
    add_batch(kFavouredBatch, [&] { return leaders[draw_rank(kMeanFavouredRank, leaders.size(), random)]; });
  }
  add_batch(kFirstBatch, [&] {
    const size_t rank = draw_rank(kMeanLeaderRank, samples_.size(), random);
    const double chance = random.uniform() < kFarShare ? kFarChance : kNearChance;
    return space.shake(samples_[rank].setting, chance, random);
  });
  if (ranking.empty()) return std::nullopt;
  for (int i = 0; i < kClimbs; ++i)
    add_batch(kClimbBatch, [&] {
      return space.shake(ranking[random.below(std::min(kClimbers, ranking.size()))].second, kNearChance,
                         random);
    });

  fit_->runners_up.clear();
  for (size_t i = 1; i < ranking.size() && i <= kRunnersUp; ++i)
    fit_->runners_up.push_back(ranking[i].second);
  return ranking.front().second;
}

}  // namespace stoker
