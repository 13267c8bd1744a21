#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "search/catalog.h"
#include "search/jobs.h"
#include "verify/verdict.h"

namespace stoker {

// What the compiler said of a program.
struct CompilerReport {
  std::map<std::string, KernelResources> resources;
  std::string log;
};

struct Build {
  Candidate* candidate = nullptr;
  std::shared_ptr<const Program> program;  // null if it cannot run
  std::string fingerprint;                 // of the binary and its launches
  Failure failure;                         // why there is no program
  CompilerReport report;
};

// Compiles candidates on threads of its own while the device works.
class Builder {
 public:
  // `in_order` hands builds back as they were submitted, so that a run can be repeated; a slow compile then
  // holds up those behind it.
  Builder(const Graph& graph, DeviceInfo device, Compiler& compiler, bool in_order);

  void submit(Candidate& candidate);

  // Nothing if no build is ready within that time.
  std::optional<Build> take(double wait_seconds);

  // Starts no more of the builds that were submitted.
  void stop() { jobs_.cancel(); }

  // Holds on to the program for as long as its candidate is among the catalog's leaders.
  void keep(const Build& build, const Catalog& catalog);

  // The kept program, or a new build.
  Build fetch(Candidate& candidate) const;

 private:
  using Numbered = std::pair<int64_t, Build>;

  Build build(Candidate* candidate, const KernelFile& file) const;

  const Graph& graph_;
  DeviceInfo device_;
  Compiler& compiler_;
  bool in_order_;
  int64_t submitted_ = 0;
  int64_t taken_ = 0;
  std::map<int64_t, Build> ready_;
  std::map<const Candidate*, Build> kept_;
  Jobs<Numbered> jobs_;  // last, so that its threads end before what they use
};

// What the catalog records of a verdict that is not a pass.
Failure failure_of(const Verdict& verdict);

}  // namespace stoker
