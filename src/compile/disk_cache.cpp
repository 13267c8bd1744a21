#include "compile/disk_cache.h"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <vector>

#include "base/hash.h"
#include "base/text.h"

namespace stoker {
namespace {

namespace fs = std::filesystem;

constexpr size_t kHashDigits = 64;

// Each part as its length, a line end, and its bytes.
std::string pack(const Message& message) {
  std::string bytes;
  for (const std::string& part : message) bytes += fmt::format("{}\n{}", part.size(), part);
  return bytes;
}

std::optional<Message> unpack(std::string_view bytes) {
  Message message;
  while (!bytes.empty()) {
    const size_t line_end = bytes.find('\n');
    const int64_t size = parse_integer(bytes.substr(0, line_end)).value_or(-1);
    if (line_end == std::string_view::npos || static_cast<size_t>(size) >= bytes.size() - line_end)
      return std::nullopt;
    message.emplace_back(bytes.substr(line_end + 1, size));
    bytes.remove_prefix(line_end + 1 + size);
  }
  return message;
}

void trim_shelf(const Path& shelf, int64_t max_bytes) {
  struct Entry {
    fs::file_time_type used;
    int64_t bytes;
    Path path;
  };
  std::vector<Entry> entries;
  std::error_code error;
  for (fs::directory_iterator it(shelf, error); !error && it != fs::directory_iterator();
       it.increment(error)) {
    std::error_code gone;
    const auto bytes = static_cast<int64_t>(it->file_size(gone));
    if (!gone) entries.push_back({it->last_write_time(gone), bytes, it->path()});
  }
  std::ranges::sort(entries, std::greater(), &Entry::used);
  int64_t total = 0;
  for (const Entry& entry : entries) {
    total += entry.bytes;
    if (total > max_bytes) fs::remove(entry.path, error);
  }
}

}  // namespace

DiskCache::DiskCache(Path directory, int64_t max_bytes)
    : directory_(std::move(directory)), max_bytes_(max_bytes) {}

Path DiskCache::file_for(const Message& key) const {
  const std::string name = content_hash(pack(key));
  return directory_ / name.substr(0, 2) / name;
}

std::optional<Message> DiskCache::find(const Message& key) const {
  if (directory_.empty()) return std::nullopt;
  const Path file = file_for(key);
  const std::optional<std::string> bytes = try_read_file(file);
  if (!bytes || bytes->size() < kHashDigits) return std::nullopt;
  const std::string_view packed = std::string_view(*bytes).substr(kHashDigits);
  if (!bytes->starts_with(content_hash(packed))) return std::nullopt;
  std::error_code ignored;
  fs::last_write_time(file, fs::file_time_type::clock::now(), ignored);
  return unpack(packed);
}

// An entry opens with the hash of its contents, so a torn write reads as a miss. That spares a lock, a
// rename, and a wait for the disk.
void DiskCache::store(const Message& key, const Message& value) const {
  if (directory_.empty()) return;
  const Path file = file_for(key);
  std::error_code ignored;
  fs::create_directories(file.parent_path(), ignored);
  const std::string packed = pack(value);
  std::ofstream(file, std::ios::binary) << content_hash(packed) << packed;
  trim_shelf(file.parent_path(), max_bytes_ / kShelves);
}

}  // namespace stoker
