#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "compile/compiler.h"
#include "device/device_info.h"
#include "device/fault.h"
#include "device/launch_counts.h"

namespace stoker {

// A range of device memory. On the emulator the address is also a host pointer.
struct Region {
  uint64_t address = 0;
  int64_t bytes = 0;
};

// Device memory, 256-byte aligned, freed with this object.
class Allocation {
 public:
  virtual ~Allocation() = default;
  virtual Region region() const = 0;
};

// A binary that is ready to run. Its __device__ variables live as long as it does.
class Module {
 public:
  virtual ~Module() = default;
};

// While one lives, other stoker processes keep off the device.
class Turn {
 public:
  virtual ~Turn() = default;
};

// What the names in a plan stand for: parts of allocations.
struct Binding {
  Region region;
  bool writable = false;
  bool defined = false;  // false where it holds garbage, which the kernel must not use
  std::string value;     // the bytes of a number that is passed in the pointer's place

  // Of a tensor with gaps, which hold garbage: its extents and their strides in bytes, and last, an element's
  // bytes with a stride of 1.
  std::vector<int64_t> extents, strides;
};
using Bindings = std::map<std::string, Binding>;

// One run of a plan.
struct Call {
  Module& module;
  const Launches& launches;
  const Bindings& bindings;
  double timeout_seconds = 0;
  uint64_t schedule = 0;  // each other value makes the emulator run blocks and warps in another order
};

// Used from one thread. A kernel's failure is a Fault; the device's own is an EnvironmentError.
class Device {
 public:
  virtual ~Device() = default;

  virtual const DeviceInfo& info() const = 0;
  virtual int64_t free_bytes() = 0;

  // Each call below takes a turn by itself. This one is for calls that nothing may come between.
  virtual std::unique_ptr<Turn> take_turn() { return nullptr; }

  // Null if there is no room.
  virtual std::unique_ptr<Allocation> allocate(int64_t bytes) = 0;
  virtual void write(Region to, const void* from) = 0;
  virtual void read(Region from, void* to) = 0;
  virtual void copy(Region from, uint64_t to) = 0;
  virtual void fill(Region region, uint8_t byte) = 0;

  virtual std::variant<std::unique_ptr<Module>, Fault> load(const Binary& binary) = 0;

  // Returns when every step has ended.
  virtual std::optional<Fault> run(const Call& call) = 0;

  // Runs the call once with a cold cache, and gives its microseconds: on the emulator, an estimate.
  virtual std::variant<double, Fault> time(const Call& call) = 0;

  // For each launch of the call that was last timed. Only the emulator counts.
  virtual std::vector<LaunchCounts> counts() const { return {}; }

  // A hash of the sums that the last run left where it added floats atomically. Only the emulator has one,
  // and only of a call with a schedule.
  virtual uint64_t atomic_sums() const { return 0; }

  // False once a fault or a hang has ruined this process's hold on the device.
  virtual bool usable() const = 0;
};

}  // namespace stoker
