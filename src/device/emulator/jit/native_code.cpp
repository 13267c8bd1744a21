#include "device/emulator/jit/native_code.h"

#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/Target.h>

#include "base/error.h"

namespace stoker::emulator {
namespace {

void check(LLVMErrorRef error) {
  if (!error) return;
  const std::unique_ptr<char, void (*)(char*)> message(LLVMGetErrorMessage(error), LLVMDisposeErrorMessage);
  throw EnvironmentError(std::string("LLVM cannot compile for this machine: ") + message.get());
}

}  // namespace

void NativeCode::Dispose::operator()(LLVMOrcOpaqueLLJIT* jit) const {
  LLVMConsumeError(LLVMOrcDisposeLLJIT(jit));
}

NativeCode::NativeCode() {
  static const bool has_target = LLVMInitializeNativeTarget() == 0 && LLVMInitializeNativeAsmPrinter() == 0;
  if (!has_target) throw EnvironmentError("this build of LLVM cannot compile for this machine");
  LLVMOrcLLJITRef jit = nullptr;
  check(LLVMOrcCreateLLJIT(&jit, nullptr));
  jit_.reset(jit);
  // On a processor with no fused multiply-add, the code calls the C library's.
  LLVMOrcDefinitionGeneratorRef libraries = nullptr;
  check(LLVMOrcCreateDynamicLibrarySearchGeneratorForProcess(&libraries, LLVMOrcLLJITGetGlobalPrefix(jit),
                                                             nullptr, nullptr));
  LLVMOrcJITDylibAddGenerator(LLVMOrcLLJITGetMainJITDylib(jit), libraries);
}

void NativeCode::add(const std::string& module) {
  const std::unique_ptr<LLVMOrcOpaqueThreadSafeContext, void (*)(LLVMOrcThreadSafeContextRef)> context(
      LLVMOrcCreateNewThreadSafeContext(), LLVMOrcDisposeThreadSafeContext);
  LLVMMemoryBufferRef text = LLVMCreateMemoryBufferWithMemoryRangeCopy(module.data(), module.size(), "runs");
  LLVMModuleRef parsed = nullptr;
  char* cause = nullptr;
  if (LLVMParseIRInContext(LLVMOrcThreadSafeContextGetContext(context.get()), text, &parsed, &cause) != 0) {
    const std::unique_ptr<char, void (*)(char*)> message(cause, LLVMDisposeMessage);
    throw InternalError(std::string("the emulator wrote bad IR: ") + message.get());
  }
  check(LLVMOrcLLJITAddLLVMIRModule(jit_.get(), LLVMOrcLLJITGetMainJITDylib(jit_.get()),
                                    LLVMOrcCreateNewThreadSafeModule(parsed, context.get())));
}

uint64_t NativeCode::address_of(const std::string& function) {
  LLVMOrcExecutorAddress address = 0;
  check(LLVMOrcLLJITLookup(jit_.get(), &address, function.c_str()));
  return address;
}

}  // namespace stoker::emulator
