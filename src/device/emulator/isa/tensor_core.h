#pragma once

// What mma, wmma and wgmma share: how matrices lie in registers, and how they are multiplied.

#include "device/emulator/code/decoder.h"
#include "device/emulator/machine/warp.h"

namespace stoker::emulator {

// The bits of a matrix's elements, row by row.
struct Matrix {
  Matrix(int row_count, int column_count, ptx::Type element)
      : rows(row_count), columns(column_count), type(element), bits(static_cast<size_t>(rows) * columns) {}

  uint64_t& at(int row, int column) { return bits[row * columns + column]; }

  int rows;
  int columns;
  ptx::Type type;
  std::vector<uint64_t> bits;
};

// A matrix that is spread over a warp. It is cut into tiles of 8 rows, counted down and then across. In each
// tile, four lanes share a row, and each has `run` neighbouring elements.
struct Fragment {
  int rows = 0;
  int columns = 0;
  ptx::Type type;
  int run = 0;
  bool across_first = false;  // the tiles are counted across and then down instead
  int registers = 0;          // there may be more than it needs; the rest are repeats
  int first = 0;              // among the op's inputs

  int per_register() const { return std::max(32 / type.bits, 1); }
  int per_lane() const { return rows * columns / kWarpSize; }
  std::pair<int, int> position(int lane, int element) const;

  void take_inputs(Decoder& decoder);
  void take_outputs(Decoder& decoder);

  Matrix read(const Warp& warp, const Op& op, bool twin = false) const;
  void write(Warp& warp, const Op& op, const Matrix& matrix, bool twin = false) const;
};

// A is M by K, and B is held as N by K.
Fragment operand_fragment(int rows, int k, ptx::Type type);
Fragment b_fragment(int n, int k, ptx::Type type);
Fragment accumulator_fragment(int m, int n, ptx::Type type);

struct MatrixShape {
  int m = 0;
  int n = 0;
  int k = 0;
};

// Takes .m16n8k16 or the like, and .sync.aligned.
MatrixShape take_matrix_shape(Decoder& decoder);

void require_whole_warp(const Warp& warp, const Op& op, Mask lanes);

// A tensor core adds several exact products and the accumulator at once. It aligns them to the largest, cuts
// each to a number of bits, and cuts the sum.
struct Summation {
  int products = 16;
  int fraction_bits = 25;
  bool adds_last = false;  // the accumulator is added after all the products, and that sum is rounded
  bool saturates = false;  // integers
  bool negates = false;    // the products
};

Summation summation_of(const Kernel& kernel, ptx::Type operand);

// The cycles for which an SM's tensor cores are busy with a warp's product.
float matrix_cycles(const MatrixShape& shape, ptx::Type operand);

// c + a * transposed(b), of type `result`.
Matrix multiply(const Matrix& a, const Matrix& b, const Matrix& c, ptx::Type result,
                const Summation& summation);

}  // namespace stoker::emulator
