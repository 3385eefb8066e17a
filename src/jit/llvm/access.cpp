// Loads and stores. One test for a row of lanes, or none, stands for the definition's tests of every lane.
#include "isa/memory/address.h"
#include "jit/llvm/indexed_address.h"
#include "jit/llvm/interleaving.h"
#include "jit/llvm/records.h"
#include "jit/llvm/step_builder.h"
#include "jit/llvm/transfers.h"
#include "machine/memory/shared_window.h"

namespace drywarp::jit {
namespace {

using machine::WarpContext;
using ptx::Space;

// Windows have at least this much unmapped room around them, so an access this close to a tested address needs no test.
constexpr int64_t near = machine::SharedWindow::slack / 4;

// The same for the window of global memory alone.
constexpr uint64_t reach = uint64_t{1} << 30;

bool is_near(int64_t distance) { return distance > -near && distance < near; }

class Access {
 public:
  explicit Access(StepBuilder& step)
      : step_(step),
        ir_(step.ir()),
        registers_(step.registers()),
        instruction_(step.instruction()),
        access_(step.plan().routine().steps()[step.step()].description().accesses[0]),
        space_(access_.space),
        address_(step.source(0)),
        offset_(instruction_.sources[0].offset),
        is_store_(access_.writes),
        count_(access_.size / access_.element_size),
        element_(ir_.getIntNTy(8 * access_.element_size)),
        size_(access_.size) {}

  std::optional<Results> lower() {
    if (!is_near(offset_) || offset_ % size_ != 0) return std::nullopt;
    if (space_ == Space::generic && instruction_.sources[0].is_register())
      assume_space(step_.plan().likely_space(instruction_.sources[0].index));
    switch (space_) {
      case Space::generic:
      case Space::global:  // a call keeps the order
        return access_.is_ordered() ? std::nullopt : std::optional(global_by_any_pattern());
      case Space::shared: return shared();
      case Space::local: return local();
      case Space::constant:
      case Space::param: return is_store_ ? std::nullopt : std::optional(constant());
      default: return std::nullopt;
    }
  }

 private:
  bool is_strided() const {
    const int64_t stride = address_.shape.total_stride();
    return address_.shape.is_linear() && stride % size_ == 0 && stride > -max_stride() && stride < max_stride();
  }
  int64_t max_stride() const { return is_window(space_) ? near / isa::warp_size : int64_t{1} << 24; }

  // Where rows share a base, one place is the same for all, and any other pattern repeats.
  unsigned rows() const {
    return address_.shape.total_stride() == 0 ? address_.rows() : step_.plan().geometry().row_count();
  }

  static llvm::Value* like(llvm::Value* model, uint64_t value) { return WarpBuilder::number(model->getType(), value); }
  llvm::Value* widen_to(llvm::Value* model, llvm::Value* scalar) {
    return model->getType()->isVectorTy() ? ir_.CreateVectorSplat(isa::warp_size, scalar) : scalar;
  }
  void forbid(llvm::Value* flags) { conditions_.push_back(ir_.none_of(flags, step_.lanes())); }
  // All are computed before the first is tested, so that later accesses can use whatever they have in common.
  void test_conditions() {
    for (llvm::Value* condition : std::exchange(conditions_, {})) step_.require(condition);
  }

  void require_alignment(llvm::Value* address) {
    if ((~address_.shape.lane_zeros() & (size_ - 1)) != 0)
      forbid(ir_.CreateIsNotNull(ir_.CreateAnd(address, size_ - 1)));
  }

  // Rotating folds the test of alignment into that of the bounds.
  void require_in_window(llvm::Value* address) {
    llvm::Type* type = ir_.getInt64Ty();
    const unsigned shift = std::countr_zero(size_);
    llvm::Value* within =
        ir_.CreateSub(address, widen_to(address, ir_.grid_value(type, offsetof(isa::Grid, window_start))));
    llvm::Value* rotated =
        ir_.CreateIntrinsic(llvm::Intrinsic::fshr, {address->getType()}, {within, within, like(address, shift)});
    forbid(ir_.CreateICmpUGE(
        rotated, widen_to(address, ir_.CreateLShr(ir_.grid_value(type, offsetof(isa::Grid, window_size)), shift))));
  }

