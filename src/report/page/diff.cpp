#include "report/page/diff.h"

#include <algorithm>
#include <optional>
#include <span>

#include "base/text.h"

namespace stoker {
namespace {

using Lines = std::span<const std::string>;

std::vector<std::string> lines_of(std::string_view text) {
  std::vector<std::string> lines = split(text, '\n');
  if (lines.back().empty()) lines.pop_back();
  return lines;
}

// Myers' greedy search. After d edits, of which i are removals, a path lies on the diagonal 2i - d;
// reach[d][i] is the most lines of `before` that such a path has consumed.
class EditSearch {
 public:
  EditSearch(Lines before, Lines after) : before_(before), after_(after) {}

  std::optional<std::vector<Change>> shortest() {
    for (int edits = 0; edits <= kMostDiffEdits; ++edits) {
      reach_.emplace_back(edits + 1);
      for (int removals = 0; removals <= edits; ++removals) {
        int old_line = start(edits, removals);
        int new_line = old_line - (2 * removals - edits);
        for (; old_line < std::ssize(before_) && new_line < std::ssize(after_) &&
               before_[old_line] == after_[new_line];
             ++new_line)
          ++old_line;
        reach_[edits][removals] = old_line;
        if (old_line == std::ssize(before_) && new_line == std::ssize(after_)) return trace(edits, removals);
      }
    }
    return std::nullopt;
  }

 private:
  bool ends_by_adding(int edits, int removals) const {
    const std::vector<int>& earlier = reach_[edits - 1];
    return removals == 0 || (removals < edits && earlier[removals - 1] < earlier[removals]);
  }

  // Where the path stands just after its last edit.
  int start(int edits, int removals) const {
    if (edits == 0) return 0;
    return ends_by_adding(edits, removals) ? reach_[edits - 1][removals]
                                           : reach_[edits - 1][removals - 1] + 1;
  }

  std::vector<Change> trace(int edits, int removals) const {
    std::vector<Change> changes;
    for (; edits >= 0; --edits) {
      changes.insert(changes.end(), reach_[edits][removals] - start(edits, removals), Change::Kept);
      if (edits == 0) break;
      changes.push_back(ends_by_adding(edits, removals) ? Change::Added : Change::Removed);
      if (changes.back() == Change::Removed) --removals;
    }
    std::ranges::reverse(changes);
    return changes;
  }

  Lines before_;
  Lines after_;
  std::vector<std::vector<int>> reach_;
};

std::vector<Change> replacement(Lines before, Lines after) {
  const size_t head = std::ranges::mismatch(before, after).in1 - before.begin();
  const size_t tail =
      std::mismatch(before.rbegin(), before.rend() - head, after.rbegin(), after.rend() - head).first -
      before.rbegin();
  std::vector<Change> changes(before.size() + after.size() - head - tail, Change::Kept);
  std::fill(changes.begin() + head, changes.begin() + (before.size() - tail), Change::Removed);
  std::fill(changes.begin() + (before.size() - tail), changes.end() - tail, Change::Added);
  return changes;
}

}  // namespace

std::vector<DiffLine> diff_lines(std::string_view before, std::string_view after) {
  const std::vector<std::string> old_lines = lines_of(before);
  const std::vector<std::string> new_lines = lines_of(after);
  const std::optional<std::vector<Change>> shortest = EditSearch(old_lines, new_lines).shortest();

  std::vector<DiffLine> lines;
  auto old_line = old_lines.begin();
  auto new_line = new_lines.begin();
  for (const Change change : shortest ? *shortest : replacement(old_lines, new_lines)) {
    lines.push_back({change, change == Change::Added ? *new_line : *old_line});
    if (change != Change::Added) ++old_line;
    if (change != Change::Removed) ++new_line;
  }
  return lines;
}

std::vector<DiffLine> near_edits(const std::vector<DiffLine>& lines, size_t context) {
  const auto is_edit = [](const DiffLine& line) { return line.change != Change::Kept; };
  std::vector<DiffLine> shown;
  for (size_t i = 0; i < lines.size(); ++i) {
    const auto first = lines.begin() + (i - std::min(i, context));
    const auto last = lines.begin() + std::min(lines.size(), i + context + 1);
    if (std::any_of(first, last, is_edit))
      shown.push_back(lines[i]);
    else if (shown.empty() || shown.back().change != Change::Skipped)
      shown.push_back({Change::Skipped});
  }
  return shown;
}

}  // namespace stoker
