#pragma once

#include <map>
#include <set>
#include <stop_token>
#include <vector>

#include "base/clock.h"
#include "search/builder.h"
#include "search/search.h"

namespace stoker {

// The one path to the output file. A candidate becomes the champion only through a full check and, where
// there is a champion already, a careful timing beside it.
class Referee {
 public:
  Referee(const SearchSetup& setup, Catalog& catalog, const Builder& builder);

  // Runs the full check, unless this process has already. The catalog learns of a refutation.
  bool verify(Candidate& candidate);

  // Holds one match if one is due: for the first champion, or for a candidate that seems faster.
  // Returns whether it did.
  bool hold_match();

  // Takes the verdict of an audit that has ended, and starts the champion's if it is due. Does not wait.
  void tend_audit();

  struct Deadlines {
    Instant timings;
    Instant audit;
  };

  // Times the leaders in rounds until one is left or the deadline nears, times the champion afresh, and waits
  // for its audit.
  void play_off(const Deadlines& deadlines, const std::stop_token& stop);

  // How long an audit should take; 0 with no auditor.
  double audit_seconds() const { return auditor_ == nullptr ? 0 : audit_seconds_; }

  // How long a whole play-off should take, by the checks and timings so far.
  double play_off_seconds() const;

  const Candidate* champion() const { return champions_.empty() ? nullptr : champions_.back().candidate; }

 private:
  struct Entry {
    Candidate* candidate = nullptr;
    Timing timing;
  };
  struct Heat {
    Timing champion;
    std::vector<Entry> others;  // those that passed
  };

  Candidate* first_nominee() const;
  Candidate* challenger() const;
  void crown_first(Candidate& nominee);
  void challenge(Candidate& challenger);
  void crown(Candidate& candidate);
  void publish();
  void dethrone(const Verdict& verdict);
  void fall_back();
  void refute(Candidate& candidate, const Failure& failure);

  Heat race(const std::vector<Candidate*>& others);
  std::vector<Candidate*> leaders() const;
  std::vector<Candidate*> narrow(std::vector<Candidate*> field, Instant deadline,
                                 const std::stop_token& stop);
  bool hold_final(const std::vector<Candidate*>& finalists);
  bool time_afresh();

  void start_audit();
  void take_audit(const Audit& audit);
  bool finish_audit(Instant deadline, const std::stop_token& stop);
  std::string audit_words() const;

  Catalog& catalog_;
  Journal& journal_;
  const Builder& builder_;
  Judge& judge_;
  Evaluator& evaluator_;
  Listener& listener_;
  Auditor* auditor_;
  uint64_t seed_;

  std::vector<Build> champions_;                     // the present one last
  std::map<const Candidate*, std::string> checked_;  // and how
  std::set<const Candidate*> beaten_;                // by the present champion
  Candidate* start_ = nullptr;
  Candidate* resumed_ = nullptr;  // the champion when the run last stopped
  double start_us_ = 0;

  Instant last_match_ = now();  // its end
  double match_seconds_ = 0;
  double check_seconds_ = 0;
  double timing_seconds_ = 0;  // for one kernel, carefully

  std::map<const Candidate*, Verdict> audits_;
  Candidate* audited_ = nullptr;  // at present
  uint64_t audit_seed_ = 0;
  Instant audit_begin_ = now();
  double audit_seconds_ = 4;  // a guess, until one has ended
};

}  // namespace stoker
