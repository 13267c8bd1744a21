#include "search/promise.h"

#include <cmath>

namespace stoker {
namespace {

// In ln(time): what more tuning may yet gain is kLastingHope + kFirstHope / sqrt(candidates tried).
constexpr double kLastingHope = 0.02;
constexpr double kFirstHope = 0.5;

// A design is dropped at 64 times the best time after one candidate, 2.6 after 25, and 1.75 after 100.
constexpr double kHopelessDistance = 8;

constexpr size_t kTriesWithoutAPass = 4;  // the first setting may merely ask too much of the device
constexpr double kPromiseWithoutAPass = 0.1;
constexpr size_t kBriefTuning = 24;

}  // namespace

double promise_of(const Design& design, const Catalog& catalog) {
  const Candidate* opening = design.opening();
  if (opening == nullptr || opening->is_pending() || design.exhausted || design.is_discredited()) return 0;
  if (design.move != Move::Start && !opening->passed()) return 0;  // the model repairs it instead

  const size_t tried = design.candidates.size();
  const Candidate* fastest = catalog.fastest();
  if (design.best == nullptr || fastest == nullptr)
    return tried < kTriesWithoutAPass ? kPromiseWithoutAPass : 0;

  const double hope = kLastingHope + kFirstHope / std::sqrt(tried);
  const double distance = std::max(0.0, std::log(design.best->time_us / fastest->time_us)) / hope;
  return distance < kHopelessDistance ? std::exp(-distance) : 0;
}

bool awaits_tuning(const Design& design, const Catalog& catalog) {
  return design.move != Move::Start && design.candidates.size() < kBriefTuning &&
         promise_of(design, catalog) > 0;
}

bool is_tuned(const Design& design, const Catalog& catalog) {
  return design.judged >= kBriefTuning ||
         (design.judged == design.candidates.size() && !awaits_tuning(design, catalog));
}

}  // namespace stoker
