#pragma once

// OpenAI's Chat Completions format, as its many servers speak it.

#include <string>
#include <string_view>
#include <vector>

#include "llm/endpoint.h"
#include "llm/http.h"
#include "llm/model.h"

namespace stoker {

std::string chat_request_body(const Endpoint& endpoint, const Prompt& prompt);

// Takes a stream of events or, from a server that does not stream, one JSON value.
Answer read_chat_response(const HttpResponse& response);

// The data of each server-sent event.
std::vector<std::string> event_data(std::string_view stream);

}  // namespace stoker
