#include "chat_server.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <optional>

#include "base/error.h"
#include "base/text.h"

namespace stoker {
namespace {

constexpr int kPollMs = 10;
constexpr size_t kPieceBytes = 37;

std::optional<ServedRequest> read_request(const Descriptor& connection) {
  constexpr std::string_view kLength = "Content-Length: ";
  std::string bytes;
  std::array<char, 4096> buffer{};
  for (ssize_t count = 0; (count = read(connection.get(), buffer.data(), buffer.size())) > 0;) {
    bytes.append(buffer.data(), count);
    const size_t end = bytes.find("\r\n\r\n");
    if (end == std::string::npos) continue;
    ServedRequest request{.head = bytes.substr(0, end), .body = bytes.substr(end + 4)};
    if (request.body.size() >= std::stoul(bytes.substr(bytes.find(kLength) + kLength.size()))) return request;
  }
  return std::nullopt;
}

std::string escaped(const std::string& text) {
  return replace_all(replace_all(replace_all(text, "\\", "\\\\"), "\"", "\\\""), "\n", "\\n");
}

}  // namespace

ChatServer::ChatServer(Handler handler)
    : handler_(std::move(handler)), socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (bind(socket_.get(), generic, size) != 0 || listen(socket_.get(), SOMAXCONN) != 0 ||
      getsockname(socket_.get(), generic, &size) != 0)
    throw EnvironmentError("cannot listen on the loopback interface");
  port_ = ntohs(address.sin_port);
  thread_ = std::jthread([this](const std::stop_token& stop) { serve(stop); });
}

std::vector<ServedRequest> ChatServer::requests() const {
  const std::scoped_lock lock(mutex_);
  return requests_;
}

void ChatServer::serve(const std::stop_token& stop) {
  for (size_t served = 0; !stop.stop_requested();) {
    pollfd waiting{.fd = socket_.get(), .events = POLLIN};
    if (poll(&waiting, 1, kPollMs) <= 0) continue;
    const Descriptor connection(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    const std::optional<ServedRequest> request = read_request(connection);
    if (!request) continue;
    {
      const std::scoped_lock lock(mutex_);
      requests_.push_back(*request);
    }
    const std::string response = handler_(served++, *request);
    send(connection.get(), response.data(), response.size(), MSG_NOSIGNAL);
  }
}

std::string http_response(int status, const std::string& body, const std::string& headers) {
  return fmt::format("HTTP/1.1 {} Status\r\nConnection: close\r\n{}\r\n{}", status, headers, body);
}

std::string streamed_reply(const std::string& text) {
  std::string events = ": keep-alive\n\n";
  for (size_t at = 0; at < text.size(); at += kPieceBytes)
    events += R"(data: {"choices": [{"delta": {"content": ")" + escaped(text.substr(at, kPieceBytes)) +
              "\"}}]}\n\n";
  events += R"(data: {"choices": [{"delta": {}, "finish_reason": "stop"}]}

data: {"choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 20}}

data: [DONE]

)";
  return http_response(200, events, "Content-Type: text/event-stream\r\n");
}

}  // namespace stoker
