#include "worker/serve.h"

#include <atomic>
#include <mutex>
#include <thread>

#include "base/error.h"
#include "base/process.h"

namespace stoker {
namespace {

using namespace protocol;

// The channel, shared with a thread that sends heartbeats while a request is in hand.
class Line {
 public:
  Line()
      : channel_(Channel::take_standard_streams()),
        heart_([this](const std::stop_token& stop) { beat(stop); }) {}

  std::optional<Message> receive() {
    std::optional<Message> message = channel_.receive();
    busy_ = true;
    return message;
  }

  void reply(const Reply& reply) {
    const std::scoped_lock lock(sending_);
    busy_ = false;
    send(encode(reply));
  }

 private:
  void beat(const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      std::this_thread::sleep_for(std::chrono::duration<double>(kHeartbeatSeconds));
      const std::scoped_lock lock(sending_);
      if (busy_) send({});
    }
  }

  // Across ssh, a failed send is the only sign that the command has gone.
  void send(const Message& message) {
    if (!channel_.send(message)) _exit(1);
  }

  Channel channel_;
  std::mutex sending_;
  std::atomic<bool> busy_ = false;
  std::jthread heart_;
};

class Server {
 public:
  explicit Server(const Backend& backend) : backend_(backend) {}

  Reply handle(const Message& message) {
    try {
      Answer result =
          std::visit([this](const auto& request) { return answer(request); }, decode_request(message));
      return {std::move(result), !device_->usable()};
    } catch (const std::exception& error) {
      // Nothing is known of the state that the exception left.
      return {failure_of(error), true};
    }
  }

 private:
  Answer answer(const Hello& hello) {
    if (device_) throw InternalError("a worker was greeted twice");
    device_ = backend_.make_device(hello);
    return Ready{device_->info(), backend_.code_kind};
  }

  Answer answer(const Open& open) {
    if (!device_) throw InternalError("a worker was given a graph before a device");
    evaluator_.reset();
    graph_ = parse_graph(open.graph_json);
    evaluator_ = backend_.make_evaluator(graph_, *device_);
    return Opened{};
  }

  Answer answer(const Check& check) { return evaluator().check(check.program, check.depth, check.seed); }

  Answer answer(const Time& time) {
    std::vector<const Program*> programs;
    programs.reserve(time.programs.size());
    for (const Program& program : time.programs) programs.push_back(&program);
    return evaluator().time(programs, time.options);
  }

  Evaluator& evaluator() {
    if (!evaluator_) throw InternalError("a worker was given a kernel before a graph");
    return *evaluator_;
  }

  const Backend& backend_;
  std::unique_ptr<Device> device_;
  Graph graph_;
  std::unique_ptr<Evaluator> evaluator_;
};

}  // namespace

void serve(const Backend& backend) {
  exit_with_parent();
  Line line;
  Server server(backend);
  while (const std::optional<Message> message = line.receive()) {
    const Reply reply = server.handle(*message);
    line.reply(reply);
    if (reply.last) break;
  }
  _exit(0);
}

}  // namespace stoker
