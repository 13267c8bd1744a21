// A stand-in for NVRTC that takes no time. Its binary is the kernel's source, from the constants on.

#include <nvrtc.h>

#include <cstdlib>
#include <cstring>
#include <string>

#include "script.h"

struct _nvrtcProgram {  // NOLINT(bugprone-reserved-identifier): NVRTC's header names it
  std::string code;
  std::string log;
};

namespace {

nvrtcResult give_size(const std::string& text, size_t* size) {
  *size = text.size();
  return NVRTC_SUCCESS;
}

nvrtcResult give(const std::string& text, char* bytes) {
  text.copy(bytes, text.size());
  return NVRTC_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

nvrtcResult nvrtcVersion(int* major, int* minor) {
  *major = 13;
  *minor = 0;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char* /*name*/,
                               int /*headers*/, const char* const* /*texts*/, const char* const* /*names*/) {
  *program = new _nvrtcProgram{.code = std::strstr(source, "<constants>")};
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  delete *program;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcAddNameExpression(nvrtcProgram program, const char* const name) {
  program->log += std::string("ptxas info    : Compiling entry function '") + name +
                  "' for 'sm_90a'\nptxas info    : Used 32 registers\n";
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int /*count*/, const char* const* /*options*/) {
  using stoker::simulated::has_fault;
  if (has_fault(program->code, "CRASHES_COMPILER")) std::abort();
  if (!has_fault(program->code, "GARBAGE")) return NVRTC_SUCCESS;
  program->log = "stoker-kernel.cu(9): error: expected a \";\"\n";
  return NVRTC_ERROR_COMPILATION;
}

nvrtcResult nvrtcGetLoweredName(nvrtcProgram /*program*/, const char* const name, const char** symbol) {
  *symbol = name;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t* size) {
  return give_size(program->log, size);
}
nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* log) { return give(program->log, log); }
nvrtcResult nvrtcGetPTXSize(nvrtcProgram program, size_t* size) { return give_size(program->code, size); }
nvrtcResult nvrtcGetPTX(nvrtcProgram program, char* ptx) { return give(program->code, ptx); }
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t* size) { return give_size(program->code, size); }
nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* cubin) { return give(program->code, cubin); }

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
