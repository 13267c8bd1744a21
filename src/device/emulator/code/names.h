#pragma once

#include <deque>
#include <unordered_map>

#include "device/emulator/code/kernel.h"

namespace stoker::emulator {

// A GPU keeps the first kilobyte of shared memory for itself.
inline constexpr int64_t kFirstSharedOffset = 1024;

// What a name in PTX stands for.
struct Meaning {
  ptx::Space space = ptx::Space::Register;
  uint64_t value = 0;  // a register's slot, or an address in that space
  int bits = 64;       // of a register
};

// Gives each name a register or an address, through nested scopes and inlined calls.
class Names {
 public:
  Names(const ptx::Unit& unit, const ptx::Function& entry, const Symbols& symbols, Kernel& kernel);

  void open_scope(const std::vector<ptx::Variable>& variables);
  void close_scope();

  // A callee's parameter is the caller's variable.
  void alias(const std::string& name, const Meaning& meaning);

  std::optional<Meaning> find(const std::string& name);

  Slot fresh_register() { return register_count_++; }
  Slot constant(uint64_t value);
  Slot carry_flag();

  int register_count() const { return register_count_; }

  // Call once every instruction is decoded.
  void finish_layout();

 private:
  struct Scope {
    std::unordered_map<std::string, Meaning> meanings;
    std::vector<const ptx::Variable*> ranges;
    int64_t local_start = 0;
  };

  Meaning place_shared(const ptx::Variable& variable);
  std::optional<Meaning> find_in(Scope& scope, const std::string& name);
  std::optional<Meaning> find_in_module(const std::string& name);

  const ptx::Unit& unit_;
  const Symbols& symbols_;
  Kernel& kernel_;
  std::deque<Scope> scopes_;
  int register_count_ = 0;
  std::unordered_map<uint64_t, Slot> constants_;
  std::map<const ptx::Variable*, Meaning> shared_;
  std::optional<Slot> carry_;
  std::optional<Slot> dynamic_shared_;
  int64_t dynamic_alignment_ = 16;
  int64_t shared_end_ = kFirstSharedOffset;
  int64_t local_end_ = 0;
};

}  // namespace stoker::emulator
