#pragma once

#include <string_view>

#include "base/embedded.h"

namespace stoker {

// The files in text/.
EmbeddedFiles kernel_texts();

// Whether text/LIST.txt holds the word. A `*` at either end of an entry stands for any characters.
bool is_listed(std::string_view list, std::string_view word);

}  // namespace stoker
