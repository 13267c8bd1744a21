#include "base/files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <limits>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/text.h"

namespace stoker {
namespace {

// Stops once it holds more than `limit` bytes. On failure errno has the cause.
std::optional<std::string> read_up_to(const Path& path, size_t limit) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return std::nullopt;
  std::string bytes;
  std::array<char, 65536> buffer{};
  while (bytes.size() <= limit) {
    const ssize_t count = read(file.get(), buffer.data(), buffer.size());
    if (count == 0) break;
    if (count > 0)
      bytes.append(buffer.data(), count);
    else if (errno != EINTR)
      return std::nullopt;
  }
  return bytes;
}

bool write_all(int file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(file, bytes.data(), bytes.size());
    if (count >= 0)
      bytes.remove_prefix(count);
    else if (errno != EINTR)
      return false;
  }
  return true;
}

}  // namespace

std::optional<std::string> try_read_file(const Path& path) {
  return read_up_to(path, std::numeric_limits<size_t>::max());
}

std::string read_text_file(const Path& path) {
  const std::optional<std::string> bytes = read_up_to(path, kMaxTextFileBytes);
  if (!bytes) throw UserError(fmt::format("{}: cannot read it: {}", path.string(), std::strerror(errno)));
  if (bytes->size() > kMaxTextFileBytes)
    throw UserError(
        fmt::format("{}: larger than the limit of {} MiB", path.string(), kMaxTextFileBytes >> 20));
  if (bytes->starts_with("\xFF\xFE") || bytes->starts_with("\xFE\xFF"))
    throw UserError(fmt::format("{}:1: this file is UTF-16; save it as UTF-8", path.string()));
  if (const size_t zero = bytes->find('\0'); zero != std::string::npos)
    throw UserError(
        fmt::format("{}:{}: a NUL byte; expected UTF-8 text", path.string(), line_at(*bytes, zero)));
  return normalize_text(*bytes);
}

void write_file_atomically(const Path& path, std::string_view bytes) {
  std::error_code ignored;
  Path target = std::filesystem::weakly_canonical(path, ignored);
  if (target.empty()) target = path;
  std::filesystem::create_directories(target.parent_path(), ignored);

  // The thread's id is unique among live threads of all processes, so writers never share this name.
  const Path partial = target.parent_path() / fmt::format(".stoker-{}.partial", gettid());
  const Descriptor file(open(partial.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666));
  struct stat old {};
  if (file && stat(target.c_str(), &old) == 0) fchmod(file.get(), old.st_mode & 07777);
  if (file && write_all(file.get(), bytes) && fdatasync(file.get()) == 0 &&
      rename(partial.c_str(), target.c_str()) == 0)
    return;
  const std::string cause = std::strerror(errno);
  std::filesystem::remove(partial, ignored);
  throw EnvironmentError(fmt::format("{}: cannot write it: {}", path.string(), cause));
}

Path cache_directory() {
  if (const auto chosen = environment_variable("STOKER_CACHE")) return *chosen;
  if (const auto xdg = environment_variable("XDG_CACHE_HOME")) return Path(*xdg) / "stoker";
  if (const auto home = environment_variable("HOME")) return Path(*home) / ".cache" / "stoker";
  return std::filesystem::current_path() / ".stoker-cache";
}

Path executable_path() { return std::filesystem::read_symlink("/proc/self/exe"); }

std::optional<std::string> environment_variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::optional<Path> find_program(std::string_view name) {
  for (const std::string& folder : split(environment_variable("PATH").value_or(""), ':')) {
    Path file = Path(folder) / name;
    std::error_code ignored;
    if (!folder.empty() && std::filesystem::is_regular_file(file, ignored) && access(file.c_str(), X_OK) == 0)
      return file;
  }
  return std::nullopt;
}

Path temporary_root() { return environment_variable("TMPDIR").value_or("/tmp"); }

TemporaryDirectory::TemporaryDirectory() {
  std::string name = temporary_root() / "stoker-XXXXXX";
  if (mkdtemp(name.data()) == nullptr)
    throw EnvironmentError(
        fmt::format("cannot make {}: {}; set TMPDIR to a writable folder", name, std::strerror(errno)));
  path_ = name;
}

TemporaryDirectory::~TemporaryDirectory() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace stoker
