#include "llm/response.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <span>

#include "base/json.h"
#include "base/text.h"

namespace stoker {
namespace {

constexpr size_t kMaxErrorBytes = 400;  // a proxy's error is a whole web page
constexpr int kOk = 200;

// These come with status 429, like a rate limit, or with 400, like a bad request; but no other request helps.
constexpr std::array<std::string_view, 7> kSpentQuota{
    "insufficient_quota", "credit_balance_exhausted", "spend_limit", "spend limit", "usage_limit_exceeded",
    "API usage limits",   "credit balance is too low"};
constexpr std::array<std::string_view, 3> kWrongKey{"API key not valid", "API_KEY_INVALID",
                                                    "authentication_error"};
constexpr std::array<std::string_view, 4> kWrongModel{"model_not_found", "not a valid model",
                                                      "Model Not Exist", "not_found_error"};
constexpr std::array<std::string_view, 4> kTooLong{"context_length_exceeded", "exceed_context_size",
                                                   "maximum context length", "prompt is too long"};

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
      if (member(part, "type") == "text" || member(part, "type") == "output_text")
        text += text_of(member(part, "text"));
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
    return ModelFailure{.message = fmt::format("{} (HTTP {}: {})", cause, status, trim(said)),
                        .prospect = prospect};
  };
  const auto mentions = [&](std::span<const std::string_view> phrases) {
    return std::ranges::any_of(
        phrases, [&](std::string_view phrase) { return body.find(phrase) != std::string_view::npos; });
  };

  if (status == 402 || mentions(kSpentQuota))
    return failure("the account's quota or credit is spent", Prospect::Final);
  if (status == 401 || status == 403 || mentions(kWrongKey)) return failure(kKeyRefused, Prospect::Final);
  if (status == 407) return failure("the proxy wants a password", Prospect::Final);
  if (status == 404 || mentions(kWrongModel))
    return failure("the server has no such model or path", Prospect::Final);
  if (status / 100 == 3) return failure("the server redirects; give --llm the final URL", Prospect::Final);
  if (status == 413 || mentions(kTooLong))
    return failure("the request is too long; give the model's context with --context", Prospect::Request);
  if (status == 429) return failure("the server limits the rate of requests", Prospect::Transient);
  if (status / 100 == 4 && status != 408 && status != 409)
    return failure("the request was refused", Prospect::Request);
  return failure("the server failed", Prospect::Transient);
}

// A failure after the headers have gone out arrives under status 200, perhaps with the true one as its code.
ModelFailure late_failure(const Json& error) {
  const int64_t code = count_of(member(error, "code"));
  return failure_of(code >= 400 && code < 600 ? static_cast<int>(code) : kOk, error, dump_json(error));
}

// Null if the event, or the whole response, reports none.
const Json& error_in(const Json& part) {
  if (const Json& error = member(part, "error"); !error.is_null()) return error;
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): every result is a part of the argument
  if (member(part, "type") == "error") return part;
  if (const Json& error = member(member(part, "choices"), "error"); !error.is_null()) return error;
  return member(member(part, "response"), "error");
}

// Each of these adds an event, or a whole response, and returns whether it ends the reply.

bool absorb_chat(const Json& part, Reply& reply) {
  if (const Json& usage = member(part, "usage"); member(usage, "prompt_tokens").is_number()) {
    const Json& details = member(usage, "prompt_tokens_details");
    const int64_t input = count_of(member(usage, "prompt_tokens"));
    // Gemini counts thoughts in the total alone.
    reply.tokens = {.input = input,
                    .cached = count_of(member(details, "cached_tokens")),
                    .cache_written = count_of(member(details, "cache_write_tokens")),
                    .output = std::max(count_of(member(usage, "completion_tokens")),
                                       count_of(member(usage, "total_tokens")) - input)};
  }
  const Json& choice = member(part, "choices");
  const bool is_whole = !member(choice, "delta").is_object() && member(choice, "message").is_object();
  const Json& message = member(choice, is_whole ? "message" : "delta");
  reply.text += text_of(member(message, "content")) + text_of(member(message, "refusal"));
  reply.thinking_bytes += std::max(text_of(member(message, "reasoning")).size(),
                                   text_of(member(message, "reasoning_content")).size());

  const std::string finish = text_of(member(choice, "finish_reason"));
  if (finish == "length") reply.cut_off = true;
  return !finish.empty() || is_whole;
}

