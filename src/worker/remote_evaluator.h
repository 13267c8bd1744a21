#pragma once

#include <memory>
#include <string>

#include "worker/connection.h"

namespace stoker {

// An Evaluator whose work is done by a worker.
std::unique_ptr<Evaluator> make_remote_evaluator(std::shared_ptr<Connection> connection,
                                                 std::string graph_json);

}  // namespace stoker
