#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace stoker {

using Path = std::filesystem::path;

// Specs, kernels and prompts are a few kilobytes; a constant table in a kernel can reach megabytes.
inline constexpr size_t kMaxTextFileBytes = size_t{64} << 20;

// The file's bytes, or nothing if it cannot be read.
std::optional<std::string> try_read_file(const Path& path);

// A user's text file, after normalize_text. Throws UserError with the path and the cause.
std::string read_text_file(const Path& path);

// Readers see the old file or the new one, never a part. Follows a symbolic link, keeps the file's mode,
// and makes missing folders. Throws EnvironmentError.
void write_file_atomically(const Path& path, std::string_view bytes);

// $STOKER_CACHE, else $XDG_CACHE_HOME/stoker, else ~/.cache/stoker. It may not exist or be writable.
Path cache_directory();

// The running program's own file.
Path executable_path();

// The variable's value, or nothing if it is unset or empty.
std::optional<std::string> environment_variable(const char* name);

// The first executable of that name on $PATH.
std::optional<Path> find_program(std::string_view name);

// TMPDIR, or /tmp.
Path temporary_root();

// A fresh private folder, removed with this object.
class TemporaryDirectory {
 public:
  TemporaryDirectory();
  ~TemporaryDirectory();
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;

  const Path& path() const { return path_; }

 private:
  Path path_;
};

}  // namespace stoker
