#include "llm/request.h"

#include <algorithm>

#include "base/json.h"
#include "llm/allowance.h"

namespace stoker {
namespace {

constexpr int64_t kLeastThinkingBudget = 1024;
constexpr int64_t kShortestHalvedReply = 2000;

// Anthropic requires one.
std::optional<int64_t> token_limit(const Endpoint& endpoint, const Prompt& prompt, const RequestForm& form) {
  if (!prompt.token_limit && endpoint.dialect != Dialect::Messages) return std::nullopt;
  return std::min(prompt.token_limit.value_or(kUsualReplyTokens), form.longest_reply);
}

// Reasoning models refuse a temperature, and some servers refuse any field that they do not know.
Json chat_body(const Endpoint& endpoint, const Prompt& prompt, const RequestForm& form) {
  Json body{{"messages", Json::array({{{"role", "system"}, {"content", prompt.system}},
                                      {{"role", "user"}, {"content", prompt.user}}})}};
  if (form.streams && form.asks_for_usage) body["stream_options"] = {{"include_usage", true}};
  if (const auto limit = token_limit(endpoint, prompt, form))
    body[form.has_newer_limit_field ? "max_completion_tokens" : "max_tokens"] = *limit;
  if (!endpoint.effort.empty()) body["reasoning_effort"] = endpoint.effort;
  return body;
}

Json responses_body(const Endpoint& endpoint, const Prompt& prompt, const RequestForm& form) {
  Json body{{"instructions", prompt.system}, {"input", prompt.user}, {"store", false}};
  if (const auto limit = token_limit(endpoint, prompt, form)) body["max_output_tokens"] = *limit;
  if (!endpoint.effort.empty()) body["reasoning"] = {{"effort", endpoint.effort}};
  return body;
}

// Models that know no effort take it as a share of the reply.
int64_t thinking_budget(const std::string& effort, int64_t limit) {
  if (effort == "low") return limit / 8;
  return effort == "medium" ? limit / 4 : limit / 2;
}

Json messages_body(const Endpoint& endpoint, const Prompt& prompt, const RequestForm& form) {
  const int64_t limit = token_limit(endpoint, prompt, form).value_or(kUsualReplyTokens);
  const Json system{{"type", "text"}, {"text", prompt.system}, {"cache_control", {{"type", "ephemeral"}}}};
  Json body{{"max_tokens", limit},
            {"system", Json::array({system})},
            {"messages", Json::array({{{"role", "user"}, {"content", prompt.user}}})}};
  if (endpoint.effort == "none") return body;
  const int64_t budget = thinking_budget(endpoint.effort, limit);
  if (form.thinking == Thinking::Adaptive) {
    body["thinking"] = {{"type", "adaptive"}};
    if (!endpoint.effort.empty()) body["output_config"] = {{"effort", endpoint.effort}};
  } else if (form.thinking == Thinking::Budgeted && budget >= kLeastThinkingBudget) {
    body["thinking"] = {{"type", "enabled"}, {"budget_tokens", budget}};
  }
  return body;
}

}  // namespace

std::string request_body(const Endpoint& endpoint, const Prompt& prompt, const RequestForm& form) {
  Json body{{"model", endpoint.model}};
  if (form.streams) body["stream"] = true;
  switch (endpoint.dialect) {
    case Dialect::Chat: body.update(chat_body(endpoint, prompt, form)); break;
    case Dialect::Responses: body.update(responses_body(endpoint, prompt, form)); break;
    case Dialect::Messages: body.update(messages_body(endpoint, prompt, form)); break;
  }
  return dump_json(body);
}

HttpRequest http_request(const Endpoint& endpoint, const Prompt& prompt, const RequestForm& form) {
  HttpRequest request{.url = endpoint.url,
                      .headers = {"Content-Type: application/json"},
                      .body = request_body(endpoint, prompt, form)};
  const bool is_anthropic = endpoint.dialect == Dialect::Messages;
  if (is_anthropic) request.headers.emplace_back("anthropic-version: 2023-06-01");
  if (!endpoint.key.empty())
    request.headers.push_back((is_anthropic ? "x-api-key: " : "Authorization: Bearer ") + endpoint.key);
  return request;
}

std::optional<RequestForm> amended_form(const Endpoint& endpoint, const Prompt& prompt, RequestForm form,
                                        const std::string& complaint) {
  const auto names = [&](std::string_view word) { return complaint.find(word) != std::string::npos; };
  const bool is_chat = endpoint.dialect == Dialect::Chat;
  const bool is_messages = endpoint.dialect == Dialect::Messages;
  const int64_t limit = token_limit(endpoint, prompt, form).value_or(0);
  const bool refuses_field =
      names("nsupported") || names("not supported") || names("nrecognized") || names("nknown");
  const bool names_limit =
      names("max_tokens") || names("max_completion_tokens") || names("max_output_tokens");

  if (is_chat && form.asks_for_usage && names("stream_options")) {
    form.asks_for_usage = false;
  } else if (form.streams && (names("to stream") || (refuses_field && names("'stream'")))) {
    form.streams = false;
  } else if (is_chat && limit > 0 && names_limit && refuses_field) {
    form.has_newer_limit_field = !form.has_newer_limit_field;
  } else if (is_messages && form.thinking == Thinking::Adaptive &&
             (names("adaptive") || names("support the effort"))) {
    form.thinking = Thinking::Budgeted;
  } else if (is_messages && form.thinking != Thinking::None && names("thinking")) {
    form.thinking = Thinking::None;
  } else if (limit >= 2 * kShortestHalvedReply && (names_limit || names("maximum context length"))) {
    form.longest_reply = limit / 2;
  } else {
    return std::nullopt;
  }
  return form;
}

}  // namespace stoker
