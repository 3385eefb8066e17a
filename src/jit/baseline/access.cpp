// Loads and stores in which each row of lanes has one address, or a run of them. They make the definition's tests for
// the first lane of each row.
#include <fmt/core.h>

#include "isa/memory/address.h"
#include "jit/baseline/step_emitter.h"

namespace drywarp::jit::baseline {
namespace {

using machine::WarpContext;
using ptx::Space;

constexpr std::array row_pointers{r8, r9, r10, r11};

RegExp place_of(unsigned lane, unsigned rows, unsigned stride) {
  const unsigned row_length = isa::warp_size / rows;
  return row_pointers[lane / row_length] + lane % row_length * stride;
}

// The lanes of eax only. The others' addresses cannot fault.
void move_masked_run(Assembler& a, const Cut& cut, bool is_store, unsigned rows) {
  a.vmovd(xmm0, eax);
  a.vpbroadcastd(ymm0, xmm0);
  for (unsigned piece = 0; piece < cut.pieces; ++piece) {
    const Ymm values = result_register(piece);
    const Xbyak::Address place = ptr[place_of(cut.first_lane(piece), rows, cut.element)];
    signs_from_mask(a, ymm1, ymm0, cut, piece);
    if (is_store) {
      cut.element == 4 ? a.vpmaskmovd(place, ymm1, values) : a.vpmaskmovq(place, ymm1, values);
    } else {
      cut.element == 4 ? a.vpmaskmovd(values, ymm1, place) : a.vpmaskmovq(values, ymm1, place);
    }
  }
}

class Access {
 public:
  explicit Access(StepEmitter& step)
      : step_(step),
        a_(step.assembler()),
        operands_(step.operands()),
        instruction_(step.instruction()),
        access_(step.definition().description.accesses[0]),
        address_(instruction_.sources[0]),
        is_generic_(instruction_.space() == Space::generic),
        space_(is_generic_ && address_.is_register() ? step.plan().likely_space(address_.index) : instruction_.space()),
        shape_(operands_.shape(address_)),
        is_store_(access_.writes),
        count_(access_.size / access_.element_size),
        element_(access_.element_size),
        size_(access_.size),
        // Local memory is interleaved by words.
        is_run_(space_ == Space::local || shape_.rows_with_stride(0) == 0),
        rows_(shape_.rows_with_stride(is_run_ && space_ != Space::local ? size_ : 0)) {}

  bool lower() {
    if (!has_known_pattern() || address_.offset != int32_t(address_.offset)) return false;
    if (is_store_ && !operands_.shape(instruction_.sources[1]).is_flat()) operands_.broadcast(instruction_.sources[1]);
    if (is_run_ ? element_ < 4 : rows_ > 1) step_.require_all_lanes();
    for (unsigned row = 0; row < rows_; ++row) point_at(row);
    if (!is_window(space_)) a_.mov(dword[context + offsetof(WarpContext, latest_access)], step_.step());
    if (is_store_) store();
    for (unsigned i = 0; i < count_ && !is_store_; ++i) load(i);
    return true;
  }

 private:
  bool has_known_pattern() const {
    const bool is_known = rows_ != 0 && (is_run_ ? count_ == 1 && (element_ >= 4 || !is_store_) : !is_store_);
    switch (space_) {
      case Space::generic:
      case Space::global:
        return is_known && !access_.is_ordered() && !step_.plan().routine().steps()[step_.step()].tests_for_deferred;
      case Space::shared: return is_known;
      case Space::local: return shape_.is_uniform() && size_ == 4 && count_ == 1;
      case Space::constant:
      case Space::param: return is_known && !is_run_;
      default: return false;
    }
  }

  void require_no_wrap(unsigned lane) {
    const LaneShape::Extension& extension = shape_.extension;
    const int64_t span = shape_.offset(lane + isa::warp_size / rows_ - 1) - shape_.offset(lane);
    operands_.load_index(eax, address_, lane);
    if (!extension.is_signed) a_.btc(eax, 31);
    a_.add(eax, uint32_t(span));
    a_.jo(step_.by_definition());
  }

  void require_below(const Reg64& address, const RegExp& limit) {
    a_.lea(rdx, ptr[address + size_]);
    a_.mov(eax, ptr[limit]);
    a_.cmp(rdx, rax);
    a_.ja(step_.by_definition());
  }

