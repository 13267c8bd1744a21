#pragma once

#include <map>
#include <memory>
#include <string>

#include "search/bandit.h"
#include "search/builder.h"
#include "search/courier.h"

namespace stoker {

// Chains whose steps are a model's proposals. A proposal is repaired, and the knob chains tune it briefly,
// before its chain accepts or refuses it. All its state comes back from the ledger.
class Rewriter {
 public:
  Rewriter(const ModelSetup& setup, Catalog& catalog, const Builder& builder, Ledger& ledger,
           Listener& listener, uint64_t seed);

  // Takes the replies that have come, and judges those that are tuned. Proposes at most `room` candidates.
  void read_replies(int64_t room);

  // Sends requests until the wanted number are open, or their replies would fill `room`.
  void ask(int64_t room);

  // Judges the replies as they stand, and ends the requests to servers or writes those of a batch.
  void conclude(int64_t room);

  // How many new candidates the knob chains must leave to the model, out of a run of that many. They would
  // otherwise use them all up before its first reply.
  int64_t claim(int64_t candidates) const;

  // Whether a reply's kernel has yet to be compiled and checked.
  bool is_screening() const;

  // Why the model is no longer asked; empty while it is.
  const std::string& failure() const { return failure_; }
  bool is_spent() const { return !failure_.empty() && ledger_.totals().waiting == 0; }

 private:
  struct Lineage {
    Design* current = nullptr;
    int requests_without_gain = 0;
    const Exchange* last = nullptr;  // that has been judged
  };
  struct Draft {
    RequestRecord request;
    Prompt prompt;
  };

  void read(Exchange& exchange);
  void judge(Exchange& exchange, Design& design);
  void reconsider(Exchange& exchange);
  void settle(Exchange& exchange, Fate fate);
  void follow_request(const RequestRecord& request);
  void follow_fate(const Exchange& exchange);

  std::optional<Draft> draft_repair();
  Draft draft_step();
  int64_t free_lineage() const;
  const Candidate* parent_for(int64_t lineage);
  const Candidate* partner_for(const Candidate& parent) const;
  Arm choose(const Candidate* parent, const Candidate* partner) const;
  bool send(Draft draft);
  void give_up(const std::string& cause);

  const ModelSetup& setup_;
  Catalog& catalog_;
  const Builder& builder_;
  Ledger& ledger_;
  Listener& listener_;
  Random random_;
  std::map<int64_t, Lineage> lineages_;
  int unusable_ = 0;  // replies in a row
  int64_t too_dear_while_waiting_ =
      -1;  // the number of requests under way when one last did not fit the limits
  std::string failure_;
  std::unique_ptr<Courier> courier_;
};

}  // namespace stoker
