#include "base/runtime.h"

namespace stoker {

Path user_runtime_folder() {
  if (const auto data = environment_variable("XDG_DATA_HOME"); data && Path(*data).is_absolute())
    return Path(*data) / "stoker";
  const auto home = environment_variable("HOME");
  return home ? Path(*home) / ".local/share/stoker" : Path();
}

std::vector<Path> runtime_entries(std::string_view name) {
  std::vector<Path> entries;
  for (const Path& folder : {executable_path().parent_path() / "stoker-runtime", user_runtime_folder()}) {
    std::error_code error;
    Path entry = std::filesystem::canonical(folder / name, error);
    if (!folder.empty() && !error) entries.push_back(std::move(entry));
  }
  return entries;
}

}  // namespace stoker
