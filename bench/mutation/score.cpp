#include "mutation/score.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace stoker::mutation {
namespace {

struct Row {
  int faults = 0;
  int refused = 0;
  int usual_refuses = 0;
  int usual_stopped = 0;

  void add(const Finding& finding) {
    ++faults;
    refused += finding.reason.empty() ? 0 : 1;
    usual_refuses += finding.usual == Usual::Refuses ? 1 : 0;
    usual_stopped += finding.usual == Usual::Stopped ? 1 : 0;
  }

  std::string text(std::string_view name) const {
    const auto share = [&](int count) { return 100.0 * count / std::max(faults, 1); };
    return fmt::format("| {} | {} | {} ({:.1f}%) | {:.1f}% to {:.1f}% |\n", name, faults, refused,
                       share(refused), share(usual_refuses), share(usual_refuses + usual_stopped));
  }
};

std::string error_text(const Finding& finding) {
  return finding.error == 1 ? "the same error" : fmt::format("{:.2f} times the error", finding.error);
}

}  // namespace

Score score(const Findings& findings, const std::vector<std::string>& harmless) {
  Row all;
  std::array<Row, kKindNames.size()> rows;
  std::map<std::string, int> reasons;
  int excused = 0;
  std::string missed;
  std::string disputed;
  for (const Finding& finding : findings.faults) {
    if (std::ranges::count(harmless, finding.name) > 0) {
      if (finding.reason.empty()) {
        ++excused;
        continue;
      }
      disputed += fmt::format("listed as harmless, but refused ({}): {}\n", finding.reason, finding.name);
    }
    all.add(finding);
    rows.at(static_cast<size_t>(finding.kind)).add(finding);
    if (finding.reason.empty())
      missed += fmt::format("missed: {} ({})\n", finding.name, error_text(finding));
    else
      ++reasons[finding.reason];
  }

  std::string text = "| kind | faults | stoker refuses | the usual check refuses |\n|---|---|---|---|\n";
  for (size_t k = 0; k < rows.size(); ++k) text += rows.at(k).text(kKindNames.at(k));
  text += all.text("all") + "\nReasons:";
  for (const auto& [reason, count] : reasons) text += fmt::format(" {} {};", reason, count);
  text += fmt::format("\nLeft out: {} do not compile, {} repeat a PTX, {} are harmless.\n",
                      findings.not_compiled, findings.same_ptx, excused);
  return {text + missed + disputed,
          all.faults > 0 && 100 * all.refused >= 99 * all.faults && disputed.empty()};
}

}  // namespace stoker::mutation
