// mma, wmma, and the loads, stores and moves of their fragments.

#include "device/emulator/isa/copy.h"
#include "device/emulator/isa/instruction_set.h"
#include "device/emulator/isa/tensor_core.h"

namespace stoker::emulator {
namespace {

using ptx::Family;

constexpr ptx::Type kB16{Family::Bits, 16};
constexpr int kRowBytes = 16;

// mma takes its types as d, a, b, c. So does wmma, but it leaves out a and b if they are f16.
void product(Decoder& decoder) {
  const MatrixShape shape = take_matrix_shape(decoder);
  for (int i = 0; i < 2; ++i) decoder.take_any({"row", "col"});
  decoder.take("rn");
  std::vector<ptx::Type> types;
  while (const std::optional<ptx::Type> type = decoder.take_optional_type()) types.push_back(*type);
  if (types.size() == 2) types.insert(types.begin() + 1, 2, {Family::F16, 16});
  decoder.require(types.size() == 4 && types[1].bits > 1);
  Fragment d = accumulator_fragment(shape.m, shape.n, types[0]);
  Fragment a = operand_fragment(shape.m, shape.k, types[1]);
  Fragment b = b_fragment(shape.n, shape.k, types[2]);
  Fragment c = accumulator_fragment(shape.m, shape.n, types[3]);
  d.take_outputs(decoder);
  for (Fragment* fragment : {&a, &b, &c}) fragment->take_inputs(decoder);
  Summation summation = summation_of(decoder.kernel(), a.type);
  summation.saturates = !d.type.is_float() && decoder.take("satfinite");
  // Only wgmma reaches the full rate.
  decoder.cost(Pipe::Matrix, 1.6F * matrix_cycles(shape, a.type));
  decoder.compute([=](Warp& warp, const Op& op, Mask mask) {
    require_whole_warp(warp, op, mask);
    const Matrix start = c.read(warp, op);
    d.write(
        warp, op,
        warp.launch().meter ? start : multiply(a.read(warp, op), b.read(warp, op), start, d.type, summation));
  });
}

// Where a wmma matrix lies in memory.
struct Strided {
  Address address;
  int stride = 0;  // the input that holds it, in elements
  bool transposed = false;

