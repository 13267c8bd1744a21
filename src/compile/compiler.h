#pragma once

#include <map>
#include <optional>
#include <string>

#include "kernel/kernel_file.h"

namespace stoker {

enum class CodeKind : uint8_t {
  Cubin,        // for a GPU
  Ptx,          // for the emulator
  HostLibrary,  // nvcc's build of a tuned file, for a GPU; no Compiler makes it
};

struct CompileRequest {
  KernelFile file;
  Constants constants;
  std::string arch = "sm_90a";
  CodeKind kind = CodeKind::Cubin;
};

// PTX ends with a line for each kernel: this, its symbol, a space, and the registers of each thread.
inline constexpr const char* kRegistersNote = "// registers of ";

struct Binary {
  CodeKind kind = CodeKind::Cubin;
  std::string image;                           // PTX carries .loc lines of the kernel file
  std::map<std::string, std::string> symbols;  // each kernel's name in the plan, to its name in the image
  bool keeps_state = true;                     // whether it may use variables that outlive a call
};

// What the assembler gave a kernel. It runs for PTX too, since only it checks inline assembly.
struct KernelResources {
  int registers = 0;    // of each thread
  int spill_bytes = 0;  // stored by each thread
  int64_t static_shared_bytes = 0;
};

struct Compiled {
  std::optional<Binary> binary;                      // nothing if the code does not compile, or not in time
  std::string log;                                   // diagnostics, with the kernel file's name and lines
  std::map<std::string, KernelResources> resources;  // by each kernel's name in the plan
  bool gave_up = false;  // the compiler crashed or ran out of time, so the code may yet be right
};

class Compiler {
 public:
  virtual ~Compiler() = default;

  // Blocks until done. Any number of threads may call at once.
  virtual Compiled compile(const CompileRequest& request) = 0;

  // How many compiles make progress together.
  virtual int parallelism() const = 0;
};

}  // namespace stoker
