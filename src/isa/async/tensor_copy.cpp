// cp.async.bulk.tensor and cp.reduce.async.bulk.tensor. The handlers here are what InFlight runs in the end.
#include <atomic>

#include "isa/arithmetic/small_float.h"
#include "isa/async/in_flight.h"
#include "isa/async/mbarrier.h"
#include "isa/async/tensor_box.h"
#include "isa/memory/atomic.h"

namespace drywarp::isa {
namespace {

using Element = TensorMap::Element;

constexpr uint32_t chunk = 16;
constexpr uint32_t box_alignment = 128;

// A load's sources are [shared], [map], the coordinates, [mbarrier], im2col's offsets, and a mask of ranks.
// A store's are [map], the coordinates and [shared].
struct TensorCopy {
  bool stores = false;
  TensorMap::Mode mode = TensorMap::Mode::tiled;
  bool is_four_rows = false;
  bool multicasts = false;
  bool is_for_pair = false;  // the mbarrier may be in the other block of a pair
  uint8_t rank = 1;
  ptx::Space shared_space = ptx::Space::shared;
  bool reduces = false;
  std::array<const Reduction*, 16> reductions{};  // by the map's element

  unsigned map_source() const { return stores ? 0 : 1; }
  unsigned coordinates() const { return is_four_rows ? 5 : rank; }
  unsigned barrier_source() const { return 2 + coordinates(); }
  unsigned shared_source() const { return stores ? 1 + coordinates() : 0; }
  unsigned offsets() const { return mode == TensorMap::Mode::im2col && !stores ? rank - 2 : 0; }
  unsigned mask_source() const { return barrier_source() + 1 + offsets(); }
};

// One lane's operands. Making one faults where a card would refuse them.
class LaneCopy {
 public:
  LaneCopy(const Operation& operation, const Warp& warp, unsigned lane)
      : form(details_of<TensorCopy>(operation)),
        operation_(operation),
        warp_(warp),
        lane_(lane),
        map(read_map()),
        place_(read_place()),
        box(map, place_) {
    require(box.broken_rule());
    if (form.reduces && form.reductions[size_t(map.element)] == nullptr)
      require("the tensor map's type has no such reduction");
    const uint64_t address = address_in(form.shared_source()).address;
    if (address % box_alignment != 0)
      raise({FaultKind::misaligned_address, &operation, lane, address,
             "a tensor copy's box must be aligned to 128 bytes in shared memory"});
    if (box.runs() * box.pitch() >> cluster_rank_shift != 0)
      require("the tensor map's box is larger than shared memory");
  }

  uint32_t shared_size() const { return uint32_t(box.runs()) * box.pitch(); }

  // Calls `visit(box, mbarrier)` for each block whose shared memory it uses.
  template <class Visit>
  void for_each_block(Visit visit) const {
    const SpaceAddress own = address_in(form.shared_source());
    const SpaceAddress barrier = form.stores ? own : address_in(form.barrier_source());
    if (!form.multicasts) return visit(own, barrier);
    const unsigned parity = rank_of(barrier, *warp_.block) % 2;
    for_each_lane(uint16_t(word(form.mask_source())), [&](unsigned rank) {
      visit(in_block(own, rank), in_block(barrier, form.is_for_pair ? rank / 2 * 2 + parity : rank));
    });
  }

  std::byte* find(SpaceAddress where, size_t size, bool writes) const {
    return resolve(operation_, warp_, lane_, where, size, 1, writes);
  }

  const TensorCopy& form;

 private:
  uint32_t word(size_t source) const { return operation_.source<uint32_t>(warp_, source)[lane_]; }
  SpaceAddress address_in(size_t source) const {
    return {form.shared_space, lane_address(operation_, warp_, source, form.shared_space, lane_)};
  }
  void require(const char* broken_rule) const {
    if (broken_rule != nullptr) raise_illegal(operation_, lane_, broken_rule);
  }

  TensorMap read_map() const {
    const std::byte* bytes = warp_.block->in_flight->descriptor_of(operation_);
    if (bytes == nullptr) {
      const uint64_t address = lane_address(operation_, warp_, form.map_source(), ptx::Space::generic, lane_);
      if (const ptx::Space space = classify(address).space; space != ptx::Space::global && space != ptx::Space::param)
        raise({FaultKind::illegal_address, &operation_, lane_, address,
               "a tensor map must be in global or constant memory, or a __grid_constant__ parameter"});
      bytes =
          resolve(operation_, warp_, lane_, {ptx::Space::generic, address}, sizeof(TensorMap), TensorMap::alignment);
    }
    TensorMap read;
    std::memcpy(&read, bytes, sizeof read);
    require(read.broken_rule());
    if (read.rank() != form.rank) require("the tensor map has another number of dimensions than the instruction");
    if (read.mode != form.mode) require("the tensor map and the instruction must both be tiled, or both im2col");
    return read;
  }

