#include "spec/numpy_answers.h"

#include <cmath>

#include "base/json.h"
#include "spec/python.h"

namespace stoker {

// JSON has no number for infinities and NaN, so they travel as strings.
FlatTensors numpy_answers(const Spec& spec, const FlatTensors& inputs) {
  Json question = {{"inputs", Json::array()}};
  for (const std::vector<double>& input : inputs) {
    Json& entries = question["inputs"].emplace_back(Json::array());
    for (const double x : input) entries.push_back(std::isfinite(x) ? Json(x) : Json(std::to_string(x)));
  }
  const Json reply = ask_tracer(spec.request, spec.source, std::move(question));
  FlatTensors outputs;
  for (const Json& entries : reply.at("outputs")) {
    std::vector<double>& output = outputs.emplace_back();
    for (const Json& x : entries)
      output.push_back(x.is_string() ? std::stod(x.get<std::string>()) : x.get<double>());
  }
  return outputs;
}

}  // namespace stoker
