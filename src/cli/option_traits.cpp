#include "cli/option_traits.h"

#include "base/text.h"

namespace stoker {

ValueKind value_kind(const Option& option) {
  const auto mentions = [&](std::string_view word) {
    return option.value_name.find(word) != std::string::npos;
  };
  if (mentions("COMMAND")) return ValueKind::Command;
  if (mentions("SPEC")) return ValueKind::Spec;
  if (mentions("FILE") || mentions("KERNEL")) return ValueKind::File;
  return mentions("DIR") ? ValueKind::Folder : ValueKind::Text;
}

bool is_path(const Option& option) {
  const ValueKind kind = value_kind(option);
  return kind != ValueKind::Text && kind != ValueKind::Command;
}

bool is_positional(const Option& option) { return !option.names.starts_with('-'); }

bool takes_pairs(const Option& option) { return option.value_name.find('=') != std::string::npos; }

std::string long_name(const Option& option) { return split(option.names, ',').back(); }

}  // namespace stoker
