#pragma once

#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <variant>

namespace stoker {

// Code and English take about three bytes to a token, in every tokenizer in use.
inline int64_t estimated_tokens(size_t bytes) { return static_cast<int64_t>(bytes + 2) / 3; }

struct Prompt {
  std::string system;  // the same for a whole run, so that providers can cache it
  std::string user;
  std::optional<int64_t> token_limit;  // for the reply, thinking included
};

struct TokenCounts {
  int64_t input = 0;  // those below included
  int64_t cached = 0;
  int64_t cache_written = 0;
  int64_t output = 0;
};

struct Reply {
  std::string text;
  bool cut_off = false;               // a token limit ended it
  std::optional<TokenCounts> tokens;  // nothing where the server does not say
  size_t thinking_bytes = 0;          // that came beside the text
};

enum class Prospect : uint8_t {
  Transient,    // the same request may work later
  Unreachable,  // as above, but nothing shows that a model is served there at all
  Request,      // this request never will, but another may
  Final,        // none will: a wrong key, an unknown model, a spent quota
};

struct ModelFailure {
  std::string message;
  Prospect prospect = Prospect::Transient;
  bool may_be_billed = false;  // the model had begun to work
  double pause_seconds = 0;    // that the server has asked for
};

using Answer = std::variant<Reply, ModelFailure>;

class Model {
 public:
  virtual ~Model() = default;

  // Blocks, perhaps for many minutes, but returns soon after a stop is requested. Any thread may call.
  virtual Answer ask(const Prompt& prompt, std::stop_token stop) = 0;
};

}  // namespace stoker
