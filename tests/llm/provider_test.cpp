#include <gtest/gtest.h>

#include <cstdlib>

#include "base/text.h"
#include "llm/allowance.h"
#include "llm/client.h"
#include "llm/response.h"
#include "llm/server/chat_server.h"

namespace stoker {
namespace {

constexpr const char* kMessagesStream = R"(event: message_start
data: {"type":"message_start","message":{"content":[],"stop_reason":null,"usage":{"input_tokens":10,"cache_read_input_tokens":900,"cache_creation_input_tokens":90,"output_tokens":1}}}

event: content_block_delta
data: {"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"hm"}}

event: ping
data: {"type":"ping"}

event: content_block_delta
data: {"type":"content_block_delta","index":1,"delta":{"type":"text_delta","text":"Hello"}}

)";

constexpr const char* kMessagesEnd = R"(event: message_delta
data: {"type":"message_delta","delta":{"stop_reason":"max_tokens"},"usage":{"output_tokens":50}}

event: message_stop
data: {"type":"message_stop"}

)";

constexpr const char* kOverloaded = R"(event: error
data: {"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}

)";

constexpr const char* kResponsesStream = R"(event: response.created
data: {"type":"response.created","response":{"status":"in_progress","error":null,"output":[]}}

event: response.output_text.delta
data: {"type":"response.output_text.delta","delta":"Hello"}

event: response.incomplete
data: {"type":"response.incomplete","response":{"status":"incomplete","error":null,"incomplete_details":{"reason":"max_output_tokens"},"output":[{"type":"reasoning"},{"type":"message","content":[{"type":"output_text","text":"Hello"}]}],"usage":{"input_tokens":1000,"input_tokens_details":{"cached_tokens":900},"output_tokens":50}}}

)";

bool holds(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

Endpoint endpoint_at(const std::string& url) {
  Endpoint endpoint = find_endpoint(url, "tiny");
  endpoint.key = "sk-test-0123456789";
  endpoint.effort = "high";
  return endpoint;
}

Answer ask(Client& client) {
  return client.ask({.system = "rules", .user = "task", .token_limit = 16000}, {});
}

// Gives these in turn, and the last one from then on.
ChatServer::Handler in_turn(const std::vector<std::string>& responses) {
  return [responses](size_t number, const ServedRequest&) {
    return responses[std::min(number, responses.size() - 1)];
  };
}

std::string complaint(const std::string& message) {
  return http_response(400, R"({"error": {"message": ")" + message + "\"}}");
}

void expect_hello(const Answer& answer) {
  const auto& reply = std::get<Reply>(answer);
  const TokenCounts tokens = reply.tokens.value_or(TokenCounts());
  EXPECT_EQ(std::tie(reply.text, reply.cut_off, tokens.input, tokens.cached, tokens.output),
            std::tuple("Hello", true, 1000, 900, 50));
}

TEST(Messages, CachesTheSharedPartAndOutlastsAnOverload) {
  const ChatServer server(in_turn({http_response(529, "{}"), http_response(200, kOverloaded),
                                   http_response(200, std::string(kMessagesStream) + kMessagesEnd)}));
  Client client(endpoint_at(server.url() + "/v1/messages"), {.first_pause_seconds = 0});
  expect_hello(ask(client));
  const ServedRequest request = server.requests().at(2);
  EXPECT_PRED2(holds, request.head, "x-api-key: sk-test");
  EXPECT_PRED2(holds, request.head, "anthropic-version: 2023-06-01");
  EXPECT_FALSE(holds(request.head, "Authorization"));
  EXPECT_PRED2(holds, request.body, R"("text":"rules","cache_control":{"type":"ephemeral"})");
  EXPECT_PRED2(holds, request.body, R"("thinking":{"type":"adaptive"},"output_config":{"effort":"high"})");
}

TEST(Messages, DiscardsTheTextBeforeAnErrorAndDoesNotPayTwice) {
  for (const char* end : {kOverloaded, ""}) {
    const ChatServer server(in_turn({http_response(200, std::string(kMessagesStream) + end)}));
    Client client(endpoint_at(server.url() + "/v1/messages"));
    EXPECT_TRUE(std::get<ModelFailure>(ask(client)).may_be_billed);
    EXPECT_EQ(server.requests().size(), 1);
  }
}

TEST(Messages, LearnsWhatAnOlderModelTakes) {
  const ChatServer server(in_turn({complaint("adaptive thinking is not supported on this model"),
                                   complaint("max_tokens: 16000 > 8192, which is the maximum allowed"),
                                   http_response(200, std::string(kMessagesStream) + kMessagesEnd)}));
  Client client(endpoint_at(server.url() + "/v1/messages"));
  expect_hello(ask(client));
  expect_hello(ask(client));
  const std::string body = server.requests().at(3).body;
  EXPECT_PRED2(holds, body, R"("max_tokens":8000)");
  EXPECT_PRED2(holds, body, R"({"type":"enabled","budget_tokens":4000})");
  EXPECT_FALSE(holds(body, "effort"));
}

TEST(Responses, ReadsTheStreamToItsLastEvent) {
  const ChatServer server(
      in_turn({http_response(200, R"(data: {"type":"error","code":"server_error","message":"oops"})"),
               http_response(200, kResponsesStream)}));
  Client client(endpoint_at(server.url() + "/v1/responses"), {.first_pause_seconds = 0});
  expect_hello(ask(client));
  EXPECT_EQ(server.requests().at(1).body,
            R"({"model":"tiny","stream":true,"instructions":"rules","input":"task","store":false,)"
            R"("max_output_tokens":16000,"reasoning":{"effort":"high"}})");
}

