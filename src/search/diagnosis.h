#pragma once

#include <string>

#include "llm/prompts.h"
#include "search/builder.h"

namespace stoker {

// What is known of why a candidate takes as long as it does, as a list in the words of prompts/diagnosis.md.
std::string diagnose(const Candidate& candidate, const CompilerReport& report, const Graph& graph,
                     const DeviceInfo& device, const Prompts& prompts);

}  // namespace stoker
