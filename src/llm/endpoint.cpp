#include "llm/endpoint.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "llm/http.h"

namespace stoker {
namespace {

constexpr std::string_view kChatPath = "/chat/completions";

// Users give a bare host, the API's base, or the whole path.
std::string chat_path(std::string path) {
  while (path.ends_with('/')) path.pop_back();
  if (path.empty()) path = "/v1";
  return path.ends_with(kChatPath) ? path : path.append(kChatPath);
}

std::string read_key(const std::string& variable) {
  std::string key(trim(environment_variable(variable.c_str()).value_or("")));
  // A line break would start another header.
  if (!std::ranges::all_of(key, [](char c) { return c > ' ' && c <= '~'; }))
    throw UserError(fmt::format("{} holds a space or a character that no key has", variable));
  return key;
}

}  // namespace

Endpoint find_endpoint(const std::string& llm, const std::string& model) {
  const bool is_openai = llm == "openai";
  const std::string base = is_openai ? "https://api.openai.com/v1" : llm;
  const auto url = parse_url(base);
  if (!url)
    throw UserError(
        "--llm takes 'openai' or the URL of an OpenAI-compatible server, such as "
        "http://localhost:8000/v1");
  if (model.empty()) throw UserError("--llm needs --model NAME");

  Endpoint endpoint{.url = with_path(base, chat_path(url->path)),
                    .host = url->host,
                    .model = model,
                    .key_variable = is_openai ? "OPENAI_API_KEY" : "STOKER_API_KEY"};
  endpoint.key = read_key(endpoint.key_variable);
  if (is_openai && endpoint.key.empty()) throw UserError("--llm openai needs a key in OPENAI_API_KEY");
  // OpenAI's reasoning models refuse the older name, and Ollama ignores the newer.
  if (url->host == "api.openai.com") endpoint.token_limit_field = "max_completion_tokens";
  return endpoint;
}

}  // namespace stoker
