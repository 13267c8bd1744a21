#include "llm/client.h"

#include <fmt/core.h>

#include <cmath>
#include <condition_variable>
#include <cstdlib>
#include <mutex>

#include "base/clock.h"
#include "base/text.h"
#include "llm/response.h"

namespace stoker {
namespace {

constexpr double kReplySeconds = 3600;  // a strong model thinks for many minutes

constexpr int kMostAmendments = 8;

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

std::optional<double> requested_pause(const HttpResponse& response) {
  if (const auto milliseconds = number_in(header(response, "retry-after-ms"))) return *milliseconds / 1000;
  return number_in(header(response, "retry-after"));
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
  const bool worthwhile = advice.empty() ? prospect != Prospect::Request : advice == "true";
  if (!worthwhile || prospect == Prospect::Final || attempt + 1 >= policy.attempts) return std::nullopt;

  const double seconds = requested_pause(response).value_or(std::ldexp(policy.first_pause_seconds, attempt));
  if (seconds > policy.longest_pause_seconds) return std::nullopt;
  return seconds;
}

Client::Client(Endpoint endpoint, RetryPolicy policy)
    : endpoint_(std::move(endpoint)), policy_(policy), form_{.has_newer_limit_field = endpoint_.is_openai} {}

Answer Client::ask(const Prompt& prompt, std::stop_token stop) {
  RequestForm form = known_form();
  for (int attempt = 0, amendments = 0;;) {
    HttpRequest request = http_request(endpoint_, prompt, form);
    request.timeout_seconds = kReplySeconds;
    const HttpResponse response = http_post(request, stop);
    Answer answer = read_response(endpoint_.dialect, response);
    if (auto* reply = std::get_if<Reply>(&answer)) {
      reply->text = without_key(std::move(reply->text));
      const std::scoped_lock lock(mutex_);
      form_ = form;
      return answer;
    }

    const auto& failure = std::get<ModelFailure>(answer);
    if (failure.may_be_billed || stop.stop_requested()) return explained(failure, response);
    if (failure.prospect == Prospect::Request && amendments++ < kMostAmendments) {
      if (const auto amended = amended_form(endpoint_, prompt, form, response.body)) {
        form = *amended;
        continue;
      }
    }
    const std::optional<double> seconds = retry_pause(policy_, attempt++, response, failure.prospect);
    if (seconds) pause(*seconds, stop);
    if (!seconds || stop.stop_requested()) return explained(failure, response);
  }
}

RequestForm Client::known_form() {
  const std::scoped_lock lock(mutex_);
  return form_;
}

std::string Client::without_key(std::string text) const {
  if (endpoint_.key.size() < kShortestSecret) return text;
  return replace_all(std::move(text), endpoint_.key, "[key]");
}

ModelFailure Client::explained(ModelFailure failure, const HttpResponse& response) const {
  if (failure.message.starts_with(kKeyRefused))
    failure.message += "; the key is read from " + endpoint_.key_variable;
  failure.message = fmt::format("{}: {}", endpoint_.host, without_key(failure.message));
  failure.pause_seconds = requested_pause(response).value_or(0);
  return failure;
}

}  // namespace stoker
