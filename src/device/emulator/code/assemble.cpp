#include <cxxabi.h>
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <ranges>

#include "device/emulator/code/flow.h"
#include "device/emulator/code/names.h"
#include "device/emulator/isa/compute.h"
#include "device/emulator/isa/instruction_set.h"
#include "device/emulator/kernel_fault.h"

namespace stoker::emulator {
namespace {

using Kind = ptx::Operand::Kind;

// The largest kernels seen have some ten thousand.
constexpr size_t kMaxOps = 500'000;

// Calls are inlined. A recursive one is inlined within these limits, and is unsupported only if it goes
// deeper.
constexpr size_t kMaxCallDepth = 40;
constexpr size_t kMaxOpsForRecursion = 30'000;

Behavior failure(Reason reason, const char* what) {
  return [=](Warp& warp, const Op& op, Mask mask) { warp.fail(reason, op, first_lane(mask), what); };
}

class Assembler {
 public:
  Assembler(const ptx::Unit& unit, const ptx::Function& entry, const Symbols& symbols)
      : unit_(unit),
        kernel_{.name = readable_name(entry.name),
                .capability = unit.capability,
                .directives = entry.directives,
                .files = unit.files},
        names_(unit, entry, symbols, kernel_) {
    emit_function(entry);
  }

  Kernel finish() {
    kernel_.ops.push_back({.kind = OpKind::Exit, .name = "exit"});
    names_.finish_layout();
    for (Op& op : kernel_.ops)
      if (op.kind == OpKind::Branch) op.target = label_positions_[op.target];
    analyze_flow(kernel_, names_.register_count());
    return std::move(kernel_);
  }

 private:
  struct Labels {
    std::map<std::string, int> by_name;
    const ptx::Scope* scope = nullptr;
  };
  struct Frame {
    const ptx::Function* function = nullptr;
    int return_label = 0;
  };

  int new_label() {
    label_positions_.push_back(0);
    return static_cast<int>(label_positions_.size() - 1);
  }

  void place_label(int label) { label_positions_[label] = static_cast<int>(kernel_.ops.size()); }

  int find_label(const Decoder& decoder, const std::string& name) const {
    for (const auto& labels : std::views::reverse(labels_))
      if (const auto found = labels.by_name.find(name); found != labels.by_name.end()) return found->second;
    decoder.unsupported(name);
  }

  void emit_function(const ptx::Function& function) {
    frames_.push_back({&function, new_label()});
    emit_scope(function.body);
    place_label(frames_.back().return_label);
    frames_.pop_back();
  }

  void emit_scope(const ptx::Scope& scope) {
    names_.open_scope(scope.variables);
    labels_.push_back({.scope = &scope});
    for (const ptx::Statement& statement : scope.statements)
      if (const auto* label = std::get_if<ptx::Label>(&statement))
        labels_.back().by_name[label->name] = new_label();
    for (const ptx::Statement& statement : scope.statements) {
      if (const auto* instruction = std::get_if<ptx::Instruction>(&statement)) {
        emit_instruction(*instruction);
      } else if (const auto* label = std::get_if<ptx::Label>(&statement)) {
        place_label(labels_.back().by_name[label->name]);
      } else {
        emit_scope(std::get<ptx::Scope>(statement));
      }
    }
    labels_.pop_back();
    names_.close_scope();
  }

  void emit_instruction(const ptx::Instruction& instruction) {
    if (kernel_.ops.size() > kMaxOps)
      throw KernelFault(Reason::Unsupported,
                        fmt::format("the emulator takes at most {} instructions", kMaxOps));
    Decoder decoder(instruction, names_, kernel_);
    const std::string_view opcode = decoder.opcode();
    Op& op = decoder.op();
    if (decoder.is({"call", "brx", "bra", "ret"})) decoder.take("uni");
    if (opcode == "call" || opcode == "brx") return emit_dispatch(decoder);
    if (opcode == "exit" || (opcode == "ret" && frames_.size() == 1)) {
      op.kind = OpKind::Exit;
    } else if (opcode == "bra" || opcode == "ret") {
      op.kind = OpKind::Branch;
      op.target = opcode == "ret" ? frames_.back().return_label : find_label(decoder, decoder.next().name);
    } else if (opcode == "trap") {
      decoder.effect(failure(Reason::LaunchError, "traps"));
    } else {
      decode_instruction(decoder);
    }
    decoder.finish();
  }

  void emit_branch(const Op& like, int label, std::optional<Slot> guard = {}, bool negated = false) {
    kernel_.ops.push_back({.kind = OpKind::Branch,
                           .guard_negated = negated,
                           .guard = guard,
                           .target = label,
                           .name = "bra",
                           .location = like.location});
  }

  void emit_failure(const Op& like, Reason reason, const char* what) {
    kernel_.ops.push_back(
        {.kind = OpKind::Effect, .run = failure(reason, what), .name = like.name, .location = like.location});
  }

  // A predicate: whether the low words of the op's input and of `value` are equal.
  Slot emit_match(const Op& op, uint64_t value) {
    const Slot matches = names_.fresh_register();
    kernel_.ops.push_back({.outputs = {matches},
                           .inputs = {op.inputs[0], names_.constant(value)},
                           .run = per_lane([](uint32_t a, uint32_t b) { return a == b; }),
                           .name = "setp.eq.b32",
                           .location = op.location});
    return matches;
  }

