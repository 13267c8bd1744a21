#include "search/rewriter.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "llm/reply.h"
#include "search/metropolis.h"
#include "search/promise.h"

namespace stoker {
namespace {

// Far warmer than the knob chains: a new structure is often a few per cent slower until it is rewritten
// again.
constexpr double kTemperature = 0.05;
constexpr int kPatience = 4;  // rewrites that bring no gain, before a lineage goes back to the fastest kernel
constexpr int kMostRepairs = 2;

// In a row. A server that has never answered is most likely the wrong one; one that has may come back.
constexpr int kFailuresBeforeAnyReply = 3;
constexpr int kMostFailures = 50;
constexpr int kMostUnusableReplies = 40;
constexpr double kFirstPauseSeconds = 0.5;
constexpr double kLongestPauseSeconds = 300;

}  // namespace

Rewriter::Rewriter(Model& model, Briefing briefing, int lineages, Catalog& catalog, Journal& journal,
                   Listener& listener, uint64_t seed)
    : model_(model),
      briefing_(std::move(briefing)),
      catalog_(catalog),
      journal_(journal),
      listener_(listener),
      random_(seed),
      lineages_(lineages),
      unread_(journal.unread_replies()),
      totals_(journal.reply_totals()),
      turn_(totals_.replies),
      jobs_(lineages) {}

void Rewriter::advance(int64_t room) {
  while (auto answered = jobs_.take(0)) take(*std::move(answered));

  const int64_t catalog_limit = catalog_.size() + room;
  for (size_t i = 0; i < lineages_.size(); ++i) {
    Lineage& lineage = lineages_[i];
    if (lineage.proposal != nullptr) judge(lineage);
    if (lineage.asking || lineage.proposal != nullptr || catalog_.size() >= catalog_limit) continue;
    if (!lineage.reply && !unread_.empty()) {
      lineage.reply = std::move(unread_.back());
      unread_.pop_back();
    }
    if (const auto reply = std::exchange(lineage.reply, std::nullopt)) {
      read(lineage, *reply);
    } else if (failure_.empty() && now() >= quiet_until_ && catalog_.fastest() != nullptr &&
               catalog_.size() + awaited() < catalog_limit) {
      ask(i);
    }
  }
}

void Rewriter::stop() {
  jobs_.cancel();
  totals_ = journal_.reply_totals();
}

int64_t Rewriter::claim(int64_t candidates) const {
  if (!failure_.empty()) return 0;
  const bool tuning = std::ranges::any_of(lineages_, [&](const Lineage& lineage) {
    return lineage.proposal != nullptr && awaits_tuning(*lineage.proposal, catalog_);
  });
  return tuning ? awaited() : std::max(awaited(), (candidates + 1) / 2);
}

// Replies that are asked for, or yet to be read.
int64_t Rewriter::awaited() const {
  return std::ranges::count_if(lineages_,
                               [](const Lineage& lineage) { return lineage.asking || lineage.reply; });
}

void Rewriter::take(Answered answered) {
  Lineage& lineage = lineages_[answered.lineage];
  lineage.asking = false;
  if (answered.failure) {
    // A request that the server refuses, perhaps for its length, must not be sent again.
    if (answered.failure->prospect == Prospect::Request) lineage.refusal.reset();
    return take_failure(*answered.failure);
  }
  has_answered_ = true;
  failures_ = 0;
  lineage.reply = std::move(answered.record);
  totals_ = journal_.reply_totals();
}

void Rewriter::take_failure(const ModelFailure& failure) {
  if (!failure_.empty()) return;
  ++failures_;
  if (failure.prospect == Prospect::Final ||
      failures_ >= (has_answered_ ? kMostFailures : kFailuresBeforeAnyReply))
    return give_up(failure.message);
  if (failures_ == 1) listener_.note(fmt::format("{}; the model will be asked again", failure.message));
  quiet_until_ =
      deadline_after(std::min(kLongestPauseSeconds, std::ldexp(kFirstPauseSeconds, failures_ - 1)));
}

void Rewriter::read(Lineage& lineage, const ReplyRecord& reply) {
  lineage.refusal.reset();
  lineage.afterword.clear();
  const std::optional<ProposedKernel> kernel = find_kernel(reply.text);
  if (!kernel) {
    lineage.afterword = reply.cut_off ? "after_cut_off.md" : "after_no_kernel.md";
    return discard(reply, reply.cut_off ? "it ran out of tokens" : "it holds no kernel file");
  }

  const std::string origin = fmt::format("reply-{}", reply.id);
  std::string text = kernel->text;
  try {
    // A repair shows the model the file as we format it, so messages must count the lines of that text.
    text = format_kernel_file(parse_kernel_file(text, origin));
    KernelFile file = parse_kernel_file(text, origin);
    if (catalog_.find_design(file) != nullptr) {
      lineage.afterword = "after_repeat.md";
      return discard(reply, "it repeats a kernel that has been tried");
    }
    lineage.proposal =
        &catalog_.add_design(std::move(file), parse_move(reply.move), reply.parent, kernel->idea);
  } catch (const UserError& error) {
    lineage.refusal = Refusal{.kernel = text, .failure = {.reason = "broken_plan", .detail = error.what()}};
    lineage.parent = reply.parent;
    return discard(reply, error.what());
  }
  unusable_ = 0;
  journal_.mark_reply_used(reply.id, lineage.proposal->id);
  catalog_.open(*lineage.proposal);
}

void Rewriter::discard(const ReplyRecord& reply, const std::string& problem) {
  journal_.mark_reply_unusable(reply.id, problem);
  totals_ = journal_.reply_totals();
  if (++unusable_ >= kMostUnusableReplies && failure_.empty())
    give_up(fmt::format("{} replies in a row were of no use (the last: {})", unusable_, problem));
}

void Rewriter::judge(Lineage& lineage) {
  Design& design = *lineage.proposal;
  if (!is_tuned(design, catalog_)) return;
  lineage.proposal = nullptr;

  if (const Candidate& opening = *design.opening(); !opening.passed()) {
    catalog_.count_step(design.move, false);
    lineage.parent = opening.id;
    lineage.refusal = Refusal{.kernel = format_kernel_file(opening.file()),
                              .failure = {.reason = opening.failure, .detail = design.first_failure}};
    return;
  }

  // The chance of a model's proposal cannot be computed; it is taken to be the same both ways.
  const Candidate* current = lineage.current == nullptr ? nullptr : lineage.current->best;
  const double current_us = current == nullptr ? INFINITY : current->time_us;
  const bool accepted = design.best->time_us < acceptance_limit_us(current_us, 0, kTemperature, random_);
  catalog_.count_step(design.move, accepted);
  if (accepted) lineage.current = &design;
  if (design.best->time_us < current_us) lineage.rewrites_without_gain = 0;
  if (design.best->twin != nullptr && design.best->twin->design != &design)
    lineage.afterword = "after_repeat.md";
}

void Rewriter::ask(size_t index) {
  Lineage& lineage = lineages_[index];
  if (lineage.repairs >= kMostRepairs) lineage.refusal.reset();

  Prompt prompt;
  if (lineage.refusal) {
    ++lineage.repairs;
    prompt = briefing_.repair(*lineage.refusal);
  } else {
    // The first lineage always works on the fastest kernel; the others may wander.
    if (index == 0 || lineage.current == nullptr || lineage.current->best == nullptr ||
        lineage.current->is_discredited() || lineage.rewrites_without_gain >= kPatience) {
      lineage.current = catalog_.fastest()->design;
      lineage.rewrites_without_gain = 0;
    }
    ++lineage.rewrites_without_gain;
    lineage.repairs = 0;
    lineage.parent = lineage.current->best->id;
    prompt = briefing_.rewrite(*lineage.current->best, catalog_, turn_++, lineage.afterword);
  }

  const ReplyRecord asked{.model = model_.name(),
                          .move = std::string(move_name(lineage.refusal ? Move::Repair : Move::Rewrite)),
                          .parent = lineage.parent,
                          .prompt = prompt.user};
  lineage.asking = true;
  jobs_.submit([this, index, asked, prompt](const std::stop_token& stop) {
    Answer answer = model_.ask(prompt, stop);
    if (auto* failure = std::get_if<ModelFailure>(&answer))
      return Answered{.lineage = index, .failure = std::move(*failure)};
    // It is paid for, so it is stored at once: the search's thread may be held up by a hanging kernel.
    auto& reply = std::get<Reply>(answer);
    ReplyRecord record = asked;
    record.text = std::move(reply.text);
    record.cut_off = reply.cut_off;
    record.input_tokens = reply.input_tokens;
    record.output_tokens = reply.output_tokens;
    record.id = journal_.add(record);
    return Answered{.lineage = index, .record = std::move(record)};
  });
}

void Rewriter::give_up(const std::string& cause) {
  failure_ = cause;
  listener_.note(fmt::format("{}; going on without the model", cause));
}

}  // namespace stoker
