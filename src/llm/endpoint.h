#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace stoker {

// Where a model is served. Only `host` may be shown or stored: a URL can hold a password or a key too.
struct Endpoint {
  std::string url;  // of its chat completions
  std::string host;
  std::string model;
  std::string key;           // empty if there is none
  std::string key_variable;  // where a key would come from
  std::string token_limit_field = "max_tokens";
};

// Reads the values of --llm and --model, and the key from the environment. A provider's key goes only to that
// provider; any URL gets $STOKER_API_KEY. Throws UserError.
Endpoint find_endpoint(const std::string& llm, const std::string& model);

}  // namespace stoker
