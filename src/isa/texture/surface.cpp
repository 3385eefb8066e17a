// suld, sust and sured, which use the memory of an array.
#include <atomic>

#include "isa/texture/texel.h"
#include "isa/types.h"

namespace drywarp::isa {
namespace {

using ptx::Modifier;
using ptx::Storage;

// The sources are [surface], the layer, the coordinates padded to a vector, and then what is stored.
struct SurfaceForm {
  Modifier boundary = Modifier::trap;
  uint8_t coordinates = 1;
  bool layered = false;
  uint8_t elements = 1;
  uint8_t element_size = 1;
  enum class Step : uint8_t { byte, element, texel } step = Step::byte;  // of x

  size_t first_value() const { return 1 + std::bit_ceil(size_t{coordinates} + layered); }
};

// Nothing for a place outside that the instruction ignores.
std::optional<Stretch> locate_place(const Operation& operation, const Warp& warp, unsigned lane, SurfaceForm access) {
  const Image& image = Image::find(operation, warp, lane);
  const Level& level = image.levels[0];
  const auto size = int64_t(access.step == SurfaceForm::Step::texel ? image.format.size()
                                                                    : size_t{access.elements} * access.element_size);
  if (size == 0) raise({FaultKind::illegal_address, &operation, lane, level.address});
  std::array<int64_t, 3> at{};
  if (access.layered) at[2] = operation.source<uint32_t>(warp, 1)[lane] & 0xffff;
  for (unsigned axis = 0; axis < access.coordinates; ++axis) {
    at[axis] = int32_t(operation.source<uint32_t>(warp, 1 + access.layered + axis)[lane]);
  }
  if (access.step != SurfaceForm::Step::byte) at[0] *= size;
  if (at[0] % size != 0) raise({FaultKind::misaligned_address, &operation, lane, uint64_t(at[0])});

  const std::array<int64_t, 3> last{(int64_t(level.size.x * image.format.size()) / size - 1) * size,
                                    int64_t{level.size.y} - 1, int64_t{level.size.z} - 1};
  for (size_t axis = 0; axis < at.size(); ++axis) {
    if (at[axis] >= 0 && at[axis] <= last[axis]) continue;
    if (access.boundary == Modifier::trap)
      raise({FaultKind::illegal_address, &operation, lane, level.row(at[1], at[2]) + at[0]});
    if (access.boundary == Modifier::zero || last[axis] < 0) return std::nullopt;
    at[axis] = at[axis] < 0 ? 0 : last[axis];
  }
  return Stretch{lane, level.row(at[1], at[2]) + at[0], uint32_t(size)};
}

[[gnu::noinline]] std::byte* find_place(const Operation& operation, const Warp& warp, unsigned lane,
                                        SurfaceForm access) {
  const auto place = locate_place(operation, warp, lane, access);
  return place ? resolve(operation, warp, lane, {ptx::Space::global, place->address}, place->size, 1) : nullptr;
}

// Finds at once the places of all the lanes that are within one surface, where x counts bytes.
class Places {
 public:
  Places(const Operation& operation, const Warp& warp, Mask active)
      : operation_(operation), warp_(warp), access_(options_of<SurfaceForm>(operation)) {
    const Image& image = Image::find(operation, warp, first_lane(active));
    const Level level = image.levels[0];
    const size_t texel_size = image.format.size();
    start_ = level.host_memory(warp.grid(), texel_size);
    if (start_ == nullptr || !Image::is_same_in(operation, warp, active)) return;
    static constexpr Lanes<uint32_t> zeros{};
    const auto coordinates = [&](unsigned axis) -> const Lanes<uint32_t>& {
      return axis < access_.coordinates ? operation.source<uint32_t>(warp, 1 + access_.layered + axis) : zeros;
    };
    const auto &xs = coordinates(0), &ys = coordinates(1),
               &zs = access_.layered ? operation.source<uint32_t>(warp, 1) : coordinates(2);
    const uint32_t size = uint32_t{access_.elements} * access_.element_size,
                   width = uint32_t(level.size.x * texel_size) & -size;
    const auto pitch = uint32_t(level.pitch);
    const Mask outside = lanes_where([&](unsigned lane) {
      return (uint32_t{xs[lane] >= width} | uint32_t{ys[lane] >= level.size.y} | uint32_t{zs[lane] >= level.size.z} |
              (xs[lane] & (size - 1))) != 0;
    });
    Lanes<uint32_t> offsets;
    for (unsigned lane = 0; lane < warp_size; ++lane)
      offsets[lane] = (zs[lane] * level.size.y + ys[lane]) * pitch + xs[lane];
    offsets_ = offsets;
    inside_ = active & ~outside;
  }