  void require_no_wrap(unsigned row) {
    const LaneShape::Extension& extension = address_.shape.extension;
    if (!address_.shape.is_extended()) return;
    llvm::Value* first = ir_.CreateIntCast(address_.index(row), ir_.getInt64Ty(), extension.is_signed);
    const int64_t span = int64_t{extension.index_stride} * (step_.plan().geometry().row_length() - 1);
    const int64_t least = extension.is_signed ? INT32_MIN : 0;
    conditions_.push_back(span > 0 ? ir_.CreateICmpSLE(first, ir_.getInt64(least + UINT32_MAX - span))
                                   : ir_.CreateICmpSGE(first, ir_.getInt64(least - span)));
  }

  void require_below(llvm::Value* address, llvm::Value* limit) {
    llvm::Value* start = ir_.CreateAdd(address, like(address, uint64_t(offset_)));
    forbid(ir_.CreateICmpUGE(start, widen_to(address, ir_.CreateAnd(limit, ~(size_ - 1)))));
    require_alignment(address);
  }

  // Turns a generic address into one of `space`, whose window it must be in.
  void assume_space(Space space) {
    if (space == Space::generic) return;
    space_ = space;
    const uint64_t size = uint64_t{1} << isa::cluster_rank_shift;
    Values starts;
    for (unsigned row = 0; is_strided() && row < address_.rows(); ++row) {
      require_no_wrap(row);
      starts.push_back(registers_.first_in_row(address_, row));
    }
    if (starts.empty()) starts.push_back(registers_.broadcast(address_));
    const LaneShape shape = is_strided() ? truncated(address_.shape) : LaneShape::varying(address_.shape.lane_zeros());
    address_ = {shape};
    for (llvm::Value* start : starts) {
      forbid(ir_.CreateICmpUGE(ir_.CreateAdd(start, like(start, offset_ - isa::generic_window(space))),
                               like(start, size)));
      address_.parts.push_back(ir_.CreateTrunc(start, start->getType()->getWithNewBitWidth(32)));
    }
  }

  Results global_by_any_pattern() {
    const ptx::Operand& operand = instruction_.sources[0];
    const bool is_likely_run = !address_.shape.is_linear() && step_.plan().is_likely_run(operand.index) &&
                               step_.plan().geometry().row_count() == 1;
    const auto indexed = is_likely_run ? indexed_address() : std::nullopt;
    if (!indexed || indexed->scale != size_) return global();

    llvm::Value* first = ir_.CreateExtractElement(indexed->indices, uint64_t{0});
    llvm::Value* run = ir_.CreateAdd(widen_to(indexed->indices, first), ir_.table(ir_.getInt32Ty(), std::identity{}));
    llvm::BasicBlock* scattered = ir_.add_block("scattered");
    ir_.continue_if(ir_.CreateIsNull(ir_.CreateOrReduce(ir_.CreateXor(indexed->indices, run))), scattered);
    Access contiguous = *this;
    contiguous.address_ = {{.kind = LaneShape::Kind::linear, .extension = {size_, 1, indexed->is_signed}},
                           {indexed->base, first}};
    return step_.merge(contiguous.global(), scattered, [&] { return global(); });
  }

  Results global() {
    llvm::Value* backing = ir_.grid_value(ir_.getPtrTy(), offsetof(isa::Grid, backing_offset));
    Values starts;
    if (is_strided()) {
      for (unsigned row = 0; row < address_.rows(); ++row) {
        require_no_wrap(row);
        starts.push_back(registers_.first_in_row(address_, row));
        require_in_window(starts.back());
      }
    } else if (const auto indexed = indexed_address()) {
      require_in_window(indexed->base);
      backing = ir_.offset(backing, indexed->base);
      starts.push_back(offsets_within_reach(*indexed));
    } else {
      // Around the first lane's address, since vectors of words are much quicker to test and to use.
      llvm::Value* addresses = registers_.broadcast(address_);
      llvm::Value* leader = ir_.CreateExtractElement(addresses, ir_.first_lane(step_.lanes()));
      require_in_window(leader);
      llvm::Value* lowest = ir_.CreateSub(leader, ir_.getInt64(reach));
      backing = ir_.offset(backing, lowest);
      llvm::Value* distances = ir_.CreateSub(addresses, widen_to(addresses, lowest));
      const auto words = [&](unsigned half) {
        return ir_.rearrange(ir_.CreateBitCast(distances, WarpBuilder::vector_of(ir_.getInt32Ty(), 2 * isa::warp_size)),
                             isa::warp_size, [&](unsigned lane) { return 2 * lane + half; });
      };
      starts.push_back(words(0));
      forbid(ir_.CreateIsNotNull(ir_.CreateOr(words(1), ir_.CreateAnd(starts.back(), 2 * reach | (size_ - 1)))));
    }
    if (step_.plan().routine().steps()[step_.step()].tests_for_deferred) {
      for (llvm::Value* start : is_strided() ? starts : Values{registers_.broadcast(address_)})
        require_none_deferred(start);
    }
    test_conditions();
    ir_.CreateStore(ir_.getInt32(step_.step()), ir_.context_member(offsetof(WarpContext, latest_access)), true);
    return transfer(backing, starts);
  }

