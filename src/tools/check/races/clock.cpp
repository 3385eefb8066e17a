#include "check/races/clock.h"

#include <array>
#include <bit>

namespace drywarp::check {

struct Clock::Node {
  Agent prefix = 0;    // a leaf's agent, or the bits above `split` that all agents below have
  uint64_t split = 0;  // the one bit that chooses a child; 0 in a leaf
  uint64_t time = 0;
  std::array<Link, 2> children;

  static Agent above(Agent agent, uint64_t bit) { return agent & ~(2 * bit - 1); }
  bool spans(const Node& other) const { return split > other.split && above(other.prefix, split) == prefix; }
  size_t side_of(Agent agent) const { return (agent & split) != 0 ? 1 : 0; }
};

uint64_t Clock::operator[](Agent agent) const {
  const Node* node = root_.get();
  while (node != nullptr && node->split != 0) node = node->children[node->side_of(agent)].get();
  return node != nullptr && node->prefix == agent ? node->time : 0;
}

void Clock::raise(Agent agent, uint64_t time) {
  if (time > (*this)[agent]) root_ = merged(root_, std::make_shared<Node>(Node{.prefix = agent, .time = time}));
}

void Clock::join(const Clock& other) {
  if (root_ != other.root_ && !other.empty()) root_ = merged(root_, other.root_);
}

bool Clock::covers(const Clock& other) const { return merged(other.root_, root_) == root_; }

// Gives `b` itself wherever that holds all of `a`, so that clocks which learn from each other come to share nodes.
Clock::Link Clock::merged(const Link& a, const Link& b) {
  if (a == nullptr || a == b) return b;
  if (b == nullptr) return a;
  const auto with_children = [](const Link& node, std::array<Link, 2> children) -> Link {
    if (children == node->children) return node;
    return std::make_shared<Node>(Node{node->prefix, node->split, 0, std::move(children)});
  };
  if (a->split == b->split && a->prefix == b->prefix) {
    if (a->split == 0) return a->time > b->time ? a : b;
    std::array children{merged(a->children[0], b->children[0]), merged(a->children[1], b->children[1])};
    return children == b->children ? b : with_children(a, std::move(children));
  }
  if (const bool a_spans = a->spans(*b); a_spans || b->spans(*a)) {
    const Link& outer = a_spans ? a : b;
    std::array children = outer->children;
    Link& child = children[outer->side_of((a_spans ? b : a)->prefix)];
    child = a_spans ? merged(child, b) : merged(a, child);
    return with_children(outer, std::move(children));
  }
  const uint64_t split = std::bit_floor(a->prefix ^ b->prefix);
  const bool a_is_lower = (a->prefix & split) == 0;
  return std::make_shared<Node>(
      Node{Node::above(a->prefix, split), split, 0, {a_is_lower ? a : b, a_is_lower ? b : a}});
}

}  // namespace drywarp::check
