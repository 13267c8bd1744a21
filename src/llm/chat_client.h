#pragma once

#include <optional>

#include "llm/endpoint.h"
#include "llm/http.h"
#include "llm/model.h"

namespace stoker {

struct RetryPolicy {
  int attempts = 4;
  double first_pause_seconds = 0.5;    // doubles with each attempt
  double longest_pause_seconds = 120;  // a server that asks for more is not waited for
};

// How long to wait after the failed attempt of that number, counted from 0. Nothing if not to try again.
std::optional<double> retry_pause(const RetryPolicy& policy, int attempt, const HttpResponse& response,
                                  Prospect prospect);

// A model behind an OpenAI-compatible endpoint. Nothing that it returns holds the key.
class ChatClient : public Model {
 public:
  explicit ChatClient(Endpoint endpoint, RetryPolicy policy = {});

  Answer ask(const Prompt& prompt, std::stop_token stop) override;

 private:
  std::string without_key(std::string text) const;
  ModelFailure explained(ModelFailure failure, int status) const;

  Endpoint endpoint_;
  RetryPolicy policy_;
};

}  // namespace stoker