  uint64_t element(const Warp& warp, const Op& op, const Fragment& fragment, int lane, int row,
                   int column) const {
    const uint64_t start = address.from(warp.in(op, address.input)[lane]);
    const uint64_t bytes = fragment.type.bytes();
    const uint64_t pitch = static_cast<uint32_t>(warp.in(op, stride)[lane]) * bytes;
    if ((start | pitch) % kRowBytes != 0)
      warp.fail(Reason::Misaligned, op, lane,
                "uses a wmma matrix whose address or stride is no multiple of 16 bytes");
    return start + (transposed ? column * pitch + row * bytes : row * pitch + column * bytes);
  }
};

void load_strided(Warp& warp, const Op& op, const Fragment& fragment, const Strided& from) {
  Accessor memory(warp, op, {.space = from.address.space});
  Matrix matrix(fragment.rows, fragment.columns, fragment.type);
  Matrix twin = matrix;
  for (int element = 0; element < fragment.per_lane(); ++element) {
    for (int lane = 0; lane < kWarpSize; ++lane) {
      const auto [row, column] = fragment.position(lane, element);
      Parcel parcel;
      parcel.fetch(memory, lane, from.element(warp, op, fragment, lane, row, column), fragment.type.bytes());
      std::memcpy(&matrix.at(row, column), parcel.value.data(), sizeof(uint64_t));
      std::memcpy(&twin.at(row, column), parcel.twin.data(), sizeof(uint64_t));
    }
  }
  if (twin.bits != matrix.bits) warp.start_twins();
  fragment.write(warp, op, matrix);
  if (warp.has_twins()) fragment.write(warp, op, twin, true);
}

void store_strided(Warp& warp, const Op& op, const Fragment& fragment, const Strided& to) {
  Accessor memory(warp, op, {.space = to.address.space});
  Matrix matrix = fragment.read(warp, op);
  Matrix twin = fragment.read(warp, op, true);
  for (int element = 0; element < fragment.per_lane(); ++element) {
    for (int lane = 0; lane < kWarpSize; ++lane) {
      const auto [row, column] = fragment.position(lane, element);
      const int bytes = fragment.type.bytes();
      const Place place = memory.locate(lane, to.element(warp, op, fragment, lane, row, column), bytes, true);
      memory.write(lane, place, bytes, &matrix.at(row, column), &twin.at(row, column));
    }
  }
}

// The lanes are still together when such an instruction has ended.
void collective_access(Decoder& decoder, Behavior access) {
  decoder.op().strict_inputs = 1;
  decoder.op().sets_twins = true;
  decoder.cost(Pipe::Memory, 0);
  decoder.effect([access = std::move(access)](Warp& warp, const Op& op, Mask mask) {
    require_whole_warp(warp, op, mask);
    access(warp, op, mask);
    warp.order().converge(kAllLanes);
    if (op.outputs.empty()) warp.note_change();
  });
}

void wmma_access(Decoder& decoder) {
  const bool loads = decoder.take_any({"load", "store"}) == "load";
  const std::string_view role = decoder.take_any({"a", "b", "c", "d"});
  const MatrixShape shape = take_matrix_shape(decoder);
  const ptx::Type type = decoder.take_type();
  decoder.require(type.bits >= 8);
  Fragment fragment = role == "a"   ? operand_fragment(shape.m, shape.k, type)
                      : role == "b" ? b_fragment(shape.n, shape.k, type)
                                    : accumulator_fragment(shape.m, shape.n, type);
  if (loads) fragment.take_outputs(decoder);
  Strided place{.address = decoder.address(decoder.take_space()),
                .transposed = (decoder.take_any({"row", "col"}) == "col") != (role == "b")};
  if (!loads) fragment.take_inputs(decoder);
  place.stride = decoder.operands_left() > 0
                     ? decoder.input(ptx::kB32)
                     : decoder.input_constant(place.transposed ? fragment.rows : fragment.columns);
  collective_access(decoder, [=](Warp& warp, const Op& op, Mask) {
    (loads ? load_strided : store_strided)(warp, op, fragment, place);
  });
}

// The 8 by 8 matrices of ldmatrix and stmatrix lie one under the other, and lane i has the address of row i.
void transpose_each(Matrix& matrices) {
  for (int row = 0; row < matrices.rows; ++row)
    for (int column = 0; column < row % 8; ++column)
      std::swap(matrices.at(row, column), matrices.at(row / 8 * 8 + column, row % 8));
}

void load_rows(Warp& warp, const Op& op, const Fragment& fragment, const Address& address, bool transposes) {
  Accessor memory(warp, op, {.space = address.space});
  Matrix matrix(fragment.rows, 8, kB16);
  Matrix twin = matrix;
  for (int row = 0; row < fragment.rows; ++row) {
    Parcel parcel;
    parcel.fetch(memory, row, address.from(warp.in(op, 0)[row]), kRowBytes);
    std::ranges::copy(std::bit_cast<std::array<uint16_t, 8>>(parcel.value), &matrix.at(row, 0));
    std::ranges::copy(std::bit_cast<std::array<uint16_t, 8>>(parcel.twin), &twin.at(row, 0));
    if (parcel.value != parcel.twin) warp.start_twins();
  }
  if (transposes) transpose_each(matrix);
  fragment.write(warp, op, matrix);
  if (!warp.has_twins()) return;
  if (transposes) transpose_each(twin);
  fragment.write(warp, op, twin, true);
}

void store_rows(Warp& warp, const Op& op, const Fragment& fragment, const Address& address, bool transposes) {
  Accessor memory(warp, op, {.space = address.space});
  std::array both{fragment.read(warp, op), fragment.read(warp, op, true)};
  if (transposes) std::ranges::for_each(both, transpose_each);
  for (int row = 0; row < fragment.rows; ++row) {
    std::array<std::array<uint16_t, 8>, 2> values{};
    for (int i = 0; i < 2; ++i) std::copy_n(&both[i].at(row, 0), 8, values[i].begin());
    const Place place = memory.locate(row, address.from(warp.in(op, 0)[row]), kRowBytes, true);
    memory.write(row, place, kRowBytes, values[0].data(), values[1].data());
  }
}

// ldmatrix, stmatrix and movmatrix.
void small_matrices(Decoder& decoder) {
  decoder.ignore({"sync", "aligned", "b16"});
  decoder.require(decoder.take("m8n8"));
  decoder.op().gather = Gather::Warp;
  const std::string_view count = decoder.take_any({"x1", "x2", "x4"});
  const bool transposes = decoder.take("trans");
  Fragment fragment = operand_fragment(count.empty() ? 8 : 8 * (count[1] - '0'), 8, kB16);
  if (!decoder.is({"stmatrix"})) fragment.take_outputs(decoder);
  if (decoder.is({"movmatrix"})) {
    fragment.take_inputs(decoder);
    return decoder.compute([=](Warp& warp, const Op& op, Mask mask) {
      require_whole_warp(warp, op, mask);
      Matrix matrix = fragment.read(warp, op);
      transpose_each(matrix);
      fragment.write(warp, op, matrix);
    });
  }
  const Address address = decoder.address(decoder.take_space());
  if (decoder.is({"stmatrix"})) fragment.take_inputs(decoder);
  collective_access(decoder,
                    [=, access = decoder.is({"stmatrix"}) ? store_rows : load_rows](
                        Warp& warp, const Op& op, Mask) { access(warp, op, fragment, address, transposes); });
}

}  // namespace

bool decode_matrix(Decoder& decoder) {
  if (decoder.is({"mma"}) || (decoder.is({"wmma"}) && decoder.take("mma"))) {
    product(decoder);
  } else if (decoder.is({"wmma"})) {
    wmma_access(decoder);
  } else if (decoder.is({"ldmatrix", "stmatrix", "movmatrix"})) {
    small_matrices(decoder);
  } else {
    return false;
  }
  return true;
}

}  // namespace stoker::emulator
