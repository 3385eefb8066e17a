// Moves a warp's data between memory and vectors, by the pattern of the lanes' addresses.
#pragma once

#include "isa/analysis/lane_shape.h"
#include "jit/llvm/warp_builder.h"

namespace drywarp::jit {

// Each lane moves some consecutive fields, and each field has a vector of all lanes. Idle lanes change nothing and
// never fault, and where several lanes store to one place the last wins, as in the interpreter.
//
// Each member stores `data` unless that is empty, and otherwise loads and returns the fields.
class Transfer {
 public:
  // Private memory is used by no other host thread.
  Transfer(WarpBuilder& builder, llvm::IntegerType* field, unsigned count, llvm::Value* lanes, Values data,
           bool is_private = false);

  // `shape` is that of the addresses, whose distances are whole fields. `rows` point to its rows' first lanes.
  Values linear(const Values& rows, const isa::LaneShape& shape);
  // A vector of signed offsets from `base`, about which nothing is known.
  Values scattered(llvm::Value* base, llvm::Value* offsets);

 private:
  enum class Masking : uint8_t { none, by_processor, by_rewriting };

  // Fields of one row that fit one of the host's vectors. Places count fields from the row's pointer.
  struct Window {
    unsigned row = 0;
    int64_t start = 0;
    unsigned length = 0;  // a power of two
  };

  // Lanes that fit one of the host's vectors, and the windows that hold what they move.
  struct Piece {
    unsigned first_lane = 0;
    std::vector<Window> windows;
  };

  struct Layout {
    isa::LaneShape shape;
    isa::Lanes<int64_t> places{};
    unsigned width = 0;  // of a vector, in fields
    unsigned piece_length = 0;
    std::vector<Piece> pieces;
    unsigned cost = 0;  // in moves of a window and shuffles
    bool has_gaps = false;
    bool has_repeats = false;  // within a piece
  };

  bool is_store() const { return !data_.empty(); }
  Layout lay_out(const isa::LaneShape& shape) const;
  Values through_windows(const Values& rows, const Layout& layout, Masking masking);
  Values under_mask(const Values& rows, const Layout& layout);
  llvm::Value* lie_within_used_pages(const Values& rows, const Layout& layout);
  Values far_apart(const Values& rows, const Layout& layout);
  void store_in_one_place(const Values& rows, const isa::LaneShape& shape);

  bool suits_processor() const;
  Values in_loop(llvm::Value* base, llvm::Value* offsets);
  llvm::Value* gather_words(llvm::Value* base, llvm::Value* offsets, llvm::Value* flags);
  Values by_processor(llvm::Value* base, llvm::Value* offsets);
  Values through_list(llvm::Value* base, llvm::Value* offsets);
  Values lane_by_lane(llvm::function_ref<llvm::Value*(unsigned lane)> pointer_of);
  void move_quads(llvm::function_ref<llvm::Value*(unsigned lane)> pointer_of,
                  llvm::MutableArrayRef<llvm::Value*> fields);

  // Gives `usual()` where `condition` holds, and else `other()`.
  Values choose(llvm::Value* condition, llvm::function_ref<Values()> usual, llvm::function_ref<Values()> other);
  Values call_helper(const std::string& name, Values arguments,
                     llvm::function_ref<Values(Transfer& inside, const Values& arguments)> define);

  WarpBuilder& ir_;
  llvm::IntegerType* field_;
  unsigned size_;  // of a field
  unsigned count_;
  llvm::Value* lanes_;
  Values data_;
  bool is_private_;
};

}  // namespace drywarp::jit
