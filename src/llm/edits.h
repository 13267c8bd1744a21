#pragma once

// Changes to a kernel file, as blocks of text to find and text to put in its place.

#include <string>
#include <string_view>
#include <vector>

namespace stoker {

struct Edit {
  std::string find;
  std::string replacement;
};

struct EditBlocks {
  std::vector<Edit> edits;
  bool unfinished = false;  // the last block has no end
};

EditBlocks find_edits(std::string_view text);

// Applies them in order. Where the text is not found as written, spacing is ignored. Throws UserError for one
// that is found nowhere, or in several places.
std::string apply_edits(std::string kernel, const std::vector<Edit>& edits);

}  // namespace stoker
