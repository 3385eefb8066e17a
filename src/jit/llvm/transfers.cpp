#include "jit/llvm/transfers.h"

#include <fmt/core.h>

namespace drywarp::jit {
namespace {

constexpr unsigned max_unit = 8;
// Up to here it is quicker to move the gaps along with the data.
constexpr int64_t max_dense_units = 4;
const llvm::Align any_alignment(1);

unsigned lines_in(llvm::FixedVectorType* type) {
  constexpr unsigned line_bits = 512;
  return type->getNumElements() * type->getScalarSizeInBits() / line_bits;
}

// LLVM would move a long vector from its end, which throws the processor's prefetcher off. Volatile accesses keep their
// order.
llvm::Value* load_upwards(WarpBuilder& ir, llvm::FixedVectorType* type, llvm::Value* place) {
  const unsigned lines = lines_in(type);
  if (lines <= 2) return ir.CreateAlignedLoad(type, place, any_alignment);
  llvm::Type* line = WarpBuilder::vector_of(type->getElementType(), type->getNumElements() / lines);
  Values loaded;
  for (unsigned i = 0; i < lines; ++i)
    loaded.push_back(ir.CreateAlignedLoad(line, ir.CreateConstGEP1_32(line, place, i), any_alignment, true));
  return ir.concatenate(loaded);
}

void store_upwards(WarpBuilder& ir, llvm::Value* vector, llvm::Value* place) {
  const unsigned lines = lines_in(llvm::cast<llvm::FixedVectorType>(vector->getType()));
  if (lines <= 2) return void(ir.CreateAlignedStore(vector, place, any_alignment));
  const unsigned length = WarpBuilder::count_of(vector) / lines;
  for (unsigned i = 0; i < lines; ++i) {
    llvm::Value* line = ir.slice(vector, i * length, length);
    ir.CreateAlignedStore(line, ir.CreateConstGEP1_32(line->getType(), place, i), any_alignment, true);
  }
}

}  // namespace

Transfer::Transfer(WarpBuilder& builder, unsigned size, llvm::Value* lanes, llvm::Value* data, bool is_private)
    : ir_(builder),
      size_(size),
      unit_(builder.getIntNTy(8 * std::min(size, max_unit))),
      units_(std::max(size / max_unit, 1U)),
      lanes_(lanes),
      data_(data),
      is_private_(is_private) {}

llvm::FixedVectorType* Transfer::data_type(WarpBuilder& builder, unsigned size) {
  const Transfer transfer(builder, size, nullptr, nullptr);
  return WarpBuilder::vector_of(transfer.unit_, transfer.units_ * isa::warp_size);
}

bool Transfer::is_sparse(unsigned size, int64_t stride) {
  return stride < 0 || stride > max_dense_units * std::min(size, max_unit);
}

llvm::Value* Transfer::strided(llvm::ArrayRef<llvm::Value*> rows, int64_t stride) {
  if (stride == 0) return one_place(rows);
  if (is_sparse(size_, stride)) return sparse(rows, stride);
  const bool has_gaps = stride != size_;
  const bool is_full = ir_.is_whole_warp(lanes_);
  if (ir_.host().avx512 || (is_full && (!has_gaps || size_ >= 4)))
    return dense(rows, unsigned(stride), Masking::by_processor);
  if (data_ != nullptr && has_gaps)
    return size_ >= 4 ? dense(rows, unsigned(stride), Masking::by_processor) : sparse(rows, stride);
  return mostly_unmasked(rows, unsigned(stride));
}

llvm::Value* Transfer::lie_within_used_pages(llvm::ArrayRef<llvm::Value*> rows, unsigned stride) {
  constexpr uint64_t page_size = 4096;
  const unsigned row_length = isa::warp_size / unsigned(rows.size());
  llvm::Value* holds = ir_.getTrue();
  for (unsigned row = 0; row < rows.size(); ++row) {
    llvm::Value* within = ir_.CreateAnd(ir_.CreatePtrToInt(rows[row], ir_.getInt64Ty()), page_size - 1);
    holds = ir_.CreateAnd(ir_.CreateICmpULE(within, ir_.getInt64(page_size - uint64_t{row_length} * stride)), holds);
    if (rows.size() > 1) holds = ir_.CreateAnd(ir_.CreateIsNotNull(ir_.row_of(lanes_, row, row_length)), holds);
  }
  return holds;
}

// Without AVX-512 a mask is slow to apply, to stores above all. Most are full, and a load needs none where idle lanes
// and gaps lie on a page that an active lane reads.
llvm::Value* Transfer::mostly_unmasked(llvm::ArrayRef<llvm::Value*> rows, unsigned stride) {
  llvm::BasicBlock* unmasked = ir_.add_block("unmasked");
  llvm::BasicBlock* masked = ir_.add_block("masked");
  llvm::BasicBlock* joined = ir_.add_block("");
  if (stride == size_) ir_.leave_if(ir_.CreateICmpEQ(lanes_, ir_.getInt32(isa::all_lanes)), unmasked);
  if (data_ == nullptr) ir_.leave_if(lie_within_used_pages(rows, stride), unmasked);
  ir_.CreateBr(masked);

  ir_.SetInsertPoint(unmasked);
  llvm::Value* usual = dense(rows, stride, Masking::none);
  ir_.CreateBr(joined);
  ir_.SetInsertPoint(masked);
  const auto define_masked = [&](Transfer& inside, const Values& starts) {
    if (data_ != nullptr && is_private_) {
      llvm::BasicBlock* across_pages = inside.ir_.add_block("across_pages");
      inside.ir_.continue_if(inside.lie_within_used_pages(starts, stride), across_pages);
      inside.finish_helper(inside.dense(starts, stride, Masking::by_rewriting));
      inside.ir_.SetInsertPoint(across_pages);
    }
    inside.finish_helper(inside.dense(starts, stride, Masking::by_processor));
  };
  // No host without AVX-512 can mask bytes and halves, and LLVM's stand-in is long.
  llvm::Value* rare = size_ < 4
                          ? sparse(rows, stride)
                          : call_helper(fmt::format("masked.{}.{}", stride, rows.size()), Values(rows), define_masked);
  ir_.CreateBr(joined);
  ir_.SetInsertPoint(joined);
  if (data_ != nullptr) return nullptr;
  llvm::PHINode* loaded = ir_.CreatePHI(usual->getType(), 2);
  loaded->addIncoming(usual, unmasked);
  loaded->addIncoming(rare, masked);
  return loaded;
}

llvm::Value* Transfer::sparse(llvm::ArrayRef<llvm::Value*> rows, int64_t stride) {
  return call_helper(
      fmt::format("strided.{}.{}", stride, rows.size()), Values(rows), [&](Transfer& inside, const Values& starts) {
        WarpBuilder& ir = inside.ir_;
        const unsigned row_length = isa::warp_size / unsigned(starts.size());
        const auto place = [&](unsigned lane) { return uint64_t(stride) * (lane % row_length); };
        llvm::BasicBlock* some_idle = ir.add_block("some_idle");
        ir.continue_if(ir.CreateICmpEQ(inside.lanes_, ir.getInt32(isa::all_lanes)), some_idle);
        inside.finish_helper(
            inside.lane_by_lane([&](unsigned lane) { return ir.offset(starts[lane / row_length], place(lane)); }));
        ir.SetInsertPoint(some_idle);
        Values runs;
        for (llvm::Value* start : starts)
          runs.push_back(ir.CreateVectorSplat(row_length, ir.CreatePtrDiff(ir.getInt8Ty(), start, starts[0])));
        inside.finish_helper(
            inside.through_memory(starts[0], ir.CreateAdd(ir.concatenate(runs), ir.table(ir.getInt64Ty(), place))));
      });
}

llvm::Value* Transfer::scattered(llvm::Value* base, llvm::Value* offsets) {
  const unsigned bits = offsets->getType()->getScalarSizeInBits();
  return call_helper(
      fmt::format("scattered.{}", bits), {base, offsets}, [&](Transfer& inside, const Values& arguments) {
        WarpBuilder& ir = inside.ir_;
        llvm::Value* places = arguments[1];
        llvm::Type* type = places->getType()->getScalarType();
        llvm::Value* first = ir.first_lane(inside.lanes_);
        llvm::Value* leader = ir.CreateExtractElement(places, first);
        // What no analysis could prove often holds all the same.
        for (const unsigned stride : {size_, 0U}) {
          llvm::Value* start =
              ir.CreateSub(leader, ir.CreateMul(ir.CreateZExt(first, type), WarpBuilder::number(type, stride)));
          llvm::Value* expected = ir.CreateAdd(ir.CreateVectorSplat(isa::warp_size, start),
                                               ir.table(type, [&](unsigned lane) { return lane * stride; }));
          llvm::BasicBlock* matches = ir.add_block("regular");
          llvm::BasicBlock* differs = ir.add_block("");
          ir.CreateCondBr(ir.none_of(ir.CreateICmpNE(places, expected), inside.lanes_), matches, differs);
          ir.SetInsertPoint(matches);
          inside.finish_helper(inside.strided({ir.offset(arguments[0], start)}, stride));
          ir.SetInsertPoint(differs);
        }
        inside.finish_helper(inside.through_memory(arguments[0], places));
      });
}

llvm::Value* Transfer::one_place(llvm::ArrayRef<llvm::Value*> rows) {
  const unsigned row_length = isa::warp_size / unsigned(rows.size());
  llvm::Type* lane_type = WarpBuilder::vector_of(unit_, units_);
  llvm::Value* nowhere = rows.size() > 1 ? ir_.add_variable(lane_type, "nowhere") : nullptr;
  Values loaded;
  for (unsigned row = 0; row < rows.size(); ++row) {
    llvm::Value* lanes = ir_.row_of(lanes_, row, row_length);
    llvm::Value* pointer =
        nowhere == nullptr ? rows[row] : ir_.CreateSelect(ir_.CreateIsNotNull(lanes), rows[row], nowhere);
    if (data_ == nullptr) {
      llvm::Value* value = ir_.CreateAlignedLoad(lane_type, pointer, any_alignment);
      loaded.push_back(ir_.rearrange(value, row_length * units_, [&](unsigned i) { return i % units_; }));
      continue;
    }
    llvm::Value* idle_at_end = ir_.CreateBinaryIntrinsic(llvm::Intrinsic::ctlz, ir_.CreateOr(lanes, 1), ir_.getFalse());
    llvm::Value* last =
        ir_.CreateSub(ir_.getInt32((row + 1) * row_length - 1), ir_.CreateZExt(idle_at_end, ir_.getInt32Ty()));
    for (unsigned unit = 0; unit < units_; ++unit) {
      llvm::Value* value =
          ir_.CreateExtractElement(data_, ir_.CreateAdd(ir_.CreateMul(last, ir_.getInt32(units_)), ir_.getInt32(unit)));
      ir_.CreateAlignedStore(value, ir_.offset(pointer, uint64_t{unit} * max_unit), any_alignment);
    }
  }
  return data_ == nullptr ? ir_.concatenate(loaded) : nullptr;
}

llvm::Value* Transfer::dense(llvm::ArrayRef<llvm::Value*> rows, unsigned stride, Masking masking) {
  const unsigned row_length = isa::warp_size / unsigned(rows.size());
  const unsigned step = stride / (size_ / units_);  // in units
  // LLVM makes poor code for a vector whose length is not a power of two.
  const unsigned pieces = std::has_single_bit(step) ? 1 : step;
  const unsigned span = row_length * step / pieces;
  llvm::FixedVectorType* type = WarpBuilder::vector_of(unit_, span);
  // A gap between two active lanes is mapped, so only the vector at a row's end needs a mask.
  const bool loads_gaps = data_ == nullptr && ir_.is_whole_warp(lanes_);

  Values loaded;
  for (unsigned row = 0; row < rows.size(); ++row) {
    Values parts(std::bit_ceil(pieces), llvm::PoisonValue::get(type));
    for (unsigned piece = 0; piece < pieces; ++piece) {
      const auto lane_of = [&](unsigned i) { return row * row_length + (piece * span + i) / step; };
      const auto unit_of = [&](unsigned i) { return (piece * span + i) % step; };
      const auto is_moved = [&](unsigned i) {
        return unit_of(i) < units_ || (loads_gaps && (lane_of(i) + 1) % row_length != 0);
      };
      const auto lane_at = [&](unsigned i) { return is_moved(i) ? int(lane_of(i)) : -1; };
      llvm::Value* flags = masking != Masking::none
                               ? ir_.flags_of(lanes_, unit_, span, lane_at)
                               : llvm::Constant::getAllOnesValue(WarpBuilder::vector_of(ir_.getInt1Ty(), span));
      llvm::Value* place = ir_.CreateConstGEP1_32(type, rows[row], piece);
      const bool goes_upwards = !is_private_ && flags == llvm::Constant::getAllOnesValue(flags->getType());
      if (data_ == nullptr) {
        parts[piece] =
            goes_upwards ? load_upwards(ir_, type, place)
                         : ir_.CreateMaskedLoad(type, place, any_alignment, flags, llvm::Constant::getNullValue(type));
        continue;
      }
      llvm::Value* laid_out = ir_.rearrange(
          data_, span, [&](unsigned i) { return lane_of(i) * units_ + std::min(unit_of(i), units_ - 1); });
      if (masking == Masking::by_rewriting) {
        llvm::Value* old = ir_.CreateAlignedLoad(type, place, any_alignment);
        ir_.CreateAlignedStore(ir_.CreateSelect(flags, laid_out, old), place, any_alignment);
      } else if (goes_upwards) {
        store_upwards(ir_, laid_out, place);
      } else {
        ir_.CreateMaskedStore(laid_out, place, any_alignment, flags);
      }
    }
    if (data_ != nullptr) continue;
    loaded.push_back(ir_.rearrange(ir_.concatenate(parts), row_length * units_,
                                   [&](unsigned i) { return i / units_ * step + i % units_; }));
  }
  return data_ == nullptr ? ir_.concatenate(loaded) : nullptr;
}

// Scalar accesses are as quick as the gather instructions of some processors, and much quicker than those of others.
llvm::Value* Transfer::lane_by_lane(llvm::function_ref<llvm::Value*(unsigned lane)> pointer_of) {
  llvm::Value* loaded = llvm::PoisonValue::get(data_type(ir_, size_));
  for (unsigned lane = 0; lane < isa::warp_size; ++lane) {
    llvm::Value* pointer = pointer_of(lane);
    for (unsigned unit = 0; unit < units_; ++unit) {
      llvm::Value* place = ir_.offset(pointer, uint64_t{unit} * max_unit);
      if (data_ != nullptr) {
        ir_.CreateAlignedStore(ir_.CreateExtractElement(data_, lane * units_ + unit), place, any_alignment);
      } else {
        loaded =
            ir_.CreateInsertElement(loaded, ir_.CreateAlignedLoad(unit_, place, any_alignment), lane * units_ + unit);
      }
    }
  }
  return data_ == nullptr ? loaded : nullptr;
}

// Idle lanes load what the first active one does, which spares a branch for each.
llvm::Value* Transfer::through_memory(llvm::Value* base, llvm::Value* offsets) {
  // Volatile, or LLVM would take the elements out of the vector one by one, which is slower.
  const auto listed = [&](llvm::Value* vector) {
    llvm::Value* list = ir_.add_variable(vector->getType(), "list");
    ir_.CreateStore(vector, list, true);
    return [this, list, element = vector->getType()->getScalarType()](unsigned lane) {
      return ir_.CreateLoad(element, ir_.CreateConstGEP1_32(element, list, lane), true);
    };
  };
  if (data_ == nullptr) {
    llvm::Value* leader = ir_.CreateExtractElement(offsets, ir_.first_lane(lanes_));
    offsets = ir_.blend(lanes_, offsets, ir_.CreateVectorSplat(isa::warp_size, leader));
  } else {
    llvm::BasicBlock* full = ir_.add_block("full");
    llvm::BasicBlock* some_idle = ir_.add_block("some_idle");
    ir_.CreateCondBr(ir_.CreateICmpEQ(lanes_, ir_.getInt32(isa::all_lanes)), full, some_idle);
    ir_.SetInsertPoint(some_idle);
    store_active_lanes(base, offsets);
    finish_helper(nullptr);
    ir_.SetInsertPoint(full);
  }
  const auto offset_of = listed(offsets);
  return lane_by_lane([&](unsigned lane) { return ir_.offset(base, offset_of(lane)); });
}

void Transfer::store_active_lanes(llvm::Value* base, llvm::Value* offsets) {
  llvm::Value* places = ir_.add_variable(offsets->getType(), "places");
  llvm::Value* values = ir_.add_variable(data_->getType(), "values");
  ir_.CreateStore(offsets, places);
  ir_.CreateStore(data_, values);
  llvm::BasicBlock* before = ir_.GetInsertBlock();
  llvm::BasicBlock* loop = ir_.add_block("lane");
  llvm::BasicBlock* done = ir_.add_block("");
  ir_.CreateBr(loop);
  ir_.SetInsertPoint(loop);
  llvm::PHINode* left = ir_.CreatePHI(ir_.getInt32Ty(), 2);
  const auto element = [&, lane = ir_.first_lane(left)](llvm::Type* type, llvm::Value* list) {
    return ir_.CreateLoad(type, ir_.CreateGEP(type, list, lane));
  };
  ir_.CreateAlignedStore(element(WarpBuilder::vector_of(unit_, units_), values),
                         ir_.offset(base, element(offsets->getType()->getScalarType(), places)), any_alignment);
  llvm::Value* rest = ir_.CreateAnd(left, ir_.CreateSub(left, ir_.getInt32(1)));
  left->addIncoming(lanes_, before);
  left->addIncoming(rest, loop);
  ir_.CreateCondBr(ir_.CreateIsNull(rest), done, loop);
  ir_.SetInsertPoint(done);
}

// A helper takes `arguments`, the lanes, and any data.
llvm::Value* Transfer::call_helper(const std::string& name, Values arguments,
                                   llvm::function_ref<void(Transfer& inside, const Values& arguments)> define) {
  const size_t own = arguments.size();
  arguments.push_back(lanes_);
  if (data_ != nullptr) arguments.push_back(data_);
  return ir_.call_helper(fmt::format("{}{}.{}",
                                     data_ == nullptr ? "load"
                                     : is_private_    ? "private_store"
                                                      : "store",
                                     size_, name),
                         data_ != nullptr ? ir_.getVoidTy() : data_type(ir_, size_), arguments,
                         [&](WarpBuilder& builder, const Values& parameters) {
                           Transfer inside(builder, size_, parameters[own],
                                           data_ != nullptr ? parameters[own + 1] : nullptr, is_private_);
                           define(inside, Values(llvm::ArrayRef(parameters).take_front(own)));
                         });
}

void Transfer::finish_helper(llvm::Value* result) {
  if (result != nullptr) {
    ir_.CreateRet(result);
  } else {
    ir_.CreateRetVoid();
  }
}

}  // namespace drywarp::jit
