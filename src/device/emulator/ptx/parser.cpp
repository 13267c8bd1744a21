#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <limits>

#include "device/emulator/ptx/operand_parser.h"

namespace stoker::ptx {
namespace {

constexpr int64_t kMaxElements = int64_t{1} << 32;
constexpr int64_t kMaxAlignment = int64_t{1} << 16;
constexpr int kMaxInt = std::numeric_limits<int>::max();

std::optional<Space> space_of(std::string_view directive) {
  if (directive == ".reg") return Space::Register;
  if (directive == ".global") return Space::Global;
  if (directive == ".shared") return Space::Shared;
  if (directive == ".local") return Space::Local;
  if (directive == ".const") return Space::Constant;
  if (directive == ".param") return Space::Parameter;
  return std::nullopt;
}

void flatten(Operand operand, std::vector<Operand>& into) {
  if (operand.kind != Operand::Kind::Group) return into.push_back(std::move(operand));
  for (Operand& part : operand.parts) flatten(std::move(part), into);
}

class Parser {
 public:
  explicit Parser(std::string_view text) : lexer_(text) {}

  Unit unit() {
    while (!lexer_.peek().empty()) top_level();
    return std::move(unit_);
  }

 private:
  using Place = std::array<int, 3>;  // file, line, column

  void top_level() {
    if (space_of(lexer_.peek())) return declarations(unit_.variables);
    const std::string_view directive = lexer_.word();
    if (directive == ".version" || directive == ".address_size" || directive == ".target") {
      do {
        const std::string_view word = lexer_.word();
        if (word.starts_with("sm_"))
          std::from_chars(word.data() + 3, word.data() + word.size(), unit_.capability);
      } while (lexer_.accept(","));
    } else if (directive == ".file") {
      file();
    } else if (directive == ".section") {
      lexer_.skip_past("}");
    } else if (directive == ".pragma") {
      lexer_.skip_past(";");
    } else if (directive == ".entry" || directive == ".func") {
      function({.is_entry = directive == ".entry"});
    } else if (directive != ".visible" && directive != ".extern" && directive != ".weak" &&
               directive != ".common") {
      lexer_.fail(fmt::format("unknown directive '{}'", directive));
    }
  }

  void file() {
    const auto index = static_cast<int>(parse_count(lexer_, kMaxInt));
    if (!lexer_.peek().starts_with('"')) lexer_.fail("expected a file's name");
    const std::string_view quoted = lexer_.next();
    unit_.files[index] = quoted.substr(1, quoted.size() - 2);
    while (lexer_.accept(",")) lexer_.word();
  }

  // What comes before the name: ".global .align 4 .b8".
  Variable declaration_head() {
    const std::optional<Space> space = space_of(lexer_.peek());
    if (!space) lexer_.fail(fmt::format("expected a declaration before '{}'", lexer_.peek()));
    lexer_.next();
    Variable variable{.space = *space};
    bool is_pointer = false;  // what follows .ptr describes the memory that is pointed to
    while (lexer_.peek().starts_with('.')) {
      const std::string_view word = lexer_.next();
      if (const std::optional<Type> type = parse_type(word.substr(1))) {
        variable.type = *type;
      } else if (word == ".align") {
        const int64_t alignment = parse_count(lexer_, kMaxAlignment);
        if (!std::has_single_bit(static_cast<uint64_t>(alignment))) lexer_.fail("bad alignment");
        if (!is_pointer) variable.alignment = alignment;
      } else if (word == ".ptr") {
        is_pointer = true;
      } else if (!is_pointer) {
        lexer_.fail(fmt::format("unknown attribute '{}'", word));
      }
    }
    variable.alignment = std::max<int64_t>(variable.alignment, variable.type.bytes());
    return variable;
  }

  Variable declarator(Variable variable) {
    variable.name = lexer_.word();
    if (lexer_.accept("<")) {
      variable.range = parse_count(lexer_, kMaxInt);
      lexer_.expect(">");
    }
    while (lexer_.accept("[")) {
      variable.elements *= lexer_.peek() == "]"
                               ? 0
                               : parse_count(lexer_, kMaxElements / std::max<int64_t>(variable.elements, 1));
      lexer_.expect("]");
    }
    if (lexer_.accept("=")) flatten(parse_operand(lexer_), variable.initial);
    if (variable.elements == 0) variable.elements = std::ssize(variable.initial);
    if (std::ssize(variable.initial) > variable.elements) lexer_.fail("too many initial values");
    return variable;
  }

