#include "worker/connection.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"

namespace stoker {
namespace {

constexpr size_t kQuotedErrorBytes = 600;

class WorkerLost : public std::runtime_error {
 public:
  WorkerLost(const std::string& cause, bool late) : std::runtime_error(cause), timed_out(late) {}
  bool timed_out;
};

std::string last_words(const ChildProcess& process) {
  const std::string output = process.error_output();
  std::string_view words = trim(output);
  if (words.size() > kQuotedErrorBytes) words.remove_prefix(words.size() - kQuotedErrorBytes);
  return words.empty() ? "" : ": " + printable(words);
}

}  // namespace

Connection::Connection(Command command, protocol::Hello hello, WorkerLimits limits)
    : command_(std::move(command)), hello_(std::move(hello)), limits_(limits), ready_(start()) {}

protocol::Reply Connection::ask(const std::shared_ptr<const std::string>& graph_json,
                                const protocol::Request& request) {
  const std::scoped_lock lock(asking_);
  // A worker can die of causes that are not the kernel's, so a death earns a second try.
  for (bool retried = false;; retried = true) {
    if (!process_) start();
    try {
      if (open_graph_ != graph_json) {
        exchange(protocol::Open{*graph_json});
        open_graph_ = graph_json;
      }
      return exchange(request);
    } catch (const WorkerLost& lost) {
      if (lost.timed_out || retried)
        return {
            Verdict{Outcome::Unknown, lost.timed_out ? Reason::Timeout : Reason::Unsupported, lost.what()},
            true};
    }
  }
}

protocol::Ready Connection::start() {
  open_graph_.reset();
  process_ = std::make_unique<ChildProcess>(command_);
  try {
    return std::get<protocol::Ready>(exchange(hello_).answer);
  } catch (const WorkerLost& lost) {
    throw EnvironmentError(fmt::format("cannot start `{}`: {}", join(command_.arguments, " "), lost.what()));
  }
}

protocol::Reply Connection::exchange(const protocol::Request& request) {
  if (!process_) throw WorkerLost("the worker lost its device", false);
  const Instant overdue = deadline_after(limits_.request_seconds);
  Instant deadline = deadline_after(limits_.silence_seconds);
  if (!process_->channel().send(encode(request), deadline)) give_up(now() >= deadline);

  std::optional<Message> message;
  do {
    if (now() >= overdue) give_up(true);
    deadline = deadline_after(limits_.silence_seconds);
    message = process_->channel().receive(deadline);
    if (!message) give_up(now() >= deadline);
  } while (message->empty());

  protocol::Reply reply = protocol::decode_reply(*message);
  if (reply.last) process_.reset();
  if (const auto* failure = std::get_if<protocol::Failure>(&reply.answer)) throw_failure(*failure);
  return reply;
}

void Connection::give_up(bool timed_out) {
  const std::unique_ptr<ChildProcess> process = std::move(process_);
  const Exit exit = process->stop();
  const std::string cause = timed_out ? "did not answer in time" : "ended with " + exit.describe();
  throw WorkerLost(fmt::format("the worker {}{}", cause, last_words(*process)), timed_out);
}

}  // namespace stoker
