#include "lower/reduce/accumulator.h"

#include <fmt/core.h>

#include <algorithm>

#include "lower/code/value.h"

namespace stoker::lowering {

Accumulator accumulator_for(Combine combine, DType term, DType position) {
  if (dtype_bytes(term) < 4) term = DType::I32;
  const auto simple = [&](std::string_view name) {
    return Accumulator{fmt::format("{}<{}>", name, type_name(term)), term, term, dtype_bytes(term)};
  };
  switch (combine) {
    case Combine::Prod: return simple("Product");
    case Combine::Max: return simple("Largest");
    case Combine::Min: return simple("Smallest");
    case Combine::Argmax:
    case Combine::Argmin:
      return {
          fmt::format("Winner<{}, {}, {}>", type_name(term), type_name(position), combine == Combine::Argmax),
          term, position, 2 * std::max(dtype_bytes(term), dtype_bytes(position))};
    default: return simple("Sum");
  }
}

}  // namespace stoker::lowering
