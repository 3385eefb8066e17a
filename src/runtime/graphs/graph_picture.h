// A graph in Graphviz's language.
#pragma once

#include <string>

#include "runtime/graphs/graph.h"

namespace drywarp::runtime {

// Graphs within a node are drawn as clusters that the node points to.
std::string draw_graph(const Graph& graph);

}  // namespace drywarp::runtime
