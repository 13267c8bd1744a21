#pragma once

// The file that `stoker train` writes. docs/learned-model.md describes it.

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/json_fwd.h"
#include "learn/affine.h"

namespace stoker::learn {

inline constexpr int kWeightsVersion = 1;

struct LaunchLayer {
  Affine mix;  // of a launch, its neighbours and its ops
  Affine back;
};

struct Attention {
  Affine query;
  Affine back;
};

// One network. python/stoker_train/network.py is its twin.
struct Member {
  std::vector<Vector> opcodes;
  Affine op_input;
  std::vector<Affine> op_layers;
  std::vector<Vector> words;
  Affine launch_input;
  std::vector<LaunchLayer> launch_layers;
  std::optional<Attention> attention;  // after the first of those layers
  Affine score;
};

// Networks that were trained alike from other beginnings. Their scores are averaged.
struct Ensemble {
  int reach = 0;      // a launch sees the op nodes within this many hops of its tensors
  float padding = 0;  // stands for a feature or a word that is absent
  std::map<std::string, size_t> opcodes;
  std::map<std::string, size_t> words;
  std::vector<Member> members;
};

struct Weights {
  std::string device;  // the kind whose timings they were trained on
  std::string arch;
  std::set<std::string> beats_estimate;  // the families of ops on which they did, in the trial
  std::array<double, 2> floors_us{};     // the least and the most among the shapes of the training
  std::string digest;
  Ensemble ensemble;
};

// From what the trainer prints. Throws UserError with the cause alone.
Ensemble read_ensemble(const Json& json);

// Whether the text begins as a file of weights does, of whatever format.
bool claims_to_be_weights(std::string_view text);

// Throws UserError with `origin` and the cause.
Weights parse_weights(std::string_view text, const std::string& origin);

// Those that come with stoker. Null if there are none for that architecture.
std::shared_ptr<const Weights> built_in_weights(const std::string& arch);

// `about` has every field but the format and the ensemble.
std::string format_weights(const Json& about, const Json& ensemble);

}  // namespace stoker::learn
