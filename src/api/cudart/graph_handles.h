// The objects behind the handles of graphs and nodes.
#pragma once

#include <vector>

#include "call.h"

namespace drywarp::api {

inline Graph& graph_of(cudaGraph_t handle) { return Graph::from_handle(handle); }
inline Node& node_of(cudaGraphNode_t handle) { return Node::from_handle(handle); }

inline std::shared_ptr<ExecutableGraph> executable_of(cudaGraphExec_t handle) {
  return Runtime::get().executable_graphs.find(handle);
}

inline std::vector<Node*> nodes_of(const cudaGraphNode_t* handles, size_t count) {
  std::vector<Node*> nodes;
  for (cudaGraphNode_t handle : array_at(handles, count)) nodes.push_back(&node_of(handle));
  return nodes;
}

// Gives the program the array, which stays valid as long as `storage` is left alone.
inline const cudaGraphNode_t* lend_handles(std::span<Node* const> nodes, std::vector<void*>& storage) {
  storage.clear();
  for (Node* node : nodes) storage.push_back(node->handle());
  return reinterpret_cast<const cudaGraphNode_t*>(storage.data());
}

}  // namespace drywarp::api
