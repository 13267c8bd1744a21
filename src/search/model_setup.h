#pragma once

#include <optional>
#include <string>
#include <vector>

#include "llm/allowance.h"
#include "llm/batch.h"
#include "search/briefing.h"

namespace stoker {

struct ModelChoice {
  std::string name;
  Model* client = nullptr;  // null where requests go to a batch
  Price price;
};

struct ModelSetup {
  std::vector<ModelChoice> models;  // at least one
  Briefing briefing;
  int requests = 1;  // under way at once
  Allowance allowance;
  std::optional<BatchFolder> batch;

  // The first, if none has that name any more.
  const ModelChoice& model(const std::string& name) const {
    for (const ModelChoice& choice : models)
      if (choice.name == name) return choice;
    return models.front();
  }
};

}  // namespace stoker