  BoxPlace read_place() const {
    BoxPlace place{.is_four_rows = form.is_four_rows, .stores = form.stores};
    for (unsigned at = 0; at < form.coordinates(); ++at)
      place.coordinates[at] = int32_t(word(form.map_source() + 1 + at));
    for (unsigned at = 0; at < form.offsets(); ++at) place.offsets[at] = uint16_t(word(form.barrier_source() + 1 + at));
    return place;
  }

  const Operation& operation_;
  const Warp& warp_;
  unsigned lane_;

 public:
  const TensorMap map;

 private:
  const BoxPlace place_;

 public:
  const TensorBox box;
};

// Finds a box's chunks in shared memory, which are swizzled by their addresses.
class SharedChunks {
 public:
  SharedChunks(const LaneCopy& copy, SpaceAddress start)
      : start_(uint32_t(start.address)),
        pitch_(copy.box.pitch()),
        swizzle_(copy.map.swizzle()),
        flips_(copy.map.swizzle_unit == TensorMap::SwizzleUnit::of_32_bytes_with_flips) {}

  uint32_t offset(uint32_t run, uint32_t index) const {
    const uint32_t plain = run * pitch_ + index * chunk;
    return plain ^ swizzle_.flipped_bits(start_ + plain);
  }
  // Fills a whole run, unless that takes more than moving its chunks. A swizzled one lies within one line.
  bool copy_run(std::byte* shared, const std::byte* from, uint32_t run, uint32_t size) const {
    const uint32_t first = run * pitch_, flipped = swizzle_.flipped_bits(start_ + first);
    if (flips_ || (swizzle_.span != chunk && size > swizzle_.span)) return false;
    for (uint32_t at = 0; at < size; at += chunk) std::memcpy(shared + ((first + at) ^ flipped), from + at, chunk);
    return true;
  }
  // Copies a chunk to or from that offset.
  void copy(std::byte* to, const std::byte* from, uint32_t offset) const {
    std::array<uint64_t, 2> halves;
    std::memcpy(halves.data(), from, chunk);
    if (flips_ && (start_ + offset) / 128 % 2 != 0) [[unlikely]]
      std::swap(halves[0], halves[1]);
    std::memcpy(to, halves.data(), chunk);
  }

