#pragma once

#include <memory>
#include <string>

struct LLVMOrcOpaqueLLJIT;

namespace stoker::emulator {

// Machine code for this host, made by LLVM's ORC. It lives as long as this object. Failures are
// EnvironmentErrors.
class NativeCode {
 public:
  NativeCode();

  // Takes a module of textual IR.
  void add(const std::string& module);

  // Compiles the function's module if that is still to do.
  uint64_t address_of(const std::string& function);

 private:
  struct Dispose {
    void operator()(LLVMOrcOpaqueLLJIT* jit) const;
  };
  std::unique_ptr<LLVMOrcOpaqueLLJIT, Dispose> jit_;
};

}  // namespace stoker::emulator
