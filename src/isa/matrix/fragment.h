// How the matrices of mma and wmma are spread over a warp's registers, as on cards from sm_80 on.
#pragma once

#include "isa/form.h"

namespace drywarp::isa {

std::optional<Definition> define_tiles(Form& form);
// For a form whose shape has been taken: mma.m8n8k4 for f16, which has a layout of its own.
std::optional<Definition> define_quad_product(Form& form);

enum class Role : uint8_t { a, b, accumulator };

// A matrix is cut into tiles of 8 lines. The four lanes of a quad share a line, and each holds a run of neighbouring
// elements of it; a lane's registers hold its runs, tile after tile. A line is a row, or in a transposed fragment a
// column.
class Fragment {
 public:
  static constexpr unsigned max_lines = 32;

  // Whether some mma or wmma has it.
  static bool has_shape(ptx::MatrixShape shape);

  Fragment(ptx::MatrixShape shape, Role role, unsigned element_bits);

  // Whether the matrix is made of whole tiles; other members need it to be.
  bool is_whole() const { return line_length_ % (4 * run_) == 0 && run_ % per_register() == 0; }
  unsigned lines() const { return lines_; }
  unsigned line_length() const { return line_length_; }
  bool is_transposed() const { return transposed_; }
  unsigned element_bits() const { return bits_; }
  unsigned per_register() const { return bits_ >= 32 ? 1 : divide(32, bits_); }
  unsigned registers() const { return divide(lines_ * line_length_ / warp_size, per_register()); }
  ptx::Storage storage() const { return bits_ == 64 ? ptx::Storage::double_word : ptx::Storage::word; }

  struct Place {
    unsigned line = 0;
    unsigned along = 0;
  };

  // Of lane 0's first element in a register. Registers past the last repeat the fragment, as wmma's of f16 do.
  Place origin(unsigned reg) const {
    const unsigned index = (reg & (registers() - 1)) * per_register();
    const unsigned tile = divide(index, run_), stacked = pairs_tiles_ ? 2 : 1, across = divide(line_length_, 4 * run_);
    const unsigned stack = divide(tile, stacked);
    return {8 * ((tile & (stacked - 1)) + divide(stack, across) * stacked),
            (stack & (across - 1)) * 4 * run_ + (index & (run_ - 1))};
  }
  Place place(Place origin, unsigned lane) const { return {origin.line + lane / 4, origin.along + lane % 4 * run_}; }

 private:
  // Every size here is a power of two.
  static unsigned divide(unsigned value, unsigned size) { return value >> std::countr_zero(size); }

  unsigned bits_;
  unsigned run_;
  bool transposed_;
  unsigned lines_;
  unsigned line_length_;
  bool pairs_tiles_;  // each tile is followed by the one 8 lines below it
};

// 4 or 6 where an instruction gives each such element in memory a byte, and else 0.
unsigned take_packed_bits(Form& form);

// How many registers an instruction names for a fragment.
inline unsigned named_registers(const Fragment& fragment, Role role, ptx::Type type, ptx::Opcode opcode) {
  return opcode == ptx::Opcode::wmma && role != Role::accumulator && type == ptx::Type::f16 ? 8 : fragment.registers();
}

}  // namespace drywarp::isa
