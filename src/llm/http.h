#pragma once

#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

namespace stoker {

struct HttpRequest {
  std::string url;
  std::vector<std::string> headers;  // "Name: value"
  std::string body;
  double timeout_seconds = 0;  // for the whole exchange, whatever keep-alives arrive
};

struct HttpResponse {
  int status = 0;                              // 0 if no answer came
  std::map<std::string, std::string> headers;  // by lower-case name
  std::string body;                            // as much as arrived
  std::string error;                           // why the transfer broke off, if it did
  bool was_kept_waiting = false;  // long enough after the request went out for work to have been done on it
};

// Follows no redirect, so the headers reach only the host that was named. Proxies are taken from the
// environment as curl takes them, but never for this machine itself. Any thread may call.
HttpResponse http_post(const HttpRequest& request, const std::stop_token& stop);

struct Url {
  std::string host;
  std::string path;
  bool is_secure = false;
};

// Nothing unless the text is an http or https URL.
std::optional<Url> parse_url(const std::string& text);

// That URL with another path.
std::string with_path(const std::string& text, const std::string& path);

}  // namespace stoker
