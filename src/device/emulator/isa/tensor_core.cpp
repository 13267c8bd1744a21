#include "device/emulator/isa/tensor_core.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "device/emulator/isa/compute.h"
#include "device/emulator/isa/float_format.h"

namespace stoker::emulator {
namespace {

using ptx::Family;

// Columns that are summed side by side.
constexpr int kStrip = 8;

// Values, each with the power of two by which it is aligned: 0 for zero, and not finite if the value is not.
struct Reals {
  std::vector<double> values;
  std::vector<double> scales;
};

double scale_of(double value, int smallest_exponent) {
  constexpr uint64_t kExponent = uint64_t{0x7ff} << 52;
  const auto smallest = static_cast<uint64_t>(smallest_exponent + 1023) << 52;
  return value == 0 ? 0
                    : std::bit_cast<double>(std::max(std::bit_cast<uint64_t>(value) & kExponent, smallest));
}

// With the matrix's columns as rows.
Reals transposed_reals(const Matrix& matrix, bool negated) {
  const FloatFormat format(matrix.type.family);
  const Width width(matrix.type);
  Reals reals{std::vector<double>(matrix.bits.size()), std::vector<double>(matrix.bits.size())};
  for (int row = 0; row < matrix.rows; ++row) {
    for (int column = 0; column < matrix.columns; ++column) {
      const uint64_t bits = matrix.bits[row * matrix.columns + column];
      const double value = matrix.type.is_float()
                               ? format.decode(bits)
                               : static_cast<double>(static_cast<int64_t>(width.extend(bits)));
      reals.values[column * matrix.rows + row] = negated ? -value : value;
      reals.scales[column * matrix.rows + row] = scale_of(value, format.smallest_exponent());
    }
  }
  return reals;
}

class Product {
 public:
  Product(const Matrix& a, const Matrix& b, const Summation& summation)
      : m_(a.rows),
        n_(b.rows),
        k_(a.columns),
        a_(transposed_reals(a, summation.negates)),
        b_(transposed_reals(b, false)) {}

  // One product after another, each rounded to a double.
  double plain_sum(int row, int column, int from, int to, double sum) const {
    for (int k = from; k < std::min(to, k_); ++k)
      sum = std::fma(a_.values[k * m_ + row], b_.values[k * n_ + column], sum);
    return sum;
  }

  template <int Columns>
  void aligned_sum(int row, int column, int from, int to, const Summation& summation, int smallest_exponent,
                   double* sums) const {
    to = std::min(to, k_);
    std::array<double, Columns> largest{};
    std::array<double, Columns> poison{};  // not finite if any operand is not
    for (int i = 0; i < Columns; ++i) largest[i] = poison[i] = scale_of(sums[i], smallest_exponent);
    for (int k = from; k < to; ++k) {
      const double scale = a_.scales[k * m_ + row];
      const double* scales = &b_.scales[k * n_ + column];
      for (int i = 0; i < Columns; ++i) {
        largest[i] = std::max(largest[i], scale * scales[i]);
        poison[i] += scale * scales[i];
      }
    }
    if (!std::ranges::all_of(poison, [](double x) { return std::isfinite(x); })) {
      if constexpr (Columns == 1) {
        *sums = plain_sum(row, column, from, to, *sums);
      } else {  // the columns beside an infinity or a NaN are still aligned
        for (int i = 0; i < Columns; ++i)
          aligned_sum<1>(row, column + i, from, to, summation, smallest_exponent, sums + i);
      }
      return;
    }
    std::array<double, Columns> to_units{};
    std::array<double, Columns> units{};
    for (int i = 0; i < Columns; ++i) {
      to_units[i] = (1 << summation.fraction_bits) / std::max(largest[i], 0x1p-900);
      units[i] = static_cast<int32_t>(sums[i] * to_units[i]);
    }
    for (int k = from; k < to; ++k) {
      const double value = a_.values[k * m_ + row];
      const double* values = &b_.values[k * n_ + column];
      for (int i = 0; i < Columns; ++i) units[i] += static_cast<int32_t>(value * values[i] * to_units[i]);
    }
    for (int i = 0; i < Columns; ++i) sums[i] = units[i] / to_units[i];
  }