  void require_none_deferred(llvm::Value* start) {
    const uint64_t margin = size_ + (is_strided() ? std::abs(address_.shape.total_stride()) * isa::warp_size : 0);
    llvm::Value* range = ir_.offset(ir_.context_value(ir_.getPtrTy(), offsetof(WarpContext, warp.block)),
                                    offsetof(isa::Block, deferred_range));
    const auto member = [&](size_t at, uint64_t more) {
      return widen_to(start,
                      ir_.CreateAdd(ir_.CreateLoad(ir_.getInt64Ty(), ir_.offset(range, at)), ir_.getInt64(more)));
    };
    forbid(ir_.CreateICmpULT(ir_.CreateSub(start, member(offsetof(isa::AddressRange, first), -margin - offset_)),
                             member(offsetof(isa::AddressRange, size), 2 * margin)));
  }

  std::optional<IndexedAddress> indexed_address() {
    const auto indexed = match_indexed_address(ir_, address_.parts[0]);
    const bool fits = indexed && indexed->scale > 0 && indexed->scale < near && indexed->scale % size_ == 0;
    return fits ? indexed : std::nullopt;
  }

  llvm::Value* offsets_within_reach(const IndexedAddress& address) {
    llvm::Value* indices = address.indices;
    const uint64_t limit = reach / address.scale;
    const uint64_t bias = address.is_signed ? limit : 0;
    forbid(ir_.CreateICmpUGE(ir_.CreateAdd(indices, like(indices, bias)), like(indices, bias + limit)));
    return ir_.CreateMul(indices, like(indices, address.scale));
  }

  Results shared() {
    const bool strided = is_strided();
    Values starts;
    for (unsigned row = 0; row < (strided ? address_.rows() : 1); ++row) {
      starts.push_back(strided ? address_.base(row) : registers_.broadcast(address_));
      require_alignment(starts.back());
    }
    return transfer(ir_.block_value(ir_.getPtrTy(), offsetof(isa::Block, shared)), starts);
  }

  Results constant() {
    const bool is_parameter = space_ == Space::param;
    const ptx::Function& kernel = step_.plan().routine().function();
    Values starts;
    const bool is_flat = address_.shape.is_flat();
    for (unsigned row = 0; row < (is_flat ? address_.rows() : 1); ++row) {
      starts.push_back(is_flat ? address_.base(row) : registers_.broadcast(address_));
      require_below(starts.back(), is_parameter ? ir_.getInt32(kernel.signature_size)
                                                : ir_.grid_value(ir_.getInt32Ty(), offsetof(isa::Grid, constant_size)));
    }
    if (is_parameter) return transfer(ir_.grid_value(ir_.getPtrTy(), offsetof(isa::Grid, parameters)), starts);
    llvm::Value* backing = ir_.grid_value(ir_.getPtrTy(), offsetof(isa::Grid, backing_offset));
    return transfer(ir_.offset(backing, ir_.grid_value(ir_.getInt64Ty(), offsetof(isa::Grid, constant_base))), starts);
  }

