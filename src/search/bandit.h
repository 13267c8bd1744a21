#pragma once

// Shares requests among models and kinds of move, by what each has gained for what it has cost.

#include <string>
#include <vector>

#include "search/move.h"

namespace stoker {

struct Arm {
  std::string model;
  Move move = Move::Rewrite;

  bool operator==(const Arm& other) const = default;
};

// One request. A repair counts towards the arm whose kernel it mends.
struct Pull {
  Arm arm;
  double gain = 0;  // in ln(time)
  double cost = 0;  // in any one unit; 0 if it is not known yet
};

struct Offer {
  Arm arm;
  double weight = 1;  // how well the move suits the kernel in hand
};

// The offer with the most hoped-for gain for its cost. Each pull lowers that, so in the long run an arm's
// share of the cost follows its recent gains, and none starves. `pulls` are the oldest first.
Arm choose_arm(const std::vector<Offer>& offers, const std::vector<Pull>& pulls);

}  // namespace stoker
