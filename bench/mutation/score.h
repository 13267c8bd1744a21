#pragma once

#include "mutation/trial.h"

namespace stoker::mutation {

struct Score {
  std::string text;   // tables in Markdown, and the survivors that are not known to be harmless
  bool good = false;  // 99% were refused, and nothing that is listed as harmless
};

Score score(const Findings& findings, const std::vector<std::string>& harmless);

}  // namespace stoker::mutation
