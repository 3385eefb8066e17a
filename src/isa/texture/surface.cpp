// suld.b and sust.b, which move the bytes of an array, and the queries txq and suq.
#include "isa/texture/image.h"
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

  size_t first_value() const { return 1 + std::bit_ceil(size_t{coordinates} + layered); }
};

// Nothing for a place outside that the instruction ignores. x is in bytes.
std::optional<Stretch> locate_place(const Operation& operation, const Warp& warp, unsigned lane, SurfaceForm access) {
  const Image& image = Image::find(operation, warp, lane);
  const Level& level = image.levels[0];
  const int64_t size = access.elements * access.element_size;
  std::array<int64_t, 3> at{};
  if (access.layered) at[2] = operation.source<uint32_t>(warp, 1)[lane] & 0xffff;
  for (unsigned axis = 0; axis < access.coordinates; ++axis) {
    at[axis] = int32_t(operation.source<uint32_t>(warp, 1 + access.layered + axis)[lane]);
  }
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

std::byte* find_place(const Operation& operation, const Warp& warp, unsigned lane, SurfaceForm access) {
  const auto place = locate_place(operation, warp, lane, access);
  return place ? resolve(operation, warp, lane, {ptx::Space::global, place->address}, place->size, 1) : nullptr;
}

void list_places(const Operation& operation, const Warp& warp, Mask active, StretchVisitor visit) {
  for_each_lane(active, [&](unsigned lane) {
    if (const auto place = locate_place(operation, warp, lane, options_of<SurfaceForm>(operation))) visit(*place);
  });
}

template <class T>
void load_bytes(const Operation& operation, Warp& warp, Mask active) {
  const auto access = options_of<SurfaceForm>(operation);
  for_each_lane(active, [&](unsigned lane) {
    const auto* place = reinterpret_cast<const T*>(find_place(operation, warp, lane, access));
    for (size_t index = 0; index < access.elements; ++index)
      operation.result<T>(warp, index)[lane] = place != nullptr ? place[index] : 0;
  });
}

template <class T>
void store_bytes(const Operation& operation, Warp& warp, Mask active) {
  const auto access = options_of<SurfaceForm>(operation);
  for_each_lane(active, [&](unsigned lane) {
    auto* place = reinterpret_cast<T*>(find_place(operation, warp, lane, access));
    for (size_t index = 0; place != nullptr && index < access.elements; ++index) {
      place[index] = T(operation.source<T>(warp, access.first_value() + index)[lane]);
    }
  });
}

// The options are the axis.
void query_size(const Operation& operation, Warp& warp, Mask active) {
  for_each_lane(active, [&](unsigned lane) {
    operation.result<uint32_t>(warp, 0)[lane] = Image::find(operation, warp, lane).levels[0].size[operation.options];
  });
}

}  // namespace

Choice define_image_query(Form& form) {
  const auto query = form.take_one_of({Modifier::width, Modifier::height, Modifier::depth});
  if (!query) return std::nullopt;
  const uint64_t axis = query == Modifier::width ? 0 : query == Modifier::height ? 1 : 2;
  Definition definition{query_size, {Storage::word}, {Storage::double_word}, axis};
  definition.description.unit = Unit::special;
  return definition;
}

Choice define_surface(Form& form) {
  using enum Modifier;
  const auto geometry = form.take_one_of({dim_1d, dim_2d, dim_3d, a1d, a2d});
  const auto boundary = form.take_one_of({trap, clamp, zero});
  if (!geometry || !boundary || !form.take(b)) return std::nullopt;
  form.ignore({ca, cg, cs, cv, wb, wt});
  const SurfaceForm access{*boundary,
                           uint8_t(geometry == dim_3d                      ? 3
                                   : geometry == dim_2d || geometry == a2d ? 2
                                                                           : 1),
                           geometry == a1d || geometry == a2d, uint8_t(take_vector_size(form)),
                           uint8_t(ptx::size_of(form.type()))};
  const bool stores = form.opcode() == ptx::Opcode::sust;
  return by_type(List<uint8_t, uint16_t, uint32_t, uint64_t>{}, form.type(), [&]<class T> {
    Definition definition{stores ? store_bytes<T> : load_bytes<T>,
                          {},
                          std::vector(access.first_value(), Storage::word),
                          pack_options(access)};
    definition.sources[0] = Storage::double_word;
    auto& values = stores ? definition.sources : definition.results;
    values.insert(values.end(), access.elements, storage_for<T>);
    definition.description = {.unit = Unit::memory,
                              .accesses = {{.space = ptx::Space::global,
                                            .data = Access::Data::other,
                                            .reads = !stores,
                                            .writes = stores,
                                            .size = uint32_t{access.elements} * access.element_size,
                                            .element_size = 1,
                                            .footprint = list_places}}};
    return definition;
  });
}

}  // namespace drywarp::isa
