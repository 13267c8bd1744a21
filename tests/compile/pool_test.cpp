#include <gtest/gtest.h>

#include <fstream>
#include <future>

#include "compile/compilers.h"
#include "compile/disk_cache.h"
#include "kernel/fixtures.h"

namespace stoker {
namespace {

namespace fs = std::filesystem;

CompileRequest request_for(int64_t value) {
  return {kernel_file("__global__ void k(int* p) { *p = M; }"), {{"M", value}}};
}

// A worker that runs `script` the first time that it is started, and is a real one afterwards.
Command faulty_once(const std::string& script, const TemporaryDirectory& folder) {
  return {{"sh", "-c",
           R"(if mkdir "$0/once" 2>/dev/null; then )" + script + R"(; fi; exec "$1" compile-worker)",
           folder.path(), executable_path().parent_path() / "stoker"}};
}

std::vector<Path> files_under(const Path& folder) {
  std::vector<Path> files;
  for (const auto& entry : fs::recursive_directory_iterator(folder))
    if (entry.is_regular_file()) files.push_back(entry.path());
  return files;
}

TEST(Pool, ACrashCostsOneCompile) {
  const TemporaryDirectory folder;
  const auto pool = make_compiler_pool(
      {.processes = 1, .worker = faulty_once("echo ouch >&2; exit 7", folder), .cache = {Path()}});
  const Compiled crashed = pool->compile(request_for(1));
  EXPECT_TRUE(crashed.gave_up && !crashed.binary);
  EXPECT_TRUE(crashed.log.starts_with("the compiler crashed with ") && crashed.log.ends_with("ouch"))
      << crashed.log;
  EXPECT_TRUE(pool->compile(request_for(1)).binary);
}

TEST(Pool, AHangEndsAtTheDeadline) {
  const auto pool =
      make_compiler_pool({.timeout_seconds = 0.1, .worker = {{"sleep", "600"}}, .cache = {Path()}});
  const Compiled late = pool->compile(request_for(1));
  EXPECT_TRUE(late.gave_up && !late.binary);
  EXPECT_EQ(late.log, "the compiler did not finish in 0.1 s");
}

TEST(Pool, EachOfManyThreadsGetsItsOwnCode) {
  const TemporaryDirectory folder;
  const auto pool =
      make_compiler_pool({.processes = 2, .worker = faulty_once(":", folder), .cache = {Path()}});
  std::vector<std::future<Compiled>> compiles;
  for (int value = 7000; value < 7006; ++value) {
    CompileRequest request = request_for(value);
    request.kind = CodeKind::Ptx;
    compiles.push_back(std::async(std::launch::async, &Compiler::compile, pool.get(), request));
  }
  for (size_t i = 0; i < compiles.size(); ++i)
    EXPECT_NE(compiles[i].get().binary.value_or(Binary()).image.find(std::to_string(7000 + i) + ";"),
              std::string::npos);
}

TEST(Pool, TheCacheIsKeyedByAllThatChangesTheCode) {
  const TemporaryDirectory folder;
  const Compiled first = make_in_process_compiler({folder.path()})->compile(request_for(1));
  ASSERT_TRUE(first.binary) << first.log;

  const auto cache_alone = make_compiler_pool({.worker = {{"false"}}, .cache = {folder.path()}});
  CompileRequest request = request_for(1);
  request.file.origin = "renamed.cu";
  const Compiled again = cache_alone->compile(request);
  ASSERT_TRUE(again.binary);
  EXPECT_EQ(again.binary->image, first.binary->image);
  EXPECT_EQ(again.resources.at("k").registers, first.resources.at("k").registers);

  EXPECT_FALSE(cache_alone->compile(request_for(2)).binary);
  EXPECT_FALSE(cache_alone->compile({request.file, request.constants, "sm_80"}).binary);
  EXPECT_FALSE(cache_alone->compile({request.file, request.constants, "sm_90a", CodeKind::Ptx}).binary);
}

TEST(DiskCache, ADamagedEntryIsAMiss) {
  const TemporaryDirectory folder;
  const DiskCache cache(folder.path(), 1 << 20);
  const Message value{"", std::string("a\n\0b", 4)};
  cache.store({"ab", "c"}, value);
  EXPECT_EQ(cache.find({"ab", "c"}), value);
  EXPECT_EQ(cache.find({"a", "bc"}), std::nullopt);
  const Path file = files_under(folder.path()).at(0);
  fs::resize_file(file, fs::file_size(file) - 1);
  EXPECT_EQ(cache.find({"ab", "c"}), std::nullopt);
}

TEST(DiskCache, KeepsToItsLimit) {
  const TemporaryDirectory folder;
  constexpr int kLimit = DiskCache::kShelves * 1500;
  const DiskCache cache(folder.path(), kLimit);
  for (int i = 0; i < 1000; ++i) cache.store({std::to_string(i)}, {std::string(1000, 'x')});
  uintmax_t bytes = 0;
  for (const Path& file : files_under(folder.path())) bytes += fs::file_size(file);
  EXPECT_LE(bytes, kLimit);
  EXPECT_GT(bytes, kLimit / 2);
}

TEST(DiskCache, AFolderThatCannotBeMadeDoesNoHarm) {
  const TemporaryDirectory folder;
  std::ofstream(folder.path() / "file") << "x";
  const DiskCache cache(folder.path() / "file" / "cache", 1 << 20);
  cache.store({"key"}, {"value"});
  EXPECT_EQ(cache.find({"key"}), std::nullopt);
}

}  // namespace
}  // namespace stoker
