#include "learn/sketch.h"

#include <algorithm>

namespace stoker::learn {
namespace {

constexpr int kDeepest = 32;
constexpr int kMostStatements = 20'000;  // a lambda's count at each call
constexpr int64_t kWordBytes = 4;
constexpr int64_t kVectorBytes = 16;
constexpr int64_t kUnreadExtent = 2;

using Names = Amount::Names;

bool contains_any(std::string_view name, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return name.find(part) != name.npos; });
}

std::optional<int64_t> bytes_of_type(std::string_view name) {
  static const std::map<std::string_view, int64_t> sizes{
      {"bool", 1},    {"int8_t", 1},   {"uint8_t", 1},  {"__nv_fp8_e4m3", 1}, {"__nv_fp8_e5m2", 1},
      {"f16", 2},     {"bf16", 2},     {"int16_t", 2},  {"uint16_t", 2},      {"float", 4},
      {"int", 4},     {"int32_t", 4},  {"uint32_t", 4}, {"Running", 4},       {"double", 8},
      {"int64_t", 8}, {"uint64_t", 8}, {"ExpSum", 8},   {"Moments", 12},      {"uint4", 16}};
  const auto found = sizes.find(name);
  return found == sizes.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Cost> cost_of_call(std::string_view name) {
  if (name == "store_pack") return Cost::Stores;
  if (contains_any(name, {"sync"})) return Cost::Barriers;
  if (contains_any(name, {"mma", "multiply_"})) return Cost::MatrixSteps;
  if (contains_any(name, {"atomic"})) return Cost::Atomics;
  if (name != "expect" && contains_any(name, {"exp", "tan", "erf", "sqrt", "log", "sin", "cos", "divide"}))
    return Cost::Functions;
  return std::nullopt;
}

// Takes `constexpr int NAME = value`, from the type on.
void define(Phrase definition, Names& names) {
  if (definition[2] != "=") return;
  const std::string name(definition[1]);
  if (const std::optional<Amount> value = Amount::parse(definition.part(3).expression(), names))
    names.insert_or_assign(name, *value);
  else
    names.erase(name);
}

class BodyReader {
 public:
  BodyReader(Phrase kernel, Names names, const std::map<std::string, Phrase>& templates)
      : names_(std::move(names)), templates_(templates) {
    for (size_t at = 0; at < kernel.size(); ++at)
      if (const std::optional<int64_t> bytes = bytes_of_type(kernel[at]); bytes && kernel[at + 1] == "*")
        element_bytes_[kernel[kernel[at + 2] == "__restrict__" ? at + 3 : at + 2]] = *bytes;
  }

  std::optional<Amount> amount(Phrase phrase) const { return Amount::parse(phrase.expression(), names_); }

  void read_all(Phrase statements, Block& block, int depth) {
    while (statements.size() > 0) statements = statements.part(read(statements, block, depth));
  }

 private:
  // Each gives the length of the statement with which the code begins.
  size_t read(Phrase code, Block& block, int depth) {
    if (depth > kDeepest || ++statements_ > kMostStatements) return code.size();
    if (code[0] == "{") {
      read_all(code.inside(0), block.blocks.emplace_back(), depth + 1);
      return code.closing(0) + 1;
    }
    if (code[0] == kUnrolled || code[0] == kRolled)
      return 1 + read_loop(code.part(1), code[0] == kUnrolled, block, depth);
    if (code[0] == "for" || code[0] == "while") return read_loop(code, false, block, depth);
    if (code[0] == "if") return read_branch(code, block, depth);
    const Phrase statement = code.part(0, code.find(";"));
    if (!read_declaration(statement, block)) count(statement, block, depth);
    return statement.size() + 1;
  }

  size_t read_loop(Phrase code, bool is_unrolled, Block& block, int depth) {
    Block loop{.is_loop = true, .is_unrolled = is_unrolled};
    if (const std::vector<Phrase> head = code.inside(1).split(";"); head.size() == 3) {
      const Phrase start = head[0].split(",").front();
      const Phrase step = head[2].split(",").front();
      const Phrase test = head[1].part(head[1].find("<") + 1);
      const std::string end = test.part(0, test.find("&")).expression();
      // A start that depends on the thread is that of the first.
      loop.span = Amount::parse(end + " - (" + start.part(start.find("=") + 1).expression() + ")", names_);
      if (!loop.span) loop.span = Amount::parse(end, names_);
      loop.stride = step[2] == "=" ? amount(step.part(3)) : Amount::number(1);
    }
    const size_t body = code.closing(1) + 1;
    const size_t length = body + read(code.part(body), loop, depth + 1);
    block.blocks.push_back(std::move(loop));
    return length;
  }

  size_t read_branch(Phrase code, Block& block, int depth) {
    const size_t open = code[1] == "constexpr" ? 2 : 1;
    const std::string test = code.inside(open).expression();
    size_t length = code.closing(open) + 1;
    const auto read_side = [&](const std::string& condition) {
      Block side{.condition = Amount::parse(condition, names_)};
      length += read(code.part(length), side, depth + 1);
      block.blocks.push_back(std::move(side));
    };
    read_side(test);
    if (code[length] != "else") return length;
    ++length;
    read_side("!(" + test + ")");
    return length;
  }

  // Whether it is one that costs nothing by itself.
  bool read_declaration(Phrase statement, Block& block) {
    if (const size_t sign = statement.find("="); sign > 0 && statement[sign + 1] == "[") {
      lambdas_[statement[sign - 1]] = statement.inside(statement.find("{", sign));
      return true;
    }
    if (statement[0] == "constexpr" || statement[0] == "const") define(statement.part(1), names_);
    if (statement[0] == "using") define_members(statement);
    if (statement[0] == "constexpr" || statement[0] == "using") return true;
    return read_arrays(statement, block);
  }

  // `using Row = Team<...>` gives Row::SIZE a value.
  void define_members(Phrase alias) {
    const auto found = templates_.find(std::string(alias[3]));
    if (found == templates_.end()) return;
    const Phrase declaration = found->second;
    const std::vector<Phrase> parameters = declaration.inside(0).split(",");
    const std::vector<Phrase> arguments = alias.inside(4).split(",");
    Names inner = names_;
    for (size_t i = 0; i < std::min(parameters.size(), arguments.size()); ++i)
      if (const std::optional<Amount> value = amount(arguments[i]))
        inner.insert_or_assign(std::string(parameters[i][1]), *value);
    for (const Phrase member : declaration.inside(declaration.find("{")).split(";")) {
      if (member[0] != "static" || member[1] != "constexpr") continue;
      define(member.part(2), inner);
      if (const auto value = inner.find(std::string(member[3])); value != inner.end())
        names_.insert_or_assign(std::string(alias[1]) + "." + value->first, value->second);
    }
  }

  // The numbers among a type's template arguments multiply its element: Pack<float, 4>, Tile<f16, H, W, ...>.
  bool read_arrays(Phrase statement, Block& block) const {
    const bool is_shared = statement[0] == "__shared__";
    const Phrase rest = statement.part(is_shared ? 1 : 0);
    const bool is_template = rest[1] == "<";
    const size_t name = is_template ? rest.closing(1) + 1 : 1;
    if (!is_shared && (rest[name + 1] != "[" || !(is_template || bytes_of_type(rest[0])))) return false;

    Array element{.is_shared = is_shared};
    element.factors.push_back(Amount::number(bytes_of_type(rest[is_template ? 2 : 0]).value_or(kWordBytes)));
    const std::vector<Phrase> arguments = is_template ? rest.inside(1).split(",") : std::vector<Phrase>();
    for (size_t i = 1; i < std::min<size_t>(arguments.size(), 3); ++i)
      element.factors.push_back(amount(arguments[i]).value_or(Amount::number(1)));
    for (const Phrase declarator : rest.part(name).split(",")) {
      Array& array = block.arrays.emplace_back(element);
      for (size_t at = 1; declarator[at] == "["; at = declarator.closing(at) + 1)
        array.factors.push_back(amount(declarator.inside(at)).value_or(Amount::number(kUnreadExtent)));
    }
    return true;
  }

  void count(Phrase statement, Block& block, int depth) {
    Costs& costs = block.costs;
    ++costs[Cost::Operations];
    for (size_t at = 0; at < statement.size(); ++at) {
      const std::string_view lexeme = statement[at];
      if (lexeme.size() == 1 && contains_any("+-*/%?(", {lexeme})) costs[Cost::Operations] += 0.5;
      if (lexeme == "/" || lexeme == "%") ++costs[Cost::Divisions];
      if (lexeme == "double") ++costs[Cost::Doubles];
      if (statement[at + 1] != "(" && statement[at + 1] != "<") continue;

      const std::string_view called = lexeme.substr(lexeme.rfind('.') + 1);
      if (const auto lambda = lambdas_.find(lexeme); lambda != lambdas_.end())
        read_all(lambda->second, block.blocks.emplace_back(), depth + 1);
      else if (called == "load_pack" || called == "fetch")
        count_load(statement.part(at), block);
      else if (const std::optional<Cost> cost = cost_of_call(called); cost && is_call(statement.part(at)))
        ++costs[*cost];
    }
  }

  // Not a variable in a comparison, whose name is the spec's.
  static bool is_call(Phrase code) { return code[1] == "(" || code[code.closing(1) + 1] == "("; }

  void count_load(Phrase call, Block& block) const {
    const std::vector<Phrase> arguments = call.inside(1).split(",");
    auto bytes = static_cast<double>(kVectorBytes);
    if (const std::optional<Amount> lanes = amount(arguments.front());
        call[0] == "load_pack" && lanes && lanes->is_number()) {
      const auto pointer =
          std::ranges::find_if(call, [&](const std::string& name) { return element_bytes_.contains(name); });
      bytes = static_cast<double>(lanes->at({}).value_or(1)) *
              static_cast<double>(pointer == call.end() ? kWordBytes : element_bytes_.at(*pointer));
    }
    ++block.costs[Cost::Loads];
    block.costs[Cost::LoadedBytes] += bytes;
    if (arguments.back()[0].starts_with("LOAD")) block.costs[Cost::BytesUnderPolicy] += bytes;
    block.widest_load = std::max(block.widest_load, bytes);
  }

  Names names_;
  const std::map<std::string, Phrase>& templates_;
  std::map<std::string_view, int64_t> element_bytes_;  // of each pointer
  std::map<std::string_view, Phrase> lambdas_;
  int statements_ = 0;
};

}  // namespace

