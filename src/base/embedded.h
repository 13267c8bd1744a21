#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/error.h"

namespace stoker {

// A file built into the program by stoker_embed (cmake/Targets.cmake).
struct EmbeddedFile {
  std::string_view name;
  std::string_view text;
};

using EmbeddedFiles = std::span<const EmbeddedFile>;

inline std::string_view embedded_text(EmbeddedFiles files, std::string_view name) {
  for (const EmbeddedFile& file : files)
    if (file.name == name) return file.text;
  throw InternalError("no embedded file is named " + std::string(name));
}

}  // namespace stoker
