// Reads instructions.txt, and writes each probe's kernel.

#include "emulator/conformance/probe.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace stoker::conformance {
namespace {

using Kind = Operand::Kind;

constexpr int kWarpgroup = 128;
constexpr int kTileWords = 16;  // of each thread

void expand(const std::string& line, int group, std::vector<std::string>& into) {
  const size_t open = line.find('{');
  if (open == std::string::npos) return into.push_back(line);
  const size_t close = line.find('}');
  for (const std::string& choice : split(line.substr(open + 1, close - open - 1), ','))
    expand(replace_all(line.substr(0, open) + choice + line.substr(close + 1), fmt::format("${}", group),
                       choice),
           group + 1, into);
}

Operand parse_operand(const std::string& word) {
  Operand operand{.kind = Kind::Registers, .text = word};
  if (word[0] == '[' || word[0] == '@') operand.kind = word[0] == '[' ? Kind::OwnMemory : Kind::WarpMemory;
  const std::vector<std::string> parts =
      split(replace_all(word.substr(operand.kind == Kind::Registers ? 0 : 1), "]", ""), ':');
  operand.is_tame = parts.size() > 1;
  if (parts[0] == "tile")
    operand = {.kind = Kind::Tile, .text = parts[1], .count = kTileWords, .is_tame = true};
  const std::vector<std::string> factors = split(parts.back(), '*');
  operand.is_vector = factors.size() > 1;
  if (operand.is_vector) operand.count = std::stoi(factors[1]);
  operand.is_small = factors[0] == "count";
  const std::optional<ptx::Type> type =
      ptx::parse_type(operand.is_small ? "u32" : replace_all(factors[0], "x4", ""));
  if (!type) return {.text = word};
  operand.type = *type;
  if (factors[0].ends_with("x4")) operand.type.packed = 4;
  return operand;
}

Probe parse_probe(const std::string& line) {
  const std::vector<std::string> halves = split(line, '~');
  Probe probe{.name = std::string(trim(halves[0]))};
  const std::vector<std::string> words = split(probe.name, ' ');
  probe.instruction = words.at(0);
  if (words.at(1) != "-")
    for (const std::string& word : split(words[1], '|')) probe.results.push_back(parse_operand(word));
  for (size_t i = 2; i < words.size(); ++i) probe.operands.push_back(parse_operand(words[i]));
  if (halves.size() > 1) {
    const std::vector<std::string> errors = split(trim(halves[1]), ' ');
    probe.relative_error = std::stod(errors.at(0));
    probe.absolute_error = std::stod(errors.at(1));
  }
  return probe;
}

class KernelWriter {
 public:
  explicit KernelWriter(const Probe& probe) : probe_(probe) {}

  std::string write(const std::string& name) {
    std::vector<std::string> results;
    for (const Operand& result : probe_.results) results.push_back(registers(result, true));
    std::vector<std::string> words;
    if (!results.empty()) words.push_back(join(results, "|"));
    for (const Operand& operand : probe_.operands)
      words.push_back(operand.kind == Kind::Literal     ? operand.text
                      : operand.kind == Kind::Registers ? registers(operand, false)
                                                        : memory(operand));
    std::string tested = fmt::format("{} {};", probe_.instruction, join(words, ", "));
    if (probe_.instruction.starts_with("wgmma"))
      tested = "fence.proxy.async; bar.sync 0; wgmma.fence.sync.aligned; " + tested +
               " wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;";
    return fmt::format(
        ".visible .entry {}(.param .u64 given, .param .u64 recorded, .param .u64 scratch) {{\n"
        ".reg .b32 thread, leader, truth; .reg .b64 in, out;\n"
        "mov.u32 thread, %tid.x; and.b32 leader, thread, -32;\n"
        "ld.param.u64 in, [given]; mad.wide.u32 in, thread, {}, in;\n"
        "ld.param.u64 out, [recorded]; mad.wide.u32 out, thread, {}, out;\n"
        "{}bar.sync 0;\n{}\nbar.sync 0;\n{}ret;\n}}\n",
        name, 8 * probe_.given().size(), 8 * probe_.recorded().size(), before_, tested, after_);
  }

 private:
  // A new register with the next given value.
  std::string given_register(const Operand& operand) {
    const int index = given_++;
    if (operand.type.bits == 1) {
      before_ += fmt::format(".reg .pred v{0}; ld.u32 truth, [in + {1}]; setp.ne.u32 v{0}, truth, 0;\n",
                             index, 8 * index);
    } else {
      before_ += fmt::format(".reg .b{2} v{0}; ld.b{2} v{0}, [in + {1}];\n", index, 8 * index,
                             8 * operand.register_bytes());
    }
    return fmt::format("v{}", index);
  }

