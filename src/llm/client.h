#pragma once

#include <mutex>
#include <optional>

#include "llm/request.h"

namespace stoker {

struct RetryPolicy {
  int attempts = 4;
  double first_pause_seconds = 0.5;    // doubles with each attempt
  double longest_pause_seconds = 120;  // a server that asks for more is left to the caller
};

// How long to wait after the failed attempt of that number, counted from 0. Nothing if not to try again.
std::optional<double> retry_pause(const RetryPolicy& policy, int attempt, const HttpResponse& response,
                                  Prospect prospect);

// A model on a server. A request that may have been billed is never sent twice, since the caller has allowed
// for one. Nothing that it returns holds the key.
class Client : public Model {
 public:
  explicit Client(Endpoint endpoint, RetryPolicy policy = {});

  Answer ask(const Prompt& prompt, std::stop_token stop) override;

 private:
  RequestForm known_form();
  std::string without_key(std::string text) const;
  ModelFailure explained(ModelFailure failure, const HttpResponse& response) const;

  Endpoint endpoint_;
  RetryPolicy policy_;
  std::mutex mutex_;
  RequestForm form_;  // the last that was answered
};

}  // namespace stoker
