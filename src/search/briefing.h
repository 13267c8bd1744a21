#pragma once

#include <string>

#include "llm/model.h"
#include "llm/prompts.h"
#include "search/catalog.h"

namespace stoker {

// A kernel that a model is asked to mend.
struct Refusal {
  std::string kernel;  // the file's text, which the detail's line numbers refer to
  Failure failure;
};

// Words the requests to a model about one op on one device.
class Briefing {
 public:
  Briefing(Prompts prompts, const std::string& spec_source, const Graph& graph, const DeviceInfo& device);

  // Successive turns point the model in different directions. `afterword` names a prompt to add, or is empty.
  Prompt rewrite(const Candidate& current, const Catalog& catalog, size_t turn,
                 const std::string& afterword) const;

  Prompt repair(const Refusal& refusal) const;

 private:
  std::string history(const Catalog& catalog) const;

  Prompts prompts_;
  bool measured_;
  std::string floor_us_;
  std::string system_;
};

}  // namespace stoker
