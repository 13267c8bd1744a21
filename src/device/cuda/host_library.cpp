#include <dlfcn.h>
#include <fmt/core.h>

#include <cstring>

#include "base/error.h"
#include "base/files.h"
#include "device/cuda/code.h"

namespace stoker::cuda {
namespace {

// What worker/nvcc_entry.cu exports. Each returns null, or the cause of its failure.
using PrepareFunction = const char* (*)();
using LaunchFunction = const char* (*)(void* const* arguments);

std::optional<Fault> fault_of(const Launch& launch, const char* cause) {
  if (cause == nullptr) return std::nullopt;
  return Fault{Reason::LaunchError, fmt::format("{}: {}", launch.kernel, cause)};
}

class HostLibrary final : public Code {
 public:
  HostLibrary(const Context& context, void* library)
      : context_(context),
        prepare_(reinterpret_cast<PrepareFunction>(dlsym(library, "stoker_entry_prepare"))),
        launch_(reinterpret_cast<LaunchFunction>(dlsym(library, "stoker_entry_launch"))) {
    if (prepare_ == nullptr || launch_ == nullptr) throw InternalError("nvcc's build lacks its entry points");
  }

  std::optional<Fault> prepare(const Launch& launch) override { return fault_of(launch, prepare_()); }

  std::optional<Fault> enqueue(const Launch& launch) override {
    std::vector<void*> arguments;
    for (const std::string& bytes : launch.parameters)
      std::memcpy(static_cast<void*>(&arguments.emplace_back()), bytes.data(),
                  std::min(bytes.size(), sizeof(void*)));
    arguments.push_back(context_.stream());
    return fault_of(launch, launch_(arguments.data()));
  }

 private:
  const Context& context_;
  PrepareFunction prepare_;
  LaunchFunction launch_;
};

}  // namespace

LoadedCode load_host_library(const Context& context, const Binary& binary) {
  const TemporaryDirectory folder;
  const Path path = folder.path() / "tuned.so";
  write_file_atomically(path, binary.image);
  // Never closed: its copy of the CUDA runtime holds on to the context until the process ends.
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr)
    throw EnvironmentError(fmt::format(
        "cannot load nvcc's build ({}). Set TMPDIR to a folder from which programs may run", dlerror()));
  return std::make_unique<HostLibrary>(context, library);
}

}  // namespace stoker::cuda
