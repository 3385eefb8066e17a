// Loads and stores. One test for a row of lanes, or none, stands for the definition's tests of every lane.
#include "isa/memory/address.h"
#include "jit/llvm/indexed_address.h"
#include "jit/llvm/step_builder.h"
#include "jit/llvm/transfers.h"
#include "jit/plan/access_groups.h"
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
        group_(registers_.are_of_one_lane() ? std::vector{step.step()} : find_access_group(step.plan(), step.step())),
        offset_(step.plan().routine().code().body.instructions[group_[0]].sources[0].offset),
        is_store_(access_.writes),
        count_(unsigned(group_.size()) * access_.size / access_.element_size),
        element_(ir_.getIntNTy(8 * access_.element_size)),
        alignment_(access_.size) {}

  std::optional<Results> lower() {
    if (!is_near(offset_) || offset_ % alignment_ != 0 || element_->getBitWidth() > 64) return std::nullopt;
    const bool is_in_bank = space_ == Space::constant || space_ == Space::param;
    if (step_.result_shape().is_linear() && !is_in_bank && !is_regular(address_.shape)) return std::nullopt;
    if (const uint32_t first = std::ranges::min(group_); !is_store_ && first != step_.step()) {
      const Values& loaded = step_.groups().at(first);
      step_.require(loaded.back());
      for (const uint32_t store : find_stores_between(step_.plan(), first, step_.step())) require_apart_from(store);
      test_conditions();
      return Results{result_of(loaded[place_in_group(step_.step())])};
    }
    for (unsigned i = 0; is_store_ && i < access_.size / access_.element_size; ++i) {
      llvm::Value* value = ir_.CreateTrunc(registers_.broadcast(step_.source(1 + i)), WarpBuilder::vector_of(element_));
      Values& stored = step_.groups()[std::ranges::min(group_)];
      stored.resize(count_);
      stored[place_in_group(step_.step()) + i] = value;
    }
    if (space_ == Space::generic && instruction_.sources[0].is_register())
      assume_space(step_.plan().likely_space(instruction_.sources[0].index));
    switch (space_) {
      case Space::generic:
      case Space::global:  // a call keeps the order
        return access_.is_ordered() ? std::nullopt : std::optional(with_likely_shape(&Access::global));
      case Space::shared: return with_likely_shape(&Access::shared);
      case Space::local: return local();
      case Space::constant:
      case Space::param: return is_store_ ? std::nullopt : std::optional(constant());
      default: return std::nullopt;
    }
  }

 private:
  size_t place_in_group(uint32_t step) const { return size_t(std::ranges::find(group_, step) - group_.begin()); }

  // Whether it is linear, with lanes that are aligned and near if the first of their row is.
  bool is_regular(const LaneShape& shape) const {
    const auto farthest = int64_t(is_window(space_) ? near : reach / 2);
    return shape.is_linear() && llvm::all_of(llvm::seq(0U, isa::warp_size), [&](unsigned lane) {
             return shape.distance(lane) % alignment_ == 0 && shape.distance(lane) > -farthest &&
                    shape.distance(lane) < farthest;
           });
  }

  // The first lane of each row of a regular address, or else one vector.
  Values starts() {
    if (!is_regular(address_.shape)) return {registers_.broadcast(address_)};
    Values starts;
    for (unsigned lane = 0; lane < isa::warp_size; lane += address_.shape.row_length()) {
      llvm::append_range(conditions_, registers_.conditions_of_no_wrap(address_, lane));
      starts.push_back(registers_.lane_of(address_, lane));
    }
    return starts;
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
    if ((~address_.shape.lane_zeros() & (alignment_ - 1)) != 0)
      forbid(ir_.CreateIsNotNull(ir_.CreateAnd(address, alignment_ - 1)));
  }

  // Rotating folds the test of alignment into that of the bounds.
  void require_in_window(llvm::Value* address) {
    llvm::Type* type = ir_.getInt64Ty();
    const unsigned shift = std::countr_zero(alignment_);
    llvm::Value* within =
        ir_.CreateSub(address, widen_to(address, ir_.grid_value(type, offsetof(isa::Grid, window_start))));
    llvm::Value* rotated =
        ir_.CreateIntrinsic(llvm::Intrinsic::fshr, {address->getType()}, {within, within, like(address, shift)});
    forbid(ir_.CreateICmpUGE(
        rotated, widen_to(address, ir_.CreateLShr(ir_.grid_value(type, offsetof(isa::Grid, window_size)), shift))));
  }

  void require_below(llvm::Value* address, llvm::Value* limit) {
    llvm::Value* start = ir_.CreateAdd(address, like(address, uint64_t(offset_)));
    forbid(ir_.CreateICmpUGE(start, widen_to(address, ir_.CreateAnd(limit, ~(alignment_ - 1)))));
    require_alignment(address);
  }

  // The group's records were loaded before this store, which writes one run of bytes.
  void require_apart_from(uint32_t store) {
    const machine::Step& other = step_.plan().routine().steps()[store];
    const ptx::Operand& place = other.operation.instruction->sources[0];
    const Value run = registers_.read(place, is_window(space_) ? ptx::Storage::word : ptx::Storage::double_word);
    const uint64_t size = other.description().accesses[0].size, record_size = group_.size() * alignment_;
    llvm::Value* first = registers_.lane_of(run, 0);
    conditions_.push_back(ir_.CreateICmpEQ(ir_.CreateSub(registers_.lane_of(run, isa::warp_size - 1), first),
                                           like(first, (isa::warp_size - 1) * size)));
    llvm::Value* addresses = registers_.broadcast(address_);
    llvm::Value* lowest = ir_.CreateAdd(first, like(first, place.offset - offset_ - (record_size - 1)));
    forbid(ir_.CreateICmpULT(ir_.CreateSub(addresses, widen_to(addresses, lowest)),
                             like(addresses, isa::warp_size * size + record_size - 1)));
  }

  // Turns a generic address into one of `space`, whose window it must be in.
  void assume_space(Space space) {
    if (space == Space::generic) return;
    space_ = space;
    const uint64_t size = uint64_t{1} << isa::cluster_rank_shift;
    const Values generic = starts();
    address_ = {is_regular(address_.shape) ? without_extension(address_.shape)
                                           : LaneShape::varying(address_.shape.lane_zeros())};
    for (llvm::Value* start : generic) {
      forbid(ir_.CreateICmpUGE(ir_.CreateAdd(start, like(start, offset_ - isa::generic_window(space))),
                               like(start, size)));
      address_.parts.push_back(ir_.CreateTrunc(start, start->getType()->getWithNewBitWidth(32)));
    }
  }

  // A varying address is first tested for the shape that it most likely has.
  Results with_likely_shape(Results (Access::*move)()) {
    if (address_.shape.is_linear()) return (this->*move)();
    LaneShape likely = step_.plan().likely_shape(instruction_.sources[0].index);
    if (!is_regular(likely) || std::abs(likely.offset(1)) > int64_t{4} * alignment_ * std::ssize(group_))
      return (this->*move)();
    likely.zeros = address_.shape.zeros;
    // Words are quicker to compare, where the address has an index.
    const auto indexed = indexed_address();
    const auto is_in_steps = [&](unsigned lane) { return likely.offset(lane) % int64_t(indexed->scale) == 0; };
    const bool has_index = indexed && llvm::all_of(llvm::seq(0U, isa::warp_size), is_in_steps);
    for (unsigned lane = isa::warp_size; lane-- > 0;)
      likely.constants[lane] = likely.offset(lane) / int64_t(has_index ? indexed->scale : 1);
    llvm::Value* counting = has_index ? indexed->indices : address_.parts[0];
    Value guess{likely};
    for (unsigned lane = 0; lane < isa::warp_size; lane += likely.row_length())
      guess.parts.push_back(ir_.CreateExtractElement(counting, lane));
    test_conditions();
    llvm::BasicBlock* otherwise = ir_.add_block("unlikely");
    llvm::Value* guessed = registers_.broadcast(guess);
    ir_.continue_if(ir_.CreateIsNull(ir_.host().avx512 ? ir_.mask_of(ir_.CreateICmpNE(counting, guessed))
                                                       : ir_.CreateOrReduce(ir_.CreateXor(counting, guessed))),
                    otherwise);
    if (has_index) {
      guess.shape.extension = {int64_t(indexed->scale), indexed->is_signed};
      guess.shape.zeros = 0;
      guess.parts.insert(guess.parts.begin(), likely.rows, indexed->base);
    }
    Access regular = *this;
    regular.address_ = guess;
    return step_.merge((regular.*move)(), otherwise, [&] { return (this->*move)(); });
  }

  Results global() {
    llvm::Value* backing = ir_.grid_value(ir_.getPtrTy(), offsetof(isa::Grid, backing_offset));
    const bool is_by_rows = is_regular(address_.shape);
    Values starts;
    if (is_by_rows) {
      starts = this->starts();
      for (llvm::Value* start : starts) require_in_window(start);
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
      forbid(ir_.CreateIsNotNull(ir_.CreateOr(words(1), ir_.CreateAnd(starts.back(), 2 * reach | (alignment_ - 1)))));
    }
    if (step_.plan().routine().steps()[step_.step()].tests_for_deferred) {
      for (llvm::Value* start : is_by_rows ? starts : Values{registers_.broadcast(address_)})
        require_none_deferred(start);
    }
    test_conditions();
    ir_.CreateStore(ir_.getInt32(step_.step()), ir_.context_member(offsetof(WarpContext, latest_access)), true);
    return transfer(backing, starts);
  }

  void require_none_deferred(llvm::Value* start) {
    uint64_t margin = alignment_;
    for (unsigned lane = 0; !start->getType()->isVectorTy() && lane < isa::warp_size; ++lane)
      margin = std::max<uint64_t>(margin, alignment_ + std::abs(address_.shape.distance(lane)));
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
    const bool fits = indexed && indexed->scale > 0 && indexed->scale < near && indexed->scale % alignment_ == 0;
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
    const Values starts = this->starts();
    for (llvm::Value* start : starts) require_alignment(start);
    return transfer(ir_.block_value(ir_.getPtrTy(), offsetof(isa::Block, shared)), starts);
  }

  Results constant() {
    const bool is_parameter = space_ == Space::param;
    const ptx::Function& kernel = step_.plan().routine().function();
    if (const unsigned rows = address_.shape.rows_with_stride(0); rows != 0) {
      Value flat{{.kind = LaneShape::Kind::linear, .rows = uint8_t(rows), .zeros = address_.shape.lane_zeros()}};
      for (unsigned lane = 0; lane < isa::warp_size; lane += isa::warp_size / rows)
        flat.parts.push_back(registers_.lane_of(address_, lane));
      address_ = flat;
    }
    const Values starts = address_.shape.is_flat() ? address_.parts : Values{registers_.broadcast(address_)};
    for (llvm::Value* start : starts) {
      require_below(start, is_parameter ? ir_.getInt32(kernel.signature_size)
                                        : ir_.grid_value(ir_.getInt32Ty(), offsetof(isa::Grid, constant_size)));
    }
    if (is_parameter) return transfer(ir_.grid_value(ir_.getPtrTy(), offsetof(isa::Grid, parameters)), starts);
    llvm::Value* backing = ir_.grid_value(ir_.getPtrTy(), offsetof(isa::Grid, backing_offset));
    return transfer(ir_.offset(backing, ir_.grid_value(ir_.getInt64Ty(), offsetof(isa::Grid, constant_base))), starts);
  }

  // `starts` are signed offsets from `base`, as `starts()` gives them.
  Results transfer(llvm::Value* base, const Values& starts) {
    test_conditions();
    // The stores of a group all make the same tests, so all or none are left to the definition.
    if (is_store_ && step_.step() != std::ranges::max(group_)) return {};
    const bool is_scattered = starts[0]->getType()->isVectorTy();
    Values rows;
    for (llvm::Value* start : is_scattered ? Values{} : starts)
      rows.push_back(ir_.offset(ir_.offset(base, ir_.CreateSExt(start, ir_.getInt64Ty())), uint64_t(offset_)));
    if (!is_window(space_) && ir_.host().prefetch_distance != 0) prefetch_after(rows);
    if (!is_store_ && step_.result_shape().is_linear()) return load_scalars(rows);
    if (is_store_ && address_.shape.is_uniform() && stores_uniform_values()) return store_scalars(rows[0]);

    // Bytes and halves move as words, if they fill some.
    const auto is_on_word = [&](unsigned lane) { return is_scattered || address_.shape.distance(lane) % 4 == 0; };
    const bool packs = element_->getBitWidth() < 32 && count_ * element_->getBitWidth() % 32 == 0 &&
                       llvm::all_of(llvm::seq(0U, isa::warp_size), is_on_word);
    llvm::IntegerType* field = packs ? ir_.getInt32Ty() : element_;
    Transfer transfer(ir_, field, count_ * element_->getBitWidth() / field->getBitWidth(), step_.lanes(),
                      stored_as(field), space_ == Space::shared);
    const Values loaded = is_scattered ? transfer.scattered(ir_.offset(base, uint64_t(offset_)), starts[0])
                                       : transfer.linear(rows, address_.shape);
    return results_of(loaded);
  }

  // The same bits in each lane, cut into elements of another width.
  Values recut(const Values& vectors, llvm::IntegerType* element) {
    if (vectors.empty()) return {};
    const unsigned from = vectors[0]->getType()->getScalarSizeInBits(), to = element->getBitWidth();
    llvm::Type* type = WarpBuilder::vector_of(element);
    Values results;
    for (unsigned bit = 0; bit < from * vectors.size(); bit += std::min(from, to)) {
      llvm::Value* part = vectors[bit / from];
      part = ir_.CreateZExtOrTrunc(bit % from == 0 ? part : ir_.CreateLShr(part, bit % from), type);
      results.push_back(bit % to == 0 ? part : ir_.CreateOr(results.pop_back_val(), ir_.CreateShl(part, bit % to)));
    }
    return results;
  }

  Values stored_as(llvm::IntegerType* field) {
    return is_store_ ? recut(step_.groups().at(std::ranges::min(group_)), field) : Values{};
  }

  // The first load of a group also gives all the group's elements, and a flag that it has them.
  Results results_of(const Values& fields) {
    const Values elements = recut(fields, element_);
    Results results;
    if (group_.size() == 1 || is_store_) {
      for (llvm::Value* element : elements) results.push_back(result_of(element));
      return results;
    }
    results.push_back(result_of(elements[place_in_group(step_.step())]));
    for (llvm::Value* element : elements) results.push_back({LaneShape::varying(), {element}});
    results.push_back({LaneShape::uniform(), {ir_.getTrue()}});
    return results;
  }
  Value result_of(llvm::Value* element) { return registers_.gather(to_register(element)); }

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
    constexpr int64_t widest_record = 32;
    const int64_t stride = address_.shape.distance(1);
    if (stride <= 0 || stride > widest_record || address_.shape.rows_with_stride(stride) != rows.size() || rows.empty())
      return;
    const uint64_t row_size = uint64_t(stride) * address_.shape.row_length();
    if (follows_neighbour(int64_t(row_size))) return;
    const uint64_t ahead = ir_.host().prefetch_distance / (row_size > line ? 1 : 2);
    for (llvm::Value* row : rows) {
      for (uint64_t at = 0; at < row_size; at += line) ir_.prefetch(ir_.offset(row, ahead + at), is_store_);
    }
  }

  llvm::Value* to_register(llvm::Value* value) {
    return ir_.CreateIntCast(value, value->getType()->getWithNewBitWidth(std::max(element_->getBitWidth(), 32U)),
                             is_signed(instruction_.type()));
  }

  Results load_scalars(const Values& rows) {
    Results results(count_, Value{step_.result_shape()});
    const unsigned row_length = step_.result_shape().row_length();
    for (unsigned row = 0, lane = 0; lane < isa::warp_size; ++row, lane += row_length) {
      llvm::Value* pointer = ir_.offset(rows[address_.shape.row_of(lane)], uint64_t(address_.shape.distance(lane)));
      if (row_length < isa::warp_size) {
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
      ir_.CreateStore(ir_.CreateTrunc(step_.source(1 + i).base(), element_),
                      ir_.CreateConstGEP1_32(element_, pointer, i));
    return {};
  }

  // Local memory is interleaved by words, so each word of a wider access is an access of its own.
  Results local() {
    const bool uniform = address_.shape.is_uniform();
    llvm::Value* address = uniform ? address_.base() : registers_.broadcast(address_);
    const machine::Routine& routine = step_.plan().routine();
    const bool in_own_frame = routine.function().is_kernel && llvm::isa<llvm::Constant>(address);
    require_below(address, in_own_frame ? ir_.getInt32(routine.code().body.frame_size)
                                        : ir_.context_value(ir_.getInt32Ty(), offsetof(WarpContext, warp.local_size)));
    test_conditions();
    address = ir_.CreateAdd(address, like(address, uint64_t(offset_)));
    llvm::Value* word_offset = ir_.CreateMul(ir_.CreateAnd(address, ~3U), like(address, isa::warp_size));

    const unsigned piece_size = std::min(alignment_, 4U);
    llvm::IntegerType* piece = ir_.getIntNTy(8 * piece_size);
    Values pieces = is_store_ ? stored_as(piece) : Values(alignment_ / piece_size);
    for (unsigned i = 0; i < pieces.size(); ++i) {
      llvm::Value* base = ir_.offset(ir_.context_value(ir_.getPtrTy(), offsetof(WarpContext, warp.local)),
                                     i * sizeof(isa::Lanes<uint32_t>));
      if (uniform) {
        pieces[i] =
            local_word(ir_.offset(base, word_offset), ir_.CreateShl(ir_.CreateAnd(address, 3), 3), piece, pieces[i]);
      } else {
        llvm::Value* within = ir_.CreateAdd(ir_.CreateAnd(address, 3),
                                            ir_.table(ir_.getInt32Ty(), [](unsigned lane) { return 4 * lane; }));
        const Values loaded = Transfer(ir_, piece, 1, step_.lanes(), Values(is_store_ ? 1 : 0, pieces[i]))
                                  .scattered(base, ir_.CreateAdd(word_offset, within));
        if (!is_store_) pieces[i] = loaded[0];
      }
    }
    return is_store_ ? Results{} : results_of(pieces);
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
  std::vector<uint32_t> group_;
  int64_t offset_;  // of the group's lowest address
  bool is_store_;
  unsigned count_;  // of the group's elements
  llvm::IntegerType* element_;
  unsigned alignment_;  // the size of one instruction's access
  Values conditions_;
};

}  // namespace

std::optional<Results> lower_access(StepBuilder& step) { return Access(step).lower(); }

}  // namespace drywarp::jit
