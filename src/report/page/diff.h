#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace stoker {

// The marks are those of a unified diff.
enum class Change : char { Kept = ' ', Removed = '-', Added = '+', Skipped = '@' };

struct DiffLine {
  Change change = Change::Kept;
  std::string text;  // for Skipped, empty

  bool operator==(const DiffLine& other) const = default;
};

// Time and memory grow with the square of the number of edits.
inline constexpr int kMostDiffEdits = 1000;

// Every line of both texts, with the fewest edits that turn one into the other. Beyond kMostDiffEdits, all
// between their common start and end is replaced.
std::vector<DiffLine> diff_lines(std::string_view before, std::string_view after);

// Puts one Skipped line in place of each run of lines that are more than `context` away from any edit.
std::vector<DiffLine> near_edits(const std::vector<DiffLine>& lines, size_t context);

}  // namespace stoker
