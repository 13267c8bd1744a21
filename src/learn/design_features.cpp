#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <set>

#include "base/text.h"
#include "device/launch_limits.h"
#include "kernel/expression.h"
#include "learn/launch_features.h"

namespace stoker::learn {
namespace {

constexpr size_t kMostLaunchNodes = 12;  // those with knobs come first
constexpr int kPanelDraws = 512;
constexpr double kLaunchUs = 2;

using Launch = KernelStep<Formula>;

// "THREADS_2" is THREADS of the stage "2". A name that a dim has taken gets an underscore more.
std::pair<std::string, std::string> name_and_stage(const std::string& knob) {
  const std::string name = knob.substr(0, knob.find_last_not_of('_') + 1);
  const size_t mark = name.rfind('_');
  if (mark == std::string::npos || !parse_integer(name.substr(mark + 1))) return {name, ""};
  return {name.substr(0, mark), name.substr(mark + 1)};
}

std::vector<Words> words_of_choices(const Knob& knob) {
  const std::string name = name_and_stage(knob.name).first;
  const auto written =
      static_cast<double>(std::ranges::find(knob.choices, knob.value) - knob.choices.begin());
  std::vector<Words> words;
  for (const int64_t choice : knob.choices) {
    const auto place = static_cast<double>(words.size());
    words.push_back({{name, log_of(static_cast<double>(choice)) / 4},
                     {fmt::format("{}={}", name, choice), 0},
                     {name + (place < written   ? " below"
                              : place > written ? " above"
                                                : " as written"),
                      log_of(std::abs(place - written))}});
  }
  return words;
}

std::set<std::string> names_in(const Launch& step) {
  std::vector<Formula> formulas = step.grid;
  for (const std::vector<Formula>* more : {&step.block, &step.cluster})
    formulas.insert(formulas.end(), more->begin(), more->end());
  if (step.shared) formulas.push_back(*step.shared);
  std::set<std::string> names;
  for (const Formula& formula : formulas) names.merge(names_in_expression(formula.text));
  return names;
}

std::set<std::string> tensors_in(const Launch& step) {
  std::set<std::string> names;
  for (const Argument<Formula>& argument : step.args) {
    if (const auto* pointer = std::get_if<PointerArgument>(&argument)) names.insert(pointer->name);
    if (const auto* map = std::get_if<TensorMap<Formula>>(&argument)) names.insert(map->of);
  }
  return names;
}

// Along edges in either direction. Nodes with no path are as far as the graph is long.
std::vector<int> hops_from(const Graph& graph, const std::set<std::string>& tensors) {
  const auto far = static_cast<int>(graph.nodes.size());
  std::vector<int> hops(graph.nodes.size(), far);
  std::deque<NodeId> frontier;
  const auto reach = [&](NodeId id, int distance) {
    if (hops[id] <= distance) return;
    hops[id] = distance;
    frontier.push_back(id);
  };
  for (const std::vector<Tensor>* list : {&graph.inputs, &graph.outputs})
    for (const Tensor& tensor : *list)
      if (tensor.node >= 0 && tensors.contains(tensor.name)) reach(tensor.node, 0);
  if (frontier.empty()) return {};

  std::vector<std::vector<NodeId>> neighbours(graph.nodes.size());
  for (NodeId id = 0; id < far; ++id)
    for (const NodeId arg : graph.nodes[id].args) {
      neighbours[id].push_back(arg);
      neighbours[arg].push_back(id);
    }
  for (; !frontier.empty(); frontier.pop_front())
    for (const NodeId next : neighbours[frontier.front()]) reach(next, hops[frontier.front()] + 1);
  return hops;
}

// A stage's knobs go to the launches whose sizes depend on one of them, or with none to all.
void share_knobs(const std::vector<Knob>& knobs, const std::vector<Launch>& steps,
                 std::vector<LaunchNode>& nodes) {
  std::map<std::string, std::set<size_t>> launches_by_stage;
  for (size_t i = 0; i < steps.size(); ++i) {
    const std::set<std::string> names = names_in(steps[i]);
    for (const Knob& knob : knobs)
      if (names.contains(knob.name)) launches_by_stage[name_and_stage(knob.name).second].insert(i);
  }
  for (size_t knob = 0; knob < knobs.size(); ++knob) {
    const std::set<size_t>& launches = launches_by_stage[name_and_stage(knobs[knob].name).second];
    for (size_t i = 0; i < nodes.size(); ++i)
      if (launches.empty() || launches.contains(i)) nodes[i].knobs.push_back(knob);
  }
}

}  // namespace

Words method_words(const std::string& origin) {
  Words words;
  for (const std::string& method : split(origin, ',')) words["method: " + std::string(trim(method))] = 0;
  return words;
}

DeviceInfo nominal_card(const std::string& arch, int sm_count) {
  DeviceInfo card;
  try {
    card = usual_card(arch);
  } catch (const UserError&) {
    card = usual_card("sm_90a");  // weights serve one kind of card, so any fixed yardstick will do
    card.arch = arch;
  }
  card.sm_count = sm_count;
  return card;
}

DesignFeatures::DesignFeatures(const Graph& graph, const KernelFile& file, const KnobSpace& space,
                               DeviceInfo card)
    : graph_(graph),
      card_(std::move(card)),
      work_(count_work(graph)),
      log_baseline_us_(std::log(floor_us(work_, card_) + kLaunchUs)),
      step_count_(file.plan.steps.size()),
      constants_(constants_of(file, graph, card_.sm_count)),
      knobs_(space.knobs()),
      outline_{.origin = file.origin, .plan = {.workspace = file.plan.workspace}} {
  for (const Knob& knob : knobs_) knob_words_.push_back(words_of_choices(knob));
  choose_launches(file.plan);
  sketch_launches(file.code);
  draw_panel(space);
}

void DesignFeatures::choose_launches(const Plan& plan) {
  std::vector<Launch> steps;
  std::vector<LaunchNode> nodes;
  for (const Step<Formula>& any : plan.steps) {
    const auto* step = std::get_if<Launch>(&any);
    if (step == nullptr) continue;
    if (const auto seen = std::ranges::find(steps, step->kernel, &Launch::kernel); seen != steps.end()) {
      ++nodes[seen - steps.begin()].repeats;
    } else {
      steps.push_back(*step);
      nodes.emplace_back();
    }
  }
  share_knobs(knobs_, steps, nodes);

  const size_t tuned =
      std::ranges::count_if(nodes, [](const LaunchNode& node) { return !node.knobs.empty(); });
  size_t room_for_others = kMostLaunchNodes - std::min(tuned, kMostLaunchNodes);
  for (size_t i = 0; i < steps.size() && launches_.size() < kMostLaunchNodes; ++i) {
    LaunchNode& node = nodes[i];
    node.tensors = tensors_in(steps[i]);
    if (node.knobs.empty()) {
      if (room_for_others == 0) continue;
      --room_for_others;
    } else {
      node.hops = hops_from(graph_, node.tensors);
    }
    node.words = method_words(outline_.origin);
    const std::string role = name_and_stage(steps[i].kernel).first;
    node.words["role: " + role.substr(role.rfind('_') + 1)] = 0;
    launches_.push_back(std::move(node));
    outline_.plan.steps.emplace_back(std::move(steps[i]));
  }
}

void DesignFeatures::sketch_launches(const std::string& code) {
  Amount::Names names;
  for (const auto& [name, value] : constants_) names.emplace(name, Amount::number(value));
  for (size_t i = 0; i < knobs_.size(); ++i) names.insert_or_assign(knobs_[i].name, Amount::knob(i));
  const SketchReader reader(code, names);
  for (size_t i = 0; i < launches_.size(); ++i) {
    const auto& step = std::get<Launch>(outline_.plan.steps[i]);
    const std::optional<Amount> grid =
        step.grid.empty() ? std::nullopt : Amount::parse(step.grid.front().text, names);
    launches_[i].sketch = reader.read(step.kernel, grid);
    if (grid) launches_[i].roundings = grid->roundings();
  }
}

// The setting as written, and random ones. It is shorter only if none can be launched.
void DesignFeatures::draw_panel(const KnobSpace& space) {
  Random random(0);
  for (int i = 0; i < kPanelDraws && panel_.size() < kPanelSize; ++i) {
    const std::optional<Setting> setting = i == 0 ? space.as_written() : space.draw_uniformly(random);
    if (setting && geometry(*setting)) panel_.push_back(*setting);
  }
  if (!panel_.empty()) panel_.resize(kPanelSize, Setting(panel_.front()));
}

std::vector<size_t> DesignFeatures::places(const Setting& setting) const {
  std::vector<size_t> places;
  for (size_t i = 0; i < knobs_.size(); ++i)
    places.push_back(std::ranges::lower_bound(knobs_[i].choices, setting[i]) - knobs_[i].choices.begin());
  return places;
}

std::optional<std::vector<Features>> DesignFeatures::geometry(const Setting& setting) const {
  Constants constants = constants_;
  for (size_t i = 0; i < knobs_.size(); ++i) constants[knobs_[i].name] = setting[i];
  Launches resolved;
  try {
    resolved = resolve_plan(outline_, graph_, constants);
  } catch (const UserError&) {
    return std::nullopt;
  }
  if (launches_.empty() || find_launch_problem(resolved, card_, {})) return std::nullopt;
  std::vector<Features> geometry;
  const Surroundings around{graph_, card_, work_, log_baseline_us_, step_count_, resolved.workspace_bytes};
  for (size_t i = 0; i < launches_.size(); ++i)
    geometry.push_back(
        launch_features(around, launches_[i], std::get<KernelStep<int64_t>>(resolved.steps[i]), setting));
  return geometry;
}

}  // namespace stoker::learn