  // Calls and jump tables become several ops, so their guard becomes a branch around them.
  void emit_dispatch(Decoder& decoder) {
    const Op& op = decoder.op();
    const int done = new_label();
    if (op.guard) emit_branch(op, done, op.guard, !op.guard_negated);
    if (decoder.opcode() == "brx") {
      emit_jump_table(decoder);
    } else {
      emit_call(decoder, done);
    }
    place_label(done);
  }

  void emit_jump_table(Decoder& decoder) {
    decoder.input(ptx::kB32);
    const std::string& table = decoder.next().name;
    for (const Labels& labels : labels_) {
      const auto targets = labels.scope->branch_targets.find(table);
      if (targets == labels.scope->branch_targets.end()) continue;
      for (size_t i = 0; i < targets->second.size(); ++i)
        emit_branch(decoder.op(), find_label(decoder, targets->second[i]), emit_match(decoder.op(), i));
    }
    emit_failure(decoder.op(), Reason::OutOfBounds, "jumps past the end of a table");
  }

  std::vector<Meaning> call_variables(Decoder& decoder) {
    std::vector<Meaning> meanings;
    if (decoder.operands_left() == 0 || decoder.peek().kind != Kind::Group) return meanings;
    for (const ptx::Operand& part : decoder.next().parts) {
      const std::optional<Meaning> meaning = names_.find(part.name);
      if (!meaning || meaning->space != ptx::Space::Local) decoder.unsupported();
      meanings.push_back(*meaning);
    }
    return meanings;
  }

  void emit_call(Decoder& decoder, int done) {
    const Op& op = decoder.op();
    const std::vector<Meaning> results = call_variables(decoder);
    const ptx::Operand& callee = decoder.next();
    const std::vector<Meaning> arguments = call_variables(decoder);
    const auto fits = [&](const ptx::Function& function) {
      return !function.is_entry && function.results.size() == results.size() &&
             function.parameters.size() == arguments.size();
    };
    if (callee.name == "vprintf") return;  // a check has no use for the text
    if (callee.name == "__assertfail") return emit_failure(op, Reason::LaunchError, "fails an assertion");
    if (const auto direct = unit_.functions.find(callee.name); direct != unit_.functions.end()) {
      decoder.require(fits(direct->second));
      return emit_inlined(op, direct->second, results, arguments);
    }
    decoder.input_from(callee, ptx::kB64);
    for (const auto& [name, function] : unit_.functions) {
      if (!fits(function)) continue;
      const int other = new_label();
      emit_branch(op, other, emit_match(op, function_address(unit_, name)), true);
      emit_inlined(op, function, results, arguments);
      emit_branch(op, done);
      place_label(other);
    }
    emit_failure(op, Reason::OutOfBounds, "calls through a pointer that is not a function's");
  }

  void emit_inlined(const Op& call, const ptx::Function& function, const std::vector<Meaning>& results,
                    const std::vector<Meaning>& arguments) {
    const bool recursive = std::ranges::find(frames_, &function, &Frame::function) != frames_.end();
    if (frames_.size() > kMaxCallDepth || (recursive && kernel_.ops.size() > kMaxOpsForRecursion))
      return emit_failure(call, Reason::Unsupported, "makes a `call` deeper than the emulator follows");
    names_.open_scope({});
    for (size_t i = 0; i < results.size(); ++i) names_.alias(function.results[i].name, results[i]);
    for (size_t i = 0; i < arguments.size(); ++i) names_.alias(function.parameters[i].name, arguments[i]);
    emit_function(function);
    names_.close_scope();
  }

  const ptx::Unit& unit_;
  Kernel kernel_;
  Names names_;
  std::vector<Frame> frames_;
  std::vector<Labels> labels_;
  std::vector<int> label_positions_;
};

}  // namespace

std::string Kernel::place_of(const Op& op) const {
  const auto file = files.find(op.location.file);
  if (file == files.end()) return name;
  std::string place =
      fmt::format("{}:{}", std::filesystem::path(file->second).filename().string(), op.location.line);
  if (op.location.outer_line != op.location.line && op.location.outer_line != 0)
    place += fmt::format(" (called from line {})", op.location.outer_line);
  return place;
}

std::string readable_name(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, void (*)(void*)> text(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  if (!text) return symbol;
  std::string name;
  int depth = 0;
  for (const char c : std::string_view(text.get())) {
    depth += c == '(' || c == '<' ? 1 : 0;
    if (depth == 0) name += c;
    depth -= c == ')' || c == '>' ? 1 : 0;
  }
  return name.substr(name.find_last_of(": ") + 1);
}

uint64_t function_address(const ptx::Unit& unit, const std::string& name) {
  return 16 * (1 + std::distance(unit.functions.begin(), unit.functions.find(name)));
}

Kernel assemble(const ptx::Unit& unit, const ptx::Function& entry, const Symbols& symbols) {
  return Assembler(unit, entry, symbols).finish();
}

}  // namespace stoker::emulator
