#include "mutation/mutants.h"

#include <fmt/core.h>

#include <algorithm>
#include <initializer_list>

#include "base/random.h"
#include "base/text.h"
#include "kernel/tokens.h"

namespace stoker::mutation {
namespace {

struct Swap {
  Kind kind;
  std::string_view from, to;
};

// An operator counts only with a space on each side, which tells it from a template's bracket or a pointer.
constexpr std::array<Swap, 27> kOperatorSwaps{{
    {Kind::Bounds, "<", "<="},    {Kind::Bounds, "<=", "<"},    {Kind::Bounds, ">", ">="},
    {Kind::Bounds, ">=", ">"},    {Kind::Bounds, "<", "+ 1 <"}, {Kind::Bounds, ">=", "+ 1 >="},
    {Kind::Index, "%", "/"},      {Kind::Index, "/", "%"},      {Kind::Operator, "+", "-"},
    {Kind::Operator, "-", "+"},   {Kind::Operator, "*", "+"},   {Kind::Operator, "/", "*"},
    {Kind::Operator, "+=", "="},  {Kind::Operator, "+=", "-="}, {Kind::Operator, "*=", "="},
    {Kind::Operator, "&&", "||"}, {Kind::Operator, "||", "&&"}, {Kind::Operator, "==", "!="},
    {Kind::Operator, "!=", "=="}, {Kind::Operator, "<<", ">>"}, {Kind::Operator, ">>", "<<"},
    {Kind::Operator, "&", "|"},   {Kind::Operator, "^", "|"},   {Kind::Operator, ">", "<"},
    {Kind::Operator, "<", ">"},   {Kind::Operator, "*", "/"},   {Kind::Operator, "*=", "+="},
}};

constexpr std::array<Swap, 19> kWordSwaps{{
    {Kind::Index, "threadIdx", "blockIdx"},
    {Kind::Index, "blockIdx", "threadIdx"},
    {Kind::Index, "__shfl_xor_sync", "__shfl_up_sync"},
    {Kind::Index, "__shfl_up_sync", "__shfl_down_sync"},
    {Kind::Bounds, "min", "max"},
    {Kind::Bounds, "max", "min"},
    {Kind::Operator, "fmaxf", "fminf"},
    {Kind::Operator, "fabsf", "float"},
    {Kind::Operator, "expf", "exp2f"},
    {Kind::Operator, "__expf", "exp2f"},
    {Kind::Operator, "logf", "log2f"},
    {Kind::Operator, "rsqrtf", "sqrtf"},
    {Kind::Operator, "sqrtf", "rsqrtf"},
    {Kind::Operator, "atomicAdd", "atomicExch"},
    {Kind::Constant, "INFINITY", "0.f"},
    {Kind::Constant, "INFINITY", "1e4f"},
    {Kind::Constant, "FLT_MAX", "0.f"},
    {Kind::Constant, "FLT_MAX", "1e4f"},
    {Kind::Barrier, "atomicAdd", "[](auto* p, auto v) { auto old = *p; *p = old + v; return old; }"},
}};

bool is_any_of(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, text) > 0;
}

bool holds_any_of(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(
      parts, [&](std::string_view part) { return text.find(part) != std::string_view::npos; });
}

class Mutator {
 public:
  Mutator(const KernelFile& file, const Graph& graph)
      : file_(file), graph_(graph), tokens_(without_comments(tokenize(file.code))) {
    std::erase_if(tokens_, [](const Token& token) { return token.in_directive; });
    for (size_t i = 0; i < tokens_.size(); ++i) {
      // These are hints to the compiler.
      if (is_any_of(text(i), {"__launch_bounds__", "__align__"})) i = closing(i + 1);
      swap_operator(i);
      swap_word(i);
      shift_subscript(i);
      change_number(i);
      if (!is_any_of(text(i - 1), {";", "{", "}", ")"})) continue;
      drop_guard(i);
      drop_barrier(i);
      narrow(i);
    }
  }

  const std::vector<Mutant>& mutants() const { return mutants_; }

 private:
  std::string_view text(size_t i) const {
    return i < tokens_.size() ? std::string_view(tokens_[i].text) : "";
  }

  std::string source(size_t first, size_t last) const {
    return file_.code.substr(tokens_[first].begin, tokens_[last].end - tokens_[first].begin);
  }

