#pragma once

#include <map>
#include <vector>

#include "search/foresight.h"

namespace stoker {

// A prior as the cost model uses it: leaning toward the design as written, surveyed once, and on a scale that
// spreads out the fastest settings.
class Outlook {
 public:
  // The same prior and space always give the same outlook.
  Outlook(Prior prior, const KnobSpace& space);

  // 1 at the best setting of the survey, about 0.75 where 6% more time is predicted, and 0 at 4 times as
  // much.
  float favour(const Setting& setting) const;

  // The valid settings that the survey met, the most favoured first.
  const std::vector<Setting>& leaders() const { return leaders_; }

 private:
  std::optional<double> log_time(const Setting& setting) const;

  Prior prior_;
  std::vector<Knob> knobs_;
  mutable std::map<Setting, std::optional<double>> remembered_;
  std::vector<Setting> leaders_;
  double best_ = 0;
};

}  // namespace stoker
