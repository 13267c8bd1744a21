#include <fmt/core.h>

#include <algorithm>
#include <iostream>

#include "base/embedded.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/configuration.h"
#include "cli/option_traits.h"

namespace stoker {

EmbeddedFiles shell_files();

namespace {

class CompletionCommand : public Subcommand {
 public:
  Usage usage() override {
    return {.name = "completion",
            .summary = "Print the script with which a shell completes stoker's arguments",
            .options = {suggesting(shells_, text_option("shell", "SHELL", shell_, join(shells_, ", ")))},
            .examples = {"source <(stoker completion bash)",
                         "stoker completion fish > ~/.config/fish/completions/stoker.fish"}};
  }

  ExitCode run() override {
    if (std::ranges::count(shells_, shell_) == 0)
      throw UserError(fmt::format("expected one of {}, not '{}'", join(shells_, ", "), shell_));
    fmt::print("{}", embedded_text(shell_files(), "stoker." + shell_));
    return ExitCode::Done;
  }

 private:
  std::vector<std::string> shells_{"bash", "zsh", "fish"};
  std::string shell_;
};

// A line for each word that could stand for `current`, with any description after a tab; or one line that
// leaves it to the shell: ":files" or ":folders".
class Answer {
 public:
  explicit Answer(std::string current) : current_(std::move(current)) {}

  void offer(const std::string& word, const std::string& description = "") {
    if (word.starts_with(current_)) text_ += word + (description.empty() ? "" : '\t' + description) + '\n';
  }

  void offer_values(const Option& option) {
    if (is_path(option) && !takes_pairs(option))
      text_ = value_kind(option) == ValueKind::Folder ? ":folders\n" : ":files\n";
    for (const std::string& suggestion : option.suggestions) offer(suggestion);
  }

  const std::string& text() const { return text_; }

 private:
  std::string current_;
  std::string text_;
};

const Option* option_with_value(const Usage& usage, const std::string& name) {
  const auto found = std::ranges::find_if(usage.options, [&](const Option& option) {
    return !is_positional(option) && option.arity != Arity::Flag &&
           std::ranges::count(split(option.names, ','), name) > 0;
  });
  return found == usage.options.end() ? nullptr : &*found;
}

std::string complete_command(const std::vector<Usage>& usages, const std::string& current) {
  Answer answer(current);
  for (const Usage& usage : usages)
    if (!usage.summary.empty()) answer.offer(usage.name, usage.summary);
  if (current.starts_with('-'))
    for (const char* option : {"--help", "--version"}) answer.offer(option);
  return answer.text();
}

std::string complete_argument(const Usage& usage, std::string previous, std::string current) {
  if (const size_t sign = current.find('='); current.starts_with("--") && sign != std::string::npos) {
    previous = current.substr(0, sign);
    current.erase(0, sign + 1);
  }
  Answer answer(current);
  const auto positional = std::ranges::find_if(usage.options, is_positional);
  if (const Option* waiting = option_with_value(usage, previous)) {
    answer.offer_values(*waiting);
  } else if (positional != usage.options.end() && !current.starts_with('-')) {
    answer.offer_values(*positional);
  } else {
    for (const Option& option : usage.options)
      if (!is_positional(option)) answer.offer(long_name(option), option.help);
    answer.offer("--help");
  }
  return answer.text();
}

// What the shells' scripts call. Its input has a line for each word after `stoker`, up to the cursor.
class CompleteCommand : public Subcommand {
 public:
  explicit CompleteCommand(const Subcommands& commands) : commands_(commands) {}

  Usage usage() override { return {.name = "complete"}; }

  ExitCode run() override {
    std::vector<std::string> words;
    for (std::string word; std::getline(std::cin, word);) words.push_back(word);
    Configuration configuration;
    const std::vector<Usage> usages = configuration.usages(commands_);
    if (words.size() <= 1)
      fmt::print("{}", complete_command(usages, words.empty() ? "" : words.front()));
    else if (const auto usage = std::ranges::find(usages, words.front(), &Usage::name); usage != usages.end())
      fmt::print("{}", complete_argument(*usage, words[words.size() - 2], words.back()));
    return ExitCode::Done;
  }

 private:
  const Subcommands& commands_;
};

}  // namespace

std::unique_ptr<Subcommand> make_completion_command() { return std::make_unique<CompletionCommand>(); }

std::unique_ptr<Subcommand> make_complete_command(const Subcommands& commands) {
  return std::make_unique<CompleteCommand>(commands);
}

}  // namespace stoker
