#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "device/emulator/code/lanes.h"
#include "device/emulator/ptx/syntax.h"

namespace stoker::emulator {

class Warp;
struct Op;

// Where an operand lives: register `slot` of the warp, or if negative the kernel's constant `~slot`.
using Slot = int32_t;

// What an instruction does in the given lanes.
using Behavior = std::function<void(Warp&, const Op&, Mask)>;

enum class OpKind : uint8_t {
  Compute,  // from registers to registers
  Effect,   // touches memory or the state of the block
  Branch,
  Exit,
};

// Which lanes must reach an instruction before it runs.
enum class Gather : uint8_t {
  None,
  Members,  // those that its last input names
  Warp,     // all that have not exited
};

// The parts of an SM that work side by side.
enum class Pipe : uint8_t { Arithmetic, Special, Double, Memory, Matrix };
inline constexpr int kPipes = 5;

// An instruction, decoded.
struct Op {
  OpKind kind = OpKind::Compute;
  Gather gather = Gather::None;
  bool meets_anywhere = false;  // the lanes may gather at different instructions of this name
  bool starts_block = false;    // a basic block
  bool guard_negated = false;
  std::optional<Slot> guard;
  int target = 0;  // of a branch
  int rank = 0;    // of two paths, the one at the lower rank runs first, so that it catches up
  std::vector<Slot> outputs;
  std::vector<Slot> inputs;
  Behavior run;

  std::string name;
  ptx::Location location;
  std::vector<int> outputs_read_until;  // for each output, an op after which none reads it
  bool is_move = false;                 // a GPU's assembler would remove it
  bool result_used = false;
  bool may_poll = false;  // an atomic or volatile access that may be to global memory
  bool is_wgmma = false;
  bool is_wait = false;             // for a barrier or a copy
  size_t strict_inputs = SIZE_MAX;  // of an effect: only inputs from this one on may be garbage
  bool sets_twins = false;          // of an effect: its outputs may be garbage, and it sees to their twins
  Pipe pipe = Pipe::Arithmetic;
  float sm_cycles = 0.25F;  // for the estimate: how long it occupies its pipeline in an SM
};

struct Placed {
  std::string name;
  int64_t offset = 0;
  int64_t bytes = 0;
  bool starts_as_zero = false;
};

// An entry function with everything that it calls inlined.
struct Kernel {
  std::string name;
  int capability = 0;
  std::vector<Op> ops;
  std::vector<Lanes> constants;
  int register_count = 0;
  std::vector<Slot> read_before_set;           // on some path, as far as the flow graph tells
  std::vector<std::pair<int, Slot>> specials;  // %tid.x and the like, to be set at the start

  std::vector<Placed> parameters;
  int64_t parameter_bytes = 0;
  std::vector<Placed> shared;
  int64_t static_shared_bytes = 0;  // as a GPU packs them; we leave gaps
  int64_t dynamic_shared_offset = 0;
  bool uses_dynamic_shared = false;
  int64_t local_bytes = 0;

  bool orders_memory = false;  // has a fence, or an access that releases or acquires
  bool communicates = false;   // has an op that may poll
  bool polls = false;          // and uses its result in a loop, so may wait for another block
  bool has_wgmma = false;
  std::map<std::string, std::vector<int64_t>> directives;
  std::map<int, std::string> files;

  uint32_t index_of(const Op& op) const { return static_cast<uint32_t>(&op - ops.data()); }

  // "softmax.cu:23 (called from line 40)"
  std::string place_of(const Op& op) const;
};

// The generic address space. Global memory has its host addresses, which lie far below these windows.
inline constexpr uint64_t kWindowBytes = uint64_t{1} << 32;
inline constexpr uint64_t kSharedWindow = 0x7100'0000'0000'0000;
inline constexpr uint64_t kLocalWindow = 0x7200'0000'0000'0000;
inline constexpr uint64_t kParameterWindow = 0x7300'0000'0000'0000;

// The generic address of an address in that space.
constexpr uint64_t generic_address(ptx::Space space, uint64_t address) {
  if (space == ptx::Space::Shared || space == ptx::Space::Cluster) return kSharedWindow + address;
  const bool is_frame =
      space == ptx::Space::Local || (space == ptx::Space::Parameter && address < kWindowBytes);
  return is_frame ? kLocalWindow + address : address;
}

// A shared address is an offset in the thread's own block, or has 1 + a block's rank from this bit up.
inline constexpr int kRankShift = 24;

// Addresses of the module's variables, by name.
using Symbols = std::map<std::string, uint64_t>;

// Functions have no memory; this is the value that stands for one in a pointer.
uint64_t function_address(const ptx::Unit& unit, const std::string& name);

// "part" for the mangled name of a function's variable `part`.
std::string readable_name(const std::string& symbol);

// Throws KernelFault (unsupported) with the name and line of the first instruction that is not modelled.
Kernel assemble(const ptx::Unit& unit, const ptx::Function& entry, const Symbols& symbols);

}  // namespace stoker::emulator
