#include "learn/weights.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <mutex>

#include "base/embedded.h"
#include "base/hash.h"
#include "base/json.h"
#include "learn/features.h"

namespace stoker {
EmbeddedFiles weights_files();
}  // namespace stoker

namespace stoker::learn {
namespace {

constexpr size_t kMostMembers = 64;
constexpr size_t kMostLayers = 16;
constexpr size_t kMostWidth = 1024;
constexpr size_t kDigestLength = 12;
constexpr float kLargestWeight = 1e6;

const Json& list_in(const Json& json, const std::string& name, size_t least, size_t most) {
  const Json& list = json.at(name);
  if (!list.is_array() || list.size() < least || list.size() > most)
    throw UserError(fmt::format("\"{}\" must be a list of {} to {}", name, least, most));
  return list;
}

std::vector<Vector> read_rows(const Json& json, std::string_view name, size_t count, size_t width) {
  auto rows = json.get<std::vector<Vector>>();
  const auto is_sound = [&](const Vector& row) {
    return row.size() == width &&
           std::ranges::all_of(row, [](float x) { return std::abs(x) <= kLargestWeight; });
  };
  if (rows.size() != count || !std::ranges::all_of(rows, is_sound))
    throw UserError(fmt::format("\"{}\" must be {} rows of {} numbers, none beyond {}", name, count, width,
                                kLargestWeight));
  return rows;
}

Affine read_affine(const Json& json, const std::string& name, size_t inputs, size_t outputs) {
  return {read_rows(json.at(name), name, inputs + 1, outputs)};
}

Member read_member(const Json& json, const Ensemble& ensemble) {
  const size_t width = list_in(json, "score", 2, kMostWidth + 1).size() - 1;
  Member member{.opcodes = read_rows(json.at("opcodes"), "opcodes", ensemble.opcodes.size(), width),
                .op_input = read_affine(json, "op_input", kOpFeatures, width),
                .words = read_rows(json.at("words"), "words", ensemble.words.size(), width),
                .launch_input = read_affine(json, "launch_input", kLaunchFeatures, width),
                .score = read_affine(json, "score", width, 1)};
  for (const Json& layer : list_in(json, "op_layers", 0, kMostLayers))
    member.op_layers.push_back({read_rows(layer, "op_layers", 3 * width + 1, width)});
  for (const Json& layer : list_in(json, "launch_layers", 1, kMostLayers))
    member.launch_layers.push_back(
        {read_affine(layer, "mix", 3 * width, width), read_affine(layer, "back", width, width)});
  if (json.contains("attention"))
    member.attention = {read_affine(json["attention"], "query", width, width),
                        read_affine(json["attention"], "back", width, width)};
  return member;
}

std::map<std::string, size_t> read_places(const Json& json) {
  std::map<std::string, size_t> places;
  for (const std::string& name : json.get<std::vector<std::string>>()) places.emplace(name, places.size());
  return places;
}

// The library's own words follow its code in brackets.
UserError as_user_error(const Json::exception& error) {
  const std::string_view words = error.what();
  return UserError{std::string(words.substr(words.find("] ") + 2))};
}

Weights read_weights(const Json& json) {
  if (!json.is_object() || !json.contains("stoker_weights"))
    throw UserError("it is not a file that `stoker train` wrote");
  if (json["stoker_weights"] != kWeightsVersion)
    throw UserError(
        fmt::format("it has format {}, and this stoker reads format {}; update stoker, or train again",
                    dump_json(json["stoker_weights"]).substr(0, 20), kWeightsVersion));
  try {
    return {.device = json.at("device"),
            .arch = json.at("arch"),
            .beats_estimate = json.at("beats_estimate"),
            .floors_us = json.at("floors_us"),
            .ensemble = read_ensemble(json.at("ensemble"))};
  } catch (const Json::exception& error) {
    throw as_user_error(error);
  }
}

}  // namespace

Ensemble read_ensemble(const Json& json) {
  try {
    Ensemble ensemble{.reach = json.at("reach"),
                      .padding = json.at("padding"),
                      .opcodes = read_places(json.at("opcodes")),
                      .words = read_places(json.at("words"))};
    for (const Json& member : list_in(json, "members", 1, kMostMembers))
      ensemble.members.push_back(read_member(member, ensemble));
    return ensemble;
  } catch (const Json::exception& error) {
    throw as_user_error(error);
  }
}

bool claims_to_be_weights(std::string_view text) {
  return text.substr(0, 64).find("\"stoker_weights\"") != std::string_view::npos;
}

Weights parse_weights(std::string_view text, const std::string& origin) {
  try {
    Weights weights = read_weights(parse_json(text));
    weights.digest = content_hash(text).substr(0, kDigestLength);
    return weights;
  } catch (const JsonSyntaxError& error) {
    throw error_at(origin, error.line, fmt::format("the weights are not JSON: {}", error.what()));
  } catch (const UserError& error) {
    throw error_at(origin, 0, fmt::format("cannot use these weights: {}", error.what()));
  }
}

std::shared_ptr<const Weights> built_in_weights(const std::string& arch) {
  static std::mutex mutex;
  static std::map<std::string, std::shared_ptr<const Weights>> parsed;
  const std::scoped_lock lock(mutex);
  std::shared_ptr<const Weights>& weights = parsed[arch];
  for (const EmbeddedFile& file : weights_files())
    if (!weights && file.name == arch + ".json")
      weights = std::make_shared<const Weights>(parse_weights(file.text, "the built-in weights"));
  return weights;
}

// All that a person would read comes first, and the numbers on one line.
std::string format_weights(const Json& about, const Json& ensemble) {
  Json head{{"stoker_weights", kWeightsVersion}};
  head.update(about);
  std::string text = dump_json(head, 2);
  text.erase(text.rfind('\n'));
  return fmt::format("{},\n  \"ensemble\": {}\n}}\n", text, dump_json(ensemble));
}

}  // namespace stoker::learn
