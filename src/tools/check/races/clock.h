// A vector clock over millions of agents: for each warp, block or chain of tasks, how much of its past is known.
#pragma once

#include <cstdint>
#include <memory>

namespace drywarp::check {

using Agent = uint64_t;

// An immutable binary trie that shares its nodes with the clocks it was made from. A copy takes constant time, and a
// join as long as the two differ, so a counter through which every block of a grid passes stays cheap.
class Clock {
 public:
  bool empty() const { return root_ == nullptr; }
  // 0 for an agent of which nothing is known.
  uint64_t operator[](Agent agent) const;

  void raise(Agent agent, uint64_t time);
  void join(const Clock& other);
  bool covers(const Clock& other) const;

 private:
  struct Node;
  using Link = std::shared_ptr<const Node>;

  static Link merged(const Link& a, const Link& b);

  Link root_;
};

}  // namespace drywarp::check
