#include "llm/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <cctype>
#include <memory>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace stoker {
namespace {

constexpr size_t kMaxBodyBytes = size_t{128} << 20;  // a stream spends about 250 bytes on each token
constexpr long kConnectSeconds = 30;
constexpr double kPromptRefusalSeconds = 5;
constexpr int kPollMs = 1000;

template <auto Free>
struct Deleter {
  template <class Handle>
  void operator()(Handle* handle) const {
    Free(handle);
  }
};

template <class Handle, auto Free>
using Owned = std::unique_ptr<Handle, Deleter<Free>>;

size_t take_body(char* data, size_t /*size*/, size_t count, void* target) {
  std::string& body = static_cast<HttpResponse*>(target)->body;
  if (body.size() + count > kMaxBodyBytes) return 0;
  body.append(data, count);
  return count;
}

size_t take_header(char* data, size_t /*size*/, size_t count, void* target) {
  const std::string_view line(data, count);
  if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
    std::string name(line.substr(0, colon));
    std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
    static_cast<HttpResponse*>(target)->headers[name] = trim(line.substr(colon + 1));
  }
  return count;
}

std::string url_part(CURLU* url, CURLUPart part) {
  char* text = nullptr;
  curl_url_get(url, part, &text, 0);
  const Owned<char, curl_free> owned(text);
  return text == nullptr ? "" : text;
}

bool is_loopback(const std::string& url) {
  const auto parsed = parse_url(url);
  return parsed && (parsed->host == "localhost" || parsed->host == "127.0.0.1" || parsed->host == "[::1]");
}

// The multi interface, unlike curl_easy_perform, can be woken from another thread.
CURLcode perform(CURL* transfer, const std::stop_token& stop) {
  const Owned<CURLM, curl_multi_cleanup> multi(curl_multi_init());
  if (curl_multi_add_handle(multi.get(), transfer) != CURLM_OK) return CURLE_FAILED_INIT;
  const std::stop_callback wake(stop, [&] { curl_multi_wakeup(multi.get()); });

  int running = 1;
  while (!stop.stop_requested() && curl_multi_perform(multi.get(), &running) == CURLM_OK && running != 0)
    curl_multi_poll(multi.get(), nullptr, 0, kPollMs, nullptr);

  int queued = 0;
  const CURLMsg* message = curl_multi_info_read(multi.get(), &queued);
  const CURLcode result = message == nullptr ? CURLE_ABORTED_BY_CALLBACK : message->data.result;
  curl_multi_remove_handle(multi.get(), transfer);
  return result;
}

}  // namespace

HttpResponse http_post(const HttpRequest& request, const std::stop_token& stop) {
  // Older releases of libcurl cannot start from two threads at once.
  static const CURLcode kStarted = curl_global_init(CURL_GLOBAL_DEFAULT);
  const Owned<CURL, curl_easy_cleanup> transfer(kStarted == CURLE_OK ? curl_easy_init() : nullptr);
  if (!transfer) throw EnvironmentError("libcurl cannot start");

  // Not every server answers "Expect: 100-continue", which libcurl adds to a long request.
  const Owned<curl_slist, curl_slist_free_all> headers(curl_slist_append(nullptr, "Expect:"));
  for (const std::string& header : request.headers) curl_slist_append(headers.get(), header.c_str());

  HttpResponse response;
  const auto set = [&](CURLoption option, auto value) { curl_easy_setopt(transfer.get(), option, value); };
  set(CURLOPT_URL, request.url.c_str());
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_USERAGENT, "stoker");
  set(CURLOPT_POSTFIELDS, request.body.data());
  set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
  set(CURLOPT_WRITEFUNCTION, take_body);
  set(CURLOPT_WRITEDATA, &response);
  set(CURLOPT_HEADERFUNCTION, take_header);
  set(CURLOPT_HEADERDATA, &response);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_TCP_KEEPALIVE, 1L);
  set(CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  set(CURLOPT_TIMEOUT_MS, static_cast<long>(request.timeout_seconds * 1000));
  if (is_loopback(request.url)) set(CURLOPT_NOPROXY, "*");
  // For a proxy with certificates of its own. libcurl leaves these variables to its callers.
  for (const char* variable : {"SSL_CERT_FILE", "CURL_CA_BUNDLE"})
    if (const auto bundle = environment_variable(variable)) set(CURLOPT_CAINFO, bundle->c_str());

  const Instant begin = now();
  if (const CURLcode result = perform(transfer.get(), stop); result != CURLE_OK)
    response.error = curl_easy_strerror(result);
  long status = 0;
  curl_easy_getinfo(transfer.get(), CURLINFO_RESPONSE_CODE, &status);
  response.status = static_cast<int>(status);
  curl_off_t sent = 0;
  curl_easy_getinfo(transfer.get(), CURLINFO_SIZE_UPLOAD_T, &sent);
  response.was_kept_waiting = sent > 0 && seconds_since(begin) > kPromptRefusalSeconds;
  return response;
}

std::optional<Url> parse_url(const std::string& text) {
  const Owned<CURLU, curl_url_cleanup> url(curl_url());
  if (curl_url_set(url.get(), CURLUPART_URL, text.c_str(), 0) != CURLUE_OK) return std::nullopt;
  const std::string scheme = url_part(url.get(), CURLUPART_SCHEME);
  if (scheme != "http" && scheme != "https") return std::nullopt;
  return Url{.host = url_part(url.get(), CURLUPART_HOST),
             .path = url_part(url.get(), CURLUPART_PATH),
             .is_secure = scheme == "https"};
}

std::string with_path(const std::string& text, const std::string& path) {
  const Owned<CURLU, curl_url_cleanup> url(curl_url());
  curl_url_set(url.get(), CURLUPART_URL, text.c_str(), 0);
  curl_url_set(url.get(), CURLUPART_PATH, path.c_str(), 0);
  return url_part(url.get(), CURLUPART_URL);
}

}  // namespace stoker