  size_t closing(size_t open) const {
    int depth = 0;
    for (size_t i = open; i < tokens_.size(); ++i) {
      if (is_any_of(text(i), {"(", "[", "{"})) ++depth;
      if (is_any_of(text(i), {")", "]", "}"}) && --depth == 0) return i;
    }
    return tokens_.size() - 1;
  }

  // The first token from `i` on, outside brackets, that is one of `ends`.
  size_t next_of(size_t i, std::initializer_list<std::string_view> ends) const {
    for (; i + 1 < tokens_.size() && !is_any_of(text(i), ends); ++i)
      if (is_any_of(text(i), {"(", "[", "{"})) i = closing(i);
    return std::min(i, tokens_.size() - 1);
  }

  void add(Kind kind, size_t first, size_t last, const std::string& replacement,
           const std::string& label = "") {
    const size_t begin = tokens_[first].begin;
    const std::string old = source(first, last);
    const std::string lines(std::max(line_at(old, old.size()) - line_at(replacement, replacement.size()), 0),
                            '\n');
    mutants_.push_back(
        {kind,
         fmt::format("{}:{} {}", file_.file_line(tokens_[first].line), begin - file_.code.rfind('\n', begin),
                     label.empty() ? old + " -> " + replacement : label),
         std::string(file_.code).replace(begin, old.size(), replacement + lines)});
  }

  void swap_operator(size_t i) {
    if (tokens_[i].kind != TokenKind::Symbol || tokens_[i].begin == 0 ||
        file_.code[tokens_[i].begin - 1] != ' ')
      return;
    for (const Swap& swap : kOperatorSwaps)
      if (std::string_view(file_.code).substr(tokens_[i].begin).starts_with(std::string(swap.from) + " "))
        add(swap.kind, i, i + swap.from.size() - 1, std::string(swap.to));
  }

  void swap_word(size_t i) {
    for (const Swap& swap : kWordSwaps)
      if (text(i) == swap.from)
        add(swap.kind, i, i, std::string(swap.to), swap.kind == Kind::Barrier ? "not atomic" : "");
    if (text(i - 1) == "." && is_any_of(text(i), {"x", "y", "z", "w"}))
      add(Kind::Index, i, i, text(i) == "x" ? "y" : "x");
    const auto dim = std::ranges::find(graph_.dims, text(i), &Dim::name);
    if (dim == graph_.dims.end()) return;
    add(Kind::Bounds, i, i, "(" + dim->name + " - 1)");
    add(Kind::Index, i, i, (dim == graph_.dims.begin() ? graph_.dims.back() : *std::prev(dim)).name);
  }

  void shift_subscript(size_t i) {
    const bool is_declaration =
        i >= 2 && tokens_[i - 2].kind == TokenKind::Word && !is_any_of(text(i - 2), {"return", "else"});
    if (text(i) != "[" || is_declaration || (tokens_[i - 1].kind != TokenKind::Word && text(i - 1) != "]"))
      return;
    const size_t end = closing(i);
    if (end == i + 1) return;
    const std::string index = source(i + 1, end - 1);
    add(Kind::Index, i, end, "[(" + index + ") + 1]", "index + 1");
    add(Kind::Index, i, end, "[(" + index + ") & ~1]", "index & ~1");
  }

  void change_number(size_t i) {
    if (tokens_[i].kind != TokenKind::Number) return;
    const std::string number(text(i));
    if (const std::optional<int64_t> whole = parse_integer(number)) {
      // What a wait is told is how much it leaves pending.
      const Kind kind =
          text(i - 1) == "<" && holds_any_of(text(i - 2), {"wait"}) ? Kind::Barrier : Kind::Constant;
      add(kind, i, i, std::to_string(*whole + 1));
      if (*whole > 0 && kind != Kind::Barrier) add(kind, i, i, std::to_string(*whole / 2));
    } else if (number.starts_with("0x")) {
      add(Kind::Constant, i, i, "(" + number + " >> 1)");
    } else if (number.ends_with('f') && std::stod(number) == 0) {
      add(Kind::Constant, i, i, "0.1f");
    } else if (number.ends_with('f')) {
      add(Kind::Constant, i, i, "(1.05f * " + number + ")");
      add(Kind::Constant, i, i, "(2 * " + number + ")");
      add(Kind::Constant, i, i, "0.f");
    }
  }

