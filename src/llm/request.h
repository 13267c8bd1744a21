#pragma once

// Requests in each dialect, and how they give way to a server that refuses their form.

#include <cstdint>
#include <optional>
#include <string>

#include "llm/endpoint.h"
#include "llm/http.h"
#include "llm/model.h"

namespace stoker {

enum class Thinking : uint8_t { Adaptive, Budgeted, None };

// What a server has been found to take.
struct RequestForm {
  bool streams = true;
  bool asks_for_usage = true;
  bool has_newer_limit_field = false;  // OpenAI's reasoning models refuse the older; Ollama ignores the newer
  Thinking thinking = Thinking::Adaptive;
  int64_t longest_reply = INT64_MAX;
};

std::string request_body(const Endpoint& endpoint, const Prompt& prompt, const RequestForm& form);

// With no timeout yet.
HttpRequest http_request(const Endpoint& endpoint, const Prompt& prompt, const RequestForm& form);

// Another form to try, if what the server said of the last request points to one. It never asks for more
// tokens.
std::optional<RequestForm> amended_form(const Endpoint& endpoint, const Prompt& prompt, RequestForm form,
                                        const std::string& complaint);

}  // namespace stoker
