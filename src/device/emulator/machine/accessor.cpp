#include "device/emulator/machine/accessor.h"

#include <fmt/core.h>

#include "base/random.h"
#include "device/emulator/estimate/meter.h"

namespace stoker::emulator {
namespace {

using ptx::Space;

// Beyond this distance, naming the nearest buffer would mislead.
constexpr int64_t kNear = int64_t{1} << 34;

bool in_window(uint64_t address, uint64_t window) {
  return address - window + kWindowBytes < 2 * kWindowBytes;
}

std::string whereabouts(const Buffer* buffer, uint64_t address) {
  const auto offset = static_cast<int64_t>(buffer ? address - buffer->address : 0);
  if (!buffer || offset < -kNear || offset > kNear + static_cast<int64_t>(buffer->bytes))
    return fmt::format("address {:#x}, which belongs to nothing", address);
  return fmt::format("offset {} of `{}`, which has {} bytes", offset, buffer->name, buffer->bytes);
}

}  // namespace

Accessor::Accessor(Warp& warp, const Op& op, const Manner& manner)
    : warp_(warp), op_(op), manner_(manner), meter_(warp.launch().meter) {}

Accessor::~Accessor() {
  if (meter_) meter_->end_access(warp_, op_, manner_.async_proxy);
}

std::string Accessor::describe(Place place, int bytes) {
  const int64_t first =
      place.buffer->lane_stride == 0 ? place.offset : place.offset % place.buffer->lane_stride;
  return fmt::format("bytes {} to {} of `{}`", first, first + bytes - 1, place.buffer->name);
}

Block& Accessor::owner_of(int lane, uint64_t rank_field) {
  std::deque<Block>& blocks = warp_.block().cluster().blocks();
  if (rank_field == 0 || rank_field - 1 == static_cast<uint64_t>(warp_.block().rank())) return warp_.block();
  if (rank_field > blocks.size() || manner_.space == Space::Shared)
    warp_.fail(Reason::OutOfBounds, op_, lane, "uses an address outside the shared memory that it can reach");
  Block& owner = blocks[rank_field - 1];
  if (!owner.started() || owner.ended())
    warp_.fail(Reason::Race, op_, lane,
               fmt::format("uses the shared memory of block {}, which {}; a cluster barrier is missing",
                           owner.position().text(), owner.ended() ? "has exited" : "may not have started"));
  return owner;
}

Place Accessor::locate_afresh(int lane, uint64_t address, int bytes, bool writes) {
  uint64_t own_address = address;  // as the buffer's owner would write it
  if (manner_.space == Space::Global || manner_.space == Space::Constant) {
    buffer_ = nearest_buffer(warp_.launch().memory.buffers(), address);
  } else if (in_window(address, kSharedWindow)) {
    const uint64_t rank_field =
        address - kSharedWindow < kWindowBytes / 2 ? (address - kSharedWindow) >> kRankShift : 0;
    own_address -= rank_field << kRankShift;
    buffer_ = nearest_buffer(owner_of(lane, rank_field).shared(), own_address);
  } else if (in_window(address, kLocalWindow)) {
    buffer_ = &warp_.frames();
  } else {
    Launch& launch = warp_.launch();
    buffer_ = in_window(address, kParameterWindow) ? &launch.parameters
                                                   : nearest_buffer(launch.memory.buffers(), address);
  }
  const auto fail = [&](Reason reason, std::string_view more) {
    warp_.fail(reason, op_, lane,
               fmt::format("{} {} bytes at {}{}", writes ? "writes" : "reads", bytes,
                           whereabouts(buffer_, own_address), more));
  };
  if (!buffer_ || !buffer_->holds(own_address, bytes)) fail(Reason::OutOfBounds, "");
  if (address % bytes != 0)
    fail(Reason::Misaligned, fmt::format("; the address must be a multiple of {}", bytes));
  if (writes && !buffer_->writable) refuse_write(lane, address);
  window_start_ = buffer_->address + (address - own_address);
  window_bytes_ = buffer_->bytes;
  return {buffer_, static_cast<int64_t>(address - window_start_) + lane * buffer_->lane_stride};
}

void Accessor::refuse_write(int lane, uint64_t address) const {
  warp_.fail(Reason::InputModified, op_, lane,
             fmt::format("writes at offset {} of `{}`, which it may only read", address - buffer_->address,
                         buffer_->name));
}

void Accessor::read_twin(int lane, Place place, int bytes, void* twin) {
  // As floats: huge, hugely negative or zero. So the garbage also shows through a max or a min.
  constexpr std::array<uint8_t, 4> kOtherGarbage{0x7b, 0x7b, 0xfb, 0x00};
  Block& block = warp_.block();
  const uint8_t other =
      kOtherGarbage[scramble(place.offset / 4 + (uint64_t{block.first_serial()} << 32)) % 4];
  for (int i = 0; i < bytes; ++i) {
    const uint8_t real = place.data()[i];
    const bool is_set = place.buffer->is_set[place.offset + i] != 0;
    static_cast<uint8_t*>(twin)[i] = is_set ? real : real == other ? other ^ 0x3c : other;
  }
  if (block.first_garbage.empty())
    block.first_garbage = fmt::format(
        "the block first read unset memory at {}, where {} read {}", warp_.launch().kernel.place_of(op_),
        warp_.launch().thread_name(warp_.order().serial(), lane), describe(place, bytes));
}

void Accessor::mark_garbage(int lane, Place place, int bytes, const void* twin) {
  if (place.buffer->is_result || !place.buffer->is_set)
    return warp_.use_garbage(
        op_, lane, fmt::format("writes a value that nothing has set to {}", describe(place, bytes)));
  for (int i = 0; i < bytes; ++i)
    if (place.data()[i] != static_cast<const uint8_t*>(twin)[i]) place.buffer->is_set[place.offset + i] = 0;
}

void Accessor::measure(int lane, Place place, int bytes, bool writes) {
  meter_->touch(*place.buffer, place.offset - lane * place.buffer->lane_stride, bytes, writes);
}

}  // namespace stoker::emulator
