#pragma once

// Between a kernel file and what NVRTC takes and gives.

#include <optional>

#include "base/channel.h"
#include "compile/compiler.h"
#include "compile/nvrtc_library.h"

namespace stoker {

// The job does not depend on the file's name, so that equal code shares an entry of the cache.
// Throws UserError for code that is refused without a compile.
CompileJob make_job(const CompileRequest& request, const Toolkit& toolkit);

// Puts the file's name back, and takes the assembler's report out of the log.
Compiled read_result(const JobResult& result, const CompileRequest& request);

// As they travel to a process of the pool, and lie in the cache.
Message encode(const CompileJob& job);
Message encode(const JobResult& result);
CompileJob decode_job(const Message& message);
std::optional<JobResult> decode_result(const Message& message);

}  // namespace stoker
