// Orders a directed graph so that its loops are contiguous, reducible or not.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace drywarp::ptx {

struct OrderedNode {
  uint32_t node;
  bool closes_loop;  // not the node itself, but the end of the loop that it heads
};

// The nodes that node 0 reaches. Every edge goes forward, except those to the head of a loop that holds their source.
// Where the edges leave a choice, the lower number comes first.
std::vector<OrderedNode> order_blocks(std::span<const std::vector<uint32_t>> successors);

}  // namespace drywarp::ptx
