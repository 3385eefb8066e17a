// tex and tld4: from coordinates to texels and their weights.
#include "isa/arithmetic/small_float.h"
#include "isa/texture/fetch.h"

namespace drywarp::isa {
namespace {

using namespace texture;
using ptx::Modifier;
using ptx::Storage;
using ptx::Type;

using Point = std::array<float, 3>;

int64_t floor_to_integer(double value) {
  const double bounded = std::isnan(value) ? 0 : std::clamp(value, -0x1p61, 0x1p61);
  const auto truncated = int64_t(bounded);
  return truncated - (double(truncated) > bounded ? 1 : 0);
}

// The two texels on one axis that a point lies between, and the weight of the second.
struct Neighbours {
  std::array<int64_t, 2> indices{};
  uint32_t fraction = 0;
};

// One lane's lookup. With a visitor it only tells that of the texels, and reads none.
class Lookup {
 public:
  Lookup(const Operation& operation, const Warp& warp, unsigned lane, const Image& image,
         const StretchVisitor* visitor = nullptr)
      : operation_(operation),
        warp_(warp),
        lane_(lane),
        image_(image),
        visitor_(visitor),
        fetch_(options_of<Fetch>(operation)) {
    const uint32_t faces = fetch_.cube ? 6 : 1;
    if (fetch_.layered) slice_ = std::min(word(1) & 0xffff, std::max(image.levels[0].size.z / faces, 1U) - 1) * faces;
    for (unsigned axis = 0; axis < fetch_.coordinates; ++axis) point_[axis] = number(1 + fetch_.layered + axis);
    if (fetch_.cube) project_onto_face();
  }

  Texel run() {
    if (fetch_.integer_coordinates) return decode_texel(image_, read_by_index());
    if (fetch_.gathered_channel) return gather(*fetch_.gathered_channel);
    const Sampler& sampler = image_.sampler;
    const uint32_t level = choose_level();
    if (!sampler.filters_texels && !sampler.filters_levels) {
      const Level& nearest = image_.levels[(level + whole_weight / 2) / whole_weight];
      return decode_texel(image_, read(nearest, locate(nearest, 0, false).indices[0],
                                       locate(nearest, 1, false).indices[0], locate(nearest, 2, false).indices[0]));
    }
    const uint32_t upper = sampler.filters_levels ? level % whole_weight : level % whole_weight / 128 * whole_weight;
    if (upper < whole_weight) add_level(image_.levels[level / whole_weight], whole_weight - upper);
    if (upper > 0) add_level(image_.levels[level / whole_weight + 1], upper);
    return blend_texels(image_, std::span(quads_).first(quad_count_));
  }

 private:
  uint32_t word(size_t source) const { return operation_.source<uint32_t>(warp_, source)[lane_]; }
  float number(size_t source) const { return from_stored<float>(word(source)); }

  // In texels. A card keeps four bits, or six for tld4. In one dimension the next four move y, unless it reads linear
  // memory, which has no offsets.
  int64_t offset(unsigned axis) const {
    if (fetch_.offset_source == 0 || image_.shape == Image::Shape::memory) return 0;
    if (axis >= fetch_.coordinates) return int32_t(word(fetch_.offset_source) << 24) >> 28;
    const unsigned unused = fetch_.gathered_channel ? 26 : 28;
    return int32_t(word(fetch_.offset_source + axis) << unused) >> unused;
  }

  // Faces are in the order +x, -x, +y, -y, +z, -z.
  void project_onto_face() {
    const auto [x, y, z] = point_;
    const unsigned axis = std::abs(z) >= std::max(std::abs(x), std::abs(y)) ? 2 : std::abs(y) >= std::abs(x) ? 1 : 0;
    const float major = point_[axis];
    const float sign = std::copysign(1.0F, major), scale = 0.5F / std::abs(major);
    const float s = axis == 0 ? -sign * z : axis == 1 ? x : sign * x;
    const float t = axis == 1 ? sign * z : -y;
    slice_ += 2 * axis + (sign < 0 ? 1 : 0);
    point_ = {s * scale + 0.5F, t * scale + 0.5F};
    major_axis_ = axis;
  }

