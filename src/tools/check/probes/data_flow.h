// Where the values of a function can go. Of the order of its instructions it knows only that loops alone lead back.
#pragma once

#include <optional>

#include "ptx/ir/control_flow.h"

namespace drywarp::check {

// The blocks between a branch and the place where its arms meet, if they only compute.
struct Detour {
  std::vector<ptx::BasicBlockId> blocks;
  ptx::BasicBlockId join = 0;
  bool is_simple = true;  // it has no loop, call or store to local memory
};
std::optional<Detour> find_detour(const ptx::Code& code, ptx::BasicBlockId branch);

// Instructions are named by their index before any probe is added.
class DataFlow {
 public:
  struct Store {
    uint32_t instruction = 0;
    bool by_any_lane = false;  // the value may have moved within the warp
  };
  struct Reach {
    std::vector<Store> stores;  // atomics too
    bool steers = false;        // it decides what else the thread does, or leaves the function
    bool enters_calls = false;
  };

  DataFlow(const ptx::Module& module, const ptx::Code& code);

  // Of an instruction's results.
  Reach reach_of(uint32_t instruction) const;
  // Whether it uses a floating-point sum of values that lanes have swapped. Each lane has added in its own order, so
  // their totals agree only up to rounding.
  bool uses_butterfly_sum(uint32_t instruction) const { return uses_butterfly_sum_[instruction]; }

 private:
  enum class Role : uint8_t { computes, exchanges, stores, steers, calls };
  // The instructions, then the registers, then one for all local memory.
  using Node = uint32_t;

  Node node_of(ptx::Register reg) const { return Node(roles_.size()) + reg; }
  std::span<const std::pair<Node, Node>> edges_from(Node node) const;
  void add(const ptx::Module& module, const ptx::Code& code, ptx::BasicBlockId block, uint32_t at);
  std::vector<bool> downstream_of(std::vector<Node> work) const;
  void find_butterfly_sums(const ptx::Body& body);

  std::vector<Role> roles_;
  std::vector<Node> earliest_;  // for each instruction, the first that may run after it
  Node local_memory_;
  std::vector<std::pair<Node, Node>> edges_;  // sorted
  std::vector<bool> uses_butterfly_sum_;
};

}  // namespace drywarp::check
