#include "llm/chat_format.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/json.h"
#include "base/text.h"

namespace stoker {
namespace {

constexpr size_t kMaxErrorBytes = 400;  // a proxy's error is a whole web page
constexpr int kOk = 200;

// These come with status 429, like a rate limit, but waiting does not help.
constexpr std::array<std::string_view, 4> kSpentQuota{"insufficient_quota", "credit_balance_exhausted",
                                                      "spend_limit", "usage_limit_exceeded"};

// Null wherever the value is missing or of another shape than expected.
const Json& member(const Json& value, const char* name) {
  static const Json kNull;
  const Json& object = value.is_array() && !value.empty() ? value.front() : value;
  return object.is_object() && object.contains(name) ? object[name] : kNull;
}

// Some servers give a message's content as a list of typed parts.
std::string text_of(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  std::string text;
  if (value.is_array())
    for (const Json& part : value)
      if (member(part, "type") == "text") text += text_of(member(part, "text"));
  return text;
}

int64_t count_of(const Json& value) {
  return value.is_number_unsigned() ? std::min<int64_t>(value.get<uint32_t>(), INT32_MAX) : 0;
}

Json parse_or_null(std::string_view text) {
  try {
    return parse_json(text);
  } catch (const JsonSyntaxError&) {
    return nullptr;
  }
}

ModelFailure failure_of(int status, const Json& error, std::string_view body) {
  std::string said = text_of(error.is_string() ? error : member(error, "message"));
  if (said.empty()) said = trim(body);
  // Cut between words, so that no part of a key escapes the caller's search for the whole.
  if (said.size() > kMaxErrorBytes) said.resize(said.find_last_of(' ', kMaxErrorBytes) + 1);
  const auto failure = [&](std::string_view cause, Prospect prospect) {
    return ModelFailure{fmt::format("{} (HTTP {}: {})", cause, status, trim(said)), prospect};
  };

  const bool spent = std::ranges::any_of(
      kSpentQuota, [&](std::string_view code) { return body.find(code) != std::string_view::npos; });
  if (status == 402 || spent) return failure("the account's quota or credit is spent", Prospect::Final);
  if (status == 401 || status == 403) return failure("the key was refused", Prospect::Final);
  if (status == 404) return failure("the server has no such model or path", Prospect::Final);
  if (status / 100 == 3) return failure("the server redirects; give --llm the final URL", Prospect::Final);
  if (status == 429) return failure("the server limits the rate of requests", Prospect::Transient);
  if (status / 100 == 4 && status != 408 && status != 409)
    return failure("the request was refused", Prospect::Request);
  return failure("the server failed", Prospect::Transient);
}

// A failure after the headers have gone out arrives under status 200, perhaps with the true one as its code.
ModelFailure late_failure(const Json& error, std::string_view body) {
  const int64_t code = count_of(member(error, "code"));
  return failure_of(code >= 400 && code < 600 ? static_cast<int>(code) : kOk, error, body);
}

// Adds an event, or a whole response. Returns whether it ends the reply.
bool absorb(const Json& part, Reply& reply) {
  if (const Json& usage = member(part, "usage"); usage.is_object()) {
    reply.tokens = {.input = count_of(member(usage, "prompt_tokens")),
                    .cached = count_of(member(member(usage, "prompt_tokens_details"), "cached_tokens")),
                    .output = count_of(member(usage, "completion_tokens"))};
  }
  const Json& choice = member(part, "choices");
  const Json& delta = member(choice, "delta");
  const Json& message = member(choice, "message");
  reply.text += text_of(member(delta.is_object() ? delta : message, "content"));

  const std::string finish = text_of(member(choice, "finish_reason"));
  if (finish == "length") reply.cut_off = true;
  return !finish.empty() || (message.is_object() && !delta.is_object());
}

}  // namespace

std::string chat_request_body(const Endpoint& endpoint, const Prompt& prompt) {
  // Reasoning models refuse a temperature, and some servers refuse any field that they do not know.
  Json body{{"model", endpoint.model},
            {"messages", Json::array({{{"role", "system"}, {"content", prompt.system}},
                                      {{"role", "user"}, {"content", prompt.user}}})},
            {"stream", true},
            {"stream_options", {{"include_usage", true}}}};
  if (prompt.token_limit) body[endpoint.token_limit_field] = *prompt.token_limit;
  return dump_json(body);
}

Answer read_chat_response(const HttpResponse& response) {
  if (response.status == 0) return ModelFailure{"no answer: " + response.error};
  if (response.status != kOk)
    return failure_of(response.status, member(parse_or_null(response.body), "error"), response.body);

  const std::string_view body = trim(response.body);
  const bool is_stream = !body.starts_with('{') && !body.starts_with('[');
  Reply reply;
  bool finished = false;
  for (const std::string& data : is_stream ? event_data(body) : std::vector{std::string(body)}) {
    const Json part = parse_or_null(data);
    if (const Json& error = member(part, "error"); !error.is_null()) return late_failure(error, data);
    finished = absorb(part, reply) || trim(data) == "[DONE]" || finished;
  }
  if (finished) return reply;
  return ModelFailure{response.error.empty() ? "the answer is not a complete chat completion"
                                             : "the answer broke off: " + response.error};
}

std::vector<std::string> event_data(std::string_view stream) {
  constexpr std::string_view kField = "data:";
  std::vector<std::string> events;
  std::vector<std::string> lines;
  for (const std::string& line : split(normalize_text(stream) + "\n\n", '\n')) {
    if (line.starts_with(kField)) {
      lines.push_back(line.substr(kField.size() + (line[kField.size()] == ' ' ? 1 : 0)));
    } else if (line.empty() && !lines.empty()) {
      events.push_back(join(lines, "\n"));
      lines.clear();
    }
  }
  return events;
}

}  // namespace stoker
