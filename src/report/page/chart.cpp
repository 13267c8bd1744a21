#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "base/json.h"
#include "report/page/sections.h"
#include "search/move.h"

namespace stoker {
namespace {

// Dots that fall into one cell of this grid are drawn once, which bounds the page's size.
constexpr int kColumns = 400;
constexpr int kRows = 125;
constexpr size_t kSlices = 100;
constexpr size_t kCrowd = 1000;  // more dots than this are drawn smaller

constexpr double kMargin = 0.07;     // of the height, above and below what must be seen
constexpr double kShownShare = 0.9;  // of the dots: a few hopeless ones must not flatten the rest
constexpr double kSlowestShown = 4;  // times the start
constexpr double kLeastSpan = 1.1;   // the top's time over the bottom's
constexpr double kLinearSpan = 8;    // up to this span, even steps make readable ticks
constexpr double kMostTicks = 8;

// From seconds and microseconds to percentages of the plot. Time runs upwards, in logarithms.
struct Scale {
  double seconds = 1;
  double bottom_us = 1;
  double top_us = 2;

  double x(double at_seconds) const { return 100 * at_seconds / seconds; }
  double y(double time_us) const { return 100 * std::log(top_us / time_us) / std::log(top_us / bottom_us); }
};

double rounded(double percentage) { return std::round(percentage * 100) / 100; }

Scale choose_scale(const RunHistory& history, const Json& champions, std::vector<double> times_us) {
  std::ranges::sort(times_us);
  double bottom_us = times_us.front();
  double top_us = bottom_us;
  const auto include = [&](double time_us) {
    bottom_us = std::min(bottom_us, time_us);
    top_us = std::max(top_us, time_us);
  };
  for (const Json& champion : champions) include(champion["time_us"]);
  include(std::min(times_us[kShownShare * times_us.size()], kSlowestShown * top_us));
  if (history.setting.floor_us > 0) include(history.setting.floor_us);
  include(kLeastSpan * bottom_us);
  const double margin = std::pow(top_us / bottom_us, kMargin);
  return {std::max(1.0, history.seconds()), bottom_us / margin, top_us * margin};
}

// The least of 1, 2, 5, 10, 20, ... and their tenths that is at least `value`.
double round_up(double value) {
  const double decade = std::pow(10, std::floor(std::log10(value)));
  for (const double factor : {1, 2, 5})
    if (factor * decade >= value) return factor * decade;
  return 10 * decade;
}

Json time_ticks(const Scale& scale) {
  const double span = scale.top_us / scale.bottom_us;
  const double step_us = round_up((scale.top_us - scale.bottom_us) / kMostTicks);
  const double least_ratio = std::max(1.5, std::pow(span, 1 / kMostTicks));
  const bool is_linear = span < kLinearSpan;
  Json ticks = Json::array();
  double time_us = is_linear ? std::ceil(scale.bottom_us / step_us) * step_us : round_up(scale.bottom_us);
  while (time_us < scale.top_us) {
    ticks.push_back({{"y", rounded(scale.y(time_us))}, {"label", fmt::format("{:.7g}", time_us)}});
    time_us = is_linear ? time_us + step_us : round_up(time_us * least_ratio);
  }
  return ticks;
}

Json clock_ticks(const Scale& scale) {
  constexpr std::array<double, 13> kSteps{1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800, 3600};
  const auto* usual = std::ranges::lower_bound(kSteps, scale.seconds / kMostTicks);
  const double step = usual != kSteps.end() ? *usual : 3600 * round_up(scale.seconds / kMostTicks / 3600);
  const auto [unit, name] = step < 60     ? std::pair(1, "s")
                            : step < 3600 ? std::pair(60, "min")
                                          : std::pair(3600, "h");
  Json ticks = Json::array();
  for (int i = 0; i * step <= scale.seconds; ++i)
    ticks.push_back(
        {{"x", rounded(scale.x(i * step))}, {"label", fmt::format("{} {}", i * step / unit, name)}});
  return ticks;
}

// An SVG path in the grid's units, with a line of no length for each dot: its round cap draws it.
class Dots {
 public:
  void add(double x, double y) {
    cells_.emplace(std::lround(x / 100 * kColumns), std::lround(y / 100 * kRows));
  }

