#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "lower/code/index.h"

namespace stoker::lowering {

// How loosely an expression binds. Only a Name costs nothing to repeat.
enum class Binding : uint8_t { Name, Call, Product, Sum, Loose };

// A scalar C++ expression.
struct Value {
  std::string text;
  DType type = DType::F32;
  Level level = Level::Outer;
  Binding binding = Binding::Name;
};

// Which approximate instructions an operation may use.
enum class Accuracy : uint8_t { Exact, Single, Half };

std::string type_name(DType type);
Value real_literal(double number, DType type);
Value integer_literal(int64_t number, DType type);
Value convert(const Value& value, DType type);
Value call(const std::string& function, DType type, const std::vector<Value>& args);

// An elementwise primitive whose result has this type.
Value apply(Op op, DType type, const std::vector<Value>& args, Accuracy accuracy = Accuracy::Exact);

}  // namespace stoker::lowering
