#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/runtime.h"
#include "base/text.h"
#include "compile/nvrtc_library.h"

namespace stoker {
namespace {

std::vector<Path> roots_to_search() {
  if (const auto chosen = environment_variable("STOKER_CUDA_ROOT")) return {*chosen};
  std::vector<Path> roots = runtime_entries("cuda");
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"})
    if (const auto root = environment_variable(variable)) roots.emplace_back(*root);
  roots.insert(roots.end(), {"/usr/local/cuda", "/opt/cuda", "/usr"});
  return roots;
}

// The wheels have no unversioned name.
std::optional<Path> find_library(const Path& root) {
  for (const char* name : {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"}) {
    for (const char* folder : {"lib64", "lib", "lib/x86_64-linux-gnu", "lib/aarch64-linux-gnu"}) {
      std::error_code error;
      if (Path file = std::filesystem::canonical(root / folder / name, error); !error) return file;
    }
  }
  return std::nullopt;
}

}  // namespace

std::string Toolkit::fingerprint() const {
  std::string text;
  for (const Path& file : {library, headers.at(0) / "cuda_fp16.h"}) {
    std::error_code ignored;
    text += fmt::format("{} {} {}\n", file.string(), std::filesystem::file_size(file, ignored),
                        std::filesystem::last_write_time(file, ignored).time_since_epoch().count());
  }
  return text;
}

Toolkit find_toolkit() {
  std::vector<std::string> searched;
  for (const Path& root : roots_to_search()) {
    std::error_code ignored;
    const Path headers = std::filesystem::absolute(root, ignored) / "include";
    const std::optional<Path> library = find_library(root);
    if (library && std::filesystem::exists(headers / "cuda_fp16.h", ignored))
      return {*library, {headers, headers / "cccl"}};
    if (std::ranges::count(searched, root.string()) == 0) searched.push_back(root.string());
  }
  throw EnvironmentError(fmt::format(
      "NVRTC and CUDA's headers were not found in {}; run `stoker setup`, or set STOKER_CUDA_ROOT to "
      "the folder that holds include/cuda_fp16.h and lib/libnvrtc.so.13",
      join(searched, ", ")));
}

}  // namespace stoker