  void declarations(std::vector<Variable>& into) {
    const Variable head = declaration_head();
    do {
      into.push_back(declarator(head));
    } while (lexer_.accept(","));
    lexer_.expect(";");
  }

  std::vector<Variable> parameter_list() {
    std::vector<Variable> list;
    if (!lexer_.accept("(") || lexer_.accept(")")) return list;
    do {
      list.push_back(declarator(declaration_head()));
    } while (lexer_.accept(","));
    lexer_.expect(")");
    return list;
  }

  void function(Function defined) {
    defined.results = parameter_list();
    defined.name = lexer_.word();
    defined.parameters = parameter_list();
    while (lexer_.peek().starts_with('.')) {
      std::vector<int64_t>& values = defined.directives[std::string(lexer_.next().substr(1))];
      if (lexer_.peek().starts_with('"')) lexer_.skip_past(";");
      if (lexer_.peek().starts_with('.') || lexer_.peek() == "{" || lexer_.peek() == ";") continue;
      do {
        values.push_back(parse_count(lexer_, kMaxElements));
      } while (lexer_.accept(","));
    }
    if (lexer_.accept(";")) return;
    lexer_.expect("{");
    location_ = {};
    located_.clear();
    defined.body = scope(0);
    const std::string name = defined.name;
    unit_.functions.insert_or_assign(name, std::move(defined));
  }

  Place place() {
    Place place{};
    for (int& number : place) number = static_cast<int>(parse_count(lexer_, kMaxInt));
    return place;
  }

  // Each level of inlining has a .loc of its own, and the caller's comes first.
  void location() {
    const Place here = place();
    Location found{.file = here[0], .line = here[1], .outer_line = here[1]};
    while (lexer_.accept(",")) {
      if (lexer_.word() != "inlined_at") {
        parse_operand(lexer_);
        continue;
      }
      const Place call = place();
      const Location caller = located_.try_emplace(call, Location{call[0], call[1], call[1]}).first->second;
      found.outer_line = caller.outer_line;
      if (caller.file != found.file || found.line == 0) found = caller;
    }
    located_[here] = found;
    if (found.line != 0) location_ = found;
  }

  void labelled(const std::string& name, Scope& into) {
    if (lexer_.accept(".callprototype") || lexer_.accept(".calltargets")) return lexer_.skip_past(";");
    if (!lexer_.accept(".branchtargets")) {
      into.statements.emplace_back(Label{name});
      return;
    }
    do {
      into.branch_targets[name].emplace_back(lexer_.word());
    } while (lexer_.accept(","));
    lexer_.expect(";");
  }

  void instruction_or_label(Scope& into) {
    Instruction instruction{.location = location_};
    if (lexer_.accept("@")) {
      const bool negated = lexer_.accept("!");
      instruction.guard = {
          .kind = Operand::Kind::Name, .name = std::string(lexer_.word()), .negated = negated};
    }
    instruction.name = lexer_.word();
    if (lexer_.accept(":")) return labelled(instruction.name, into);
    while (lexer_.peek().starts_with('.')) instruction.name += lexer_.next();
    if (lexer_.peek() != ";") {
      do {
        instruction.operands.push_back(parse_operand(lexer_));
      } while (lexer_.accept(","));
    }
    lexer_.expect(";");
    into.statements.emplace_back(std::move(instruction));
  }

  Scope scope(int depth) {
    if (depth > kMaxNesting) lexer_.fail("scopes are nested too deeply");
    Scope parsed;
    while (!lexer_.accept("}")) {
      if (lexer_.accept("{")) {
        parsed.statements.emplace_back(scope(depth + 1));
      } else if (lexer_.accept(".loc")) {
        location();
      } else if (lexer_.accept(".pragma")) {
        lexer_.skip_past(";");
      } else if (space_of(lexer_.peek())) {
        declarations(parsed.variables);
      } else if (!lexer_.accept(";")) {
        instruction_or_label(parsed);
      }
    }
    return parsed;
  }

  Lexer lexer_;
  Unit unit_;
  Location location_;
  std::map<Place, Location> located_;
};

}  // namespace

Unit parse(std::string_view text) { return Parser(text).unit(); }

}  // namespace stoker::ptx
