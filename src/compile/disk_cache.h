#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/channel.h"
#include "base/files.h"

namespace stoker {

// Messages by key, in a folder that any number of threads and processes may share. It never throws: an entry
// that cannot be written is lost, and one that is damaged is missing.
class DiskCache {
 public:
  // Entries fall into this many subfolders by their key. Each keeps to its share of the limit by dropping
  // what was used longest ago, so no write has to list the whole cache.
  static constexpr int kShelves = 256;

  DiskCache(Path directory, int64_t max_bytes);

  std::optional<Message> find(const Message& key) const;
  void store(const Message& key, const Message& value) const;

 private:
  Path file_for(const Message& key) const;

  Path directory_;
  int64_t max_bytes_;
};

}  // namespace stoker
