#pragma once

// Runs the embedded Python tracer. src/spec/python/stoker_trace/main.py describes what it reads and writes.

#include "base/json_fwd.h"
#include "spec/trace.h"

namespace stoker {

// $STOKER_PYTHON, else that of the project's .venv, else python3.
std::string python_program();

// Sends the spec with the fields of `question`, and gives the reply. Throws if the reply is an error.
Json ask_tracer(const SpecRequest& request, const std::string& source, Json question);

}  // namespace stoker
