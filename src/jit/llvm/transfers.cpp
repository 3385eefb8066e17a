#include "jit/llvm/transfers.h"

#include <fmt/core.h>
#include <llvm/IR/IntrinsicsX86.h>

#include <set>

namespace drywarp::jit {
namespace {

using isa::LaneShape;

const llvm::Align any_alignment(1);
constexpr unsigned quad = 4;  // words
constexpr int64_t page_size = 4096;

unsigned vector_size(const WarpBuilder& ir) { return ir.host().avx512 ? 64 : 32; }

llvm::Value* padded(WarpBuilder& ir, llvm::Value* vector, unsigned length) {
  const unsigned own = WarpBuilder::count_of(vector);
  return own == length ? vector : ir.rearrange(vector, length, [&](unsigned i) { return i < own ? int(i) : -1; });
}

llvm::Value* with_all_lanes(WarpBuilder& ir, Values pieces) {
  pieces.resize(isa::warp_size / WarpBuilder::count_of(pieces[0]), llvm::Constant::getNullValue(pieces[0]->getType()));
  return ir.concatenate(pieces);
}

// Takes element `indices[i]` of `source` as element i, unless that index is -1. The others stay those of `earlier`,
// which may be null.
llvm::Value* overlaid(WarpBuilder& ir, llvm::Value* earlier, llvm::Value* source, llvm::SmallVector<int> indices) {
  if (std::ranges::max(indices) < 0) return earlier;
  if (earlier == nullptr) return ir.CreateShuffleVector(source, indices);
  for (const auto [i, index] : llvm::enumerate(indices)) index = index < 0 ? int(i) : index + int(indices.size());
  return ir.CreateShuffleVector(earlier, source, indices);
}

// Within each 16 bytes, as the host's quickest shuffles do.
Values transposed(WarpBuilder& ir, const Values& rows) {
  const unsigned length = WarpBuilder::count_of(rows[0]);
  const auto unpack = [&](llvm::Value* a, llvm::Value* b, unsigned run, unsigned half) {
    llvm::SmallVector<int> indices;
    for (unsigned i = 0; i < length; ++i)
      indices.push_back(int(i / quad * quad + 2 * half + (run == 1 ? i / 2 % 2 : i % 2) + i / run % 2 * length));
    return ir.CreateShuffleVector(a, b, indices);
  };
  Values columns;
  for (const unsigned half : {0, 1}) {
    llvm::Value* upper = unpack(rows[0], rows[1], 1, half);
    llvm::Value* lower = unpack(rows[2], rows[3], 1, half);
    columns.append({unpack(upper, lower, 2, 0), unpack(upper, lower, 2, 1)});
  }
  return columns;
}

}  // namespace

Transfer::Transfer(WarpBuilder& builder, llvm::IntegerType* field, unsigned count, llvm::Value* lanes, Values data,
                   bool is_private)
    : ir_(builder),
      field_(field),
      size_(field->getBitWidth() / 8),
      count_(count),
      lanes_(lanes),
      data_(std::move(data)),
      is_private_(is_private) {}

Values Transfer::linear(const Values& rows, const LaneShape& shape) {
  if (is_store() && shape.is_flat()) {
    store_in_one_place(rows, shape);
    return {};
  }
  const Layout layout = lay_out(shape);
  // About what moving lane by lane costs.
  const unsigned budget =
      size_ == 4 && count_ >= quad ? 14 * count_ : (ir_.host().avx512 && size_ >= 4 ? 32 : 48) * count_;
  const bool can_skip_gaps = !is_store() || ir_.host().avx512 || is_private_;
  if (layout.cost * isa::warp_size > budget * ir_.lane_count() || (layout.has_gaps && !can_skip_gaps))
    return far_apart(rows, layout);

  const bool rewrites = is_store() && !ir_.host().avx512;
  const auto unmasked = [&] {
    Transfer whole = *this;
    whole.lanes_ = ir_.possible_lanes();
    return whole.through_windows(rows, layout,
                                 !is_store() ? Masking::none
                                 : rewrites  ? Masking::by_rewriting
                                             : Masking::by_processor);
  };
  if (ir_.is_whole_warp(lanes_) || shape.is_uniform()) return unmasked();
  if (ir_.host().avx512 && !layout.has_gaps && !layout.has_repeats && count_ == 1 && (is_store() || is_private_))
    return through_windows(rows, layout, Masking::by_processor);
  // A mask is slow to apply, and on some processors a masked load starts no prefetches. Most masks are full, and a load
  // needs none where idle lanes lie on a page that an active one reads.
  llvm::Value* is_full = ir_.CreateICmpEQ(lanes_, ir_.possible_lanes());
  return choose(is_store() ? is_full : ir_.CreateOr(is_full, lie_within_used_pages(rows, layout)), unmasked, [&] {
    return call_helper("masked." + shape.key(), rows,
                       [&](Transfer& inside, const Values& starts) { return inside.under_mask(starts, layout); });
  });
}

Values Transfer::under_mask(const Values& rows, const Layout& layout) {
  // No host without AVX-512 can mask bytes and halves.
  const auto without_rewriting = [&] {
    // Some are very slow to load from a page that is not mapped, even with no lanes there.
    const bool can_mask = !layout.has_repeats && (ir_.host().avx512 || size_ >= 4) && (is_store() || !layout.has_gaps);
    return can_mask ? through_windows(rows, layout, Masking::by_processor) : far_apart(rows, layout);
  };
  if (!is_store() || !is_private_ || ir_.host().avx512 || layout.has_repeats) return without_rewriting();
  return choose(
      lie_within_used_pages(rows, layout), [&] { return through_windows(rows, layout, Masking::by_rewriting); },
      without_rewriting);
}

// No window reaches past the ends of its row, so all are mapped where those are.
Transfer::Layout Transfer::lay_out(const LaneShape& shape) const {
  Layout layout{.shape = shape, .width = vector_size(ir_) / size_};
  for (unsigned lane = 0; lane < ir_.lane_count(); ++lane) layout.places[lane] = shape.distance(lane) / size_;
  // LLVM is quickest with a long vector, but would move one of more than two lines from its end.
  if (const unsigned runs = shape.rows_with_stride(size_); runs != 0 && count_ == 1 && size_ <= 4)
    layout.width = std::min(isa::warp_size / runs, ir_.lane_count());
  layout.piece_length = std::min(layout.width, ir_.lane_count());

  std::set<std::set<std::pair<unsigned, int64_t>>> seen;
  for (unsigned first = 0; first < ir_.lane_count(); first += layout.piece_length) {
    std::set<std::pair<unsigned, int64_t>> wanted;  // rows and places
    for (unsigned lane = first; lane < first + layout.piece_length; ++lane) {
      for (unsigned field = 0; field < count_; ++field)
        layout.has_repeats |= !wanted.emplace(shape.row_of(lane), layout.places[lane] + field).second;
    }
    Piece& piece = layout.pieces.emplace_back(first);
    for (auto next = wanted.begin(); next != wanted.end();) {
      const auto [row, place] = *next;
      const auto [least, greatest] =
          std::ranges::minmax(std::span(layout.places).subspan(size_t{row} * shape.row_length(), shape.row_length()));
      const int64_t end = greatest + count_;
      const auto needed = uint64_t(std::prev(wanted.lower_bound({row, place + layout.width}))->second + 1 - place);
      const auto length = unsigned(std::min(std::bit_ceil(needed), std::bit_floor(uint64_t(end - least))));
      const Window& window = piece.windows.emplace_back(row, std::min(place, end - length), length);
      next = wanted.lower_bound({row, window.start + length});
      layout.has_gaps |= std::distance(wanted.lower_bound({row, window.start}), next) != length;
    }
    // LLVM finds the loads that an earlier piece has made.
    if (seen.insert(wanted).second || is_store()) layout.cost += unsigned(piece.windows.size()) * (1 + count_);
  }
  return layout;
}

Values Transfer::through_windows(const Values& rows, const Layout& layout, Masking masking) {
  std::vector<Values> loaded(count_);
  for (const Piece& piece : layout.pieces) {
    Values fields(count_, nullptr);
    for (unsigned field = 0; is_store() && field < count_; ++field)
      fields[field] = padded(ir_, ir_.slice(data_[field], piece.first_lane, layout.piece_length), layout.width);
    for (const Window& window : piece.windows) {
      // By field: the element of the window that each lane of the piece moves, and the lane that moves each element.
      std::vector<llvm::SmallVector<int>> elements(count_, llvm::SmallVector<int>(layout.width, -1)), movers = elements;
      llvm::SmallVector<int> lanes(window.length, -1);
      for (unsigned i = 0, lane = piece.first_lane; i < layout.piece_length; ++i, ++lane) {
        for (unsigned field = 0; field < count_ && layout.shape.row_of(lane) == window.row; ++field) {
          const auto element = uint64_t(layout.places[lane] + field - window.start);
          if (element >= window.length) continue;
          elements[field][i] = int(element);
          movers[field][element] = int(i);
          lanes[element] = int(lane);
        }
      }
      llvm::FixedVectorType* type = WarpBuilder::vector_of(field_, window.length);
      llvm::Value* place = ir_.offset(rows[window.row], uint64_t(window.start * size_));
      llvm::Value* flags = masking == Masking::none
                               ? nullptr
                               : ir_.flags_of(lanes_, field_, window.length, [&](unsigned i) { return lanes[i]; });
      const auto* known = llvm::dyn_cast_or_null<llvm::Constant>(flags);
      const bool is_whole = flags == nullptr || (known != nullptr && known->isAllOnesValue());
      // LLVM would move a long run from its end, which throws the processor's prefetcher off.
      const bool is_volatile = !is_private_ && !layout.has_gaps && !layout.has_repeats && count_ * size_ > 4;
      if (!is_store()) {
        llvm::Value* source =
            is_whole ? static_cast<llvm::Value*>(ir_.CreateAlignedLoad(type, place, any_alignment, is_volatile))
                     : ir_.CreateMaskedLoad(type, place, any_alignment, flags, llvm::Constant::getNullValue(type));
        source = padded(ir_, source, layout.width);
        for (unsigned field = 0; field < count_; ++field)
          fields[field] = overlaid(ir_, fields[field], source, elements[field]);
        continue;
      }
      llvm::Value* stored = nullptr;
      for (unsigned field = 0; field < count_; ++field) stored = overlaid(ir_, stored, fields[field], movers[field]);
      stored = ir_.slice(stored, 0, window.length);
      if (!is_whole && masking == Masking::by_processor) {
        ir_.CreateMaskedStore(stored, place, any_alignment, flags);
        continue;
      }
      if (!is_whole) stored = ir_.CreateSelect(flags, stored, ir_.CreateAlignedLoad(type, place, any_alignment));
      ir_.CreateAlignedStore(stored, place, any_alignment, is_volatile);
    }
    for (unsigned field = 0; !is_store() && field < count_; ++field)
      loaded[field].push_back(ir_.slice(fields[field], 0, layout.piece_length));
  }
  Values results;
  for (unsigned field = 0; !is_store() && field < count_; ++field)
    results.push_back(with_all_lanes(ir_, loaded[field]));
  return results;
}

llvm::Value* Transfer::lie_within_used_pages(const Values& rows, const Layout& layout) {
  const unsigned row_length = layout.shape.row_length();
  llvm::Value* holds = ir_.getTrue();
  for (unsigned row = 0; row * row_length < ir_.lane_count(); ++row) {
    const auto [least, greatest] =
        std::ranges::minmax(std::span(layout.places).subspan(size_t{row} * row_length, row_length));
    llvm::Value* start = ir_.CreatePtrToInt(ir_.offset(rows[row], uint64_t(least * size_)), ir_.getInt64Ty());
    const int64_t room = page_size - (greatest + count_ - least) * size_;
    holds = ir_.CreateAnd(ir_.CreateICmpSLE(ir_.CreateAnd(start, page_size - 1), ir_.getInt64(uint64_t(room))), holds);
    if (rows.size() > 1) holds = ir_.CreateAnd(ir_.CreateIsNotNull(ir_.row_of(lanes_, row, row_length)), holds);
  }
  return holds;
}

// Moves at known places are quicker than a gather or a scatter, even with AVX-512.
Values Transfer::far_apart(const Values& rows, const Layout& layout) {
  const LaneShape& shape = layout.shape;
  return call_helper("apart." + shape.key(), rows, [&](Transfer& inside, const Values& starts) {
    WarpBuilder& ir = inside.ir_;
    const auto pointer_of = [&](unsigned lane) {
      return ir.offset(starts[shape.row_of(lane)], uint64_t(shape.distance(lane)));
    };
    llvm::Value* needs_no_mask = ir.CreateICmpEQ(inside.lanes_, ir.possible_lanes());
    if (!is_store()) needs_no_mask = ir.CreateOr(needs_no_mask, inside.lie_within_used_pages(starts, layout));
    return inside.choose(
        needs_no_mask, [&] { return inside.lane_by_lane(pointer_of); },
        [&] {
          // Idle lanes move to or from a place of no importance.
          llvm::Value* nowhere = ir.add_variable(WarpBuilder::vector_of(field_, count_), "nowhere");
          return inside.lane_by_lane([&](unsigned lane) {
            return ir.CreateSelect(ir.CreateIsNull(ir.CreateAnd(inside.lanes_, isa::lane_bit(lane))), nowhere,
                                   pointer_of(lane));
          });
        });
  });
}

void Transfer::store_in_one_place(const Values& rows, const LaneShape& shape) {
  const unsigned length = shape.row_length();
  llvm::Value* nowhere =
      rows.size() > 1 ? ir_.add_variable(WarpBuilder::vector_of(field_, count_), "nowhere") : nullptr;
  for (unsigned row = 0; row < rows.size(); ++row) {
    llvm::Value* lanes = ir_.row_of(lanes_, row, length);
    llvm::Value* pointer =
        nowhere == nullptr ? rows[row] : ir_.CreateSelect(ir_.CreateIsNotNull(lanes), rows[row], nowhere);
    llvm::Value* idle_at_end = ir_.CreateBinaryIntrinsic(llvm::Intrinsic::ctlz, ir_.CreateOr(lanes, 1), ir_.getFalse());
    llvm::Value* last =
        ir_.CreateSub(ir_.getInt32((row + 1) * length - 1), ir_.CreateZExt(idle_at_end, ir_.getInt32Ty()));
    for (unsigned field = 0; field < count_; ++field)
      ir_.CreateAlignedStore(ir_.CreateExtractElement(data_[field], last), ir_.offset(pointer, uint64_t{field} * size_),
                             any_alignment);
  }
}

// Before AVX-512, gathers are no quicker than scalar loads on most processors, and much slower on some.
bool Transfer::suits_processor() const {
  if (!ir_.host().avx512 || (size_ == 4 && count_ >= quad)) return false;
  return is_store() ? size_ >= 4 && !ir_.host().scatters_slowly : size_ >= 4 || count_ == 1;
}

Values Transfer::scattered(llvm::Value* base, llvm::Value* offsets) {
  const std::string name = fmt::format("scattered.{}", offsets->getType()->getScalarSizeInBits());
  return call_helper(name, {base, offsets}, [](Transfer& inside, const Values& given) {
    WarpBuilder& ir = inside.ir_;
    // The other ways take as long for one lane as for all.
    llvm::Value* has_many = ir.CreateICmpUGT(ir.CreateUnaryIntrinsic(llvm::Intrinsic::ctpop, inside.lanes_),
                                             ir.getInt32(ir.lane_count() / 8));
    const auto all_at_once = [&] {
      return inside.suits_processor() ? inside.by_processor(given[0], given[1])
                                      : Transfer(inside).through_list(given[0], given[1]);
    };
    return inside.choose(has_many, all_at_once, [&] { return inside.in_loop(given[0], given[1]); });
  });
}

Values Transfer::in_loop(llvm::Value* base, llvm::Value* offsets) {
  llvm::Type* type = WarpBuilder::vector_of(field_);
  const auto list_of = [&](llvm::Value* vector) {
    llvm::Value* list = ir_.add_variable(vector->getType(), "list");
    ir_.CreateStore(vector, list);
    return list;
  };
  llvm::Value* places = list_of(offsets);
  Values fields;
  for (unsigned field = 0; field < count_; ++field)
    fields.push_back(list_of(is_store() ? data_[field] : llvm::Constant::getNullValue(type)));
  llvm::BasicBlock* before = ir_.GetInsertBlock();
  llvm::BasicBlock* loop = ir_.add_block("next_lane");
  ir_.CreateBr(loop);
  ir_.SetInsertPoint(loop);
  llvm::PHINode* left = ir_.CreatePHI(ir_.getInt32Ty(), 2);
  llvm::Value* lane = ir_.first_lane(left);
  llvm::Type* offset_type = offsets->getType()->getScalarType();
  llvm::Value* pointer = ir_.offset(base, ir_.CreateLoad(offset_type, ir_.CreateGEP(offset_type, places, lane)));
  for (unsigned field = 0; field < count_; ++field) {
    llvm::Value* from = ir_.offset(pointer, uint64_t{field} * size_);
    llvm::Value* to = ir_.CreateGEP(field_, fields[field], lane);
    if (is_store()) std::swap(from, to);
    ir_.CreateAlignedStore(ir_.CreateAlignedLoad(field_, from, any_alignment), to, any_alignment);
  }
  llvm::Value* rest = ir_.CreateAnd(left, ir_.CreateSub(left, ir_.getInt32(1)));
  left->addIncoming(lanes_, before);
  left->addIncoming(rest, loop);
  ir_.leave_if(ir_.CreateIsNotNull(rest), loop, WarpBuilder::Odds::even);
  for (llvm::Value*& field : fields) field = ir_.CreateLoad(type, field);
  return is_store() ? Values{} : fields;
}

// Butterflies, clamped indices and small tables keep the lanes within four vectors, and permuting those is quicker.
llvm::Value* Transfer::gather_words(llvm::Value* base, llvm::Value* offsets, llvm::Value* flags) {
  constexpr unsigned width = 16, span = 4 * width * sizeof(uint32_t);
  llvm::Type* type = WarpBuilder::vector_of(ir_.getInt32Ty());
  const auto gather = [&]() -> Values {
    return {ir_.CreateMaskedGather(type, ir_.offset(base, offsets), any_alignment, flags,
                                   llvm::Constant::getNullValue(type))};
  };
  if (offsets->getType() != type) return gather()[0];
  llvm::Value* least =
      ir_.CreateIntMinReduce(ir_.CreateSelect(flags, offsets, WarpBuilder::number(type, INT32_MAX)), true);
  llvm::Value* distances = ir_.CreateSub(offsets, ir_.CreateVectorSplat(isa::warp_size, least));
  llvm::Value* start = ir_.offset(base, least);
  llvm::Value* are_near = ir_.none_of(ir_.CreateIsNotNull(ir_.CreateAnd(distances, ~(span - 4))), lanes_);
  llvm::Value* within_page = ir_.CreateAnd(ir_.CreatePtrToInt(start, ir_.getInt64Ty()), page_size - 1);
  const auto permute = [&]() -> Values {
    Values pieces;
    for (unsigned first = 0; first < ir_.lane_count(); first += width) {
      llvm::Value* indices = ir_.CreateLShr(ir_.slice(distances, first, width), 2);
      const auto vector = [&](uint64_t index) {
        return ir_.CreateAlignedLoad(indices->getType(), ir_.offset(start, index * span / 4), any_alignment);
      };
      const auto from_pair = [&](unsigned index) {
        return ir_.CreateIntrinsic(llvm::Intrinsic::x86_avx512_vpermi2var_d_512, {},
                                   {vector(index), indices, vector(index + 1)});
      };
      llvm::Value* lower = from_pair(0);
      llvm::Value* upper = from_pair(2);
      pieces.push_back(ir_.CreateSelect(ir_.CreateIsNull(ir_.CreateAnd(indices, uint64_t{2} * width)), lower, upper));
    }
    return {with_all_lanes(ir_, pieces)};
  };
  return choose(ir_.CreateAnd(are_near, ir_.CreateICmpULE(within_page, ir_.getInt64(page_size - span))), permute,
                gather)[0];
}

Values Transfer::by_processor(llvm::Value* base, llvm::Value* offsets) {
  llvm::Value* flags = with_all_lanes(ir_, {ir_.slice(ir_.lanes_of(lanes_), 0, ir_.lane_count())});
  if (size_ < 4) {  // from the aligned word around it
    llvm::Type* type = offsets->getType()->getScalarType();
    llvm::Value* skew = ir_.CreateAnd(ir_.CreatePtrToInt(base, ir_.getInt64Ty()), 3);
    offsets = ir_.CreateAdd(offsets, ir_.CreateVectorSplat(isa::warp_size, ir_.CreateTrunc(skew, type)));
    llvm::Value* words =
        gather_words(ir_.offset(base, ir_.CreateNeg(skew)),
                     ir_.CreateAnd(offsets, WarpBuilder::number(offsets->getType(), ~uint64_t{3})), flags);
    llvm::Value* shift = ir_.CreateShl(ir_.CreateAnd(ir_.CreateTrunc(offsets, words->getType()), 3), 3);
    return {ir_.CreateTrunc(ir_.CreateLShr(words, shift), WarpBuilder::vector_of(field_))};
  }
  Values loaded;
  for (unsigned field = 0; field < count_; ++field) {
    llvm::Value* start = ir_.offset(base, uint64_t{field} * size_);
    llvm::Type* type = WarpBuilder::vector_of(field_);
    if (is_store()) {
      ir_.CreateMaskedScatter(data_[field], ir_.offset(start, offsets), any_alignment, flags);
    } else if (size_ == 4) {
      loaded.push_back(gather_words(start, offsets, flags));
    } else {
      loaded.push_back(ir_.CreateMaskedGather(type, ir_.offset(start, offsets), any_alignment, flags,
                                              llvm::Constant::getNullValue(type)));
    }
  }
  return loaded;
}

// Idle lanes do what the last active one does, which spares a branch for each.
Values Transfer::through_list(llvm::Value* base, llvm::Value* offsets) {
  llvm::Value* last =
      ir_.CreateXor(ir_.CreateBinaryIntrinsic(llvm::Intrinsic::ctlz, lanes_, ir_.getTrue()), isa::warp_size - 1);
  Values vectors = data_;
  vectors.push_back(offsets);
  data_ = choose(
      ir_.CreateICmpEQ(lanes_, ir_.possible_lanes()), [&] { return vectors; },
      [&] {
        Values filled;
        for (llvm::Value* vector : vectors)
          filled.push_back(
              ir_.blend(lanes_, vector, ir_.CreateVectorSplat(isa::warp_size, ir_.CreateExtractElement(vector, last))));
        return filled;
      });
  // Volatile, or LLVM would take the elements out of the vector one by one, which is slower.
  llvm::Type* type = offsets->getType()->getScalarType();
  llvm::Value* list = ir_.add_variable(offsets->getType(), "list");
  ir_.CreateStore(data_.pop_back_val(), list, true);
  return lane_by_lane([&](unsigned lane) {
    return ir_.offset(base, ir_.CreateLoad(type, ir_.CreateConstGEP1_32(type, list, lane), true));
  });
}

Values Transfer::lane_by_lane(llvm::function_ref<llvm::Value*(unsigned lane)> pointer_of) {
  Values fields = is_store() ? data_ : Values(count_, llvm::Constant::getNullValue(WarpBuilder::vector_of(field_)));
  const bool has_quads = size_ == 4 && count_ >= quad;
  for (unsigned next = 0; next < count_; next += has_quads ? quad : 1) {
    const unsigned field = has_quads ? std::min(next, count_ - quad) : next;
    const auto place_of = [&](unsigned lane) { return ir_.offset(pointer_of(lane), uint64_t{field} * size_); };
    if (has_quads) move_quads(place_of, llvm::MutableArrayRef(fields).slice(field, quad));
    for (unsigned lane = 0; !has_quads && lane < ir_.lane_count(); ++lane) {
      if (is_store()) {
        ir_.CreateAlignedStore(ir_.CreateExtractElement(fields[field], lane), place_of(lane), any_alignment);
      } else {
        fields[field] =
            ir_.CreateInsertElement(fields[field], ir_.CreateAlignedLoad(field_, place_of(lane), any_alignment), lane);
      }
    }
  }
  return is_store() ? Values{} : fields;
}

// The quads of four lanes are a square, and each of the host's vectors holds a row of several squares.
void Transfer::move_quads(llvm::function_ref<llvm::Value*(unsigned lane)> pointer_of,
                          llvm::MutableArrayRef<llvm::Value*> fields) {
  const unsigned length = vector_size(ir_) / size_;
  std::array<Values, quad> loaded;
  for (unsigned first = 0; first < ir_.lane_count(); first += length) {
    Values rows;
    for (unsigned i = 0; i < quad; ++i) {
      Values quads;
      for (unsigned lane = first + i; !is_store() && lane < first + length; lane += quad)
        quads.push_back(ir_.CreateAlignedLoad(WarpBuilder::vector_of(field_, quad), pointer_of(lane), any_alignment));
      rows.push_back(is_store() ? ir_.slice(fields[i], first, length) : ir_.concatenate(quads));
    }
    const Values columns = transposed(ir_, rows);
    for (unsigned i = 0; !is_store() && i < quad; ++i) loaded[i].push_back(columns[i]);
    for (unsigned i = 0; is_store() && i < length; ++i)
      ir_.CreateAlignedStore(ir_.slice(columns[i % quad], i / quad * quad, quad), pointer_of(first + i), any_alignment);
  }
  for (unsigned i = 0; !is_store() && i < quad; ++i) fields[i] = with_all_lanes(ir_, loaded[i]);
}

Values Transfer::choose(llvm::Value* condition, llvm::function_ref<Values()> usual,
                        llvm::function_ref<Values()> other) {
  llvm::BasicBlock* otherwise = ir_.add_block("");
  llvm::BasicBlock* joined = ir_.add_block("");
  ir_.continue_if(condition, otherwise);
  Values results = usual();
  llvm::BasicBlock* usual_end = ir_.CreateBr(joined)->getParent();
  ir_.SetInsertPoint(otherwise);
  const Values others = other();
  llvm::BasicBlock* other_end = ir_.CreateBr(joined)->getParent();
  ir_.SetInsertPoint(joined);
  for (const auto& [result, alternative] : llvm::zip(results, others)) {
    llvm::PHINode* phi = ir_.CreatePHI(result->getType(), 2);
    phi->addIncoming(result, usual_end);
    phi->addIncoming(alternative, other_end);
    result = phi;
  }
  return results;
}

// A helper takes `arguments`, the lanes, and any data.
Values Transfer::call_helper(const std::string& name, Values arguments,
                             llvm::function_ref<Values(Transfer& inside, const Values& arguments)> define) {
  const size_t own = arguments.size();
  arguments.push_back(lanes_);
  arguments.append(data_);
  const unsigned results = is_store() ? 0 : count_;
  llvm::Type* type =
      llvm::StructType::get(ir_.getContext(), llvm::SmallVector<llvm::Type*>(results, WarpBuilder::vector_of(field_)));
  llvm::Value* all = ir_.call_helper(
      fmt::format("{}{}x{}.{:d}.{}", is_store() ? "store" : "load", count_, size_, is_private_, name), type, arguments,
      [&](WarpBuilder& builder, const Values& parameters) {
        const llvm::ArrayRef given(parameters);
        Transfer inside(builder, field_, count_, given[own], Values(given.drop_front(own + 1)), is_private_);
        const Values fields = define(inside, Values(given.take_front(own)));
        builder.CreateAggregateRet(fields.data(), results);
      });
  Values fields;
  for (unsigned field = 0; field < results; ++field) fields.push_back(ir_.CreateExtractValue(all, field));
  return fields;
}

}  // namespace drywarp::jit
