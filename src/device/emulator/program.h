#pragma once

#include <list>

#include "device/device.h"
#include "device/emulator/code/kernel.h"
#include "device/emulator/machine/memory.h"

namespace stoker::emulator {

// A module: its kernels, decoded, and its variables.
class Program : public Module {
 public:
  struct Entry {
    Kernel kernel;
    int registers = 0;  // of each thread
  };

  // Throws KernelFault.
  explicit Program(const Binary& binary);

  // By its name in the plan. Throws KernelFault if there is none.
  const Entry& entry(const std::string& name) const;

  const std::vector<Buffer>& variables() const { return variables_; }

 private:
  Symbols place_variables(const ptx::Unit& unit);

  std::list<Pages> storage_;
  std::list<std::string> names_;
  std::vector<Buffer> variables_;
  std::map<std::string, Entry> entries_;
};

}  // namespace stoker::emulator
