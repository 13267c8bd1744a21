#pragma once

// Text handling for generated CUDA.
//
// Until a file is finished, the user's names carry a mark, which keeps them apart from the templates' own:
// a spec may call a dim BLOCK or a tensor `row`. code/names.h takes the marks off.

#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "graph/size.h"

namespace stoker::lowering {

constexpr char kDimMark = '@';
constexpr char kNameMark = '$';

using Holes = std::map<std::string, std::string>;

// Replaces each ${name} that `holes` has. A hole alone on its line indents every line of its text, and
// takes the line away if that is empty.
std::string fill(std::string_view text, const Holes& holes);

// The section of a family's .cu file that follows the line "//@ name", filled in.
std::string snippet(std::string_view name, const Holes& holes = {});

// The definitions in library/ that the code uses, directly or through one another.
std::string library_for(std::string_view code);

// Calls `rename` on each identifier, with its mark, outside comments and strings.
std::string rename_identifiers(std::string_view code, const std::function<std::string(std::string)>& rename);
std::set<std::string> identifiers_in(std::string_view code);

// Marks every identifier as a dim.
std::string mark_dims(std::string_view formula);

// A size as an operand in a plan, and in code. Either has parentheses where it needs them.
std::string formula(const Size& size);
std::string code(const Size& size);

// Joins the parts that are not empty.
std::string lines(const std::vector<std::string>& parts);

// Takes out each one-line definition of a constant that the rest of its scope does not name.
std::string drop_unused_constants(std::string_view code);

// Breaks lines that are too long to read.
std::string wrap_lines(std::string_view code);

}  // namespace stoker::lowering
