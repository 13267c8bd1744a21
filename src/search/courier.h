#pragma once

#include <memory>
#include <string>

#include "search/ledger.h"
#include "search/listener.h"
#include "search/model_setup.h"

namespace stoker {

// Carries requests to models, and their replies into the ledger.
class Courier {
 public:
  virtual ~Courier() = default;

  // Enters the replies and failures that have come.
  virtual void collect() = 0;

  // Whether a request may be sent now.
  virtual bool is_ready() const = 0;

  virtual void send(const Exchange& exchange, const Prompt& prompt) = 0;

  // The search is over. A courier to servers ends its requests; one to a batch becomes ready, since its
  // requests should start from the best that this command could find.
  virtual void wind_up() = 0;

  // Why no request can be sent any more; empty while they can.
  virtual std::string failure() const = 0;
};

// All three must outlive it.
std::unique_ptr<Courier> make_courier(const ModelSetup& setup, Ledger& ledger, Listener& listener);

}  // namespace stoker
