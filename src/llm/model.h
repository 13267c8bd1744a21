#pragma once

#include <cstdint>
#include <stop_token>
#include <string>
#include <variant>

namespace stoker {

struct Prompt {
  std::string system;  // the same for a whole run, so that providers can cache it
  std::string user;
};

struct Reply {
  std::string text;
  bool cut_off = false;      // a token limit ended it
  int64_t input_tokens = 0;  // 0 where the server does not say
  int64_t output_tokens = 0;
};

enum class Prospect : uint8_t {
  Transient,  // the same request may work later
  Request,    // this request never will, but another may
  Final,      // none will: a wrong key, an unknown model, a spent quota
};

struct ModelFailure {
  std::string message;
  Prospect prospect = Prospect::Transient;
};

using Answer = std::variant<Reply, ModelFailure>;

class Model {
 public:
  virtual ~Model() = default;

  virtual std::string name() const = 0;

  // Blocks, perhaps for many minutes, but returns soon after a stop is requested. Any thread may call.
  virtual Answer ask(const Prompt& prompt, std::stop_token stop) = 0;
};

}  // namespace stoker
