#include "mutation/trial.h"

#include <fmt/core.h>

#include <cmath>
#include <set>

#include "base/hash.h"
#include "base/text.h"
#include "worker/build_program.h"

namespace stoker::mutation {
namespace {

constexpr uint64_t kSeed = 1;

// Of the instructions, without the notes that tie them to the source's lines and columns.
std::string digest_of(const Program& program) {
  std::string text;
  for (const std::string& line : split(program.binary.image, '\n')) {
    const std::string_view words = trim(line);
    if (words.starts_with(".section")) break;
    if (!words.empty() && !words.starts_with(".loc\t") && !words.starts_with(".loc ") &&
        !words.starts_with("//"))
      text += line + "\n";
  }
  return content_hash(text);
}

Program build_right_kernel(const Subject& subject, const Graph& graph, const Judges& judges,
                           Compiler& compiler) {
  std::variant<Program, Verdict> built = build_program(subject.file, graph, judges.device(), compiler);
  if (const auto* refusal = std::get_if<Verdict>(&built)) throw UserError(refusal->detail);
  return std::get<Program>(std::move(built));
}

// The digest, the reason and the usual check's two results; or one empty part if it does not compile.
Message judge(const KernelFile& file, const Graph& graph, Judges& judges, Compiler& compiler,
              const std::set<std::string>& seen) {
  const std::variant<Program, Verdict> built = build_program(file, graph, judges.device(), compiler);
  const auto* program = std::get_if<Program>(&built);
  if (program == nullptr) return {""};
  const std::string digest = digest_of(*program);
  if (seen.contains(digest)) return {digest, ""};
  const Verdict verdict = judges.check(*program, kSeed);
  const UsualResult usual =
      verdict.reason == Reason::Timeout ? UsualResult{Usual::Refuses} : judges.check_as_usual(*program);
  return {digest, std::string(verdict.reason ? reason_name(*verdict.reason) : ""),
          std::to_string(static_cast<int>(usual.usual)), fmt::format("{}", usual.squares)};
}

double error_ratio(double squares, double right_squares) {
  return squares == right_squares ? 1 : std::sqrt(squares / right_squares);
}

}  // namespace

void try_mutants(const Subject& subject, int count, Compiler& compiler, const DiskCache& memory,
                 Findings& findings) {
  const Spec spec = trace_spec(subject.spec);
  Judges judges(spec.graph);
  const Program right = build_right_kernel(subject, spec.graph, judges, compiler);
  if (const Verdict verdict = judges.check(right, kSeed); !verdict.passed())
    throw UserError(fmt::format("{} is not right: {}", subject.name, verdict.detail));
  const UsualResult baseline = judges.check_as_usual(right);
  if (baseline.usual != Usual::Passes)
    throw UserError(fmt::format("the usual check refuses {} itself", subject.name));

  std::set<std::string> seen{digest_of(right)};
  for (const Mutant& mutant : make_mutants(subject.file, spec.graph, kSeed)) {
    if (std::ssize(seen) > count) break;
    KernelFile file = subject.file;
    file.code = mutant.code;
    const Message key{format_kernel_file(file), spec.graph_json};
    Message answer = memory.find(key).value_or(Message());
    if (answer.empty()) {
      answer = judge(file, spec.graph, judges, compiler, seen);
      if (answer.size() == 1 || !answer[1].empty()) memory.store(key, answer);
    }
    if (answer.size() == 1)
      ++findings.not_compiled;
    else if (!seen.insert(answer[0]).second)
      ++findings.same_ptx;
    else
      findings.faults.push_back({subject.name + ":" + mutant.name, mutant.kind, answer[1],
                                 static_cast<Usual>(std::stoi(answer[2])),
                                 error_ratio(std::stod(answer[3]), baseline.squares)});
  }
}

std::vector<std::string> try_seeds(const Subject& subject, int count, Compiler& compiler) {
  const Graph graph = trace_spec(subject.spec).graph;
  Judges judges(graph);
  const Program right = build_right_kernel(subject, graph, judges, compiler);
  std::vector<std::string> refusals;
  for (int seed = 1; seed <= count; ++seed)
    if (const Verdict verdict = judges.check(right, seed); !verdict.passed())
      refusals.push_back(verdict.detail);
  return refusals;
}

}  // namespace stoker::mutation
