#pragma once

#include <string>
#include <string_view>

namespace stoker {

// SHA-256 as 64 hex digits. Caches and journals trust equal hashes to mean equal content.
std::string content_hash(std::string_view bytes);

}  // namespace stoker
