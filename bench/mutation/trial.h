#pragma once

// One subject's part of the benchmark.

#include "compile/disk_cache.h"
#include "mutation/judges.h"
#include "mutation/lists.h"
#include "mutation/mutants.h"

namespace stoker::mutation {

struct Finding {
  std::string name;  // "SUBJECT:" and the mutant's name
  Kind kind = Kind::Bounds;
  std::string reason;  // as in `stoker check --json`; empty if it passed
  Usual usual = Usual::Passes;
  double error = 0;  // root mean square on the usual trials, over the right kernel's
};

struct Findings {
  std::vector<Finding> faults;
  int not_compiled = 0;
  int same_ptx = 0;  // as the right kernel's, or an earlier mutant's
};

// Adds the findings on `count` mutants, or on as many as there are. A refusal that `memory` holds is not
// repeated. Throws UserError if either check refuses the subject itself.
void try_mutants(const Subject& subject, int count, Compiler& compiler, const DiskCache& memory,
                 Findings& findings);

// What was said with each of the seeds 1 to `count` that refused the subject.
std::vector<std::string> try_seeds(const Subject& subject, int count, Compiler& compiler);

}  // namespace stoker::mutation