  void point_at(unsigned row) {
    const Reg64& pointer = row_pointers[row];
    const unsigned lane = row * isa::warp_size / rows_;
    if (shape_.is_extended()) require_no_wrap(lane);
    operands_.load_lane(pointer, address_, step_.definition().sources[0], lane);
    if (address_.offset != 0) {
      const bool is_word = step_.definition().sources[0] == ptx::Storage::word;
      a_.add(is_word ? pointer.cvt32() : Xbyak::Reg(pointer), uint32_t(address_.offset));
    }
    if (is_generic_ && is_window(space_)) {
      a_.mov(rax, isa::generic_window(space_));
      a_.sub(pointer, rax);
      a_.cmp(pointer, 1U << isa::cluster_rank_shift);
      a_.jae(step_.by_definition());
    }
    if (size_ > 1) {
      a_.test(pointer.cvt32(), size_ - 1);
      a_.jnz(step_.by_definition());
    }
    const auto of_grid = [](size_t member) { return ptr[rsi + member]; };
    if (row == 0 && space_ != Space::shared && space_ != Space::local) a_.grid_member(rsi, 0);
    switch (space_) {
      case Space::shared:
        a_.movsxd(pointer, pointer.cvt32());
        return a_.add(pointer, ptr[a_.block_member(rax, offsetof(isa::Block, shared))]);
      case Space::local:
        require_below(pointer, context + offsetof(WarpContext, warp.local_size));
        a_.imul(pointer, pointer, isa::warp_size);
        return a_.add(pointer, ptr[context + offsetof(WarpContext, warp.local)]);
      case Space::param:
        require_below(pointer, rsi + offsetof(isa::Grid, parameter_size));
        return a_.add(pointer, of_grid(offsetof(isa::Grid, parameters)));
      case Space::constant:
        require_below(pointer, rsi + offsetof(isa::Grid, constant_size));
        a_.add(pointer, of_grid(offsetof(isa::Grid, constant_base)));
        return a_.add(pointer, of_grid(offsetof(isa::Grid, backing_offset)));
      default:
        a_.mov(rax, pointer);
        a_.sub(rax, of_grid(offsetof(isa::Grid, window_start)));
        a_.cmp(rax, of_grid(offsetof(isa::Grid, window_size)));
        a_.jae(step_.by_definition());
        return a_.add(pointer, of_grid(offsetof(isa::Grid, backing_offset)));
    }
  }

  // Between memory and the result registers.
  void move_run(const Cut& cut, const std::function<void(const Ymm&, const Xbyak::Address&)>& move_whole_piece) {
    Label* done = nullptr;
    if (element_ >= 4 && !step_.has_all_lanes()) {
      const std::string name = fmt::format("masked run {} {} {}", is_store_, element_, rows_);
      Label& masked = a_.subroutine(
          name, [&a = a_, cut, is_store = is_store_, rows = rows_] { move_masked_run(a, cut, is_store, rows); });
      done = &a_.add_label();
      a_.mov(eax, step_.active());
      a_.cmp(eax, isa::all_lanes);
      a_.jne(a_.aside([&a = a_, &masked, done] {
        a.call(masked);
        a.jmp(*done);
      }));
    }
    for (unsigned piece = 0; piece < cut.pieces; ++piece)
      move_whole_piece(result_register(piece), ptr[place_of(cut.first_lane(piece), rows_, element_)]);
    if (done != nullptr) a_.L(*done);
  }

  void store() {
    const Cut cut = operands_.cut_into_lanes(element_);
    for (unsigned piece = 0; piece < cut.pieces; ++piece)
      operands_.load_piece(result_register(piece), instruction_.sources[1], step_.definition().sources[1], cut, piece);
    move_run(cut, [&](const Ymm& values, const Xbyak::Address& place) { a_.vmovdqu(place, values); });
  }

  void load_run(const Ymm& target, const Xbyak::Address& place) {
    const bool has_sign = is_signed(instruction_.type());
    if (element_ == 1) return has_sign ? a_.vpmovsxbd(target, place) : a_.vpmovzxbd(target, place);
    if (element_ == 2) return has_sign ? a_.vpmovsxwd(target, place) : a_.vpmovzxwd(target, place);
    a_.vmovdqu(target, place);
  }

  void load_one(const Ymm& target, const RegExp& place) {
    if (element_ >= 4) return broadcast_element(a_, element_, target, ptr[place]);
    const Xbyak::Address narrow = element_ == 1 ? byte[place] : word[place];
    is_signed(instruction_.type()) ? a_.movsx(eax, narrow) : a_.movzx(eax, narrow);
    a_.vmovd(lower_half(target), eax);
    a_.vpbroadcastd(target, lower_half(target));
  }

  void load(unsigned element) {
    const ptx::Operand& result = instruction_.results[element];
    const Cut cut = operands_.cut_for(result, std::max(element_, 4U));
    if (is_run_) move_run(cut, [&](const Ymm& values, const Xbyak::Address& place) { load_run(values, place); });
    for (unsigned piece = 0; !is_run_ && piece < cut.pieces; ++piece)
      load_one(result_register(piece), place_of(cut.first_lane(piece), rows_, 0) + element * element_);
    operands_.store_pieces(result, cut, step_.mask_for(result));
  }

  StepEmitter& step_;
  Assembler& a_;
  Operands& operands_;
  const ptx::Instruction& instruction_;
  const isa::Access& access_;
  const ptx::Operand& address_;
  const bool is_generic_;
  const Space space_;  // a guess for a generic address
  const LaneShape& shape_;
  const bool is_store_;
  const unsigned count_;
  const unsigned element_;  // in bytes
  const unsigned size_;
  const bool is_run_;
  const unsigned rows_;
};

}  // namespace

bool lower_access(StepEmitter& step) { return Access(step).lower(); }

}  // namespace drywarp::jit::baseline
