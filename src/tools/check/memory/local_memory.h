// The shadow of each thread's local memory: which words belong to a variable of a running function, and which are
// written.
#pragma once

#include "check/context.h"

namespace drywarp::check {

// What entering and leaving a function does to the words of its frame.
class FrameLayout {
 public:
  FrameLayout(const ptx::Function& function, const ptx::Body& body);

  bool empty() const { return words_.empty() && !grows_; }

 private:
  friend class LocalMemory;
  enum class Word : uint8_t { gap, variable, parameter, result };

  std::vector<Word> words_;
  bool grows_ = false;  // by alloca
};

// The states and origins of one region, or of one lane's local memory. Word `w` is at `w * stride`.
struct Planes {
  uint8_t* states = nullptr;
  uint32_t* origins = nullptr;  // null in global memory
  size_t stride = 1;
};

class LocalMemory {
 public:
  explicit LocalMemory(Context& context) : context_(context), warps_(context.warp_count()) {}

  void start_cluster();
  void enter(const isa::Warp& warp, isa::Mask lanes, const FrameLayout& frame);
  void leave(const isa::Warp& warp, isa::Mask lanes, const FrameLayout& frame);
  // Makes the bytes valid, whatever they were.
  void claim(const isa::Warp& warp, isa::Mask lanes, uint32_t address, uint32_t size);

  // Reports the lanes that are outside every variable, and returns the others.
  isa::Mask check_bounds(const Access& access, isa::Mask lanes);
  bool is_valid(const isa::Warp& warp, unsigned lane, uint64_t address, uint32_t size);
  Planes planes(const isa::Warp& warp, unsigned lane);

 private:
  // Interleaved like the memory itself.
  struct Shadow {
    std::vector<uint8_t> states;
    std::vector<uint32_t> origins;
    bool is_bounded = true;  // alloca's memory is not tracked
  };

  static void grow(Shadow& shadow, size_t words);

  Context& context_;
  std::vector<Shadow> warps_;
};

}  // namespace drywarp::check