 private:
  int m_, n_, k_;
  Reals a_, b_;
};

// An f16 result is rounded. An f32 is cut, to no more bits than were summed, but may still overflow.
uint64_t encode_sum(double sum, const FloatFormat& format, Family family, const Summation& summation) {
  if (family == Family::F16 || !(std::abs(sum) < 0x1p128)) return format.encode(sum);
  if (std::abs(sum) >= 0x1p-126)
    return to_bits(static_cast<float>(
        from_bits<double>(to_bits(sum) & ~low_bits(52 - std::min(summation.fraction_bits, 23)))));
  return format.encode(sum, {.rounding = Rounding::Zero}) &
         ~low_bits(std::max(23 - summation.fraction_bits, 0));
}

uint64_t exact_element(const Product& product, int row, int column, int k, uint64_t start, ptx::Type result,
                       bool saturates) {
  if (result.is_float()) return to_bits(product.plain_sum(row, column, 0, k, from_bits<double>(start)));
  const double sum = product.plain_sum(row, column, 0, k, static_cast<int32_t>(start));
  return static_cast<uint32_t>(static_cast<int64_t>(saturates ? std::clamp(sum, -0x1p31, 0x1p31 - 1) : sum));
}

}  // namespace

std::pair<int, int> Fragment::position(int lane, int element) const {
  const int tile = element % per_lane() / run;
  const int tiles_across = columns / (4 * run);
  const int down = across_first ? tile / tiles_across : tile % (rows / 8);
  const int across = across_first ? tile % tiles_across : tile / (rows / 8);
  return {down * 8 + lane / 4, (across * 4 + lane % 4) * run + element % run};
}

void Fragment::take_inputs(Decoder& decoder) {
  registers = decoder.next_length();
  decoder.require(columns % (4 * run) == 0 && registers * per_register() >= per_lane());
  first = decoder.input(type.bits >= 32 ? type : ptx::kB32, registers);
}

void Fragment::take_outputs(Decoder& decoder) {
  registers = decoder.next_length();
  decoder.require(columns % (4 * run) == 0 && registers * per_register() >= per_lane());
  decoder.output(registers);
}

Matrix Fragment::read(const Warp& warp, const Op& op, bool twin) const {
  Matrix matrix(rows, columns, type);
  for (int element = 0; element < per_lane(); ++element) {
    const int input = first + element / per_register();
    const Lanes& lanes = twin ? warp.twin_in(op, input) : warp.in(op, input);
    const int shift = element % per_register() * type.bits;
    const auto [row, column] = position(0, element);
    for (int lane = 0; lane < kWarpSize; ++lane)
      matrix.at(row + lane / 4, column + lane % 4 * run) = lanes[lane] >> shift & low_bits(type.bits);
  }
  return matrix;
}

void Fragment::write(Warp& warp, const Op& op, const Matrix& matrix, bool twin) const {
  for (int element = 0; element < registers * per_register(); ++element) {
    const int output = element / per_register();
    Lanes& lanes = twin ? warp.twin_out(op, output) : warp.out(op, output);
    const int shift = element % per_register() * type.bits;
    if (shift == 0) lanes.fill(0);
    const auto [row, column] = position(0, element);
    for (int lane = 0; lane < kWarpSize; ++lane)
      lanes[lane] |= matrix.bits[(row + lane / 4) * columns + column + lane % 4 * run] << shift;
  }
}

Fragment operand_fragment(int rows, int k, ptx::Type type) {
  return {rows, k, type, std::max(32 / type.bits, 1)};
}

Fragment b_fragment(int n, int k, ptx::Type type) {
  Fragment fragment = operand_fragment(n, k, type);
  fragment.across_first = true;
  return fragment;
}

Fragment accumulator_fragment(int m, int n, ptx::Type type) { return {m, n, type, 2}; }

MatrixShape take_matrix_shape(Decoder& decoder) {
  decoder.ignore({"sync", "aligned"});
  decoder.op().gather = Gather::Warp;
  const std::string_view name = decoder.take_prefixed("m");
  const size_t n = name.find('n');
  const size_t k = name.find('k');
  decoder.require(n < k && k != std::string_view::npos);
  const auto side = [&](size_t from, size_t to) {
    const int64_t value = parse_integer(name.substr(from + 1, to - from - 1)).value_or(0);
    decoder.require(value >= 4 && value <= 256);
    return static_cast<int>(value);
  };
  const MatrixShape shape{side(0, n), side(n, k), side(k, name.size())};
  decoder.require(shape.m % 8 == 0 && shape.n % 8 == 0);
  return shape;
}

void require_whole_warp(const Warp& warp, const Op& op, Mask lanes) {
  if (lanes != kAllLanes)
    warp.fail(Reason::Deadlock, op, first_lane(lanes),
              "runs `" + op.name + "` without all 32 threads of its warp");
}

Summation summation_of(const Kernel& kernel, ptx::Type operand) {
  const int products = operand.family == Family::TF32 ? 8 : 16;
  if (kernel.capability >= 90)
    return {.products = products, .fraction_bits = 25, .adds_last = operand.bits == 8};
  return operand.bits == 8 ? Summation{16, 13} : Summation{products / 2, 24};
}

float matrix_cycles(const MatrixShape& shape, ptx::Type operand) {
  constexpr float kProductBitsPerCycle = 2048 * 16;
  return static_cast<float>(shape.m * shape.n * shape.k * operand.bits * (operand.bits == 64 ? 4 : 1)) /
         kProductBitsPerCycle;
}

Matrix multiply(const Matrix& a, const Matrix& b, const Matrix& c, ptx::Type result,
                const Summation& summation) {
  const Product product(a, b, summation);
  Matrix d(c.rows, c.columns, result);
  const FloatFormat start_format(c.type.family);
  const FloatFormat format(result.family);
  for (int row = 0; row < d.rows; ++row) {
    for (int column = 0; column < d.columns; column += kStrip) {
      const uint64_t* start = &c.bits[row * c.columns + column];
      uint64_t* out = &d.at(row, column);
      if (!result.is_float() || result.bits == 64) {
        for (int i = 0; i < kStrip; ++i)
          out[i] = exact_element(product, row, column + i, a.columns, start[i], result, summation.saturates);
        continue;
      }
      for (int k = 0; k < a.columns; k += summation.products) {
        std::array<double, kStrip> sums{};
        for (int i = 0; i < kStrip; ++i)
          sums[i] = k > 0 ? format.decode(out[i]) : summation.adds_last ? 0 : start_format.decode(start[i]);
        product.aligned_sum<kStrip>(row, column, k, k + summation.products, summation,
                                    format.smallest_exponent(), sums.data());
        for (int i = 0; i < kStrip; ++i) out[i] = encode_sum(sums[i], format, result.family, summation);
      }
      if (!summation.adds_last) continue;
      for (int i = 0; i < kStrip; ++i)
        out[i] = format.encode(sticky_sum(format.decode(out[i]), start_format.decode(start[i])));
    }
  }
  return d;
}

}  // namespace stoker::emulator
