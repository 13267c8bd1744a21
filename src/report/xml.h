#pragma once

#include <string>
#include <string_view>

namespace stoker {

// Any bytes, as text for an element or a quoted attribute. What XML cannot hold is replaced.
std::string xml_escaped(std::string_view text);

}  // namespace stoker
