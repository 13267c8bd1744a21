#pragma once

#include <functional>
#include <stop_token>
#include <string>

#include "search/judge.h"
#include "worker/evaluator.h"

namespace stoker {

struct Card {
  std::string name;  // equal for cards whose times are alike by nature, as the emulator's are
  Judge& judge;
  Evaluator& evaluator;  // only times
};

// The devices of a search, which are all of one kind, and may come and go. Any thread may call.
class Cards {
 public:
  virtual ~Cards() = default;

  virtual const DeviceInfo& device() const = 0;

  virtual int size() const = 0;  // the most that can be present
  virtual int present() const = 0;

  // Waits for a card that nothing else uses, and calls `work` with it; again with another if that one is
  // lost. Throws Interrupted after a stop, and WorkerLost if many are lost in a row.
  virtual void use(const std::function<void(const Card&)>& work, const std::stop_token& stop) = 0;
};

}  // namespace stoker