  // `starts` are signed offsets from `base`: one for each base of a strided address, or else one vector.
  Results transfer(llvm::Value* base, const Values& starts) {
    test_conditions();
    const auto pointer = [&](llvm::Value* start) {
      return ir_.offset(ir_.offset(base, ir_.CreateSExt(start, ir_.getInt64Ty())), uint64_t(offset_));
    };
    const bool scattered = starts[0]->getType()->isVectorTy();
    Values pointers;
    for (unsigned row = 0; !scattered && row < rows(); ++row) pointers.push_back(pointer(starts[row % starts.size()]));
    // Moving lane by lane is too many instructions for any processor to look past.
    const bool is_sparse = Transfer::is_sparse(size_, address_.shape.total_stride());
    if (!is_window(space_) && (ir_.host().needs_prefetches || is_sparse) &&
        step_.plan().allows(machine::Liberty::prefetches))
      prefetch_after(pointers);
    if (!is_store_ && step_.result_shape().is_linear()) return load_scalars(pointers);
    if (is_store_ && address_.shape.is_uniform() && stores_uniform_values()) return store_scalars(pointers[0]);

    Transfer transfer(ir_, size_, step_.lanes(),
                      is_store_ ? ir_.CreateBitCast(interleaved(), Transfer::data_type(ir_, size_)) : nullptr,
                      space_ == Space::shared);
    llvm::Value* data = scattered ? transfer.scattered(ir_.offset(base, uint64_t(offset_)), starts[0])
                                  : transfer.strided(pointers, address_.shape.total_stride());
    return is_store_ ? Results{} : separated(data);
  }

  // Whether one of the instructions just before uses the same address register, with much the same offset.
  bool follows_neighbour(int64_t distance) const {
    constexpr uint32_t lookback = 8;
    const ptx::Operand& own = instruction_.sources[0];
    const std::span before = std::span(step_.plan().routine().code().body.instructions).first(step_.step());
    return own.is_register() &&
           std::ranges::any_of(before.last(std::min(lookback, step_.step())), [&](const auto& other) {
             return isa::describe(other).load_or_store() != nullptr && other.sources[0].is_register() &&
                    other.sources[0].index == own.index &&
                    std::abs(other.sources[0].offset - own.offset) < distance / 2;
           });
  }

  // Later warps and blocks mostly go on where this row ends. They are too many instructions away for the processor to
  // start their loads early by itself.
  void prefetch_after(const Values& rows) {
    constexpr uint64_t line = 64;
    constexpr uint64_t rows_ahead = 8, farthest = 1024;
    constexpr int64_t widest_record = 32;
    const int64_t stride = address_.shape.total_stride();
    const uint64_t row_size = uint64_t(stride) * step_.plan().geometry().row_length();
    if (stride <= 0 || stride > widest_record || follows_neighbour(int64_t(row_size))) return;
    for (llvm::Value* row : rows) {
      for (uint64_t at = 0; at < row_size; at += line)
        ir_.prefetch(ir_.offset(row, std::min(rows_ahead * std::max(row_size, line), farthest) + at), is_store_);
    }
  }

  llvm::Value* to_register(llvm::Value* value) {
    return ir_.CreateIntCast(value, value->getType()->getWithNewBitWidth(std::max(element_->getBitWidth(), 32U)),
                             is_signed(instruction_.type()));
  }

  Results load_scalars(const Values& pointers) {
    Results results(count_, Value{step_.result_shape()});
    const unsigned row_length = isa::warp_size / unsigned(pointers.size());
    for (unsigned row = 0; row < pointers.size(); ++row) {
      llvm::Value* pointer = pointers[row];
      if (pointers.size() > 1) {
        llvm::Value* has_lanes = ir_.CreateIsNotNull(ir_.row_of(step_.lanes(), row, row_length));
        if (has_lanes != ir_.getTrue())
          pointer = ir_.CreateSelect(has_lanes, pointer, ir_.frame_member(machine::RegisterLayout::sink));
      }
      for (unsigned i = 0; i < count_; ++i) {
        llvm::Value* place = ir_.CreateConstGEP1_32(element_, pointer, i);
        llvm::LoadInst* load =
            space_ == Space::param ? ir_.load_fixed(element_, place) : ir_.CreateLoad(element_, place);
        results[i].parts.push_back(to_register(load));
      }
    }
    return results;
  }

  bool stores_uniform_values() const {
    return llvm::all_of(llvm::seq(0U, count_), [&](unsigned i) { return step_.source(1 + i).shape.is_uniform(); });
  }

  Results store_scalars(llvm::Value* pointer) {
    for (unsigned i = 0; i < count_; ++i)
      ir_.CreateStore(ir_.CreateTrunc(step_.source(1 + i).base(0), element_),
                      ir_.CreateConstGEP1_32(element_, pointer, i));
    return {};
  }

