#pragma once

#include <cstring>

#include "device/emulator/machine/cluster.h"

namespace stoker::emulator {

// How an instruction touches memory.
struct Manner {
  ptx::Space space = ptx::Space::Generic;
  bool strong = false;      // atomic or volatile
  bool block_only = false;  // strong, with the scope .cta
  bool skips_l1 = false;
  bool read_only = false;    // .nc: the memory must not change during the launch
  bool async_proxy = false;  // a bulk copy or a wgmma
  Queue queue = Queue::Thread;
  const Mbarrier* barrier = nullptr;  // with Queue::Barrier
};

// Bytes that are known to lie inside a buffer.
struct Place {
  Buffer* buffer = nullptr;
  int64_t offset = 0;

  uint8_t* data() const { return buffer->data + offset; }
};

// The one way to memory for an instruction of a warp. It checks bounds, alignment, rights and races, and
// tracks what is set. An access is of 1, 2, 4, 8 or 16 bytes. Only one accessor at a time may touch global
// memory.
class Accessor {
 public:
  Accessor(Warp& warp, const Op& op, const Manner& manner);
  ~Accessor();
  Accessor(const Accessor&) = delete;
  Accessor& operator=(const Accessor&) = delete;

  // `address` is generic.
  [[gnu::always_inline]] Place locate(int lane, uint64_t address, int bytes, bool writes) {
    const uint64_t offset = address - window_start_;
    if (offset >= window_bytes_ || offset + bytes > window_bytes_ || (address & (bytes - 1)) != 0)
      return locate_afresh(lane, address, bytes, writes);
    if (writes && !buffer_->writable) refuse_write(lane, address);
    return {buffer_, static_cast<int64_t>(offset) + lane * buffer_->lane_stride};
  }

  // Notes a read, whose value is at place.data(). Returns false if some of it is garbage.
  [[gnu::always_inline]] bool read(int lane, Place place, int bytes) {
    if (meter_) measure(lane, place, bytes, false);
    if (place.buffer->history) record_read(lane, place, bytes);
    return all_set(place, bytes);
  }

  // After a read of garbage: the value with other garbage in its place.
  void read_twin(int lane, Place place, int bytes, void* twin);

  // Bytes in which `twin` differs from `value` are garbage.
  [[gnu::always_inline]] void write(int lane, Place place, int bytes, const void* value,
                                    const void* twin = nullptr) {
    if (meter_) measure(lane, place, bytes, true);
    if (place.buffer->history) record_write(lane, place, bytes, value);
    std::memcpy(place.data(), value, bytes);
    if (place.buffer->is_set) std::memset(place.buffer->is_set + place.offset, 1, bytes);
    if (twin && std::memcmp(value, twin, bytes) != 0) mark_garbage(lane, place, bytes, twin);
  }

  // "bytes 8 to 11 of `out`"
  static std::string describe(Place place, int bytes);

 private:
  static bool all_set(Place place, int bytes) {
    static constexpr std::array<uint8_t, 16> kSet{1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    return !place.buffer->is_set || std::memcmp(place.buffer->is_set + place.offset, kSet.data(), bytes) == 0;
  }

  Place locate_afresh(int lane, uint64_t address, int bytes, bool writes);
  Block& owner_of(int lane, uint64_t rank_field);
  [[noreturn]] void refuse_write(int lane, uint64_t address) const;
  void mark_garbage(int lane, Place place, int bytes, const void* twin);
  void measure(int lane, Place place, int bytes, bool writes);

  // In races.cpp.
  Stamp stamp(int lane);
  bool follows(int lane, const Stamp& earlier, bool skips_l1);
  bool in_own_block(const Stamp& earlier) const;
  Stamp rival_write(int lane, const Cell& cell);
  bool both_strong(const Stamp& earlier) const;
  void record_read(int lane, Place place, int bytes);
  void check_special_read(int lane, Place place, int bytes, const Stamp& write) const;
  void record_write(int lane, Place place, int bytes, const void* value);
  [[noreturn]] void report_race(int lane, Place place, int bytes, const Stamp& earlier, std::string_view mine,
                                std::string_view theirs, std::string_view cause = {}) const;

  Warp& warp_;
  const Op& op_;
  Manner manner_;
  Meter* meter_;
  History::Hold hold_;

  // The buffer of the latest access.
  Buffer* buffer_ = nullptr;
  uint64_t window_start_ = 0;
  uint64_t window_bytes_ = 0;

  Stamp prototype_;

  // The latest read, and how often it has come again.
  struct Reading {
    const uint8_t* data = nullptr;
    const WarpOrder::Group* group = nullptr;
    int bytes = 0;
    bool operator==(const Reading&) const = default;
  };
  Reading reading_;
  int repeats_ = 0;

  // The latest answer about order.
  const WarpOrder::Group* asked_group_ = nullptr;
  Deeds answer_;
};

}  // namespace stoker::emulator