  // In 256ths.
  uint32_t choose_level() const {
    const unsigned last = std::clamp<unsigned>(image_.level_count, 1, Image::max_levels) - 1;
    if (last == 0) return 0;
    const Sampler& sampler = image_.sampler;
    float level = fetch_.level == LevelSource::given ? number(Fetch::level_source) : 0;
    if (fetch_.level == LevelSource::gradients) level = std::log2(std::max(gradient_length(0), gradient_length(1)));
    const auto fixed = [](float value) { return floor_to_integer(std::trunc(value * whole_weight)); };
    const int64_t biased = std::max(fixed(level) + fixed(sampler.level_bias), fixed(sampler.least_level));
    return uint32_t(std::clamp<int64_t>(std::min(biased, fixed(sampler.greatest_level)), 0, last * whole_weight));
  }

  // In texels of the first level.
  float gradient_length(size_t which) const {
    const auto gradient = [&](unsigned axis) {
      return number(Fetch::level_source + which * Fetch::vector_size + axis);
    };
    const auto direction = [&](unsigned axis) { return number(1 + fetch_.layered + axis); };
    float squares = 0;
    for (unsigned axis = 0; axis < fetch_.coordinates; ++axis) {
      float change = gradient(axis);
      if (fetch_.cube)
        change =
            (change - gradient(major_axis_) * direction(axis) / direction(major_axis_)) / (2 * direction(major_axis_));
      change *= float(image_.levels[0].size[fetch_.cube ? 0 : axis]);
      squares += change * change;
    }
    return std::sqrt(squares);
  }

  // Without layers, a card treats one dimension as two with y = 0, so there a border always has half the weight.
  Neighbours locate(const Level& level, unsigned axis, bool between) const {
    if (axis == 2 && fetch_.axes() < 3) return {{slice_}};
    if (axis == 1 && fetch_.layered && fetch_.axes() == 1) return {};
    const int64_t size = level.size[axis];
    const bool normalized = image_.sampler.normalized_coordinates || fetch_.cube;
    const AddressMode mode = mode_of(image_.sampler, axis, normalized);
    double texels = flush(point_[axis]);
    if (normalized) {
      const double steps = coordinate_steps(size, fetch_.axes());
      texels = double(floor_to_integer(texels * steps)) / steps * double(size);
    }
    if (!between) return {{apply_mode(mode, floor_to_integer(texels) + offset(axis), size)}};
    int64_t fixed = floor_to_integer(texels * whole_weight + 0.5) - whole_weight / 2 + offset(axis) * whole_weight;
    const bool on_edge = fixed < 0 || fixed > (size - 1) * whole_weight;
    if (mode == AddressMode::clamp && on_edge) fixed &= ~int64_t{whole_weight - 1};
    return {{apply_mode(mode, fixed >> 8, size), apply_mode(mode, (fixed >> 8) + 1, size)},
            uint32_t(fixed) % whole_weight};
  }

  template <class Channel>
  static Texel widen(const std::byte* memory, unsigned channels) {
    Texel texel{};
    for (unsigned channel = 0; channel < channels; ++channel)
      texel[channel] = reinterpret_cast<const Channel*>(memory)[channel];
    return texel;
  }

  Texel read(const Level& level, int64_t x, int64_t y, int64_t z) const {
    if (x == outside || y == outside || z == outside) return image_.sampler.border;
    const TexelFormat format = image_.format;
    const SpaceAddress where{ptx::Space::global, level.row(y, z) + x * format.size()};
    if (visitor_ != nullptr) {
      (*visitor_)({lane_, where.address, uint32_t(format.size())});
      return {};
    }
    const std::byte* memory = resolve(operation_, warp_, lane_, where, format.size(), 1);
    const unsigned channels = std::min<unsigned>(format.channels, 4);
    if (format.channel_size == 4) return widen<uint32_t>(memory, channels);
    return format.channel_size == 2 ? widen<uint16_t>(memory, channels) : widen<uint8_t>(memory, channels);
  }

