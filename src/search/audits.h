#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/clock.h"
#include "search/setup.h"

namespace stoker {

// The emulator's audits of champions, one at a time, and what came of them. With no auditor, there are none.
class Audits {
 public:
  Audits(const SearchSetup& setup, Catalog& catalog) : setup_(setup), catalog_(catalog) {}

  // In place of any other, unless it has had its audit.
  void start(Candidate& candidate);
  bool is_under_way() const { return audited_ != nullptr; }
  bool has_verdict(const Candidate* candidate) const { return verdicts_.contains(candidate); }

  // Whether the audit ended within that time. The catalog learns of a refutation.
  bool await(double seconds);

  // Nobody will look for a while, so the audit under way will not show how long one takes.
  void pause() { begin_.reset(); }

  // How long one should take.
  double seconds() const { return setup_.auditor == nullptr ? 0 : seconds_; }

  // To follow the account of the candidate's full check.
  std::string words_for(const Candidate& candidate) const;

 private:
  void refute_design(const Candidate& audited, const Failure& failure);

  const SearchSetup& setup_;
  Catalog& catalog_;
  std::map<const Candidate*, Verdict> verdicts_;
  Candidate* audited_ = nullptr;  // at present
  uint64_t seed_ = 0;
  std::optional<Instant> begin_;
  double seconds_ = 4;  // a guess, until one has ended
};

// The seed for the run's next full check. None is used twice, so the search cannot select for kernels that
// suit one.
uint64_t fresh_seed(const SearchSetup& setup);

CheckRecord check_record(const Candidate& candidate, std::string judge, uint64_t seed,
                         const Verdict& verdict);

}  // namespace stoker
