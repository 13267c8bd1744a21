// wgmma. Each of a warpgroup's four warps works out its own sixteen rows.

#include "device/emulator/isa/copy.h"
#include "device/emulator/isa/instruction_set.h"
#include "device/emulator/isa/tensor_core.h"
#include "device/emulator/machine/tensor_map.h"

namespace stoker::emulator {
namespace {

constexpr int kGroupWarps = 4;
constexpr int kWarpRows = 16;
constexpr int kChunk = 16;

// A matrix in shared memory, made of cores of 8 lines of 16 bytes.
struct Descriptor {
  explicit Descriptor(uint64_t bits)
      : start((bits & 0x3fff) << 4),
        leading((bits >> 16 & 0x3fff) << 4),
        stride((bits >> 32 & 0x3fff) << 4),
        base_offset(bits >> 49 & 7),
        swizzle(bits >> 62 == 0 ? 0 : 256 >> (bits >> 62)) {}

  // Lines run along K, and each is a row.
  uint64_t along_k(uint64_t row, uint64_t chunk) const {
    const uint64_t within =
        swizzle == 0 ? row % 8 * kChunk + chunk * leading : row % 8 * swizzle + chunk * kChunk;
    return swizzled(start + row / 8 * stride + within, swizzle);
  }

  // Lines run across the rows, and each has one k.
  uint64_t across_rows(uint64_t k, uint64_t chunk) const {
    if (swizzle == 0) return start + chunk * stride + k / 8 * leading + k % 8 * kChunk;
    const uint64_t byte = chunk * kChunk;
    return swizzled(start + byte / swizzle * leading + byte % swizzle + k / 8 * stride + k % 8 * swizzle,
                    swizzle);
  }

  uint64_t start, leading, stride, base_offset, swizzle;
};

struct Operand {
  Fragment fragment;
  std::optional<int> descriptor;  // the input that holds it, unless the matrix is in registers
  bool transposed = false;

