#include "cli/config_file.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "kernel/kernel_file.h"

// toml++ 3.3 asserts on some malformed files, which it goes on to refuse properly if it is let.
#undef NDEBUG
#define TOML_ASSERT(condition) static_assert(true)
#define TOML_ENABLE_FORMATTERS 0
#include <toml++/toml.h>

namespace stoker {
namespace {

// Each dot of a key nests a table, and the parser recurses through those with no limit of its own.
constexpr int kMaxDots = 2000;

namespace fs = std::filesystem;

constexpr const char* kConfigName = "stoker.toml";

int line_of(const toml::source_region& region) { return static_cast<int>(region.begin.line); }

toml::table parse(const Path& path) {
  const std::string text = read_text_file(path);
  if (text.size() > kMaxConfigBytes)
    throw error_at(path.string(), 0, fmt::format("it has more than {} bytes", kMaxConfigBytes));
  if (std::ranges::count(text, '.') > kMaxDots)
    throw error_at(path.string(), 0, fmt::format("it has more than {} dots", kMaxDots));
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    const int line = line_of(error.source());
    const std::vector<std::string> lines = split(text, '\n');
    const std::string_view words =
        line >= 1 && line <= std::ssize(lines) ? lines[line - 1] : std::string_view();
    const bool may_lack_quotes = words.find('=') != std::string_view::npos &&
                                 words.find_first_of("\"'") == std::string_view::npos &&
                                 error.description().find("redefine") == std::string_view::npos;
    throw error_at(
        path.string(), line,
        fmt::format("{}{}", error.description(),
                    may_lack_quotes ? "; a value that is not a number needs quotes, as in \"8h\"" : ""));
  }
}

class EntryReader {
 public:
  explicit EntryReader(std::string origin) : origin_(std::move(origin)) {}

  ConfigEntry read(const std::string& command, const toml::key& key, const toml::node& node) const {
    ConfigEntry entry{.command = command, .key = std::string(key.str()), .line = line_of(key.source())};
    if (const auto* boolean = node.as_boolean()) {
      entry.shape = ConfigEntry::Shape::Boolean;
      entry.values = {{boolean->get() ? "true" : "false", entry.line}};
    } else if (const toml::array* list = node.as_array()) {
      entry.shape = ConfigEntry::Shape::List;
      for (const toml::node& element : *list) entry.values.push_back(value_of(entry.key, element));
    } else if (const toml::table* table = node.as_table()) {
      entry.shape = ConfigEntry::Shape::Table;
      // What is not a value is left for the caller to refuse: the table's own name is more likely at fault.
      for (const auto& [name, element] : *table)
        entry.values.push_back(
            {fmt::format("{}={}", name.str(), text_of(element).value_or("")), line_of(element.source())});
    } else {
      entry.values = {value_of(entry.key, node)};
    }
    return entry;
  }

 private:
  static std::optional<std::string> text_of(const toml::node& node) {
    if (const auto* text = node.as_string()) return text->get();
    if (const auto* integer = node.as_integer()) return std::to_string(integer->get());
    if (const auto* real = node.as_floating_point()) return fmt::format("{}", real->get());
    return std::nullopt;
  }

  ConfigEntry::Value value_of(const std::string& key, const toml::node& node) const {
    const std::optional<std::string> text = text_of(node);
    if (!text)
      throw error_at(origin_, line_of(node.source()), key + ": expected a number, or text in quotes");
    return {*text, line_of(node.source())};
  }

  std::string origin_;
};

}  // namespace

std::optional<Path> find_config_file() {
  std::error_code error;
  Path upwards;  // messages and results then name paths as the user would
  for (Path folder = fs::current_path(error); !folder.empty(); folder = folder.parent_path()) {
    if (fs::exists(fs::symlink_status(folder / kConfigName, error))) return upwards / kConfigName;
    if (fs::exists(folder / ".git", error) || !folder.has_relative_path()) break;
    upwards /= "..";
  }
  return std::nullopt;
}

std::vector<ConfigEntry> read_config_file(const Path& path, const std::vector<std::string>& commands) {
  const toml::table document = parse(path);
  const EntryReader reader(path.string());
  std::vector<ConfigEntry> entries;
  for (const auto& [name, node] : document) {
    if (!node.is_table() || std::ranges::count(commands, name.str()) == 0) {
      entries.push_back(reader.read("", name, node));
      continue;
    }
    for (const auto& [key, value] : *node.as_table())
      entries.push_back(reader.read(std::string(name.str()), key, value));
  }
  std::ranges::stable_sort(entries, {}, &ConfigEntry::line);
  return entries;
}

}  // namespace stoker