  // The address modes do not count: outside, a card clamps if a level is given, and otherwise reads zeros.
  Texel read_by_index() const {
    const bool has_level = fetch_.level == LevelSource::given;
    const unsigned last = std::clamp<unsigned>(image_.level_count, 1, Image::max_levels) - 1;
    const Level& level = image_.levels[has_level ? std::min(word(Fetch::level_source), last) : 0];
    std::array<int64_t, 3> indices{0, 0, slice_};
    for (unsigned axis = 0; axis < fetch_.axes(); ++axis) {
      indices[axis] = apply_mode(has_level ? AddressMode::clamp : AddressMode::border,
                                 int32_t(word(1 + fetch_.layered + axis)) + offset(axis), level.size[axis]);
      if (indices[axis] == outside) return {};
    }
    return read(level, indices[0], indices[1], indices[2]);
  }

  // Counterclockwise from the lower left.
  Texel gather(unsigned channel) const {
    const Level& level = image_.levels[0];
    const auto xs = locate(level, 0, true).indices, ys = locate(level, 1, true).indices;
    const auto at = [&](int x, int y) {
      const Quad alone{{{read(level, xs[x], ys[y], slice_), whole_weight}}};
      return (image_.format.reads_as_float() ? blend_texels(image_, {&alone, 1})
                                             : decode_texel(image_, alone[0].texel))[channel];
    };
    return {at(0, 1), at(1, 1), at(1, 0), at(0, 0)};
  }

  // A card divides a weight along z, then x, then y, and rounds at each step.
  void add_level(const Level& level, uint32_t weight) {
    const bool between = image_.sampler.filters_texels;
    const Neighbours x = locate(level, 0, between), y = locate(level, 1, between), z = locate(level, 2, between);
    const uint32_t far = weight - share(weight, whole_weight - z.fraction);
    for (size_t slice = 0; slice < 2; ++slice) {
      const uint32_t both = slice == 0 ? weight - far : far;
      if (both == 0) continue;
      const uint32_t right = share(both, x.fraction), left = both - right;
      const uint32_t first = share(left, whole_weight - y.fraction), last = share(right, y.fraction);
      const std::array weights{first, right - last, left - first, last};
      Quad& quad = quads_[quad_count_++];
      for (size_t corner = 0; corner < quad.size(); ++corner) {
        const bool touched = (corner % 2 == 0 || x.fraction > 0) && (corner / 2 == 0 || y.fraction > 0);
        quad[corner] = {touched ? read(level, x.indices[corner % 2], y.indices[corner / 2], z.indices[slice]) : Texel{},
                        weights[corner]};
      }
    }
  }

