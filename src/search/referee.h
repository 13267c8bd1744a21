#pragma once

#include <map>
#include <set>
#include <stop_token>
#include <vector>

#include "base/clock.h"
#include "search/audits.h"
#include "search/screener.h"

namespace stoker {

// The one path to the output file. A candidate becomes the champion only through a full check and, where
// there is a champion already, a careful timing beside it.
class Referee {
 public:
  Referee(const SearchSetup& setup, Catalog& catalog, const Builder& builder, CardScales& scales);

  // Runs the full check, unless this process has already. The catalog learns of a refutation.
  bool verify(Candidate& candidate);

  // Holds one match if one is due: for the first champion, or for a candidate that seems faster.
  // Returns whether it did.
  bool hold_match();

  // Takes the verdict of an audit that has ended, and starts the champion's if it is due. Does not wait.
  void tend_audit();

  // Takes up a wrong result of the incumbent that was seen elsewhere.
  void depose(Candidate& incumbent, const Verdict& verdict);

  // Other searches will have the cards for a while.
  void pause() { audits_.pause(); }

  struct Deadlines {
    Instant timings;
    Instant audit;
  };

  // Times the leaders in rounds until one is left or the deadline nears, times the champion afresh, and waits
  // for its audit.
  void play_off(const Deadlines& deadlines, const std::stop_token& stop);

  // How long an audit should take; 0 with no auditor.
  double audit_seconds() const { return audits_.seconds(); }

  // How long a whole play-off should take, by the checks and timings so far.
  double play_off_seconds() const;

  const Candidate* champion() const { return champions_.empty() ? nullptr : champions_.back().candidate; }
  std::optional<double> champion_us() const;  // as measured, on whichever card
  std::optional<Incumbent> incumbent() const;

 private:
  struct Entry {
    Candidate* candidate = nullptr;
    Timing timing;
  };
  struct Heat {
    Timing champion;
    std::vector<Entry> others;  // those that passed
  };

  struct Measurement {
    double time_us = 0;
    std::string card;
  };

  Candidate* first_nominee() const;
  Candidate* challenger() const;
  void crown_first(Candidate& nominee);
  void challenge(Candidate& challenger);
  void crown(Candidate& candidate);
  void publish();
  void fall_back();
  void refute(Candidate& candidate, const Failure& failure);

  Heat race(const std::vector<Candidate*>& others);
  void record(const std::vector<Build>& builds, const std::vector<Timing>& timings, const std::string& card);
  Measurement measurement_of(const Candidate& candidate) const;
  std::vector<Candidate*> leaders() const;
  std::vector<Candidate*> narrow(std::vector<Candidate*> field, Instant deadline,
                                 const std::stop_token& stop);
  bool hold_final(const std::vector<Candidate*>& finalists);
  bool time_afresh();

  void take_audit(double wait_seconds);
  bool finish_audit(Instant deadline, const std::stop_token& stop);

  const SearchSetup& setup_;
  Catalog& catalog_;
  const Builder& builder_;
  CardScales& scales_;
  Audits audits_;

  std::vector<Build> champions_;                      // the present one last
  std::map<const Candidate*, std::string> checked_;   // and how
  std::set<const Candidate*> beaten_;                 // by the present champion
  std::map<const Candidate*, Measurement> measured_;  // the latest careful timing of each
  Candidate* start_ = nullptr;
  Candidate* resumed_ = nullptr;  // the champion when the run last stopped
  double start_us_ = 0;

  Instant last_match_ = now();  // its end
  double match_seconds_ = 0;
  double check_seconds_ = 0;
  double timing_seconds_ = 0;  // for one kernel, carefully
};

}  // namespace stoker
