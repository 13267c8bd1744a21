#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "device/emulator/ptx/type.h"

namespace stoker::ptx {

struct Operand {
  enum class Kind : uint8_t {
    Name,     // `name` plus the offset `bits`
    Integer,  // `bits`
    Float32,  // `bits`
    Float64,  // `bits`
    Group,    // {a, b}, (a, b) or a|b
    Address,  // [a] or [a, {b, c}]
  };
  Kind kind = Kind::Integer;
  std::string name;
  uint64_t bits = 0;
  bool negated = false;  // !name
  std::vector<Operand> parts;
};

// The innermost place in the file that defines the function, so never a line of a CUDA header.
struct Location {
  int file = 0;
  int line = 0;
  int outer_line = 0;  // where the function's own body calls what was inlined
};

struct Instruction {
  std::string name;  // "ld.global.v2.f32"
  std::optional<Operand> guard;
  std::vector<Operand> operands;
  Location location;
};

enum class Space : uint8_t { Generic, Register, Global, Shared, Cluster, Local, Constant, Parameter };

struct Variable {
  Space space = Space::Register;
  std::string name;
  Type type;
  int64_t alignment = 1;
  int64_t elements = 1;  // 0 for name[]
  int64_t range = 0;     // N for name<N>
  std::vector<Operand> initial;

  int64_t bytes() const { return elements * type.bytes(); }
};

struct Label {
  std::string name;
};

struct Scope;
using Statement = std::variant<Instruction, Label, Scope>;

struct Scope {
  std::vector<Variable> variables;
  std::map<std::string, std::vector<std::string>> branch_targets;
  std::vector<Statement> statements;
};

struct Function {
  std::string name;
  bool is_entry = false;
  std::vector<Variable> results;
  std::vector<Variable> parameters;
  std::map<std::string, std::vector<int64_t>> directives;  // "maxntid": 256, 1, 1
  Scope body;
};

struct Unit {
  int capability = 0;  // 90 for the target sm_90a
  std::vector<Variable> variables;
  std::map<std::string, Function> functions;  // those with a body
  std::map<int, std::string> files;
};

// Throws KernelFault (unsupported) with the line of the PTX that it cannot read.
Unit parse(std::string_view text);

}  // namespace stoker::ptx
