#include "device/emulator/code/names.h"

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "device/emulator/machine/special_registers.h"

namespace stoker::emulator {
namespace {

using ptx::Space;

// Cooperative groups use the end of the shared memory that a GPU keeps for itself.
constexpr int64_t kGroupScratchOffset = 256;

// Between shared variables, so that running off one does not land in the next. The gaps must leave every
// address under 256 KB, which is as far as a wgmma descriptor reaches.
int64_t gap_after(size_t earlier_variables) { return earlier_variables < 16 ? 1024 : 64; }

}  // namespace

Names::Names(const ptx::Unit& unit, const ptx::Function& entry, const Symbols& symbols, Kernel& kernel)
    : unit_(unit), symbols_(symbols), kernel_(kernel), scopes_(1) {
  for (const ptx::Variable& parameter : entry.parameters) {
    const int64_t offset = round_up(kernel.parameter_bytes, parameter.alignment);
    kernel.parameters.push_back({parameter.name, offset, parameter.bytes()});
    kernel.parameter_bytes = offset + parameter.bytes();
    alias(parameter.name, {Space::Parameter, kParameterWindow + offset});
  }
}

void Names::open_scope(const std::vector<ptx::Variable>& variables) {
  scopes_.push_back({.local_start = local_end_});
  for (const ptx::Variable& variable : variables) {
    if (variable.range > 0) {
      scopes_.back().ranges.push_back(&variable);
    } else if (variable.space == Space::Register) {
      const int bits = variable.type.bits * variable.type.packed;
      alias(variable.name, {Space::Register, static_cast<uint64_t>(fresh_register()), bits});
    } else if (variable.space == Space::Shared) {
      alias(variable.name, place_shared(variable));
    } else if (variable.space == Space::Local || variable.space == Space::Parameter) {
      const int64_t offset = round_up(local_end_, variable.alignment);
      local_end_ = offset + variable.bytes();
      kernel_.local_bytes = std::max(kernel_.local_bytes, local_end_);
      alias(variable.name, {Space::Local, static_cast<uint64_t>(offset)});
    }
  }
}

void Names::close_scope() {
  local_end_ = scopes_.back().local_start;
  scopes_.pop_back();
}

void Names::alias(const std::string& name, const Meaning& meaning) {
  scopes_.back().meanings[name] = meaning;
}

Meaning Names::place_shared(const ptx::Variable& variable) {
  const auto [placed, is_new] = shared_.try_emplace(&variable);
  if (!is_new) return placed->second;
  if (variable.elements == 0) {
    // It starts after the static variables, not all of which are known yet, so it is a constant to patch.
    if (!dynamic_shared_) {
      dynamic_shared_ = ~static_cast<Slot>(kernel_.constants.size());
      kernel_.constants.emplace_back();
    }
    dynamic_alignment_ = std::max(dynamic_alignment_, variable.alignment);
    return placed->second = {Space::Register, static_cast<uint64_t>(*dynamic_shared_), 32};
  }
  const int64_t offset = round_up(shared_end_, std::max<int64_t>(variable.alignment, 16));
  shared_end_ = offset + variable.bytes() + gap_after(kernel_.shared.size());
  kernel_.static_shared_bytes = round_up(kernel_.static_shared_bytes, variable.alignment) + variable.bytes();
  kernel_.shared.push_back({readable_name(variable.name), offset, variable.bytes()});
  return placed->second = {Space::Shared, static_cast<uint64_t>(offset)};
}

void Names::finish_layout() {
  kernel_.dynamic_shared_offset = round_up(shared_end_, dynamic_alignment_);
  kernel_.local_bytes = round_up(kernel_.local_bytes, 16);
  if (!dynamic_shared_) return;
  kernel_.uses_dynamic_shared = true;
  kernel_.constants[~*dynamic_shared_].fill(kernel_.dynamic_shared_offset);
  kernel_.static_shared_bytes = round_up(kernel_.static_shared_bytes, dynamic_alignment_);
}

std::optional<Meaning> Names::find_in(Scope& scope, const std::string& name) {
  if (const auto found = scope.meanings.find(name); found != scope.meanings.end()) return found->second;
  for (const ptx::Variable* range : scope.ranges) {
    if (!name.starts_with(range->name)) continue;
    const std::optional<int64_t> index = parse_integer(std::string_view(name).substr(range->name.size()));
    if (!index || *index >= range->range) continue;
    const int bits = range->type.bits * range->type.packed;
    return scope.meanings[name] = {Space::Register, static_cast<uint64_t>(fresh_register()), bits};
  }
  return std::nullopt;
}

std::optional<Meaning> Names::find_in_module(const std::string& name) {
  if (const std::optional<int> special = find_special_register(name)) {
    const Slot slot = fresh_register();
    kernel_.specials.emplace_back(*special, slot);
    return Meaning{Space::Register, static_cast<uint64_t>(slot)};
  }
  if (name == "%reserved_smem_offset_1") {
    kernel_.shared.push_back(
        {"reserved shared memory", kGroupScratchOffset, kFirstSharedOffset - kGroupScratchOffset, true});
    return Meaning{Space::Shared, kGroupScratchOffset};
  }
  if (const auto symbol = symbols_.find(name); symbol != symbols_.end())
    return Meaning{Space::Global, symbol->second};
  if (unit_.functions.contains(name)) return Meaning{Space::Global, function_address(unit_, name)};
  for (const ptx::Variable& variable : unit_.variables)
    if (variable.name == name && variable.space == Space::Shared) return place_shared(variable);
  return std::nullopt;
}

std::optional<Meaning> Names::find(const std::string& name) {
  for (Scope& scope : std::views::reverse(scopes_))
    if (const std::optional<Meaning> meaning = find_in(scope, name)) return meaning;
  const std::optional<Meaning> meaning = find_in_module(name);
  if (meaning) scopes_.front().meanings[name] = *meaning;
  return meaning;
}

Slot Names::constant(uint64_t value) {
  const auto [found, is_new] = constants_.try_emplace(value, ~static_cast<Slot>(kernel_.constants.size()));
  if (is_new) kernel_.constants.emplace_back().fill(value);
  return found->second;
}

Slot Names::carry_flag() {
  if (!carry_) carry_ = fresh_register();
  return *carry_;
}

}  // namespace stoker::emulator
