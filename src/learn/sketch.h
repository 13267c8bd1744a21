#pragma once

// A rough reading of a lowering's kernel, with no compiler: its loops, and what the statements in them do.
// It knows the idioms of src/lower. What it cannot read is left out or guessed, and is never an error.

#include <array>

#include "learn/amount.h"
#include "learn/phrase.h"

namespace stoker::learn {

enum class Cost : uint8_t {
  Operations,
  Loads,
  LoadedBytes,
  BytesUnderPolicy,  // those whose cache policy is a knob
  Stores,
  Barriers,
  Functions,  // exp and its kin
  MatrixSteps,
  Atomics,
  Divisions,
  Doubles,
  Count
};

struct Costs {
  std::array<double, static_cast<size_t>(Cost::Count)> counts{};

  double& operator[](Cost cost) { return counts.at(static_cast<size_t>(cost)); }
  double operator[](Cost cost) const { return counts.at(static_cast<size_t>(cost)); }
  void add(const Costs& other, double times);
};

struct Array {
  bool is_shared = false;
  std::vector<Amount> factors;  // of its bytes
};

// One pair of braces, or the body of a loop or a branch.
struct Block {
  std::optional<Amount> condition;  // of a branch that the compiler decides
  bool is_loop = false;
  bool is_unrolled = false;
  std::optional<Amount> span, stride;  // of a loop whose rounds can be counted

  Costs costs;  // of its own statements
  double widest_load = 0;
  std::vector<Array> arrays;
  std::vector<Block> blocks;
};

struct Sketch {
  Block body;
  std::optional<Amount> register_limit;
};

class SketchReader {
 public:
  // `names` are the dims and the knobs.
  SketchReader(std::string_view code, Amount::Names names);
  SketchReader(const SketchReader&) = delete;  // its phrases point into it
  SketchReader& operator=(const SketchReader&) = delete;

  // With an empty body if there is no such kernel.
  Sketch read(const std::string& kernel, const std::optional<Amount>& grid) const;

 private:
  std::vector<std::string> lexemes_;
  Amount::Names names_;                      // and the constants at namespace scope
  std::map<std::string, Phrase> templates_;  // of structs, from their parameters on
  std::map<std::string, Phrase> kernels_;    // from __global__ on
};

}  // namespace stoker::learn
