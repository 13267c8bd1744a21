#include "search/courier.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "search/jobs.h"

namespace stoker {
namespace {

// In a row. A server that has never shown a sign of a model is most likely the wrong one; others may come
// back.
constexpr int kFailuresBeforeAnyReply = 3;
constexpr int kMostFailures = 50;
constexpr double kLongestRequestedPauseSeconds = 3600;
constexpr double kFirstPauseSeconds = 0.5;
constexpr double kLongestPauseSeconds = 300;

// Some servers silently drop what does not fit their context.
constexpr double kLeastShareOfPromptRead = 0.45;

class ServerCourier : public Courier {
 public:
  ServerCourier(const ModelSetup& setup, Ledger& ledger, Listener& listener)
      : setup_(setup), ledger_(ledger), listener_(listener), jobs_(setup.requests) {}

  void collect() override {
    while (std::optional<Delivery> delivery = jobs_.take(0)) {
      if (const auto* failure = std::get_if<ModelFailure>(&delivery->answer)) {
        ledger_.fail(ledger_.exchanges().at(delivery->request), *failure);
        take_failure(*failure, delivery->wave);
      } else {
        take_reply(std::get<ReplyRecord>(std::move(delivery->answer)), delivery->prompt_bytes);
      }
    }
  }

  bool is_ready() const override { return !wound_up_ && failure_.empty() && now() >= quiet_until_; }

  void send(const Exchange& exchange, const Prompt& prompt) override {
    jobs_.submit([this, request = exchange.request, prompt, wave = wave_](const std::stop_token& stop) {
      const ModelChoice& model = setup_.model(request.model);
      Delivery delivery{
          .request = request.id, .wave = wave, .prompt_bytes = prompt.system.size() + prompt.user.size()};
      Answer answer = model.client->ask(prompt, stop);
      // It is paid for, so it is stored at once: the search's thread may be held up by a hanging kernel.
      if (auto* reply = std::get_if<Reply>(&answer)) {
        delivery.answer = ledger_.store(request, std::move(*reply), delivery.prompt_bytes, model.price);
      } else {
        delivery.answer = std::get<ModelFailure>(std::move(answer));
      }
      return delivery;
    });
  }

  void wind_up() override {
    collect();
    jobs_.cancel();
    wound_up_ = true;
    for (auto& [id, exchange] : ledger_.exchanges())
      if (exchange.under_way)
        ledger_.fail(exchange, {.message = "the run ended first", .may_be_billed = true});
  }

  std::string failure() const override { return failure_; }

 private:
  struct Delivery {
    RowId request = 0;
    int wave = 0;
    size_t prompt_bytes = 0;
    std::variant<ReplyRecord, ModelFailure> answer;
  };

  void take_reply(ReplyRecord reply, size_t prompt_bytes) {
    const int64_t sent = estimated_tokens(prompt_bytes);
    if (static_cast<double>(reply.input_tokens) < kLeastShareOfPromptRead * static_cast<double>(sent) &&
        !std::exchange(warned_, true))
      listener_.note(
          fmt::format("warning: the server read {} tokens of a request of about {}; raise its context, or "
                      "give its size with --context",
                      reply.input_tokens, sent));
    has_answered_ = true;
    failures_ = 0;
    ledger_.receive(std::move(reply));
  }

  // Requests that were under way together fail together, and count as one failure.
  void take_failure(const ModelFailure& failure, int wave) {
    if (!failure_.empty() || (wave != wave_ && failure.prospect != Prospect::Final)) return;
    ++wave_;
    ++failures_;
    const bool has_model = has_answered_ || failure.prospect == Prospect::Transient;
    if (failure.prospect == Prospect::Final ||
        failures_ >= (has_model ? kMostFailures : kFailuresBeforeAnyReply)) {
      failure_ = failure.message;
      return;
    }
    if (failures_ == 1) listener_.note(fmt::format("{}; the model will be asked again", failure.message));
    const double own_seconds = std::min(kLongestPauseSeconds, std::ldexp(kFirstPauseSeconds, failures_ - 1));
    quiet_until_ =
        deadline_after(std::max(own_seconds, std::min(failure.pause_seconds, kLongestRequestedPauseSeconds)));
  }

  const ModelSetup& setup_;
  Ledger& ledger_;
  Listener& listener_;
  bool has_answered_ = false;
  bool warned_ = false;
  bool wound_up_ = false;
  int wave_ = 0;
  int failures_ = 0;  // in a row
  Instant quiet_until_ = now();
  std::string failure_;
  Jobs<Delivery> jobs_;  // last, so that its threads end before what they use
};

// Reads the folder once, so that it never meets a reply that is still being written.
class BatchCourier : public Courier {
 public:
  BatchCourier(const ModelSetup& setup, const BatchFolder& folder, Ledger& ledger, Listener& listener)
      : setup_(setup), folder_(folder), ledger_(ledger), listener_(listener) {}

  void collect() override {
    if (std::exchange(collected_, true)) return;
    std::vector<RowId> unanswered;
    for (const auto& [id, exchange] : ledger_.exchanges())
      if (exchange.request.batched && !exchange.reply) unanswered.push_back(id);

    BatchFolder::Answers answers = folder_.answers(unanswered);
    for (const std::string& problem : answers.problems) listener_.note("warning: " + problem);
    std::vector<RowId> waiting;
    for (const RowId id : unanswered) {
      Exchange& exchange = ledger_.exchanges().at(id);
      if (const auto found = answers.by_number.find(id); found != answers.by_number.end()) {
        take(exchange, std::move(found->second));
      } else if (exchange.request.failure.empty() && folder_.holds(id)) {
        ledger_.resume(exchange);
        waiting.push_back(id);
      }
    }
    folder_.keep_only(waiting);
  }

  bool is_ready() const override { return wound_up_; }

  void send(const Exchange& exchange, const Prompt& prompt) override {
    folder_.add({.number = exchange.request.id, .model = exchange.request.model, .prompt = prompt});
    listener_.note(
        fmt::format("wrote request {} ({})", folder_.name(exchange.request.id), exchange.request.move));
  }

  void wind_up() override { wound_up_ = true; }
  std::string failure() const override { return ""; }

 private:
  void take(Exchange& exchange, Answer answer) {
    const RequestRecord& request = exchange.request;
    if (auto* reply = std::get_if<Reply>(&answer)) {
      const size_t prompt_bytes = setup_.briefing.system().size() + ledger_.texts(exchange).prompt.size();
      ledger_.receive(
          ledger_.store(request, std::move(*reply), prompt_bytes, setup_.model(request.model).price));
    } else if (request.failure.empty()) {
      ledger_.fail(exchange, std::get<ModelFailure>(answer));
      listener_.note(fmt::format("request {} failed: {}", folder_.name(request.id), request.failure));
    }
  }

  const ModelSetup& setup_;
  const BatchFolder& folder_;
  Ledger& ledger_;
  Listener& listener_;
  bool collected_ = false;
  bool wound_up_ = false;
};

}  // namespace

std::unique_ptr<Courier> make_courier(const ModelSetup& setup, Ledger& ledger, Listener& listener) {
  if (setup.batch) return std::make_unique<BatchCourier>(setup, *setup.batch, ledger, listener);
  return std::make_unique<ServerCourier>(setup, ledger, listener);
}

}  // namespace stoker
