// Why a kernel cannot run.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "support/error.h"

namespace drywarp::machine {

struct RefusedInstruction {
  std::string name;    // as it is spelled, without operands
  std::string reason;  // what follows "the instruction `name`"
  std::string place;

  std::string message() const { return "the instruction `" + name + "` " + reason + "\n  --> " + place; }
};

// The message gives the first of the instructions.
class Refusal : public Error {
 public:
  Refusal(std::vector<RefusedInstruction> instructions, const std::string& notes)
      : Error(instructions.front().message() + notes), instructions_(std::move(instructions)) {}

  // Each name and reason once, at its first place.
  const std::vector<RefusedInstruction>& instructions() const { return instructions_; }

 private:
  std::vector<RefusedInstruction> instructions_;
};

// Goes on past refusals, so that all can be told at once.
class Refusals {
 public:
  template <class Work>
  void attempt(Work work) {
    try {
      work();
    } catch (const Refusal& refusal) {
      for (const RefusedInstruction& each : refusal.instructions()) {
        if (seen_.emplace(each.name, each.reason).second) instructions_.push_back(each);
      }
    }
  }

  void throw_if_any() const {
    if (!instructions_.empty()) throw Refusal(instructions_, "");
  }

 private:
  std::vector<RefusedInstruction> instructions_;
  std::set<std::pair<std::string, std::string>> seen_;
};

}  // namespace drywarp::machine
