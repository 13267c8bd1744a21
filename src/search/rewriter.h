#pragma once

#include <optional>
#include <string>
#include <vector>

#include "search/briefing.h"
#include "search/jobs.h"
#include "search/listener.h"

namespace stoker {

// Chains whose steps are a model's rewrites. A rewrite is repaired, and the knob chains tune it briefly,
// before its chain accepts or refuses it.
class Rewriter {
 public:
  // Each lineage has one request in flight at most. Replies that the journal holds unread are read first.
  Rewriter(Model& model, Briefing briefing, int lineages, Catalog& catalog, Journal& journal,
           Listener& listener, uint64_t seed);

  // Takes the replies that have come, judges the rewrites that are ready, and asks for more. Proposes at most
  // `room` new candidates.
  void advance(int64_t room);

  // Ends the requests in flight. Replies that have come stay in the journal, unread.
  void stop();

  // How many new candidates the knob chains must leave to the model, out of a run of that many. They would
  // otherwise use them all up before its first reply.
  int64_t claim(int64_t candidates) const;

  // Why the model is no longer asked; empty while it is.
  const std::string& failure() const { return failure_; }
  const ReplyTotals& totals() const { return totals_; }

 private:
  struct Lineage {
    Design* current = nullptr;
    bool asking = false;
    std::optional<ReplyRecord> reply;  // stored, and yet to be read
    Design* proposal = nullptr;        // being screened or tuned
    std::optional<Refusal> refusal;    // to be repaired
    RowId parent = 0;                  // the candidate that the next repair descends from
    int repairs = 0;                   // of the present idea
    int rewrites_without_gain = 0;
    std::string afterword;
  };
  struct Answered {
    size_t lineage = 0;
    ReplyRecord record;  // stored, unless there is a failure
    std::optional<ModelFailure> failure;
  };

  int64_t awaited() const;
  void take(Answered answered);
  void take_failure(const ModelFailure& failure);
  void read(Lineage& lineage, const ReplyRecord& reply);
  void discard(const ReplyRecord& reply, const std::string& problem);
  void judge(Lineage& lineage);
  void ask(size_t index);
  void give_up(const std::string& cause);

  Model& model_;
  Briefing briefing_;
  Catalog& catalog_;
  Journal& journal_;
  Listener& listener_;
  Random random_;
  std::vector<Lineage> lineages_;
  std::vector<ReplyRecord> unread_;  // from before this process
  ReplyTotals totals_;
  size_t turn_ = 0;
  bool has_answered_ = false;
  int failures_ = 0;  // in a row
  int unusable_ = 0;  // in a row
  Instant quiet_until_ = now();
  std::string failure_;
  Jobs<Answered> jobs_;  // last, so that its threads end before what they use
};

}  // namespace stoker
