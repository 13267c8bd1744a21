#include "search/audits.h"

#include <fmt/core.h>

#include <algorithm>

#include "search/builder.h"

namespace stoker {
namespace {

const char* outcome_name(Outcome outcome) {
  if (outcome == Outcome::Unknown) return "unknown";
  return outcome == Outcome::Pass ? "pass" : "fail";
}

}  // namespace

void Audits::start(Candidate& candidate) {
  if (setup_.auditor == nullptr || has_verdict(&candidate) || audited_ == &candidate) return;
  audited_ = &candidate;
  seed_ = fresh_seed(setup_);
  begin_ = now();
  setup_.auditor->start(candidate.file(), seed_);
}

bool Audits::await(double seconds) {
  const std::optional<Audit> audit = is_under_way() ? setup_.auditor->await(seconds) : std::nullopt;
  if (!audit) return false;
  Candidate& candidate = *std::exchange(audited_, nullptr);
  if (begin_) seconds_ = seconds_since(*begin_);
  verdicts_[&candidate] = audit->verdict;
  if (!audit->counts.empty())
    candidate.design->counted = {.setting = candidate.setting, .launches = audit->counts};
  setup_.journal.add(check_record(candidate, "emulator", seed_, audit->verdict));
  if (audit->verdict.outcome == Outcome::Fail) refute_design(candidate, failure_of(audit->verdict));
  return true;
}

// The GPU cannot see this fault, so it would pass the same code at every other setting too.
void Audits::refute_design(const Candidate& audited, const Failure& failure) {
  setup_.listener.note(
      fmt::format("the emulator refutes {} ({}): {}", describe(audited), failure.reason, failure.detail));
  for (const auto& [setting, sibling] : audited.design->candidates) {
    const bool is_cleared = has_verdict(sibling) && verdicts_.at(sibling).passed();
    if (sibling->passed() && sibling->twin == nullptr && !is_cleared) catalog_.refute(*sibling, failure);
  }
}

std::string Audits::words_for(const Candidate& candidate) const {
  if (setup_.auditor == nullptr) return "";
  if (const auto found = verdicts_.find(&candidate); found != verdicts_.end())
    return found->second.passed() ? fmt::format("; the emulator passed it too ({})", found->second.detail)
                                  : "; the emulator could not tell";
  const bool has_cleared_sibling = std::ranges::any_of(verdicts_, [&](const auto& audit) {
    return audit.first->design == candidate.design && audit.second.passed();
  });
  return has_cleared_sibling ? "; the emulator passed it only at other knob values"
                             : "; the emulator had no time for it";
}

uint64_t fresh_seed(const SearchSetup& setup) {
  return setup.seed + static_cast<uint64_t>(setup.journal.check_count());
}

CheckRecord check_record(const Candidate& candidate, std::string judge, uint64_t seed,
                         const Verdict& verdict) {
  return {.candidate = candidate.id,
          .judge = std::move(judge),
          .seed = seed,
          .outcome = outcome_name(verdict.outcome),
          .detail = verdict.detail};
}

}  // namespace stoker
