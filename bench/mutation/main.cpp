// stoker-mutation: measures what share of seeded faults the checker refuses. See docs/catch-rate.md.

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

#include "base/clock.h"
#include "base/text.h"
#include "compile/compilers.h"
#include "mutation/score.h"

namespace stoker::mutation {
namespace {

constexpr const char* kUsage =
    "usage: stoker-mutation faults|seeds [--count N] [--only SUBJECT]... [--resume DIR]\n"
    "  faults    seeds N faults into each right kernel (60), and checks them\n"
    "  seeds     checks each right kernel with N seeds (100)\n"
    "  --resume  keeps refusals in DIR, so that a rerun checks only the survivors";

constexpr int64_t kMemoryBytes = int64_t{1} << 30;

struct Options {
  bool seeds = false;
  int count = 0;
  std::vector<std::string> only;
  Path resume;
};

Options parse_options(const std::vector<std::string>& words) {
  if (words.size() % 2 == 0 || (words[0] != "faults" && words[0] != "seeds")) throw UserError(kUsage);
  Options options{.seeds = words[0] == "seeds", .count = words[0] == "seeds" ? 100 : 60};
  for (size_t i = 1; i < words.size(); i += 2) {
    const int64_t number = parse_integer(words[i + 1]).value_or(0);
    if (words[i] == "--only")
      options.only.push_back(words[i + 1]);
    else if (words[i] == "--resume")
      options.resume = words[i + 1];
    else if (words[i] == "--count" && number > 0 && std::in_range<int>(number))
      options.count = static_cast<int>(number);
    else
      throw UserError(kUsage);
  }
  return options;
}

std::vector<Subject> chosen_subjects(const Options& options) {
  std::vector<Subject> subjects = read_subjects(Path(STOKER_MUTATION_FOLDER) / "subjects.txt");
  for (const std::string& name : options.only)
    if (std::ranges::count(subjects, name, &Subject::name) == 0)
      throw UserError(fmt::format("--only: subjects.txt has no '{}'", name));
  if (!options.only.empty())
    std::erase_if(subjects,
                  [&](const Subject& one) { return std::ranges::count(options.only, one.name) == 0; });
  return subjects;
}

bool run(const Options& options) {
  const std::vector<Subject> subjects = chosen_subjects(options);
  const std::unique_ptr<Compiler> compiler = make_compiler_pool(
      {.processes = 1,
       .worker = {{(executable_path().parent_path() / "stoker").string(), "compile-worker"}}});
  const DiskCache memory(options.resume, kMemoryBytes);
  Findings findings;
  size_t refusals = 0;
  for (const Subject& subject : subjects) {
    const Instant start = now();
    if (options.seeds) {
      for (const std::string& detail : try_seeds(subject, options.count, *compiler)) {
        fmt::print("{} was refused: {}\n", subject.name, detail);
        ++refusals;
      }
    } else {
      try_mutants(subject, options.count, *compiler, memory, findings);
    }
    fmt::print(stderr, "{}: {:.0f} s\n", subject.name, seconds_since(start));
  }
  if (options.seeds) {
    fmt::print("{} of {} checks of right kernels refused them.\n", refusals, subjects.size() * options.count);
    return refusals == 0;
  }
  const Score result = score(findings, read_harmless(Path(STOKER_MUTATION_FOLDER) / "harmless.txt"));
  fmt::print("{}", result.text);
  return result.good;
}

}  // namespace
}  // namespace stoker::mutation

int main(int argc, char** argv) {
  try {
    return stoker::mutation::run(stoker::mutation::parse_options({argv + 1, argv + argc})) ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
}
