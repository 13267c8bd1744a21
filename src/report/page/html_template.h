#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "base/embedded.h"
#include "base/json_fwd.h"

namespace stoker {

// Each turns a value into text.
using Filters = std::map<std::string, std::function<std::string(const Json&)>, std::less<>>;

// Fills the file of that name, whose tags are much like Mustache's:
//
//   {{a.b}}, {{a|filter}}   a value, always escaped: no tag lets data become markup
//   {{#a}}...{{/a}}         once for each element of an array, or once for another value that is set
//   {{?a}}...{{/a}}         once if it is set
//   {{^a}}...{{/a}}         once if it is not: null, false, 0 or empty
//   {{>file}}               another of the files
//
// A name is looked up in the values of the enclosing sections, the innermost first; "." is that value itself.
// Throws InternalError for a name that is nowhere, or a tag that is not closed.
std::string fill_html(EmbeddedFiles files, std::string_view name, const Json& data, const Filters& filters);

}  // namespace stoker