  void record(const Operand& operand, const std::string& name) {
    const int offset = 8 * recorded_++;
    after_ += operand.type.bits == 1
                  ? fmt::format("selp.u32 truth, 1, 0, {}; st.u32 [out + {}], truth;\n", name, offset)
                  : fmt::format("st.b{} [out + {}], {};\n", 8 * operand.register_bytes(), offset, name);
  }

  std::string registers(const Operand& operand, bool is_result) {
    std::vector<std::string> names;
    for (int i = 0; i < operand.count; ++i) {
      names.push_back(given_register(operand));
      if (is_result) record(operand, names.back());
    }
    return operand.is_vector ? "{" + join(names, ", ") + "}" : names[0];
  }

  std::string memory(const Operand& operand) {
    const bool global = probe_.instruction.find(".global") != std::string::npos;
    const int id = given_;
    const int bytes = operand.count * operand.type.bytes();
    before_ += fmt::format(".reg .b64 start{0}, own{0}, use{0};\n", id);
    before_ += global ? fmt::format("ld.param.u64 start{}, [scratch];\n", id)
                      : fmt::format(".shared .align 1024 .b8 array{0}[{1}]; mov.u64 start{0}, array{0};\n",
                                    id, probe_.threads() * bytes);
    before_ += fmt::format("mad.wide.u32 own{0}, thread, {1}, start{0};\n", id, bytes);
    const std::string access = fmt::format("{}.b{}", global ? "global" : "shared", 8 * operand.type.bytes());
    for (int i = 0; i < operand.count; ++i) {
      const std::string name = given_register(operand);
      const std::string place = fmt::format("[own{} + {}]", id, i * operand.type.bytes());
      before_ += fmt::format("st.{} {}, {};\n", access, place, name);
      if (operand.kind != Kind::OwnMemory) continue;
      after_ += fmt::format("ld.{} {}, {};\n", access, name, place);
      record(operand, name);
    }
    if (operand.kind == Kind::OwnMemory) return fmt::format("[own{}]", id);
    before_ +=
        operand.kind == Kind::Tile
            ? fmt::format("bfe.u64 use{0}, start{0}, 4, 14; add.u64 use{0}, use{0}, {1};\n", id, operand.text)
            : fmt::format("mad.wide.u32 use{0}, leader, {1}, start{0};\n", id, bytes);
    return operand.kind == Kind::Tile ? fmt::format("use{}", id) : fmt::format("[use{}]", id);
  }

  const Probe& probe_;
  int given_ = 0;
  int recorded_ = 0;
  std::string before_, after_;
};

}  // namespace

// A matrix instruction has many results in each thread, so it needs fewer threads.
int Probe::threads() const {
  if (instruction.starts_with("wgmma")) return kWarpgroup;
  return instruction.find(".aligned") != std::string::npos ? 64 : 2 * kWarpgroup;
}

std::vector<Operand> Probe::given() const {
  std::vector<Operand> values;
  for (const auto* list : {&results, &operands})
    for (const Operand& operand : *list)
      if (operand.kind != Kind::Literal) values.insert(values.end(), operand.count, operand);
  return values;
}

std::vector<Operand> Probe::recorded() const {
  std::vector<Operand> values;
  for (const Operand& result : results) values.insert(values.end(), result.count, result);
  for (const Operand& operand : operands)
    if (operand.kind == Kind::OwnMemory) values.insert(values.end(), operand.count, operand);
  return values;
}

std::vector<Probe> read_probes(const Path& path) {
  std::vector<std::string> lines;
  for (const std::string& line : split(read_text_file(path), '\n'))
    if (!line.empty() && line[0] != '#') expand(line, 1, lines);
  std::vector<Probe> probes(lines.size());
  std::ranges::transform(lines, probes.begin(), parse_probe);
  return probes;
}

Binary probe_module(const std::vector<Probe>& probes) {
  Binary binary{.kind = CodeKind::Ptx, .image = ".version 8.4\n.target sm_90a\n.address_size 64\n"};
  for (const Probe& probe : probes) {
    const std::string symbol = fmt::format("probe{}", binary.symbols.size());
    if (binary.symbols.emplace(probe.name, symbol).second) binary.image += KernelWriter(probe).write(symbol);
  }
  return binary;
}

}  // namespace stoker::conformance