TEST(Chat, GivesWayOnFieldsThatAServerRefuses) {
  const ChatServer server(
      in_turn({complaint("Unknown field stream_options"),
               complaint("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
               streamed_reply("Hello")}));
  Client client(endpoint_at(server.url()));
  EXPECT_EQ(std::get<Reply>(ask(client)).text, "Hello");
  const std::string body = server.requests().at(2).body;
  EXPECT_PRED2(holds, body, R"("max_completion_tokens":16000,"reasoning_effort":"high")");
  EXPECT_FALSE(holds(body, "stream_options"));
}

TEST(Chat, KeepsThoughtsOutOfTheText) {
  const auto reply = std::get<Reply>(read_response(
      Dialect::Chat,
      {.status = 200,
       .body = ": OPENROUTER PROCESSING\n\n"
               R"(data: {"choices":[{"delta":{"content":null,"reasoning_content":"hm"}}],"usage":null})"
               "\n\n"
               R"(data: {"choices":[{"delta":{"content":"Hi"},"finish_reason":"stop"}]})"}));
  EXPECT_EQ(std::tuple(reply.text, reply.thinking_bytes, reply.tokens.has_value()),
            std::tuple("Hi", 2, false));
}

TEST(Providers, NameWhatNoRetryMends) {
  const auto said = [](Dialect dialect, int status, const std::string& body) {
    const auto failure = std::get<ModelFailure>(read_response(dialect, {.status = status, .body = body}));
    return failure.prospect == Prospect::Final ? failure.message.substr(0, failure.message.find(" (")) : "";
  };
  const std::string spent = "the account's quota or credit is spent";
  EXPECT_EQ(said(Dialect::Messages, 400, R"({"error":{"message":"Your credit balance is too low"}})"), spent);
  EXPECT_EQ(said(Dialect::Messages, 429, R"({"error":{"code":"enforced_spend_limit_reached"}})"), spent);
  EXPECT_EQ(said(Dialect::Responses, 200,
                 R"(data: {"type":"response.failed","response":{"error":{"code":"insufficient_quota"}}})"),
            spent);
  EXPECT_EQ(said(Dialect::Chat, 400, R"([{"error":{"code":400,"message":"API key not valid."}}])"),
            kKeyRefused);
  EXPECT_EQ(said(Dialect::Chat, 400, R"({"error":{"message":"x is not a valid model ID"}})"),
            "the server has no such model or path");
  EXPECT_EQ(said(Dialect::Chat, 503, R"({"error":{"code":503,"type":"unavailable_error"}})"), "");
}

TEST(Providers, AreReachedThroughAProxyUnlessTheyAreLocal) {
  const ChatServer proxy(in_turn({streamed_reply("proxied")}));
  const ChatServer local(in_turn({streamed_reply("direct")}));
  setenv("http_proxy", proxy.url().c_str(), 1);
  for (const char* variable : {"no_proxy", "NO_PROXY"}) unsetenv(variable);
  Client remote_client(endpoint_at("http://model.invalid/v1"));
  Client local_client(endpoint_at(local.url()));
  EXPECT_EQ(std::get<Reply>(ask(remote_client)).text, "proxied");
  EXPECT_EQ(std::get<Reply>(ask(local_client)).text, "direct");
  unsetenv("http_proxy");
}

// Sends nothing.
TEST(Providers, GetTheirOwnKeysAlone) {
  for (const char* variable : {"STOKER_API_KEY", "OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"}) unsetenv(variable);
  setenv("OPENAI_API_KEY", "for-openai", 1);
  setenv("ANTHROPIC_API_KEY", "for-anthropic", 1);
  const auto found = [](const std::string& llm) {
    const Endpoint endpoint = find_endpoint(llm, "m");
    return endpoint.url + " " + endpoint.key;
  };
  EXPECT_EQ(found("openai"), "https://api.openai.com/v1/responses for-openai");
  EXPECT_EQ(found("anthropic"), "https://api.anthropic.com/v1/messages for-anthropic");
  EXPECT_EQ(found("https://api.openai.com/v1/chat/completions"),
            "https://api.openai.com/v1/chat/completions for-openai");
  EXPECT_EQ(found("http://api.openai.com"), "http://api.openai.com/v1/chat/completions ");
  EXPECT_EQ(found("https://api.openai.com.invalid/v1/messages"),
            "https://api.openai.com.invalid/v1/messages ");
  setenv("ANTHROPIC_BASE_URL", "https://gateway.invalid/anthropic", 1);
  EXPECT_EQ(found("anthropic"), "https://gateway.invalid/anthropic/v1/messages for-anthropic");
  for (const char* variable : {"OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"})
    unsetenv(variable);
}

TEST(Allowance, ShortensAReplyToWhatIsLeft) {
  const Price price{.input = 4, .cached = 1, .output = 20};
  EXPECT_DOUBLE_EQ(price.of({.input = 3000, .cached = 1000, .cache_written = 1000, .output = 500}), 0.02);
  const Prompt prompt{.user = std::string(1800, 'x')};
  EXPECT_EQ(Allowance{.tokens = 9000}.affordable_reply(prompt, price, {.tokens = 5000}), 3000);
  EXPECT_NEAR(Allowance{.cost = 1}.affordable_reply(prompt, price, {.cost = 0.895}), 5000, 1);
  EXPECT_EQ(Allowance{.cost = 1}.affordable_reply(prompt, price, {.cost = 1}), 0);
}

}  // namespace
}  // namespace stoker