  // That of the first lane, if all 32 are inside and each comes right after the one before. Else null.
  std::byte* run(size_t size) const {
    return inside_ == all_lanes && steps_by(offsets_, size) ? start_ + offsets_[0] : nullptr;
  }

  std::byte* of(unsigned lane) const {
    return (inside_ & lane_bit(lane)) != 0 ? start_ + offsets_[lane] : find_place(operation_, warp_, lane, access_);
  }

 private:
  const Operation& operation_;
  const Warp& warp_;
  SurfaceForm access_;
  std::byte* start_ = nullptr;
  Mask inside_ = 0;
  Lanes<uint32_t> offsets_;
};

void list_places(const Operation& operation, const Warp& warp, Mask active, StretchVisitor visit) {
  for_each_lane(active, [&](unsigned lane) {
    if (const auto place = locate_place(operation, warp, lane, options_of<SurfaceForm>(operation))) visit(*place);
  });
}

template <class T>
void load_bytes(const Operation& operation, Warp& warp, Mask active) {
  const auto access = options_of<SurfaceForm>(operation);
  const Places places(operation, warp, active);
  if (const std::byte* run = sizeof(T) >= 4 && access.elements == 1 ? places.run(sizeof(T)) : nullptr) {
    std::memcpy(operation.result<T>(warp, 0).data(), run, warp_size * sizeof(T));
    return;
  }
  for_each_lane(active, [&](unsigned lane) {
    const auto* place = reinterpret_cast<const T*>(places.of(lane));
    for (size_t index = 0; index < access.elements; ++index)
      operation.result<T>(warp, index)[lane] = place != nullptr ? place[index] : 0;
  });
}

template <class T>
void store_bytes(const Operation& operation, Warp& warp, Mask active) {
  const auto access = options_of<SurfaceForm>(operation);
  const Places places(operation, warp, active);
  for_each_lane(active, [&](unsigned lane) {
    auto* place = reinterpret_cast<T*>(places.of(lane));
    for (size_t index = 0; place != nullptr && index < access.elements; ++index) {
      place[index] = T(operation.source<T>(warp, access.first_value() + index)[lane]);
    }
  });
}

// Channels without a source are 0.
void store_texels(const Operation& operation, Warp& warp, Mask active) {
  const auto access = options_of<SurfaceForm>(operation);
  for_each_lane(active, [&](unsigned lane) {
    const TexelFormat format = Image::find(operation, warp, lane).format;
    const auto place = locate_place(operation, warp, lane, access);
    if (!place) return;
    std::array<std::byte, sizeof(Texel)> bytes{};
    const size_t channel_size = std::min<size_t>(format.channel_size, sizeof(uint32_t));
    for (size_t channel = 0; channel < access.elements; ++channel) {
      const uint32_t bits =
          encode_channel(format, operation.source<uint32_t>(warp, access.first_value() + channel)[lane]);
      std::memcpy(&bytes[channel * channel_size], &bits, channel_size);
    }
    const size_t size = std::min<size_t>(place->size, bytes.size());
    std::memcpy(resolve(operation, warp, lane, {ptx::Space::global, place->address}, size, 1, true), bytes.data(),
                size);
  });
}

template <class T>
T reduce_value(const ptx::Instruction& instruction, T old, T value, bool is_signed) {
  if (instruction.has(Modifier::add)) return old + value;
  if (instruction.has(Modifier::and_)) return old & value;
  if (instruction.has(Modifier::or_)) return old | value;
  const bool is_less = is_signed ? std::make_signed_t<T>(value) < std::make_signed_t<T>(old) : value < old;
  return is_less == instruction.has(Modifier::min) ? value : old;
}

template <class T>
void reduce_into(const Operation& operation, Warp& warp, Mask active) {
  const auto access = options_of<SurfaceForm>(operation);
  const ptx::Instruction& instruction = *operation.instruction;
  for_each_lane(active, [&](unsigned lane) {
    const auto place = locate_place(operation, warp, lane, access);
    if (!place) return;
    const std::atomic_ref target(*reinterpret_cast<T*>(
        resolve(operation, warp, lane, {ptx::Space::global, place->address}, sizeof(T), sizeof(T), true)));
    const bool is_signed = access.step == SurfaceForm::Step::byte
                               ? ptx::is_signed(instruction.type())
                               : Image::find(operation, warp, lane).format.kind == TexelFormat::Kind::signed_integer;
    const T value = operation.source<T>(warp, access.first_value())[lane];
    for (T old = target.load(); !target.compare_exchange_weak(old, reduce_value(instruction, old, value, is_signed));) {
    }
  });
}

template <class T>
Handler choose_surface_handler(Form& form, SurfaceForm access) {
  using enum Modifier;
  if (form.opcode() == ptx::Opcode::sured) {
    if constexpr (sizeof(T) >= 4) {
      if (access.elements == 1 && form.take_one_of({add, min, max, and_, or_})) return reduce_into<T>;
    }
    return nullptr;
  }
  const bool stores = form.opcode() == ptx::Opcode::sust;
  if (access.step == SurfaceForm::Step::byte) return stores ? fastest<store_bytes<T>>() : fastest<load_bytes<T>>();
  return stores && sizeof(T) == 4 && access.elements <= 4 ? store_texels : nullptr;
}

}  // namespace

Choice define_surface(Form& form) {
  using enum Modifier;
  const auto geometry = form.take_one_of({dim_1d, dim_2d, dim_3d, a1d, a2d});
  const auto boundary = form.take_one_of({trap, clamp, zero});
  const auto addressing = form.take_one_of({b, p});
  if (!geometry || !boundary || !addressing) return std::nullopt;
  const bool reduces = form.opcode() == ptx::Opcode::sured, stores = form.opcode() != ptx::Opcode::suld;
  using Step = SurfaceForm::Step;
  form.ignore({ca, cg, cs, cv, wb, wt});
  const SurfaceForm access{*boundary,
                           uint8_t(geometry == dim_3d                      ? 3
                                   : geometry == dim_2d || geometry == a2d ? 2
                                                                           : 1),
                           geometry == a1d || geometry == a2d,
                           uint8_t(take_vector_size(form)),
                           uint8_t(ptx::size_of(form.type())),
                           addressing == b ? Step::byte
                           : reduces       ? Step::element
                                           : Step::texel};
  const ptx::Type bits =
      ptx::is_signed(form.type()) ? (access.element_size == 4 ? ptx::Type::b32 : ptx::Type::b64) : form.type();
  return by_type(List<uint8_t, uint16_t, uint32_t, uint64_t>{}, bits, [&]<class T>() -> Choice {
    Definition definition{choose_surface_handler<T>(form, access),
                          {},
                          std::vector(access.first_value(), Storage::word),
                          pack_options(access)};
    if (definition.run == nullptr) return std::nullopt;
    definition.sources[0] = Storage::double_word;
    auto& values = stores ? definition.sources : definition.results;
    values.insert(values.end(), access.elements, storage_for<T>);
    definition.description = {.unit = Unit::memory,
                              .accesses = {{.space = ptx::Space::global,
                                            .data = Access::Data::other,
                                            .reads = !stores || reduces,
                                            .writes = stores,
                                            .update = reduces ? Access::Update::combine : Access::Update::none,
                                            .ordering = reduces ? Ordering{Order::relaxed, Scope::device} : Ordering{},
                                            .size = uint32_t{access.elements} * access.element_size,
                                            .element_size = 1,
                                            .footprint = list_places}}};
    return definition;
  });
}

}  // namespace drywarp::isa
