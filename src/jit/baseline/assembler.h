// Xbyak's assembler, with the conventions of baseline code: the roles of the host's registers, constants, and code that
// is out of the way.
#pragma once

#include <xbyak/xbyak.h>

#include <deque>
#include <functional>
#include <map>
#include <string>

#include "machine/program/compiled_routine.h"

namespace drywarp::jit::baseline {

using namespace Xbyak::util;
using Xbyak::Label;
using Xbyak::Reg32;
using Xbyak::Reg64;
using Xbyak::RegExp;
using Xbyak::Xmm;
using Xbyak::Ymm;

// Calls keep these. No other register holds anything from one instruction to the next.
constexpr Reg64 frame = rbx;  // the warp's registers
constexpr Reg64 constants = rbp;
constexpr Reg64 context = r12;
constexpr Reg32 lanes = r13d;          // of the running block
constexpr Reg32 guarded_lanes = r14d;  // of a guarded instruction
constexpr Reg64 hotness = r15;         // see WarpContext

inline constexpr unsigned vector_size = 32;  // in bytes

// Xbyak's buffer never runs, so it needs no pages of its own.
class HeapAllocator : public Xbyak::Allocator {
  bool useProtect() const override { return false; }
};

class Assembler : private HeapAllocator, public Xbyak::CodeGenerator {
 public:
  using Emitter = std::function<void()>;

  Assembler();

  // A constant vector whose elements have `size` bytes, 4 or 8.
  template <class Element>
  Xbyak::Address table(unsigned size, Element element) {
    Constant constant{};
    for (unsigned i = 0; i < vector_size / size; ++i)
      constant[i * size / 8] |= (uint64_t(element(i)) & UINT64_MAX >> (64 - 8 * size)) << (i * size % 8 * 8);
    return place_of(constant);
  }
  Xbyak::Address splat(unsigned size, uint64_t value) {
    return table(size, [value](unsigned) { return value; });
  }

  Label& add_label() { return labels_.emplace_back(); }
  // Code that comes after all blocks, so that the usual path stays dense.
  Label& aside(Emitter emit);
  // The same, but once for each name. It returns to its caller.
  Label& subroutine(const std::string& name, const Emitter& emit);

  // These name members of the warp's block and grid, and change `scratch`.
  RegExp block_member(const Reg64& scratch, size_t offset);
  RegExp grid_member(const Reg64& scratch, size_t offset);

  void point_at_constants() { lea(constants, ptr[rip + constants_start_]); }
  // Code and constants, which can be at any address that is aligned for vectors.
  std::string_view finish();

 private:
  using Constant = std::array<uint64_t, vector_size / 8>;

  Xbyak::Address place_of(const Constant& constant);

  std::deque<Label> labels_;
  std::deque<std::pair<Label*, Emitter>> asides_;
  std::map<std::string, Label*> subroutines_;
  std::map<Constant, size_t> constants_;  // each with its index
  Label constants_start_;
};

}  // namespace drywarp::jit::baseline