  const Operation& operation_;
  const Warp& warp_;
  unsigned lane_;
  const Image& image_;
  const StretchVisitor* visitor_;
  Fetch fetch_;
  Point point_{};
  uint32_t slice_ = 0;
  unsigned major_axis_ = 0;  // of a cube
  std::array<Quad, max_quads> quads_;
  size_t quad_count_ = 0;
};

void fetch_lane_by_lane(const Operation& operation, Warp& warp, Mask active) {
  const auto& handles = operation.source<uint64_t>(warp, 0);
  const auto fetch = options_of<Fetch>(operation);
  const Image* image = nullptr;
  uint64_t handle = 0;
  for_each_lane(active, [&](unsigned lane) {
    if (image == nullptr || handles[lane] != handle) image = &Image::find(operation, warp, lane);
    handle = handles[lane];
    Texel texel = Lookup(operation, warp, lane, *image).run();
    if (fetch.results != Results::words) {
      for (uint32_t& value : texel) value = f16_format.encode_nearest(from_stored<float>(value));
    }
    if (fetch.results == Results::pairs) texel = {pack_halves(texel[0], texel[1]), pack_halves(texel[2], texel[3])};
    for (size_t channel = 0; channel < fetch.result_count(); ++channel)
      operation.result<uint32_t>(warp, channel)[lane] = texel[channel];
  });
}

void list_texels(const Operation& operation, const Warp& warp, Mask active, StretchVisitor visit) {
  for_each_lane(
      active, [&](unsigned lane) { Lookup(operation, warp, lane, Image::find(operation, warp, lane), &visit).run(); });
}

template <unsigned VectorLanes>
void fetch_texels(const Operation& operation, Warp& warp, Mask active) {
  Mask left = active;
  if constexpr (VectorLanes != 0) left = fetch_by_vectors<VectorLanes>(operation, warp, active);
  if (left != 0) fetch_lane_by_lane(operation, warp, left);
  // There are no sparse textures.
  const auto fetch = options_of<Fetch>(operation);
  if (fetch.tells_residency) operation.set_predicate(warp, fetch.result_count(), active, all_lanes);
}

}  // namespace

Choice define_texture(Form& form) {
  using enum Modifier;
  const ptx::Instruction& instruction = form.instruction();
  const auto geometry = form.take_one_of({dim_1d, dim_2d, dim_3d, a1d, a2d, cube, acube});
  const Results results = form.type() == Type::f16x2 ? Results::pairs
                          : form.type() == Type::f16 ? Results::halves
                                                     : Results::words;
  if (!geometry || !form.take(results == Results::pairs ? v2 : v4) || instruction.types.size() != 2)
    return std::nullopt;
  if (results == Results::words && ptx::size_of(form.type()) != 4) return std::nullopt;
  Fetch fetch{.layered = geometry == a1d || geometry == a2d || geometry == acube,
              .cube = geometry == cube || geometry == acube,
              .integer_coordinates = instruction.types[1] != Type::f32,
              .results = results};
  fetch.tells_residency = instruction.results.size() > fetch.result_count();
  fetch.coordinates = geometry == dim_1d || geometry == a1d ? 1 : geometry == dim_2d || geometry == a2d ? 2 : 3;
  if (form.opcode() == ptx::Opcode::tld4) {
    const auto channel = form.take_one_of({r, g, b, a});
    fetch.gathered_channel = channel == r ? 0 : channel == g ? 1 : channel == b ? 2 : 3;
  }
  form.take(base);
  size_t sources = Fetch::level_source;
  if (form.take(level)) {
    fetch.level = LevelSource::given;
    ++sources;
  } else if (!fetch.integer_coordinates && form.take(grad)) {
    fetch.level = LevelSource::gradients;
    sources += 2 * Fetch::vector_size;
  }
  if (!fetch.cube && instruction.sources.size() >= sources + Fetch::vector_size) {
    fetch.offset_source = uint8_t(sources);
    sources += Fetch::vector_size;
  }
  if (instruction.sources.size() > sources) ++sources;
  const unsigned lanes = vector_lanes_in_use();
  const Handler run = lanes == 16 ? fetch_texels<16> : lanes == 8 ? fetch_texels<8> : fetch_texels<0>;
  Definition definition{run, std::vector(fetch.result_count(), Storage::word), std::vector(sources, Storage::word),
                        pack_options(fetch)};
  definition.sources[0] = Storage::double_word;
  if (fetch.tells_residency) definition.results.push_back(Storage::predicate);
  definition.description = {.unit = Unit::memory,
                            .accesses = {{.space = ptx::Space::global,
                                          .data = Access::Data::other,
                                          .reads = true,
                                          .ordering = {.proxy = Proxy::texture},
                                          .size = sizeof(uint32_t),
                                          .element_size = 1,
                                          .footprint = list_texels}}};
  return definition;
}

}  // namespace drywarp::isa
