#include "llm/chat_client.h"

#include <fmt/core.h>

#include <cmath>
#include <condition_variable>
#include <cstdlib>
#include <mutex>

#include "base/clock.h"
#include "base/text.h"
#include "llm/chat_format.h"

namespace stoker {
namespace {

constexpr double kReplySeconds = 3600;  // a strong model thinks for many minutes

// Local servers take stand-ins such as "x" or "ollama", which are no secret and may occur in any kernel.
constexpr size_t kShortestSecret = 8;

std::string header(const HttpResponse& response, const std::string& name) {
  const auto found = response.headers.find(name);
  return found == response.headers.end() ? "" : found->second;
}

// Nothing for a date, which falls back on the policy's own pause.
std::optional<double> number_in(const std::string& text) {
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  if (text.empty() || *end != '\0' || !(number >= 0)) return std::nullopt;
  return number;
}

void pause(double seconds, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_until(lock, stop, deadline_after(seconds), [] { return false; });
}

}  // namespace

std::optional<double> retry_pause(const RetryPolicy& policy, int attempt, const HttpResponse& response,
                                  Prospect prospect) {
  const std::string advice = header(response, "x-should-retry");
  const bool worthwhile = advice.empty() ? prospect == Prospect::Transient : advice == "true";
  if (!worthwhile || prospect == Prospect::Final || attempt + 1 >= policy.attempts) return std::nullopt;

  double seconds =
      number_in(header(response, "retry-after")).value_or(std::ldexp(policy.first_pause_seconds, attempt));
  if (const auto milliseconds = number_in(header(response, "retry-after-ms"))) seconds = *milliseconds / 1000;
  if (seconds > policy.longest_pause_seconds) return std::nullopt;
  return seconds;
}

ChatClient::ChatClient(Endpoint endpoint, RetryPolicy policy)
    : endpoint_(std::move(endpoint)), policy_(policy) {}

Answer ChatClient::ask(const Prompt& prompt, std::stop_token stop) {
  HttpRequest request{.url = endpoint_.url,
                      .headers = {"Content-Type: application/json"},
                      .body = chat_request_body(endpoint_, prompt),
                      .timeout_seconds = kReplySeconds};
  if (!endpoint_.key.empty()) request.headers.push_back("Authorization: Bearer " + endpoint_.key);

  for (int attempt = 0;; ++attempt) {
    const HttpResponse response = http_post(request, stop);
    Answer answer = read_chat_response(response);
    if (auto* reply = std::get_if<Reply>(&answer)) {
      reply->text = without_key(std::move(reply->text));
      return answer;
    }
    const auto& failure = std::get<ModelFailure>(answer);
    const auto seconds = retry_pause(policy_, attempt, response, failure.prospect);
    if (seconds) pause(*seconds, stop);
    if (!seconds || stop.stop_requested()) return explained(failure, response.status);
  }
}

std::string ChatClient::without_key(std::string text) const {
  if (endpoint_.key.size() < kShortestSecret) return text;
  return replace_all(std::move(text), endpoint_.key, "[key]");
}

ModelFailure ChatClient::explained(ModelFailure failure, int status) const {
  failure.message = fmt::format("{}: {}", endpoint_.host, without_key(failure.message));
  if (status == 401 || status == 403) failure.message += "; the key is read from " + endpoint_.key_variable;
  return failure;
}

}  // namespace stoker
