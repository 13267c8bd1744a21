#pragma once

#include <cstring>
#include <functional>
#include <new>

#include "device/device.h"
#include "verify/verdict.h"

namespace stoker {

// A device in host memory whose kernels are C++ functions, for what no real kernel does on request.
class PlayedDevice final : public Device {
 public:
  // One call of a played kernel.
  struct Turn {
    const Bindings& bindings;
    int& calls;  // before this one, since the module was loaded
    const Launches& launches;
    double time_us = 100;

    template <class T>
    T* tensor(const std::string& name) const {
      return pointer<T>(bindings.at(name).region.address);
    }
  };
  using Kernel = std::function<void(Turn&)>;

  PlayedDevice() : info_(usual_card("sm_90a")) {}

  Program add(Kernel kernel, bool has_variables = false) {
    const std::string image = std::to_string(kernels_.size());
    kernels_[image] = std::move(kernel);
    return {.binary = {.image = image, .keeps_state = has_variables}};
  }

  const DeviceInfo& info() const override { return info_; }
  int64_t free_bytes() override { return room; }
  bool usable() const override { return true; }

  std::unique_ptr<Allocation> allocate(int64_t bytes) override {
    return bytes > room ? nullptr : std::make_unique<Memory>(bytes, room);
  }
  void write(Region to, const void* from) override { std::memcpy(pointer<char>(to.address), from, to.bytes); }
  void read(Region from, void* to) override { std::memcpy(to, pointer<char>(from.address), from.bytes); }
  void copy(Region from, uint64_t to) override { read(from, pointer<char>(to)); }
  void fill(Region region, uint8_t byte) override {
    std::memset(pointer<char>(region.address), byte, region.bytes);
  }

  std::variant<std::unique_ptr<Module>, Fault> load(const Binary& binary) override {
    auto loaded = std::make_unique<Loaded>();
    loaded->kernel = kernels_.at(binary.image);
    return loaded;
  }

  std::optional<Fault> run(const Call& call) override {
    time(call);
    return std::nullopt;
  }

  std::variant<double, Fault> time(const Call& call) override {
    auto& loaded = dynamic_cast<Loaded&>(call.module);
    Turn turn{call.bindings, loaded.calls, call.launches};
    loaded.kernel(turn);
    ++loaded.calls;
    return turn.time_us;
  }

  template <class T>
  static T* pointer(uint64_t address) {
    return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
  }

  int64_t room = int64_t{80} << 30;

 private:
  struct Loaded final : Module {
    Kernel kernel;
    int calls = 0;
  };

  class Memory final : public Allocation {
   public:
    Memory(int64_t bytes, int64_t& room)
        : bytes_(bytes), room_(room), start_(::operator new(bytes, kAlignment)) {
      room_ -= bytes;
    }
    ~Memory() override {
      room_ += bytes_;
      ::operator delete(start_, kAlignment);
    }
    Region region() const override { return {reinterpret_cast<uint64_t>(start_), bytes_}; }

   private:
    static constexpr std::align_val_t kAlignment{256};
    int64_t bytes_;
    int64_t& room_;
    void* start_;
  };

  DeviceInfo info_;
  std::map<std::string, Kernel> kernels_;
};

}  // namespace stoker
