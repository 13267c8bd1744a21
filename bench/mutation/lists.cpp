#include "mutation/lists.h"

#include "base/text.h"

namespace stoker::mutation {

std::vector<Subject> read_subjects(const Path& path) {
  std::vector<Subject> subjects;
  int number = 0;
  for (const std::string& line : split(read_text_file(path), '\n')) {
    ++number;
    std::vector<std::string> words = split(line, ' ');
    std::erase(words, "");
    if (words.empty() || words[0].starts_with('#')) continue;
    if (words.size() < 3) throw error_at(path, number, "expected NAME KERNEL SPEC DIM=N...");
    SpecRequest spec{.path = path.parent_path() / words[2]};
    for (size_t i = 3; i < words.size(); ++i) {
      const std::vector<std::string> sides = split(words[i], '=');
      const std::optional<int64_t> value = sides.size() == 2 ? parse_integer(sides[1]) : std::nullopt;
      if (!value) throw error_at(path, number, "expected DIM=N, not " + words[i]);
      spec.dims[sides[0]] = *value;
    }
    subjects.push_back(
        {words[0], parse_kernel_file(read_text_file(path.parent_path() / words[1]), words[0]), spec});
  }
  return subjects;
}

std::vector<std::string> read_harmless(const Path& path) {
  std::vector<std::string> names;
  for (const std::string& line : split(read_text_file(path), '\n'))
    if (line.starts_with(' ')) names.emplace_back(trim(line));
  return names;
}

}  // namespace stoker::mutation
