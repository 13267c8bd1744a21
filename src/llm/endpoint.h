#pragma once

#include <cstdint>
#include <string>

namespace stoker {

enum class Dialect : uint8_t {
  Chat,       // OpenAI's Chat Completions, which most servers speak
  Responses,  // OpenAI's Responses
  Messages,   // Anthropic's
};

// Where a model is served. Only `host` may be shown or stored: a URL can hold a password or a key too.
struct Endpoint {
  std::string url;
  std::string host;
  Dialect dialect = Dialect::Chat;
  bool is_openai = false;
  std::string model;
  std::string effort;        // empty for the model's own
  std::string key;           // empty if there is none
  std::string key_variable;  // where a key would come from
};

// Reads the values of --llm and --model, and the key from the environment. A provider's key goes only to that
// provider; any other URL gets $STOKER_API_KEY. Throws UserError.
Endpoint find_endpoint(const std::string& llm, const std::string& model);

}  // namespace stoker
