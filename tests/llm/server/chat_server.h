#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "base/descriptor.h"

namespace stoker {

struct ServedRequest {
  std::string head;  // the request line and the headers
  std::string body;
};

// An HTTP server on a free loopback port, which answers one request at a time.
class ChatServer {
 public:
  // Gives the whole response to the request of that number, counted from 0.
  using Handler = std::function<std::string(size_t, const ServedRequest&)>;

  explicit ChatServer(Handler handler);

  std::string url() const { return "http://127.0.0.1:" + std::to_string(port_); }
  std::vector<ServedRequest> requests() const;

 private:
  void serve(const std::stop_token& stop);

  Handler handler_;
  Descriptor socket_;
  int port_ = 0;
  mutable std::mutex mutex_;
  std::vector<ServedRequest> requests_;
  std::jthread thread_;
};

// Each of `headers` ends in CRLF.
std::string http_response(int status, const std::string& body, const std::string& headers = "");

// A chat completion streamed in small pieces, which counts 100 tokens in and 20 out.
std::string streamed_reply(const std::string& text);

}  // namespace stoker
