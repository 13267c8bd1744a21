// Files that users have stored must go on passing. tests/data/tuned/README.md says what to do on a failure.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "base/hash.h"
#include "base/text.h"
#include "kernel/export.h"
#include "kernel/fixtures.h"
#include "kernel/word_lists.h"
#include "spec/trace.h"

namespace stoker {
namespace {

Path folder_of(int version) { return Path("tests/data/tuned") / std::to_string(version); }

TEST(StoredFiles, EachVersionStillWritesWhatItWrote) {
  for (int version = 1; version <= kHostCodeVersion; ++version) {
    for (const char* name : {"add.cu", "every_feature.cu", "every_type.cu"}) {
      const Path path = folder_of(version) / name;
      const std::string text = read_text_file(path);
      const KernelFile file = parse_kernel_file(text, path);
      const Tuning tuning = file.tuning.value_or(Tuning());
      const Graph graph = trace_spec({.path = path.parent_path() / tuning.spec}).graph;
      EXPECT_EQ(tuning.host_code, version) << path;
      EXPECT_EQ(find_stale_host_code(text, file, graph).value_or(""), "");
    }
  }
}

// No stored file can use every word, and a word more or less changes what is written for the files that do.
TEST(StoredFiles, TheWordListsAreThoseOfTheNewestVersion) {
  std::string words;
  for (const std::string list : {"host_headers", "library_macros", "overloaded_builtins", "reserved_words"})
    for (const std::string& line : split(embedded_text(kernel_texts(), list + ".txt"), '\n'))
      if (!line.starts_with('#')) words += line + " ";
  EXPECT_EQ(content_hash(words), trim(read_text_file(folder_of(kHostCodeVersion) / "word_lists.sha256")));
}

TEST(StoredFiles, AVersionMayBeAbsentButNotUnknown) {
  const auto version_with = [](const std::string& field) {
    const std::string text = replace_all(read_text_file(folder_of(1) / "add.cu"), "\"host_code\": 1,", field);
    return parse_kernel_file(text, "k.cu").tuning.value_or(Tuning()).host_code;
  };
  EXPECT_EQ(version_with(""), 1);
  const std::string newer = message_of([&] { version_with("\"host_code\": 99,"); });
  EXPECT_TRUE(newer.ends_with(fmt::format(
      "a newer stoker wrote version 99 of the host code, and this one knows up to {}", kHostCodeVersion)))
      << newer;
  EXPECT_NE(message_of([&] { version_with("\"host_code\": 0,"); }).find("from 1 on"), std::string::npos);
}

}  // namespace
}  // namespace stoker
