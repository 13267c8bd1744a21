#include "compile/nvrtc_library.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <nvrtc.h>

#include "base/error.h"

namespace stoker {
namespace {

void* load_library(const Path& path) {
  // NVRTC opens its builtins by bare name, which finds them in a wheel only if they are loaded already.
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(path.parent_path(), ignored))
    if (entry.path().filename().string().starts_with("libnvrtc-builtins.so."))
      dlopen(entry.path().c_str(), RTLD_LAZY);
  void* library = dlopen(path.c_str(), RTLD_LAZY);
  if (library == nullptr) throw EnvironmentError(fmt::format("cannot load NVRTC: {}", dlerror()));
  return library;
}

template <class Function>
Function find_function(void* library, const char* name) {
  void* address = dlsym(library, name);
  if (address == nullptr) throw EnvironmentError(fmt::format("this NVRTC has no {}; install CUDA 13", name));
  return reinterpret_cast<Function>(address);
}

void require(nvrtcResult result, const std::string& log = "") {
  if (result != NVRTC_SUCCESS)
    throw EnvironmentError(fmt::format("NVRTC failed with error {}{}{}", static_cast<int>(result),
                                       log.empty() ? "" : ": ", log));
}

template <class GetSize, class Get>
std::string fetch(nvrtcProgram program, GetSize get_size, Get get) {
  size_t size = 0;
  require(get_size(program, &size));
  std::string bytes(size, '\0');
  require(get(program, bytes.data()));
  return bytes;
}

// A log is pieced together from several, each with its own terminator.
std::string without_terminators(std::string text) {
  std::erase(text, '\0');
  return text;
}

// Every constant at namespace scope is declared as a variable too, so only those that are referred to count.
bool uses_global_variables(std::string_view ptx) {
  constexpr std::string_view kDeclaration = ".global .";  // in an instruction no space follows
  for (size_t at = ptx.find(kDeclaration); at != std::string_view::npos;
       at = ptx.find(kDeclaration, at + 1)) {
    std::string_view name = ptx.substr(at, ptx.find_first_of("[=;,)", at) - at);
    name = name.substr(0, name.find_last_not_of(" \n") + 1);
    name = name.substr(name.rfind(' ') + 1);
    if (ptx.find(name) != ptx.rfind(name)) return true;
  }
  return false;
}

}  // namespace

// The library stays loaded until the process ends.
struct Nvrtc::Api {
  void* library;

// NOLINTBEGIN(bugprone-macro-parentheses): `name` is declared
#define STOKER_FUNCTION(name) \
  decltype(&nvrtc##name) name = find_function<decltype(&nvrtc##name)>(library, "nvrtc" #name)
  // NOLINTEND(bugprone-macro-parentheses)
  STOKER_FUNCTION(Version);
  STOKER_FUNCTION(CreateProgram);
  STOKER_FUNCTION(DestroyProgram);
  STOKER_FUNCTION(AddNameExpression);
  STOKER_FUNCTION(CompileProgram);
  STOKER_FUNCTION(GetLoweredName);
  STOKER_FUNCTION(GetProgramLogSize);
  STOKER_FUNCTION(GetProgramLog);
  STOKER_FUNCTION(GetPTXSize);
  STOKER_FUNCTION(GetPTX);
  STOKER_FUNCTION(GetCUBINSize);
  STOKER_FUNCTION(GetCUBIN);
#undef STOKER_FUNCTION

  // 1208 for 12.8.
  int release() const {
    int major = 0;
    int minor = 0;
    require(Version(&major, &minor));
    return major * 100 + minor;
  }
};

Nvrtc::Nvrtc(const Toolkit& toolkit) : api_(std::make_unique<const Api>(Api{load_library(toolkit.library)})) {
  for (const Path& folder : toolkit.headers) options_.push_back("--include-path=" + folder.string());
  // NVRTC's own cache starts the driver, and a hit in it has no report from the assembler.
  if (api_->release() >= 1209) options_.emplace_back("--no-cache");
}

Nvrtc::~Nvrtc() = default;

std::string Nvrtc::version() const {
  return fmt::format("{}.{}", api_->release() / 100, api_->release() % 100);
}

JobResult Nvrtc::compile(const CompileJob& job, const Path& scratch) const {
  const std::string scratch_option = "--pch-dir=" + scratch.string();
  std::vector<const char*> options;
  for (const std::vector<std::string>* list : {&job.options, &options_})
    for (const std::string& option : *list) options.push_back(option.c_str());
  if (!scratch.empty() && api_->release() >= 1208)
    options.insert(options.end(), {"--pch", "--pch-messages=false", scratch_option.c_str()});

  nvrtcProgram program = nullptr;
  require(api_->CreateProgram(&program, job.source.c_str(), "prelude.cu", 0, nullptr, nullptr));
  const std::unique_ptr<nvrtcProgram, decltype(api_->DestroyProgram)> owner(&program, api_->DestroyProgram);
  for (const std::string& kernel : job.kernels) require(api_->AddNameExpression(program, kernel.c_str()));
  const nvrtcResult outcome = api_->CompileProgram(program, static_cast<int>(options.size()), options.data());

  JobResult result{.status = JobStatus::Rejected,
                   .log = without_terminators(fetch(program, api_->GetProgramLogSize, api_->GetProgramLog))};
  if (outcome == NVRTC_ERROR_COMPILATION) return result;
  if (outcome == NVRTC_ERROR_OUT_OF_MEMORY || outcome == NVRTC_ERROR_INTERNAL_ERROR)
    return {.status = JobStatus::GaveUp, .log = "NVRTC failed on this code\n" + result.log};
  require(outcome, result.log);

  result.status = JobStatus::Compiled;
  const std::string ptx = without_terminators(fetch(program, api_->GetPTXSize, api_->GetPTX));
  result.image = job.kind == CodeKind::Ptx ? ptx : fetch(program, api_->GetCUBINSize, api_->GetCUBIN);
  result.keeps_state = uses_global_variables(ptx);
  for (const std::string& kernel : job.kernels) {
    const char* symbol = nullptr;
    require(api_->GetLoweredName(program, kernel.c_str(), &symbol));
    result.symbols.emplace_back(symbol);
  }
  return result;
}

}  // namespace stoker
