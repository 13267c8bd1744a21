#include "llm/endpoint.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "llm/http.h"

namespace stoker {
namespace {

constexpr const char* kOwnKeyVariable = "STOKER_API_KEY";

// Indexed by Dialect.
constexpr std::array<std::string_view, 3> kPaths{"/chat/completions", "/responses", "/messages"};

struct Provider {
  std::string_view name;  // for --llm; empty if it is known by its URL alone
  std::string_view host;
  const char* key_variable;
  const char* url_variable;  // with which its own clients are pointed at a gateway
  Dialect dialect;
};

constexpr std::array<Provider, 5> kProviders{{
    {"openai", "api.openai.com", "OPENAI_API_KEY", "OPENAI_BASE_URL", Dialect::Responses},
    {"anthropic", "api.anthropic.com", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", Dialect::Messages},
    {"", "openrouter.ai", "OPENROUTER_API_KEY", nullptr, Dialect::Chat},
    {"", "generativelanguage.googleapis.com", "GEMINI_API_KEY", nullptr, Dialect::Chat},
    {"", "api.deepseek.com", "DEEPSEEK_API_KEY", nullptr, Dialect::Chat},
}};

// Users give a bare host, the API's base, or the whole path, which then names the dialect.
Endpoint locate(const std::string& base, const Url& url, Dialect usual) {
  std::string path = url.path;
  while (path.ends_with('/')) path.pop_back();
  for (size_t i = 0; i < kPaths.size(); ++i)
    if (path.ends_with(kPaths.at(i)))
      return {.url = with_path(base, path), .host = url.host, .dialect = static_cast<Dialect>(i)};
  if (path.empty() || (usual == Dialect::Messages && !path.ends_with("/v1"))) path += "/v1";
  path += kPaths.at(static_cast<size_t>(usual));
  return {.url = with_path(base, path), .host = url.host, .dialect = usual};
}

std::string read_key(const std::string& variable) {
  std::string key(trim(environment_variable(variable.c_str()).value_or("")));
  // A line break would start another header.
  if (!std::ranges::all_of(key, [](char c) { return c > ' ' && c <= '~'; }))
    throw UserError(fmt::format("{} holds a space or a character that no key has", variable));
  return key;
}

Endpoint named_endpoint(const Provider& provider) {
  const std::string base =
      environment_variable(provider.url_variable).value_or(fmt::format("https://{}/v1", provider.host));
  const std::optional<Url> url = parse_url(base);
  if (!url) throw UserError(fmt::format("{} is not an http or https URL", provider.url_variable));
  // Few gateways speak Responses.
  const bool is_gateway = url->host != provider.host;
  Endpoint endpoint = locate(
      base, *url, is_gateway && provider.dialect == Dialect::Responses ? Dialect::Chat : provider.dialect);
  endpoint.is_openai = provider.name == "openai";
  endpoint.key_variable = provider.key_variable;
  if (read_key(endpoint.key_variable).empty())
    throw UserError(fmt::format("--llm {} needs a key in {}", provider.name, provider.key_variable));
  return endpoint;
}

Endpoint endpoint_at(const std::string& base) {
  const std::optional<Url> url = parse_url(base);
  if (!url)
    throw UserError(
        "--llm takes 'openai', 'anthropic' or the URL of a compatible server, such as "
        "http://localhost:8000/v1");
  const auto* provider = std::ranges::find(kProviders, url->host, &Provider::host);
  const bool is_known = provider != kProviders.end() && url->is_secure;
  Endpoint endpoint = locate(base, *url, is_known ? provider->dialect : Dialect::Chat);
  endpoint.is_openai = is_known && provider->name == "openai";
  const bool has_only_our_key =
      is_known && !environment_variable(provider->key_variable) && environment_variable(kOwnKeyVariable);
  endpoint.key_variable = is_known && !has_only_our_key ? provider->key_variable : kOwnKeyVariable;
  return endpoint;
}

}  // namespace

Endpoint find_endpoint(const std::string& llm, const std::string& model) {
  const auto* provider = std::ranges::find(kProviders, llm, &Provider::name);
  Endpoint endpoint =
      provider == kProviders.end() || llm.empty() ? endpoint_at(llm) : named_endpoint(*provider);
  if (model.empty()) throw UserError("--llm needs --model NAME");
  endpoint.model = model;
  endpoint.key = read_key(endpoint.key_variable);
  return endpoint;
}

}  // namespace stoker
