// The objects behind the handles of graphs and nodes.
#pragma once

#include <algorithm>
#include <vector>

#include "call.h"

namespace drywarp::api {

inline Graph& graph_of(cudaGraph_t handle) { return Graph::from_handle(handle); }
inline Node& node_of(cudaGraphNode_t handle) { return Node::from_handle(handle); }

inline std::shared_ptr<ExecutableGraph> executable_of(cudaGraphExec_t handle) {
  return Runtime::get().executable_graphs.find(handle);
}

// Without data, the edges are plain ones.
inline Edges edges_from(const cudaGraphNode_t* nodes, const cudaGraphEdgeData* data, size_t count) {
  Edges edges;
  for (cudaGraphNode_t handle : array_at(nodes, count))
    edges.push_back({&node_of(handle), data != nullptr ? data[edges.size()] : cudaGraphEdgeData{}});
  return edges;
}

inline void require_no_edge_data(std::span<const Edge> edges) {
  if (std::ranges::any_of(edges, &Edge::has_data))
    fail(cudaErrorLossyQuery, {"an edge has data, and the call has no array for that"});
}

}  // namespace drywarp::api