  void drop_guard(size_t i) {
    if (text(i) != "if" || text(i + 1) != "(") return;
    const size_t end = closing(i + 1);
    add(Kind::Bounds, i, end, text(end + 1) == "return" ? "if (false)" : "if (true)", "guard dropped");
  }

  void drop_barrier(size_t i) {
    if (tokens_[i].kind != TokenKind::Word || is_any_of(text(i), {"if", "for", "do", "while", "else"}))
      return;
    const size_t end = next_of(i, {";"});
    const std::string statement = source(i, end);
    const bool is_asm = text(i) == "asm";
    if (!is_asm && (text(end - 1) != ")" || holds_any_of(statement, {"=", "{"}))) return;
    const bool orders = holds_any_of(statement, {"__syncthreads", "__syncwarp", ".sync()", "fence", "wait",
                                                 "barrier.cluster", "commit_group", "\"bar.", "release("});
    if (!orders) return;
    add(Kind::Barrier, i, end, ";", "barrier or wait dropped");
    if (text(i) == "__syncthreads") add(Kind::Barrier, i, i, "__syncwarp");
    if (text(i) == "__threadfence") add(Kind::Barrier, i, i, "__threadfence_block");
    if (holds_any_of(statement, {"wait_group 1"}))
      add(Kind::Barrier, i, end, replace_all(statement, "wait_group 1", "wait_group 2"),
          "one more group pending");
  }

  // A kernel may hold any value in its result's type, so a fault of precision must round to less than that:
  // to f16 under an f32 result, else to 5 bits. A running sum in bf16 is a fault under either.
  void narrow(size_t i) {
    const size_t assign = next_of(i, {"=", ";"});
    if (text(assign) != "=" || tokens_[i].kind != TokenKind::Word || is_any_of(text(i), {"if", "for"}))
      return;
    const size_t end = next_of(assign + 1, {";", ","}) - 1;
    if (end <= assign) return;
    const std::string value = source(assign + 1, end);
    if (text(assign - 1) == "+") {
      const std::string sum = source(i, assign - 2);
      // The cast keeps this from compiling for an integer.
      add(Kind::Precision, i, end,
          fmt::format("static_cast<float&>({0}) = float(bf16({0} + ({1})))", sum, value), "sum kept in bf16");
    } else if (text(assign + 1) == "bf16" && closing(assign + 2) == end) {
      add(Kind::Precision, assign + 1, end, fmt::format("bf16({})", cut_to_5_bits(source(assign + 2, end))),
          "cut to 5 bits");
    } else if ((text(i) == "float" || text(i + 1) == "float") && is_identifier(text(assign - 1))) {
      const bool is_wide =
          graph_.outputs.at(0).dtype != DType::BF16 && graph_.outputs.at(0).dtype != DType::F16;
      add(Kind::Precision, assign + 1, end, is_wide ? "float(f16(" + value + "))" : cut_to_5_bits(value),
          is_wide ? "rounded to f16" : "cut to 5 bits");
    }
  }

  static std::string cut_to_5_bits(const std::string& value) {
    return "__uint_as_float(__float_as_uint(" + value + ") & 0xfff80000u)";
  }

  const KernelFile& file_;
  const Graph& graph_;
  std::vector<Token> tokens_;
  std::vector<Mutant> mutants_;
};

}  // namespace

std::vector<Mutant> make_mutants(const KernelFile& file, const Graph& graph, uint64_t seed) {
  const Mutator mutator(file, graph);
  std::array<std::vector<Mutant>, kKindNames.size()> by_kind;
  for (const Mutant& mutant : mutator.mutants())
    by_kind.at(static_cast<size_t>(mutant.kind)).push_back(mutant);

  Random random(seed);
  std::vector<Mutant> drawn;
  while (drawn.size() < mutator.mutants().size()) {
    for (std::vector<Mutant>& left : by_kind) {
      if (left.empty()) continue;
      std::swap(left[random.below(left.size())], left.back());
      drawn.push_back(std::move(left.back()));
      left.pop_back();
    }
  }
  return drawn;
}

}  // namespace stoker::mutation
