// A loop is a strongly connected component. Without the edges to its head it falls apart into the loops within it.
#include "ptx/analysis/block_order.h"

#include <algorithm>
#include <functional>
#include <queue>

#include "support/budget.h"
#include "support/error.h"

namespace drywarp::ptx {
namespace {

constexpr uint32_t none = UINT32_MAX;

class Orderer {
 public:
  explicit Orderer(std::span<const std::vector<uint32_t>> successors)
      : successors_(successors), states_(successors.size()), visits_((uint64_t{1} << 24) + 64 * successors.size()) {}

  // Iterative throughout: the depth of a recursion would be the input's to choose.
  std::vector<OrderedNode> order() && {
    push_in_order(find_components(0, 0));
    while (!tasks_.empty()) {
      const Component task = std::move(tasks_.back());
      tasks_.pop_back();
      order_.push_back({task.head, task.members.empty()});
      if (task.is_loop) open_loop(task);
    }
    return std::move(order_);
  }

 private:
  // Without members, the mark of a loop's end.
  struct Component {
    uint32_t head;  // the member through which the search entered
    std::vector<uint32_t> members;
    bool is_loop = false;
  };

  struct State {
    uint32_t level = 0;  // the search to which the node belongs
    uint32_t number = none;
    uint32_t lowest = 0;
    uint32_t component = none;
  };

  bool follows(uint32_t target) const { return target != head_ && states_[target].level == level_; }

  // Tarjan's algorithm, over the nodes of one level and without the edges to `head`.
  std::vector<Component> find_components(uint32_t head, uint32_t level) {
    head_ = head;
    level_ = level;
    std::vector<Component> components;
    std::vector<uint32_t> unassigned;
    std::vector<std::pair<uint32_t, size_t>> path;
    uint32_t count = 0;
    const auto enter = [&](uint32_t node) {
      states_[node].number = states_[node].lowest = count++;
      unassigned.push_back(node);
      path.emplace_back(node, 0);
    };
    for (enter(head); !path.empty();) {
      const uint32_t node = path.back().first;
      State& state = states_[node];
      if (size_t& edge = path.back().second; edge < successors_[node].size()) {
        const uint32_t target = successors_[node][edge++];
        if (!follows(target) || states_[target].component != none) continue;
        if (states_[target].number == none) {
          enter(target);
        } else {
          state.lowest = std::min(state.lowest, states_[target].number);
        }
        continue;
      }
      path.pop_back();
      if (!path.empty()) states_[path.back().first].lowest = std::min(states_[path.back().first].lowest, state.lowest);
      if (state.lowest != state.number) continue;
      Component component{.head = node};
      while (state.component == none) {
        component.members.push_back(unassigned.back());
        states_[unassigned.back()].component = uint32_t(components.size());
        unassigned.pop_back();
      }
      component.is_loop =
          component.members.size() > 1 || (node != head && std::ranges::count(successors_[node], node) > 0);
      components.push_back(std::move(component));
    }
    return components;
  }

  template <class Visit>
  void for_each_edge_out(const Component& component, Visit visit) const {
    for (const uint32_t member : component.members) {
      for (const uint32_t target : successors_[member]) {
        if (follows(target) && states_[target].component != states_[member].component) visit(states_[target].component);
      }
    }
  }

  // Sorts the components topologically onto the stack of tasks, with the head's on top.
  void push_in_order(std::vector<Component> components) {
    std::vector<uint32_t> edges_in(components.size());
    for (const Component& component : components) for_each_edge_out(component, [&](uint32_t to) { ++edges_in[to]; });
    std::priority_queue<uint32_t, std::vector<uint32_t>, std::greater<>> ready;
    const auto bottom = ptrdiff_t(tasks_.size());
    for (ready.push(head_); !ready.empty();) {
      Component& component = components[states_[ready.top()].component];
      ready.pop();
      for_each_edge_out(component, [&](uint32_t to) {
        if (--edges_in[to] == 0) ready.push(components[to].head);
      });
      tasks_.push_back(std::move(component));
    }
    std::reverse(tasks_.begin() + bottom, tasks_.end());
  }

  void open_loop(const Component& loop) {
    if (!visits_.take(loop.members.size())) throw Error("its loops are nested thousands deep");
    ++levels_;
    for (const uint32_t member : loop.members) states_[member] = {.level = levels_};
    tasks_.push_back({.head = loop.head});
    push_in_order(find_components(loop.head, levels_));
    tasks_.pop_back();  // the head is in the order already
  }

  std::span<const std::vector<uint32_t>> successors_;
  std::vector<State> states_;
  Budget visits_;  // each node is searched once for each loop around it
  uint32_t head_ = 0;
  uint32_t level_ = 0;
  uint32_t levels_ = 0;
  std::vector<Component> tasks_;
  std::vector<OrderedNode> order_;
};

}  // namespace

std::vector<OrderedNode> order_blocks(std::span<const std::vector<uint32_t>> successors) {
  return Orderer(successors).order();
}

}  // namespace drywarp::ptx
