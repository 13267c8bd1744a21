#pragma once

// A graph as text for people.

#include <string>

#include "graph/graph.h"

namespace stoker {

// The op's name, its dims and their conditions, and a line for each input and output.
std::string list_interface(const Graph& graph);

// A line for each node, with its type, its shape and its place in the spec. Scalar constants are written
// where they are used. The middle of a very long graph is left out.
std::string list_nodes(const Graph& graph);

}  // namespace stoker
