#pragma once

#include <gtest/gtest.h>

#include <cstring>

#include "device/emulator/emulator.h"

namespace stoker::test {

using Shape = std::vector<int64_t>;
using Launch = KernelStep<int64_t>;

// A step with pointer arguments.
Launch launch(const std::string& kernel, Shape grid, Shape block, const std::vector<std::string>& tensors);

// CUDA code, compiled and loaded on an emulator, with tensors to run it on. Messages call the code "test.cu",
// and its first line is line 1.
class Rig {
 public:
  explicit Rig(const std::string& code, const EmulatorOptions& options = {},
               const std::string& arch = "sm_90a");

  template <class T>
  void input(const std::string& name, const std::vector<T>& values) {
    device_->write(bind(name, values.size() * sizeof(T), false), values.data());
  }

  // It holds garbage.
  void output(const std::string& name, size_t bytes);

  template <class T>
  std::vector<T> get(const std::string& name) {
    const Region region = bindings_.at(name).region;
    std::vector<T> values(region.bytes / sizeof(T));
    device_->read(region, values.data());
    return values;
  }

  // "pass", or the reason, a colon and the detail.
  std::string run(const std::vector<Step<int64_t>>& steps, double timeout_seconds = 60);
  std::string run(const Launch& step) { return run(std::vector<Step<int64_t>>{step}); }

  std::variant<double, Fault> time(const std::vector<Step<int64_t>>& steps);

  // Binds memory that is never touched but by the kernel.
  Region bind(const std::string& name, size_t bytes, bool writable);

 private:
  std::unique_ptr<Device> device_;
  std::variant<std::unique_ptr<Module>, Fault> module_;
  std::vector<std::unique_ptr<Allocation>> allocations_;
  Bindings bindings_;
};

// Whether the text holds each of the parts.
testing::AssertionResult says(const std::string& text, std::initializer_list<std::string_view> parts);

// 0, 1, 2, ...
template <class T>
std::vector<T> counting(size_t count) {
  std::vector<T> values(count);
  for (size_t i = 0; i < count; ++i) values[i] = static_cast<T>(i);
  return values;
}

}  // namespace stoker::test
