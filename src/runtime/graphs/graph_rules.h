// What a card requires of a graph that is instantiated, and of one that updates an executable graph.
#pragma once

#include "runtime/graphs/graph.h"

namespace drywarp::runtime {

// Both have the details that some entry points pass on.
struct InstantiationError : CudaError {
  InstantiationError(cudaError_t code, cudaGraphInstantiateResult verdict, Node* culprit, std::string reason)
      : CudaError(code, {std::move(reason)}), result(verdict), node(culprit) {}

  cudaGraphInstantiateResult result;
  Node* node;
};

struct UpdateError : CudaError {
  UpdateError(cudaGraphExecUpdateResult result, std::string reason, Node* node = nullptr, Node* from = nullptr);

  cudaGraphExecUpdateResultInfo info;
};

void check_instantiation(Graph& graph, uint64_t flags);
// Whether only one executable graph at a time may be made of it.
bool is_exclusive(const Graph& graph);

// For each node of `wanted`, by index, its counterpart in `current`.
std::vector<Node*> pair_nodes(const Graph& current, const Graph& wanted);
// `flags` are those of the instantiation. `node` is to blame if the operation cannot replace the current one.
void check_update(const Graph& current, const Graph& wanted, uint64_t flags);
void check_update(Operation& current, Operation& wanted, uint64_t flags, Node* node);

}  // namespace drywarp::runtime
