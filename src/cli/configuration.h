#pragma once

// Options from a stoker.toml. docs/configuration.md gives the rules.

#include <map>
#include <string>
#include <vector>

#include "cli/command.h"

namespace stoker {

// The values that the command line gave, by their option's long name.
using GivenOptions = std::map<std::string, std::vector<std::string>>;

class Configuration {
 public:
  // What each command takes, with --config and --no-config where it reads a file. Those write to this object.
  std::vector<Usage> usages(const Subcommands& commands);

  // Gives the options of `chosen`, one of `usages`, what the file has for them and `given` has not.
  // Says on standard error what it read. Throws UserError with the file, the line and the cause.
  void apply(const std::vector<Usage>& usages, const Usage& chosen, const GivenOptions& given);

  // Some values prove bad only later. Where a message opens with an option that the file set, this puts the
  // file and the line before it.
  std::string with_place(const std::string& message) const;

 private:
  std::string named_file_;
  bool is_off_ = false;
  std::map<std::string, std::string> places_;  // by option
};

}  // namespace stoker