  std::string path() const {
    std::string text;
    for (const auto& [column, row] : cells_) text += fmt::format("M{} {}h0", column, row);
    return text;
  }

 private:
  std::set<std::pair<int, int>> cells_;
};

Json dots_json(const RunHistory& history, const Scale& scale) {
  Dots given;
  Dots written;
  int64_t too_slow = 0;
  for (const PastCandidate& candidate : history.candidates) {
    if (!(candidate.time_us > 0)) continue;
    const double x = scale.x(history.seconds_at(candidate.at));
    if (candidate.time_us > scale.top_us)
      ++too_slow;
    else
      (parse_move(history.design_of(candidate).move) == Move::Start ? given : written)
          .add(x, scale.y(candidate.time_us));
  }
  return {{"columns", kColumns},
          {"rows", kRows},
          {"crowded", history.candidates.size() > kCrowd},
          {"given", given.path()},
          {"written", written.path()},
          {"too_slow", too_slow}};
}

// An SVG path, kSlices wide and 1 high: for each slice of the run, a bar of the share that was refused.
std::string refusal_bars(const RunHistory& history, const Scale& scale) {
  std::array<double, kSlices> all{};
  std::array<double, kSlices> refused{};
  for (const PastCandidate& candidate : history.candidates) {
    const size_t slice =
        std::min<size_t>(scale.x(history.seconds_at(candidate.at)) / 100 * kSlices, kSlices - 1);
    ++all.at(slice);
    if (!candidate.failure.empty()) ++refused.at(slice);
  }
  std::string path;
  for (size_t i = 0; i < kSlices; ++i)
    if (refused.at(i) > 0) path += fmt::format("M{} 1h0.8v-{:.3f}h-0.8z", i, refused.at(i) / all.at(i));
  return path;
}

// An SVG path: a stair that steps down at each champion.
std::string best_line(const Json& marks) {
  std::string path;
  for (const Json& mark : marks) {
    if (!mark["refuted"].is_null()) continue;
    const double x = mark["x"];
    const double y = mark["y"];
    path += path.empty() ? fmt::format("M{} {}", x, y) : fmt::format("H{}V{}", x, y);
  }
  return path.empty() ? path : path + "H100";
}

}  // namespace

Json chart_json(const RunHistory& history) {
  std::vector<double> times_us;
  for (const PastCandidate& candidate : history.candidates)
    if (candidate.time_us > 0) times_us.push_back(candidate.time_us);
  if (times_us.empty()) return nullptr;

  Json marks = champions_json(history);
  const Scale scale = choose_scale(history, marks, std::move(times_us));
  for (Json& mark : marks) {
    mark["x"] = rounded(scale.x(mark["seconds"]));
    mark["y"] = rounded(scale.y(mark["time_us"]));
  }
  Json pauses = Json::array();
  for (const PastCommand& command : history.commands)
    if (command.earlier_seconds > 0) pauses.push_back(rounded(scale.x(command.earlier_seconds)));
  const bool any_refuted =
      std::ranges::any_of(marks, [](const Json& mark) { return !mark["refuted"].is_null(); });
  const double floor_us = history.setting.floor_us;
  return {{"time_ticks", time_ticks(scale)},
          {"clock_ticks", clock_ticks(scale)},
          {"floor_y", floor_us > 0 ? Json(rounded(scale.y(floor_us))) : Json()},
          {"pauses", pauses},
          {"dots", dots_json(history, scale)},
          {"slices", kSlices},
          {"refusal_bars", refusal_bars(history, scale)},
          {"best_line", best_line(marks)},
          {"marks", marks},
          {"any_refuted", any_refuted}};
}

}  // namespace stoker
