#pragma once

#include <list>

#include "device/device.h"
#include "device/emulator/jit/hot_runs.h"
#include "device/emulator/machine/memory.h"

namespace stoker::emulator {

// A module: its kernels, decoded, and its variables.
class Program : public Module {
 public:
  struct Entry {
    Entry(Kernel decoded, uint32_t compile_after)
        : kernel(std::move(decoded)), hot_runs(kernel, compile_after) {}

    Kernel kernel;
    HotRuns hot_runs;
    int registers = 0;  // of each thread
  };

  // Throws KernelFault.
  Program(const Binary& binary, uint32_t compile_after);

  // By its name in the plan. Throws KernelFault if there is none.
  Entry& entry(const std::string& name);

  const std::vector<Buffer>& variables() const { return variables_; }

 private:
  Symbols place_variables(const ptx::Unit& unit);

  std::list<Pages> storage_;
  std::list<std::string> names_;
  std::vector<Buffer> variables_;
  std::map<std::string, Entry> entries_;
};

}  // namespace stoker::emulator
