#include "device/emulator/program.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/text.h"
#include "device/emulator/code/decoder.h"
#include "device/emulator/kernel_fault.h"

namespace stoker::emulator {
namespace {

bool is_in_global_memory(const ptx::Variable& variable) {
  return variable.space == ptx::Space::Global || variable.space == ptx::Space::Constant;
}

uint64_t initial_bits(const ptx::Unit& unit, const Symbols& symbols, const ptx::Operand& value,
                      ptx::Type type) {
  if (value.kind != ptx::Operand::Kind::Name) return literal_bits(value, type);
  if (const auto symbol = symbols.find(value.name); symbol != symbols.end())
    return symbol->second + value.bits;
  return function_address(unit, value.name);
}

// The registers of each kernel, by its symbol, as the compiler has noted them in the PTX.
std::map<std::string, int> noted_registers(std::string_view ptx) {
  constexpr int64_t kMostRegisters = 255;
  std::map<std::string, int> registers;
  for (size_t at = ptx.find(kRegistersNote); at != std::string_view::npos;
       at = ptx.find(kRegistersNote, at)) {
    at += std::strlen(kRegistersNote);
    const std::vector<std::string> words = split(ptx.substr(at, ptx.find('\n', at) - at), ' ');
    if (words.size() == 2)
      registers[words[0]] =
          static_cast<int>(std::clamp<int64_t>(parse_integer(words[1]).value_or(0), 0, kMostRegisters));
  }
  return registers;
}

}  // namespace

Program::Program(const Binary& binary, uint32_t compile_after) {
  if (binary.kind != CodeKind::Ptx) throw KernelFault(Reason::Unsupported, "the emulator runs only PTX");
  const ptx::Unit unit = ptx::parse(binary.image);
  const Symbols symbols = place_variables(unit);
  std::map<std::string, int> registers = noted_registers(binary.image);
  for (const auto& [name, symbol] : binary.symbols) {
    const auto function = unit.functions.find(symbol);
    if (function == unit.functions.end() || !function->second.is_entry)
      throw KernelFault(Reason::LaunchError, fmt::format("the PTX has no kernel '{}'", name));
    Entry& added =
        entries_.try_emplace(name, assemble(unit, function->second, symbols), compile_after).first->second;
    added.registers = registers[symbol];
  }
}

Symbols Program::place_variables(const ptx::Unit& unit) {
  Symbols symbols;
  for (const ptx::Variable& variable : unit.variables) {
    if (!is_in_global_memory(variable) || symbols.contains(variable.name)) continue;
    symbols[variable.name] = storage_.emplace_back(variable.bytes()).address();
    variables_.push_back({.name = names_.emplace_back(readable_name(variable.name)),
                          .address = storage_.back().address(),
                          .bytes = static_cast<uint64_t>(variable.bytes()),
                          .writable = variable.space == ptx::Space::Global});
  }
  for (const ptx::Variable& variable : unit.variables) {
    if (!is_in_global_memory(variable)) continue;
    const size_t bytes = variable.type.bytes();
    for (size_t i = 0; i < variable.initial.size(); ++i) {
      const uint64_t bits = initial_bits(unit, symbols, variable.initial[i], variable.type);
      std::memcpy(host_pointer(symbols[variable.name] + i * bytes), &bits, std::min(bytes, sizeof(bits)));
    }
  }
  return symbols;
}

Program::Entry& Program::entry(const std::string& name) {
  const auto found = entries_.find(name);
  if (found == entries_.end())
    throw KernelFault(Reason::LaunchError, fmt::format("the module has no kernel '{}'", name));
  return found->second;
}

}  // namespace stoker::emulator
