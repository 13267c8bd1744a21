#pragma once

// A probe runs one instruction on fixed operands. instructions.txt lists them.

#include <map>
#include <string>
#include <vector>

#include "base/files.h"
#include "device/device.h"
#include "device/emulator/ptx/type.h"

namespace stoker::conformance {

// Both are relative to the repository's root.
inline constexpr const char* kInstructionsPath = "tests/emulator/conformance/instructions.txt";
inline constexpr const char* kRecordingPath = "tests/emulator/conformance/hopper.bin";

struct Operand {
  enum class Kind : uint8_t { Literal, Registers, OwnMemory, WarpMemory, Tile };

  Kind kind = Kind::Literal;
  std::string text;  // of a literal, or a descriptor's bits
  ptx::Type type;
  int count = 1;
  bool is_vector = false;
  bool is_tame = false;
  bool is_small = false;

  int register_bytes() const { return std::max(type.bytes(), 2); }
};

struct Probe {
  std::string name;  // its line, without the tolerance
  std::string instruction;
  std::vector<Operand> results;
  std::vector<Operand> operands;
  double relative_error = 0;
  double absolute_error = 0;

  int threads() const;
  // One entry for each value that a thread is given (results' first values, then operands), and that it
  // records.
  std::vector<Operand> given() const;
  std::vector<Operand> recorded() const;
};

std::vector<Probe> read_probes(const Path& path);

// PTX with a kernel for each, under its name: `(const uint64_t* given, uint64_t* recorded, uint64_t*
// scratch)`.
Binary probe_module(const std::vector<Probe>& probes);

// Thread by thread. They depend only on the probe's name.
std::vector<uint64_t> given_values(const Probe& probe);

// The values that each probe recorded, by its name, each in as many bytes as its type has.
using Recording = std::map<std::string, std::string>;

// Throws EnvironmentError if the probes do not load. One that faults is left out, with a line in `faults`.
Recording run_probes(const std::vector<Probe>& probes, Device& device, std::string& faults);

std::string format_recording(const Recording& recording);
Recording parse_recording(std::string_view bytes);

// The first few cases in which the two differ by more than is allowed, in words; empty if there are none.
std::string differences(const Probe& probe, const std::string& expected, const std::string& got);

}  // namespace stoker::conformance
