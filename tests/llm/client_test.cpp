#include <gtest/gtest.h>

#include <cstdlib>
#include <future>

#include "base/error.h"
#include "llm/client.h"
#include "llm/response.h"
#include "llm/server/chat_server.h"

namespace stoker {
namespace {

constexpr const char* kKey = "sk-test-0123456789";

bool holds(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

Answer ask(const ChatServer& server, const std::stop_token& stop = {}) {
  Endpoint endpoint = find_endpoint(server.url(), "tiny");
  endpoint.key = kKey;
  return Client(endpoint, {.first_pause_seconds = 0}).ask({.system = "rules", .user = "a \"task\""}, stop);
}

ChatServer::Handler always(const std::string& response) {
  return [response](size_t, const ServedRequest&) { return response; };
}

TEST(Client, SendsThePromptAndJoinsTheStream) {
  const std::string text =
      "A line with \"quotes\" and a \\ in it,\nand another that is long enough for two pieces.";
  const ChatServer server(always(streamed_reply(text)));
  const auto reply = std::get<Reply>(ask(server));
  EXPECT_EQ(reply.text, text);
  EXPECT_EQ(reply.tokens.value_or(TokenCounts()).input, 100);
  EXPECT_EQ(reply.tokens.value_or(TokenCounts()).output, 20);
  EXPECT_FALSE(reply.cut_off);

  const ServedRequest request = server.requests().at(0);
  EXPECT_TRUE(request.head.starts_with("POST /v1/chat/completions "));
  EXPECT_PRED2(holds, request.head, std::string("Authorization: Bearer ") + kKey);
  EXPECT_PRED2(holds, request.body, R"("model":"tiny")");
  EXPECT_PRED2(holds, request.body, R"({"role":"user","content":"a \"task\""})");
}

TEST(Client, TriesAgainAfterATransientFault) {
  const ChatServer server([](size_t number, const ServedRequest&) {
    if (number == 0) return http_response(429, "{}", "Retry-After: 0\r\n");
    if (number == 1) return http_response(200, R"(data: {"error": {"code": 502}})");
    return streamed_reply("whole");
  });
  EXPECT_EQ(std::get<Reply>(ask(server)).text, "whole");
  EXPECT_EQ(server.requests().size(), 3);
}

TEST(Client, GivesUpOnAServerThatKeepsFailing) {
  const ChatServer server(always(http_response(503, "<html>down</html>")));
  EXPECT_EQ(std::get<ModelFailure>(ask(server)).prospect, Prospect::Transient);
  EXPECT_EQ(server.requests().size(), RetryPolicy().attempts);
}

TEST(Client, SaysAtOnceThatAKeyIsWrongAndNeverShowsIt) {
  const ChatServer server(
      always(http_response(401, std::string(R"({"error": {"message": "bad )") + kKey + "\"}}")));
  const auto failure = std::get<ModelFailure>(ask(server));
  EXPECT_EQ(failure.prospect, Prospect::Final);
  EXPECT_EQ(failure.message,
            "127.0.0.1: the key was refused (HTTP 401: bad [key]); the key is read from STOKER_API_KEY");
  EXPECT_EQ(server.requests().size(), 1);
}

TEST(Client, FollowsNoRedirect) {
  const ChatServer elsewhere(always(streamed_reply("here")));
  const ChatServer server(always(http_response(307, "", "Location: " + elsewhere.url() + "\r\n")));
  EXPECT_EQ(std::get<ModelFailure>(ask(server)).prospect, Prospect::Final);
  EXPECT_TRUE(elsewhere.requests().empty());
}

TEST(Client, ReturnsOnAStopWhileTheServerIsSilent) {
  std::stop_source stop;
  std::promise<void> returned;
  const ChatServer server([&](size_t, const ServedRequest&) {
    stop.request_stop();
    returned.get_future().wait();
    return std::string();
  });
  EXPECT_TRUE(std::holds_alternative<ModelFailure>(ask(server, stop.get_token())));
  returned.set_value();
}

TEST(Response, ReadsAnAnswerThatIsNotStreamed) {
  const auto reply = std::get<Reply>(read_response(
      Dialect::Chat,
      {.status = 200, .body = R"({"choices": [{"message": {"content": "half", "reasoning": "hm"},
                                               "finish_reason": "length"}]})"}));
  EXPECT_EQ(reply.text, "half");
  EXPECT_TRUE(reply.cut_off);
}

TEST(Response, TellsWhichFailuresAreWorthWaitingOut) {
  const auto prospect = [](int status, const std::string& body) {
    return std::get<ModelFailure>(read_response(Dialect::Chat, {.status = status, .body = body})).prospect;
  };
  EXPECT_EQ(prospect(429, R"({"error": {"code": "rate_limit_exceeded"}})"), Prospect::Transient);
  EXPECT_EQ(prospect(429, R"({"error": {"code": "insufficient_quota"}})"), Prospect::Final);
  EXPECT_EQ(prospect(404, ""), Prospect::Final);
  EXPECT_EQ(prospect(400, R"([{"error": {"message": "too long"}}])"), Prospect::Request);
  EXPECT_EQ(prospect(200, R"(data: {"error": {"code": 402, "message": "no credit"}})"), Prospect::Final);
  EXPECT_EQ(prospect(200, std::string(100000, '[')), Prospect::Transient);
}

TEST(Response, SplitsEventsAtAnyLineEnd) {
  EXPECT_EQ(event_data(": ping\r\rdata:a\r\ndata:  b\r\n\r\nevent: x\ndata: c"),
            (std::vector<std::string>{"a\n b", "c"}));
}

TEST(RetryPause, DoublesUnlessTheServerKnowsBetter) {
  const auto pause = [](int attempt, const std::map<std::string, std::string>& headers) {
    return retry_pause({}, attempt, {.headers = headers}, Prospect::Transient);
  };
  EXPECT_EQ(pause(2, {}), 2);
  EXPECT_EQ(pause(0, {{"retry-after", "7"}}), 7);
  EXPECT_EQ(pause(0, {{"retry-after", "7"}, {"retry-after-ms", "250"}}), 0.25);
  EXPECT_EQ(pause(0, {{"retry-after", "3600"}}), std::nullopt);
  EXPECT_EQ(pause(0, {{"x-should-retry", "false"}}), std::nullopt);
}

TEST(Endpoint, CompletesThePathAndKeepsAProvidersKeyForIt) {
  setenv("OPENAI_API_KEY", kKey, 1);
  unsetenv("STOKER_API_KEY");
  unsetenv("OPENAI_BASE_URL");
  EXPECT_EQ(find_endpoint("http://localhost:8000", "m").url, "http://localhost:8000/v1/chat/completions");
  EXPECT_EQ(find_endpoint("http://localhost/beta/openai/", "m").url,
            "http://localhost/beta/openai/chat/completions");
  EXPECT_EQ(find_endpoint("http://localhost:8000", "m").key, "");
  EXPECT_EQ(find_endpoint("openai", "m").key, kKey);
  unsetenv("OPENAI_API_KEY");
  EXPECT_THROW(find_endpoint("openai", "m"), UserError);
  EXPECT_THROW(find_endpoint("localhost:8000", "m"), UserError);
  EXPECT_THROW(find_endpoint("http://localhost", ""), UserError);
}

}  // namespace
}  // namespace stoker
