#pragma once

// NVRTC itself, loaded at run time.

#include <memory>
#include <string>
#include <vector>

#include "base/files.h"
#include "compile/compiler.h"

namespace stoker {

struct Toolkit {
  Path library;               // libnvrtc
  std::vector<Path> headers;  // the folders to search

  // Changes when the toolkit does. It costs no load of the library, so a cached compile needs none.
  std::string fingerprint() const;
};

// Looks in $STOKER_CUDA_ROOT alone if that is set; else in the runtime folders, in $CUDA_HOME and
// $CUDA_PATH, and in the usual places. Throws EnvironmentError with the cure.
Toolkit find_toolkit();

// All that decides the outcome of a compile, besides the toolkit.
struct CompileJob {
  std::string source;
  std::vector<std::string> options;
  std::vector<std::string> kernels;  // C++ expressions that name them
  CodeKind kind = CodeKind::Cubin;
};

// What the log and the PTX call the kernel file's part of the job's source.
inline constexpr const char* kSourceName = "stoker-kernel.cu";

enum class JobStatus : uint8_t { Compiled, Rejected, GaveUp };

struct JobResult {
  JobStatus status = JobStatus::GaveUp;
  std::string log;
  std::string image;
  std::vector<std::string> symbols;  // one for each of the job's kernels
  bool keeps_state = true;
};

class Nvrtc {
 public:
  // Throws EnvironmentError.
  explicit Nvrtc(const Toolkit& toolkit);
  ~Nvrtc();

  std::string version() const;  // "13.0"

  // `scratch` keeps precompiled headers, and may be empty for none. No two processes may share one.
  // Throws EnvironmentError where NVRTC, and not the source, is at fault.
  JobResult compile(const CompileJob& job, const Path& scratch) const;

 private:
  struct Api;
  std::unique_ptr<const Api> api_;
  std::vector<std::string> options_;
};

}  // namespace stoker