bool absorb_responses(const Json& part, Reply& reply) {
  const std::string type = text_of(member(part, "type"));
  if (type == "response.output_text.delta" || type == "response.refusal.delta")
    reply.text += text_of(member(part, "delta"));
  const Json& response = type.empty() ? part : member(part, "response");
  const Json& status = member(response, "status");
  if (status != "completed" && status != "incomplete" && type != "response.completed" &&
      type != "response.incomplete")
    return false;

  std::vector<std::string> messages;
  if (const Json& output = member(response, "output"); output.is_array())
    for (const Json& item : output)
      if (member(item, "type") == "message") messages.push_back(text_of(member(item, "content")));
  if (std::string whole = join(messages, "\n"); !trim(whole).empty()) reply.text = std::move(whole);
  reply.cut_off = member(member(response, "incomplete_details"), "reason") == "max_output_tokens";
  if (const Json& usage = member(response, "usage"); usage.is_object())
    reply.tokens = {.input = count_of(member(usage, "input_tokens")),
                    .cached = count_of(member(member(usage, "input_tokens_details"), "cached_tokens")),
                    .output = count_of(member(usage, "output_tokens"))};
  return true;
}

// The counts are running totals, and an event may give only some.
void absorb_messages_usage(const Json& usage, Reply& reply) {
  if (!usage.is_object()) return;
  TokenCounts tokens = reply.tokens.value_or(TokenCounts());
  const auto latest = [&](const char* name, int64_t known) {
    return std::max(known, count_of(member(usage, name)));
  };
  const int64_t plain = latest("input_tokens", tokens.input - tokens.cached - tokens.cache_written);
  tokens.cached = latest("cache_read_input_tokens", tokens.cached);
  tokens.cache_written = latest("cache_creation_input_tokens", tokens.cache_written);
  tokens.input = plain + tokens.cached + tokens.cache_written;
  tokens.output = latest("output_tokens", tokens.output);
  reply.tokens = tokens;
}

bool absorb_messages(const Json& part, Reply& reply) {
  const Json& type = member(part, "type");
  const Json& delta = member(part, "delta");
  absorb_messages_usage(member(type == "message_start" ? member(part, "message") : part, "usage"), reply);
  reply.text += text_of(member(part, "content")) + text_of(member(member(part, "content_block"), "text")) +
                text_of(member(delta, "text"));
  reply.thinking_bytes += text_of(member(delta, "thinking")).size();

  const std::string stop = text_of(member(type == "message_delta" ? delta : part, "stop_reason"));
  if (stop == "max_tokens" || stop == "model_context_window_exceeded") reply.cut_off = true;
  return !stop.empty() || type == "message_stop";
}

// Indexed by Dialect.
constexpr std::array kAbsorbers{absorb_chat, absorb_responses, absorb_messages};

}  // namespace

Answer read_response(Dialect dialect, const HttpResponse& response) {
  if (response.status == 0)
    return ModelFailure{.message = "no answer: " + response.error,
                        .prospect = Prospect::Unreachable,
                        .may_be_billed = response.was_kept_waiting};
  if (response.status != kOk) {
    const Json parsed = parse_or_null(response.body);
    return failure_of(response.status, error_in(parsed).is_null() ? parsed : error_in(parsed), response.body);
  }

  const std::string_view body = trim(response.body);
  const bool is_stream = !body.starts_with('{') && !body.starts_with('[');
  Reply reply;
  bool finished = false;
  for (const std::string& data : is_stream ? event_data(body) : std::vector{std::string(body)}) {
    const Json part = parse_or_null(data);
    if (const Json& error = error_in(part); !error.is_null()) {
      ModelFailure failure = late_failure(error);
      failure.may_be_billed = !reply.text.empty() || reply.thinking_bytes > 0;
      return failure;
    }
    finished = kAbsorbers.at(static_cast<size_t>(dialect))(part, reply) || finished;
    finished = finished || (dialect == Dialect::Chat && trim(data) == "[DONE]");
  }
  if (finished) return reply;
  if (response.error.empty() && body.starts_with('<'))
    return ModelFailure{.message = "the answer is a web page; give --llm the URL of the API",
                        .prospect = Prospect::Unreachable};
  return ModelFailure{
      .message = "the answer broke off" + (response.error.empty() ? "" : ": " + response.error),
      .may_be_billed = true};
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