 private:
  uint32_t start_, pitch_;
  Swizzle swizzle_;
  bool flips_;
};

// A chunk that is not simply the tensor's bytes. `inside` has the run's from its `first` on.
std::array<uint32_t, 4> make_chunk(const LaneCopy& copy, TensorBox::Run run, const std::byte* inside, uint32_t at) {
  constexpr uint32_t out_of_bounds_nans = 0x7ff77ff7;
  std::array<uint32_t, 4> words;
  words.fill(copy.map.fills_with_nan != 0 ? out_of_bounds_nans : 0);
  if (at < run.first || at >= run.end) return words;
  const uint32_t size = std::min(run.end - at, copy.box.chunk_size());
  std::memcpy(words.data(), inside + (at - run.first), size);
  if (copy.map.element != Element::tf32 && copy.map.element != Element::tf32_ftz) return words;
  for (uint32_t& word : std::span(words).first(size / 4))
    word = tf32_format.encode_nearest(from_stored<float>(word)) << tf32_unused_bits;
  return words;
}

void load_box(const Operation& operation, Warp& warp, Mask active) {
  const unsigned lane = first_lane(active);
  const LaneCopy copy(operation, warp, lane);
  const uint32_t step = copy.box.chunk_size(), run_size = copy.box.run_size();
  const bool converts = step != chunk || copy.map.element == Element::tf32 || copy.map.element == Element::tf32_ftz;
  copy.for_each_block([&](SpaceAddress target, SpaceAddress barrier) {
    std::byte* const shared = copy.find(target, copy.shared_size(), true);
    const SharedChunks chunks(copy, target);
    copy.box.for_each_run([&](TensorBox::Run run) {
      const std::byte* inside =
          run.first == run.end ? nullptr
                               : copy.find({ptx::Space::global, run.address + run.first}, run.end - run.first, false);
      if (!converts && run.end - run.first == run_size && chunks.copy_run(shared, inside, run.index, run_size)) return;
      for (uint32_t at = 0, index = 0; at < run_size; at += step, ++index) {
        const uint32_t offset = chunks.offset(run.index, index);
        if (!converts && at >= run.first && at + chunk <= run.end) [[likely]] {
          chunks.copy(shared + offset, inside + (at - run.first), offset);
        } else {
          chunks.copy(shared + offset, reinterpret_cast<const std::byte*>(make_chunk(copy, run, inside, at).data()),
                      offset);
        }
      }
    });
    Mbarrier::find(operation, warp, lane, barrier).complete_bytes(uint32_t(copy.box.runs()) * run_size);
  });
}

// In a store, each 6-bit element has a byte.
void pack_six_bits(std::span<const std::byte, chunk> elements, std::byte* to) {
  __uint128_t packed = 0;
  for (unsigned at = 0; at < chunk; ++at) packed |= __uint128_t(elements[at] & std::byte{0x3f}) << 6 * at;
  std::memcpy(to, &packed, 12);
}

void store_box(const Operation& operation, Warp& warp, Mask active) {
  const LaneCopy copy(operation, warp, first_lane(active));
  const Reduction* reduction = copy.form.reductions[size_t(copy.map.element)];
  const uint32_t step = copy.box.chunk_size();
  copy.for_each_block([&](SpaceAddress source, SpaceAddress /*barrier*/) {
    const std::byte* shared = warp.block->in_flight->staged();
    if (shared == nullptr) shared = copy.find(source, copy.shared_size(), false);
    const SharedChunks chunks(copy, source);
    copy.box.for_each_run([&](TensorBox::Run run) {
      if (run.end == 0) return;
      std::byte* const tensor = copy.find({ptx::Space::global, run.address}, run.end, true);
      for (uint32_t at = 0, index = 0; at < run.end; at += step, ++index) {
        const uint32_t offset = chunks.offset(run.index, index);
        alignas(chunk) std::array<std::byte, chunk> values;
        chunks.copy(reduction == nullptr && step == chunk ? tensor + at : values.data(), shared + offset, offset);
        if (step != chunk) pack_six_bits(values, tensor + at);
        for (size_t byte = 0; reduction != nullptr && byte < chunk; byte += reduction->size)
          reduction->apply(tensor + at + byte, &values[byte], true);
      }
    });
  });
}

enum class Part : uint8_t { tensor, shared, barrier };

template <Part Listed>
void list_part(const Operation& operation, const Warp& warp, Mask active, StretchVisitor visit) {
  for_each_lane(active, [&](unsigned lane) {
    const LaneCopy copy(operation, warp, lane);
    if (Listed == Part::tensor) {
      return copy.box.for_each_run([&](TensorBox::Run run) {
        if (run.first != run.end) visit({lane, run.address + run.first, run.end - run.first});
      });
    }
    copy.for_each_block([&](SpaceAddress box, SpaceAddress barrier) {
      visit(Listed == Part::shared ? Stretch{lane, to_generic(box, warp.grid()), copy.shared_size()}
                                   : Stretch{lane, to_generic(barrier, warp.grid()), sizeof(Mbarrier)});
    });
  });
}

void list_descriptor(const Operation& operation, const Warp& warp, Mask active, StretchVisitor visit) {
  for_each_lane(active, [&](unsigned lane) {
    const size_t source = details_of<TensorCopy>(operation).map_source();
    visit({lane, lane_address(operation, warp, source, ptx::Space::generic, lane), sizeof(TensorMap)});
  });
}

void add_flushing(std::byte* target, const std::byte* value, bool /*global*/) {
  const auto flushed = [](float number) { return std::abs(number) < 0x1p-126F ? std::copysign(0.0F, number) : number; };
  float addend = 0;
  std::memcpy(&addend, value, sizeof addend);
  const std::atomic_ref sum(*reinterpret_cast<float*>(target));
  for (float old = sum; !sum.compare_exchange_weak(old, with_card_nan(flushed(flushed(old) + flushed(addend))));)
    continue;
}

// Null for a type that a card does not reduce so.
const Reduction* reduction_of(ptx::Modifier operation, Element element) {
  using enum ptx::Type;
  using ptx::Modifier;
  static constexpr Reduction flushing_sum{add_flushing, sizeof(float)};
  constexpr std::array types{u8, u16, u32, s32, u64, s64, f16, f32, f32, f64, bf16, f32, f32, b1, b1, b1};
  if (element == Element::f32_ftz || element == Element::tf32_ftz)
    return operation == Modifier::add ? &flushing_sum : nullptr;
  const bool counts = operation == Modifier::inc || operation == Modifier::dec;
  if ((counts && element != Element::u32) ||
      (element == Element::s64 && operation != Modifier::min && operation != Modifier::max))
    return nullptr;
  const ptx::Instruction instruction{.types = {types[size_t(element)]}, .modifiers = {operation}};
  Form form(instruction);
  return take_reduction(form);
}

std::optional<TensorCopy> take_tensor_copy(Form& form) {
  using enum ptx::Modifier;
  constexpr std::array ranks{dim_1d, dim_2d, dim_3d, dim_4d, dim_5d};
  TensorCopy copy{.stores = form.instruction().space() == ptx::Space::global && !form.instruction().has(prefetch)};
  copy.rank = uint8_t(std::ranges::find_if(ranks, [&](auto name) { return form.take(name); }) - ranks.begin() + 1);
  copy.is_four_rows = form.take(copy.stores ? tile_scatter4 : tile_gather4);
  if (!copy.is_four_rows && !form.take(tile) && form.take(copy.stores ? im2col_no_offs : im2col))
    copy.mode = TensorMap::Mode::im2col;
  const bool has_rank = copy.is_four_rows
                            ? copy.rank == 2
                            : copy.rank <= ranks.size() && (copy.rank >= 3 || copy.mode == TensorMap::Mode::tiled);
  if (!has_rank) return std::nullopt;
  copy.multicasts = !copy.stores && form.take(multicast_cluster);
  copy.is_for_pair = form.take_one_of({cta_group_1, cta_group_2}) == cta_group_2;
  copy.reduces = copy.stores && form.take(reduce);
  if (!copy.reduces) return copy;
  const auto operation = form.take_one_of({add, min, max, inc, dec, and_, or_, xor_});
  if (!operation) return std::nullopt;
  for (size_t element = 0; element < copy.reductions.size(); ++element)
    copy.reductions[element] = reduction_of(*operation, Element(element));
  return copy;
}

// What is read comes first.
std::vector<Access> accesses_of(const TensorCopy& copy) {
  Access tensor{.address = uint8_t(copy.map_source()),
                .space = ptx::Space::global,
                .data = Access::Data::other,
                .ordering = {.proxy = Proxy::async},
                .size = chunk,
                .element_size = 1,
                .footprint = list_part<Part::tensor>};
  Access shared = tensor, map = tensor;
  shared.address = uint8_t(copy.shared_source());
  shared.space = copy.shared_space;
  shared.footprint = list_part<Part::shared>;
  tensor.writes = shared.reads = copy.stores;
  tensor.reads = shared.writes = !copy.stores;
  if (copy.reduces) {
    tensor.update = Access::Update::combine;
    tensor.ordering.order = Order::relaxed;
  }
  map = {.address = tensor.address,
         .data = Access::Data::descriptor,
         .reads = true,
         .ordering = {.proxy = Proxy::tensor_map},
         .size = chunk,
         .element_size = TensorMap::alignment,
         .footprint = list_descriptor};
  if (copy.stores) return {shared, tensor, map};
  Access signal = signal_of(uint8_t(copy.barrier_source()), copy.shared_space, completion_signal);
  signal.footprint = list_part<Part::barrier>;
  return {tensor, shared, map, signal};
}

}  // namespace

Choice define_tensor_copy(Form& form) {
  using ptx::Modifier;
  using ptx::Storage;
  std::optional<TensorCopy> copy = take_tensor_copy(form);
  if (!copy) return std::nullopt;
  if (form.take(Modifier::prefetch) && form.take(Modifier::l2)) {
    Definition hint{.run = do_nothing, .sources = {Storage::double_word}, .description = {Unit::none}};
    hint.sources.resize(1 + copy->coordinates() + copy->offsets(), Storage::word);
    return hint;
  }
  const std::vector<ptx::Space>& spaces = form.instruction().spaces;
  if (spaces.size() != 2 || !form.take(copy->stores ? Modifier::bulk_group : Modifier::mbarrier_complete_tx_bytes))
    return std::nullopt;
  copy->shared_space = spaces[copy->stores ? 1 : 0];
  if (copy->shared_space != ptx::Space::shared && copy->shared_space != ptx::Space::shared_cluster) return std::nullopt;
  Definition definition{.run = copy->stores ? store_box : load_box, .description = {.accesses = accesses_of(*copy)}};
  definition.sources.assign(copy->stores ? copy->shared_source() + 1 : copy->mask_source() + copy->multicasts,
                            Storage::word);
  definition.sources[copy->map_source()] = Storage::double_word;
  definition.details = std::make_shared<TensorCopy>(*copy);
  return issued_later(std::move(definition), copy->stores ? Completion::bulk_group : Completion::mbarrier);
}

}  // namespace drywarp::isa
