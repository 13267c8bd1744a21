#pragma once

// Contractions in normal form. Such a Contract node has two arguments, of the shapes [planes, rows, terms]
// and [planes, columns, terms], either of which may be lengthened with zeros. A Product says the rest.

#include <array>
#include <map>
#include <optional>
#include <vector>

#include "graph/graph.h"

namespace stoker::lowering {

enum class Engine : uint8_t {
  Hopper,    // wgmma on tensor copies
  Tiled,     // mma.sync or f32 arithmetic, on cp.async
  Streamed,  // few rows; the right operand goes from memory straight to mma.sync
};

// An operand whose lines and terms both move over an image, as a convolution's do. It is zero outside that.
struct Window {
  // One coordinate in the image: `start`, plus a step for each loop.
  struct Axis {
    Size extent, stride, start;
    Shape steps;
  };

  Size offset;
  std::vector<Axis> axes;
  Shape loops;  // the planes', the rows', then the terms'; the last one runs over the image's channels
  int first_row = 0;
  int first_term = 0;
};

struct Product {
  Engine engine = Engine::Tiled;
  std::array<DType, 2> elements{};  // the operands' types, which differ only if both are fp8, or integers
  Size planes, rows, columns, terms;
  Node results;                  // a view that finds the element [plane, row, column] in the Contract node
  std::optional<Window> window;  // if so, the left argument is the image

  int element_bytes() const { return dtype_bytes(elements[0]); }
};

// What a normal graph cannot say of itself.
struct ProductTable {
  std::map<NodeId, Product> of_node;
  std::map<NodeId, DType> kept_as;  // the operands' copies, and results that may be kept in 16 bits
};

// The ways in which the products of one lowering differ from those of another.
struct ProductChoices {
  bool streams = true;       // few rows take Engine::Streamed
  bool other_split = false;  // the terms are split among blocks where they would not be, and the reverse
  bool fuses = false;        // an operand that is not at hand is computed where it is used, not copied
  bool fp8 = true;           // fp8 operands stay fp8
  bool transposes = false;   // f32 operands are copied to the layout that the inner loop reads
  bool moves_views = true;   // a product that is only used transposed, or in halves, is computed that way
  bool narrows = false;      // results that go through the workspace are kept in the outputs' 16-bit type
};

}  // namespace stoker::lowering
