#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/files.h"

namespace stoker {

using PromptValues = std::map<std::string, std::string>;

// The files of prompts/, in which {{name}} stands for a value.
class Prompts {
 public:
  Prompts();

  // The files in `folder` replace the built-in ones of the same name. Throws UserError for a file that
  // replaces none, or that asks for a value which the built-in one does not have.
  explicit Prompts(const Path& folder);

  // Values are inserted as they are: a {{name}} inside one stays text.
  std::string fill(const std::string& file, const PromptValues& values = {}) const;

  // The paragraph that opens with "[name] ", without that; empty if the file has none.
  std::string fill_part(const std::string& file, const std::string& name, const PromptValues& values) const;

  // The parts of a file between blank lines; at least one.
  std::vector<std::string> paragraphs(const std::string& file) const;

 private:
  std::map<std::string, std::string> files_;
};

}  // namespace stoker
