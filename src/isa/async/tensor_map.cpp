// The rules for tensor maps, and the instructions that change one on the device.
#include "isa/async/tensor_map.h"

#include "isa/families.h"
#include "isa/lanewise.h"
#include "isa/memory/address.h"

namespace drywarp::isa {
namespace {

template <class Values, class Test>
bool holds_for_first(const Values& values, size_t count, Test test) {
  return std::ranges::all_of(std::span(values).first(count), test);
}

const char* broken_rule_of_im2col(const TensorMap& map) {
  if (map.box[0] - 1U >= 256) return "a tensor map must have 1 to 256 channels for each pixel";
  if (map.box[1] - 1U >= 1024) return "a tensor map must have 1 to 1,024 pixels for each column";
  const int32_t limit = std::array{32768, 128, 16}[map.rank() - 3];
  for (unsigned index = 0; index + 2 < map.rank(); ++index) {
    const int32_t lower = map.lower_corner[index], upper = map.upper_corner[index];
    if (std::min(lower, upper) < -limit || std::max(lower, upper) >= limit)
      return "the corners of a tensor map's bounding box must fit in 16, 8 or 5 bits, for the ranks 3, 4 and 5";
    if (int32_t(map.size(map.first_spatial_axis() + index) + upper) <= lower)
      return "a tensor map's bounding box must not be empty";
  }
  return nullptr;
}

const char* broken_rule_of_narrow_elements(const TensorMap& map) {
  if (!map.is_padded())
    return map.size(0) % 2 == 0 ? nullptr : "a tensor of 4-bit elements must have rows of whole bytes";
  if (map.size(0) % 128 != 0 || map.box[0] != 128)
    return "a tensor map of padded elements needs a box that is 128 wide, and rows that are a multiple of that";
  const bool is_swizzle_known = map.swizzle_span == TensorMap::SwizzleSpan::none || map.swizzle().span == 128;
  return is_swizzle_known && !map.is_interleaved()
             ? nullptr
             : "a tensor map of padded elements takes only a swizzle of 128 bytes, and no interleave";
}

TensorMap& map_at(const Operation& operation, const Warp& warp, unsigned lane, size_t source, ptx::Space space,
                  bool writes) {
  const SpaceAddress where{space, lane_address(operation, warp, source, space, lane)};
  return *reinterpret_cast<TensorMap*>(
      resolve(operation, warp, lane, where, sizeof(TensorMap), TensorMap::alignment, writes));
}

// A value that is too large for its field stays too large for the rules.
template <class Field>
void assign_field(Field& field, uint64_t value) {
  field = Field(std::min(value, (uint64_t{1} << 8 * sizeof(Field)) - 1));
}

void replace_field(TensorMap& map, ptx::Modifier field, size_t axis, uint64_t value) {
  using enum ptx::Modifier;
  switch (field) {
    case global_address: map.address = value; break;
    case global_dim: map.last_indices[axis] = uint32_t(value - 1); break;
    case global_stride:
      if (axis < map.strides.size()) map.strides[axis] = value;
      break;
    case rank_: return assign_field(map.last_axis, value);
    case box_dim: return assign_field(map.box[axis], value);
    case element_stride: return assign_field(map.steps[axis], value);
    case elemtype: return assign_field(map.element, value);
    case interleave_layout: return assign_field(map.interleave, value);
    case swizzle_mode: return assign_field(map.swizzle_span, value);
    case swizzle_atomicity: return assign_field(map.swizzle_unit, value);
    default: return assign_field(map.fills_with_nan, value);
  }
}

struct Replacement {
  ptx::Modifier field;
  uint8_t axis;
};

// Sources: [map], for some fields the axis, and the value.
template <class T>
void replace_in_map(const Operation& operation, Warp& warp, Mask active) {
  const auto [field, axis] = options_of<Replacement>(operation);
  const auto& values = operation.source<T>(warp, operation.instruction->sources.size() - 1);
  for_each_lane(active, [&](unsigned lane) {
    replace_field(map_at(operation, warp, lane, 0, operation.instruction->space(), true), field, axis, values[lane]);
  });
}

void copy_map(const Operation& operation, Warp& warp, Mask active) {
  const unsigned lane = first_lane(active);
  map_at(operation, warp, lane, 0, ptx::Space::global, true) =
      map_at(operation, warp, lane, 1, ptx::Space::shared, false);
}

Access map_access(uint8_t source, ptx::Space space, bool writes, Footprint footprint) {
  return {.address = source,
          .space = space,
          .data = Access::Data::other,
          .reads = !writes,
          .writes = writes,
          .size = 16,
          .element_size = TensorMap::alignment,
          .footprint = footprint};
}

template <size_t Source, bool OnceForWarp>
void list_map(const Operation& operation, const Warp& warp, Mask active, StretchVisitor visit) {
  const ptx::Space space = Source == 0 ? operation.instruction->space() : ptx::Space::shared;
  for_each_lane(OnceForWarp ? lane_bit(first_lane(active)) : active, [&](unsigned lane) {
    visit({lane, to_generic({space, lane_address(operation, warp, Source, space, lane)}, warp.grid()),
           sizeof(TensorMap)});
  });
}

Choice define_replacement(Form& form) {
  using enum ptx::Modifier;
  const auto with_axis = form.take_one_of({box_dim, global_dim, global_stride, element_stride});
  const auto field = with_axis ? with_axis
                               : form.take_one_of({global_address, rank_, elemtype, interleave_layout, swizzle_mode,
                                                   swizzle_atomicity, fill_mode});
  const std::vector<ptx::Operand>& sources = form.instruction().sources;
  if (!field || !form.take(tile) || !form.take(b1024) || sources.size() < 2) return std::nullopt;
  if (with_axis && (!sources[1].is_immediate() || uint64_t(sources[1].value) >= TensorMap::max_rank))
    return std::nullopt;
  const ptx::Space space = form.instruction().space();
  const bool is_wide = field == global_address || field == global_stride;
  Definition definition{is_wide ? replace_in_map<uint64_t> : replace_in_map<uint32_t>,
                        {},
                        {address_storage(space)},
                        pack_options(Replacement{*field, uint8_t(with_axis ? sources[1].value : 0)})};
  if (with_axis) definition.sources.push_back(ptx::Storage::word);
  definition.sources.push_back(is_wide ? ptx::Storage::double_word : ptx::Storage::word);
  definition.description = {.unit = Unit::memory, .accesses = {map_access(0, space, true, list_map<0, false>)}};
  return definition;
}

}  // namespace

unsigned TensorMap::element_bits() const {
  constexpr std::array<uint8_t, 16> bits{8, 16, 32, 32, 64, 64, 16, 32, 32, 64, 16, 32, 32, 4, 4, 6};
  return bits[size_t(element)];
}

Swizzle TensorMap::swizzle() const {
  const bool has_choice = swizzle_span == SwizzleSpan::of_128_bytes;
  return {16U << unsigned(swizzle_span), has_choice ? std::array{16U, 32U, 32U, 64U}[size_t(swizzle_unit)] : 16};
}

const char* TensorMap::broken_rule() const {
  const bool has_known_values = element <= Element::b6_padded && interleave <= Interleave::by_32_bytes &&
                                swizzle_span <= SwizzleSpan::of_128_bytes && swizzle_unit <= SwizzleUnit::of_64_bytes &&
                                mode <= Mode::im2col && fills_with_nan <= 1 && zeros == decltype(zeros){};
  if (!has_known_values) return "these 128 bytes are no tensor map";
  if (rank() > max_rank || (rank() < 3 && (is_interleaved() || mode == Mode::im2col)))
    return "a tensor map must have 1 to 5 dimensions, and at least 3 for im2col or an interleave";
  const unsigned unit = interleave == Interleave::by_32_bytes || is_padded() ? 32 : 16;
  if (address % unit != 0 || address >> 57 != 0)
    return "a tensor's address must be aligned to 16 bytes, or to 32 for padded elements or an interleave of 32";
  if (!holds_for_first(strides, last_axis, [&](uint64_t stride) { return stride % unit == 0 && stride >> 40 == 0; }))
    return "a tensor's strides must be below 2^40, and multiples of 16 bytes, or of 32 for padded elements or an "
           "interleave of 32";
  if (!holds_for_first(steps, rank(), [](unsigned step) { return step - 1 < 8; }))
    return "a tensor map's element strides must be 1 to 8";
  if (mode == Mode::im2col) {
    if (const char* rule = broken_rule_of_im2col(*this)) return rule;
  } else if (!holds_for_first(box, rank(), [](unsigned side) { return side - 1 < 256; })) {
    return "each side of a tensor map's box must be 1 to 256";
  }
  if (box[0] * element_bits() % 128 != 0) return "the rows of a tensor map's box must be a multiple of 16 bytes";
  if (!is_interleaved() && swizzle_span != SwizzleSpan::none && box[0] * element_bits() > 8 * swizzle().span)
    return "the rows of a tensor map's box must be no longer than its swizzle";
  if (fills_with_nan != 0 && (element < Element::f16 || element >= Element::b4))
    return "only a tensor map of a floating-point type can fill with NaNs";
  return element >= Element::b4 ? broken_rule_of_narrow_elements(*this) : nullptr;
}

Choice define_tensor_map(Form& form) {
  using enum ptx::Modifier;
  if (form.take(replace)) return define_replacement(form);
  if (!form.take(cp_fenceproxy) || !form.take(tensormap_generic) || form.instruction().space() != ptx::Space::global)
    return std::nullopt;
  form.ignore({sync, aligned});
  return Definition{.run = copy_map,
                    .sources = {ptx::Storage::double_word, ptx::Storage::word, ptx::Storage::word},
                    .convergence = Convergence::whole_warp,
                    .description = {.unit = Unit::memory,
                                    .is_collective = true,
                                    .accesses = {map_access(1, ptx::Space::shared, false, list_map<1, true>),
                                                 map_access(0, ptx::Space::global, true, list_map<0, true>)},
                                    .fence = take_ordering(form, {.proxy = Proxy::tensor_map})}};
}

}  // namespace drywarp::isa
