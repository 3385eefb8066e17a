// txq, suq and istypep. Of objects, a card's driver allows only the queries of sizes.
#include "isa/texture/image.h"
#include "isa/types.h"

namespace drywarp::isa {
namespace {

struct SizeQuery {
  uint8_t axis = 0;
  bool has_level = false;
};

// Layers count along the first axis that their images lack. To a surface, the faces of cubes are layers.
Dim3 size_as_queried(Image::Shape shape, Dim3 size, bool is_surface) {
  switch (shape) {
    case Image::Shape::memory: return {size.x, 0, 0};
    case Image::Shape::line: return {size.x, is_surface ? 0U : 1U, 0};
    case Image::Shape::plane: return {size.x, size.y, 0};
    case Image::Shape::layered_lines: return {size.x, size.z, 0};
    case Image::Shape::cube: return {size.x, size.y, is_surface ? size.z : 0};
    case Image::Shape::layered_cubes: return {size.x, size.y, is_surface ? size.z : size.z / 6};
    default: return size;
  }
}

void query_size(const Operation& operation, Warp& warp, Mask active) {
  const auto query = options_of<SizeQuery>(operation);
  for_each_lane(active, [&](unsigned lane) {
    const Image& image = Image::find(operation, warp, lane);
    const uint32_t level = query.has_level ? operation.source<uint32_t>(warp, 1)[lane] : 0;
    const bool exists = level < std::min<unsigned>(image.level_count, Image::max_levels);
    operation.result<uint32_t>(warp, 0)[lane] =
        exists ? size_as_queried(image.shape, image.levels[level].size,
                                 operation.instruction->opcode == ptx::Opcode::suq)[query.axis]
               : 0;
  });
}

// An object is none.
bool is_reference(uint64_t /*handle*/) { return false; }

Choice define_size_query(Form& form) {
  using enum ptx::Modifier;
  const auto which = form.take_one_of({width, height, depth});
  if (!which) return std::nullopt;
  const SizeQuery query{uint8_t(which == width    ? 0
                                : which == height ? 1
                                                  : 2),
                        form.opcode() == ptx::Opcode::txq && form.take(level)};
  Definition definition{query_size, {ptx::Storage::word}, {ptx::Storage::double_word}, pack_options(query)};
  if (query.has_level) definition.sources.push_back(ptx::Storage::word);
  return definition;
}

}  // namespace

Choice define_image_query(Form& form) {
  using enum ptx::Modifier;
  const bool asks_type = form.opcode() == ptx::Opcode::istypep && form.take_one_of({texref, samplerref, surfref});
  Choice definition = asks_type ? lanewise<is_reference>() : define_size_query(form);
  if (definition) definition->description.unit = Unit::special;
  return definition;
}

}  // namespace drywarp::isa
