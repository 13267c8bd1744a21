#include "search/builder.h"

#include <algorithm>

#include "base/hash.h"
#include "base/text.h"
#include "worker/build_program.h"
#include "worker/protocol.h"

namespace stoker {
namespace {

constexpr size_t kKeptPrograms = 48;
constexpr size_t kMaxDetailBytes = 8000;  // a compiler's first errors; the rest mostly follow from them

// Equal for programs that a worker could not tell apart but for their messages.
std::string fingerprint_of(Program program) {
  for (auto& step : program.launches.steps) std::visit([](auto& kind) { kind.line = 0; }, step);
  return content_hash(join(protocol::encode(protocol::Check{.program = std::move(program)}), ""));
}

// Keeps the report of the compile that passes through it.
class ReportingCompiler : public Compiler {
 public:
  ReportingCompiler(Compiler& compiler, CompilerReport& report) : compiler_(compiler), report_(report) {}

  Compiled compile(const CompileRequest& request) override {
    Compiled compiled = compiler_.compile(request);
    report_ = {.resources = compiled.resources, .log = compiled.log.substr(0, kMaxDetailBytes)};
    return compiled;
  }
  int parallelism() const override { return compiler_.parallelism(); }

 private:
  Compiler& compiler_;
  CompilerReport& report_;
};

}  // namespace

Builder::Builder(const Graph& graph, DeviceInfo device, Compiler& compiler, bool in_order)
    : graph_(graph),
      device_(std::move(device)),
      compiler_(compiler),
      in_order_(in_order),
      jobs_(compiler.parallelism()) {}

void Builder::submit(Candidate& candidate) {
  jobs_.submit([this, &candidate, number = submitted_++, file = candidate.file()](const std::stop_token&) {
    return Numbered(number, build(&candidate, file));
  });
}

std::optional<Build> Builder::take(double wait_seconds) {
  while (ready_.empty() || (in_order_ && !ready_.contains(taken_))) {
    std::optional<Numbered> finished = jobs_.take(wait_seconds);
    if (!finished) return std::nullopt;
    ready_.insert(*std::move(finished));
  }
  ++taken_;
  return std::move(ready_.extract(ready_.begin()).mapped());
}

void Builder::keep(const Build& build, const Catalog& catalog) {
  kept_[build.candidate] = build;
  const std::vector<Candidate*> leaders = catalog.contenders(kKeptPrograms);
  std::erase_if(kept_, [&](const auto& entry) { return std::ranges::count(leaders, entry.first) == 0; });
}

Build Builder::fetch(Candidate& candidate) const {
  const auto found = kept_.find(&candidate);
  return found == kept_.end() ? build(&candidate, candidate.file()) : found->second;
}

// Runs on any thread, and so does not look into the candidate.
Build Builder::build(Candidate* candidate, const KernelFile& file) const {
  std::variant<Program, Verdict> built;
  CompilerReport report;
  try {
    ReportingCompiler compiler(compiler_, report);
    built = build_program(file, graph_, device_, compiler);
  } catch (const UserError& error) {
    built = Verdict{Outcome::Fail, Reason::LaunchError, error.what()};  // such as a grid of 0 at these knobs
  }
  if (const auto* verdict = std::get_if<Verdict>(&built))
    return {.candidate = candidate, .failure = failure_of(*verdict)};
  const auto program = std::make_shared<const Program>(std::get<Program>(std::move(built)));
  return {.candidate = candidate,
          .program = program,
          .fingerprint = fingerprint_of(*program),
          .report = std::move(report)};
}

Failure failure_of(const Verdict& verdict) {
  return {.reason = std::string(reason_name(verdict.reason.value_or(Reason::Unsupported))),
          .detail = verdict.detail.substr(0, kMaxDetailBytes)};
}

}  // namespace stoker
