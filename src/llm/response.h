#pragma once

// What servers answer, in each dialect.

#include <string>
#include <string_view>
#include <vector>

#include "llm/endpoint.h"
#include "llm/http.h"
#include "llm/model.h"

namespace stoker {

// Opens the message of that failure.
inline constexpr std::string_view kKeyRefused = "the key was refused";

// Takes a stream of events or, from a server that does not stream, one JSON value.
Answer read_response(Dialect dialect, const HttpResponse& response);

// The data of each server-sent event.
std::vector<std::string> event_data(std::string_view stream);

}  // namespace stoker