void Costs::add(const Costs& other, double times) {
  for (size_t i = 0; i < counts.size(); ++i) counts[i] += times * other.counts[i];
}

SketchReader::SketchReader(std::string_view code, Amount::Names names)
    : lexemes_(lexemes_of(code)), names_(std::move(names)) {
  names_.emplace("true", Amount::number(1));
  names_.emplace("false", Amount::number(0));
  for (Phrase rest(lexemes_); rest.size() > 0;) {
    size_t end = 0;
    while (end < rest.size() && rest[end] != ";" && rest[end] != "{") ++end;
    const Phrase head = rest.part(0, end);
    const Phrase whole = rest.part(0, (rest[end] == "{" ? rest.closing(end) : end) + 1);
    if (head[0] == "constexpr") define(head.part(1), names_);
    if (const size_t word = head.find("struct"); head[0] == "template" && word < head.size())
      templates_.emplace(head[word + 1], whole.part(1));
    if (head.find("__global__") < head.size())
      for (size_t open = head.find("("); open < head.size(); open = head.find("(", head.closing(open) + 1))
        kernels_.emplace(head[open - 1], whole);
    rest = rest.part(whole.size());
  }
}

Sketch SketchReader::read(const std::string& kernel, const std::optional<Amount>& grid) const {
  const auto found = kernels_.find(kernel);
  if (found == kernels_.end()) return {};
  const Phrase code = found->second;
  Names names = names_;
  if (grid) names.insert_or_assign("gridDim.x", *grid);
  BodyReader reader(code, std::move(names), templates_);

  Sketch sketch;
  const Phrase bounds = code.inside(code.find("__launch_bounds__") + 1);
  if (const std::vector<Phrase> arguments = bounds.inside(bounds.find("resident_blocks") + 1).split(",");
      arguments.size() > 1)
    sketch.register_limit = reader.amount(arguments[1]);
  reader.read_all(code.inside(code.find("{")), sketch.body, 0);
  return sketch;
}

}  // namespace stoker::learn