  void take(Decoder& decoder) {
    if (decoder.peek().kind == ptx::Operand::Kind::Group) return fragment.take_inputs(decoder);
    descriptor = decoder.input(ptx::kB64);
  }
};

// A matrix and its twin.
using Both = std::array<Matrix, 2>;

void unpack(const Parcel& parcel, Both& both, int first, int step) {
  const int bytes = both[0].type.bytes();
  for (int at = 0, index = first; at < kChunk; at += bytes, index += step) {
    for (int byte = 0; byte < bytes; ++byte) {
      both[0].bits[index] |= uint64_t{parcel.value[at + byte]} << 8 * byte;
      both[1].bits[index] |= uint64_t{parcel.twin[at + byte]} << 8 * byte;
    }
  }
}

Both read_operand(Warp& warp, const Op& op, const Operand& operand, int first_row) {
  const Fragment& shape = operand.fragment;
  if (!operand.descriptor) return {shape.read(warp, op), shape.read(warp, op, true)};
  const Descriptor descriptor(warp.in(op, *operand.descriptor)[0]);
  if (descriptor.base_offset != 0)
    warp.fail(Reason::Unsupported, op, 0, "gives `wgmma` a base offset, which the emulator does not model");
  Accessor memory(warp, op, {.space = ptx::Space::Shared, .async_proxy = true, .queue = Queue::Matrix});
  Both both{Matrix(shape.rows, shape.columns, shape.type), Matrix(shape.rows, shape.columns, shape.type)};
  const int per_chunk = kChunk / shape.type.bytes();
  for (int row = 0; row < shape.rows; row += operand.transposed ? per_chunk : 1) {
    for (int k = 0; k < shape.columns; k += operand.transposed ? 1 : per_chunk) {
      const uint64_t address = operand.transposed ? descriptor.across_rows(k, (first_row + row) / per_chunk)
                                                  : descriptor.along_k(first_row + row, k / per_chunk);
      Parcel parcel;
      parcel.fetch(memory, 0, kSharedWindow + address, kChunk);
      if (parcel.value != parcel.twin) warp.start_twins();
      if (!warp.launch().meter)
        unpack(parcel, both, row * shape.columns + k, operand.transposed ? shape.columns : 1);
    }
  }
  return both;
}

Behavior product(Decoder& decoder) {
  MatrixShape shape = take_matrix_shape(decoder);
  decoder.require(shape.m == kGroupWarps * kWarpRows);
  shape.m = kWarpRows;
  Fragment d = accumulator_fragment(shape.m, shape.n, decoder.take_type());
  Operand a{operand_fragment(shape.m, shape.k, decoder.take_type())};
  Operand b{operand_fragment(shape.n, shape.k, decoder.take_type())};
  const ptx::Type type = a.fragment.type;
  decoder.require(type.bits >= 8 && type.bits == b.fragment.type.bits &&
                  shape.k * type.bytes() == 2 * kChunk);
  d.take_outputs(decoder);
  Op& decoded = decoder.op();
  decoded.inputs = decoded.outputs;
  a.take(decoder);
  b.take(decoder);
  const int accumulates = decoder.input(ptx::kPredicate);
  Summation summation = type.bits == 8 ? Summation{32, 13} : summation_of(decoder.kernel(), type);
  summation.saturates = decoder.take("satfinite");
  for (int i = 0; i < 2 && type.is_float(); ++i) summation.negates ^= decoder.immediate() < 0;
  if (type.is_half() && a.descriptor) a.transposed = decoder.immediate() != 0;
  if (type.is_half()) b.transposed = decoder.immediate() != 0;

  decoded.is_wgmma = decoded.sets_twins = decoder.kernel().has_wgmma = true;
  decoded.strict_inputs = 0;
  decoder.cost(Pipe::Matrix, matrix_cycles(shape, type));
  return [=](Warp& warp, const Op& op, Mask mask) {
    require_whole_warp(warp, op, mask);
    const Both left = read_operand(warp, op, a, warp.index() % kGroupWarps * kWarpRows);
    const Both right = read_operand(warp, op, b, 0);
    for (int twin = 0; twin < (warp.has_twins() ? 2 : 1); ++twin) {
      const bool adds = (warp.in(op, accumulates)[0] & 1) != 0;
      if (adds && warp.launch().meter) return;
      const Matrix start = adds ? d.read(warp, op, twin == 1) : Matrix(d.rows, d.columns, d.type);
      d.write(warp, op,
              warp.launch().meter ? start : multiply(left[twin], right[twin], start, d.type, summation),
              twin == 1);
    }
  };
}

// A group ends for the four warps together, so one of them may free its tiles in the name of all.
Behavior wait(Decoder& decoder) {
  decoder.op().is_wait = true;
  return [pending = decoder.immediate()](Warp& warp, const Op& op, Mask mask) {
    const int64_t group = int64_t{warp.order().clock(Queue::Matrix, 0)} - 1 - pending;
    if (group <= 0) return;
    std::deque<Warp>& warps = warp.block().warps();
    const int first = warp.index() / kGroupWarps * kGroupWarps;
    if (first + kGroupWarps > std::ssize(warps))
      warp.fail(Reason::Deadlock, op, 0, "uses `wgmma` without a whole warpgroup");
    std::vector<Deeds> ended;
    for (int i = first; i < first + kGroupWarps; ++i) {
      if (warps[i].order().clock(Queue::Matrix, 0) <= group) return warp.retry_later();
      ended.push_back(
          {actor_of(warps[i].order().serial(), Queue::Matrix), static_cast<uint32_t>(group), kAllLanes});
    }
    Knowledge knowledge;
    knowledge.known.add(std::move(ended));
    warp.order().acquire(mask, knowledge);
  };
}

}  // namespace

bool decode_wgmma(Decoder& decoder) {
  if (!decoder.is({"wgmma"})) return false;
  const std::string_view kind = decoder.take_any({"mma_async", "commit_group", "wait_group", "fence"});
  decoder.require(!kind.empty());
  decoder.ignore({"sync", "aligned"});
  decoder.op().gather = Gather::Warp;
  decoder.effect(kind == "mma_async"      ? product(decoder)
                 : kind == "commit_group" ? commit_group(Queue::Matrix)
                 : kind == "wait_group"   ? wait(decoder)
                                          : [](Warp&, const Op&, Mask) {});
  return true;
}

}  // namespace stoker::emulator
