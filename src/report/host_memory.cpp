#include "report/host_memory.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string>

#include "base/files.h"
#include "base/text.h"

namespace stoker {
namespace {

constexpr int64_t kKibibyte = 1024;

// The number after a name in /proc/PID/status, or 0.
int64_t field(const std::string& status, const std::string& name) {
  const size_t at = status.find("\n" + name + ":");
  return at == std::string::npos ? 0 : std::strtoll(status.c_str() + at + name.size() + 2, nullptr, 10);
}

}  // namespace

int64_t family_memory_bytes() {
  int64_t bytes = 0;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; !error && entry != end;
       entry.increment(error)) {
    const std::optional<int64_t> id = parse_integer(entry->path().filename().string());
    if (!id) continue;
    const std::string status = try_read_file(entry->path() / "status").value_or("");
    // Some sandboxes keep no peak.
    if (*id == getpid() || field(status, "PPid") == getpid())
      bytes += kKibibyte * std::max(field(status, "VmHWM"), field(status, "VmRSS"));
  }
  return bytes;
}

}  // namespace stoker