  // The values to store, lane after lane.
  llvm::Value* interleaved() {
    Values vectors;
    for (unsigned i = 0; i < count_; ++i)
      vectors.push_back(ir_.CreateTrunc(registers_.broadcast(step_.source(1 + i)), WarpBuilder::vector_of(element_)));
    if (count_ > 1 && !step_.plan().allows(machine::Liberty::records)) return interleave(ir_, vectors);
    return interleave_later(ir_, vectors);
  }

  Results separated(llvm::Value* data) {
    Results results;
    for (llvm::Value* vector : separate_later(ir_, data, element_, count_))
      results.push_back(registers_.gather(to_register(vector)));
    return results;
  }

  // Local memory is interleaved by words, so each word of a wider access is an access of its own.
  Results local() {
    const bool uniform = address_.shape.is_uniform();
    llvm::Value* address = uniform ? address_.base(0) : registers_.broadcast(address_);
    const machine::Routine& routine = step_.plan().routine();
    const bool in_own_frame = routine.function().is_kernel && llvm::isa<llvm::Constant>(address);
    require_below(address, in_own_frame ? ir_.getInt32(routine.code().body.frame_size)
                                        : ir_.context_value(ir_.getInt32Ty(), offsetof(WarpContext, warp.local_size)));
    test_conditions();
    address = ir_.CreateAdd(address, like(address, uint64_t(offset_)));
    llvm::Value* word_offset = ir_.CreateMul(ir_.CreateAnd(address, ~3U), like(address, isa::warp_size));

    const unsigned piece_size = std::min(size_, 4U);
    llvm::Type* piece = ir_.getIntNTy(8 * piece_size);
    Values pieces = is_store_ ? separate(ir_, interleaved(), piece, size_ / piece_size) : Values(size_ / piece_size);
    for (unsigned i = 0; i < pieces.size(); ++i) {
      llvm::Value* base = ir_.offset(ir_.context_value(ir_.getPtrTy(), offsetof(WarpContext, warp.local)),
                                     i * sizeof(isa::Lanes<uint32_t>));
      if (uniform) {
        pieces[i] =
            local_word(ir_.offset(base, word_offset), ir_.CreateShl(ir_.CreateAnd(address, 3), 3), piece, pieces[i]);
      } else {
        llvm::Value* within = ir_.CreateAdd(ir_.CreateAnd(address, 3),
                                            ir_.table(ir_.getInt32Ty(), [](unsigned lane) { return 4 * lane; }));
        pieces[i] =
            Transfer(ir_, piece_size, step_.lanes(), pieces[i]).scattered(base, ir_.CreateAdd(word_offset, within));
      }
    }
    return is_store_ ? Results{} : separated(interleave(ir_, pieces));
  }

  // All lanes' words are the warp's own, so they can be read and written whole.
  llvm::Value* local_word(llvm::Value* pointer, llvm::Value* bit, llvm::Type* piece, llvm::Value* data) {
    const llvm::Align alignment(machine::LaneBuffer::alignment);
    llvm::Value* words = ir_.CreateAlignedLoad(WarpBuilder::vector_of(ir_.getInt32Ty()), pointer, alignment);
    llvm::Value* shift = ir_.CreateVectorSplat(isa::warp_size, piece->isIntegerTy(32) ? ir_.getInt32(0) : bit);
    if (data == nullptr) return ir_.CreateTrunc(ir_.CreateLShr(words, shift), WarpBuilder::vector_of(piece));
    llvm::Value* field = ir_.CreateShl(like(words, llvm::cast<llvm::IntegerType>(piece)->getBitMask()), shift);
    llvm::Value* updated = ir_.CreateOr(ir_.CreateAnd(words, ir_.CreateNot(field)),
                                        ir_.CreateShl(ir_.CreateZExt(data, words->getType()), shift));
    ir_.CreateAlignedStore(ir_.blend(step_.lanes(), updated, words), pointer, alignment);
    return nullptr;
  }

  StepBuilder& step_;
  WarpBuilder& ir_;
  Registers& registers_;
  const ptx::Instruction& instruction_;
  const isa::Access& access_;
  Space space_;
  Value address_;
  int64_t offset_;
  bool is_store_;
  unsigned count_;
  llvm::IntegerType* element_;
  unsigned size_;
  Values conditions_;
};

}  // namespace

std::optional<Results> lower_access(StepBuilder& step) { return Access(step).lower(); }

}  // namespace drywarp::jit
