#pragma once

// Reads a stoker.toml, without knowing which options there are.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/files.h"

namespace stoker {

// Real ones have a few hundred bytes.
inline constexpr size_t kMaxConfigBytes = size_t{32} << 10;

struct ConfigEntry {
  enum class Shape : uint8_t { Boolean, Single, List, Table };

  struct Value {
    std::string text;  // as a command line would give it; a table's entries as NAME=VALUE
    int line = 0;
  };

  std::string command;  // the table that it is in; empty at the top
  std::string key;
  int line = 0;
  Shape shape = Shape::Single;
  std::vector<Value> values;
};

// The stoker.toml in the current folder or the nearest above it, but not beyond the root of a git repository.
std::optional<Path> find_config_file();

// In the file's order. Only tables with the name of one of `commands` hold entries of their own.
// Throws UserError with the file, the line and the cause.
std::vector<ConfigEntry> read_config_file(const Path& path, const std::vector<std::string>& commands);

}  // namespace stoker
