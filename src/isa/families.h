// The families of instructions, one a file. Each gives nothing for a form that it does not support.
#pragma once

#include "isa/form.h"

namespace drywarp::isa {

using Choice = std::optional<Definition>;

Choice define_address_conversion(Form& form);
Choice define_approximate(Form& form);
Choice define_async_copy(Form& form);
Choice define_async_store(Form& form);
Choice define_atomic(Form& form);
Choice define_bits(Form& form);
Choice define_bulk_copy(Form& form);
Choice define_bulk_store(Form& form);
Choice define_carry(Form& form);
Choice define_collective(Form& form);
Choice define_comparison(Form& form);
Choice define_control(Form& form);
Choice define_conversion(Form& form);
Choice define_floating(Form& form);
Choice define_grid_dependency(Form& form);
Choice define_half(Form& form);
Choice define_hint(Form& form);
Choice define_image_query(Form& form);
Choice define_integer(Form& form);
Choice define_launch_control(Form& form);
Choice define_load_store(Form& form);
Choice define_matrix(Form& form);
Choice define_matrix_product(Form& form);
Choice define_mbarrier(Form& form);
Choice define_move(Form& form);
Choice define_multimem(Form& form);
Choice define_ordering(Form& form);
Choice define_packed_conversion(Form& form);
Choice define_special(Form& form);
Choice define_surface(Form& form);
Choice define_tensor_copy(Form& form);
Choice define_tensor_map(Form& form);
Choice define_tensor_memory(Form& form);
Choice define_tensor_memory_product(Form& form);
Choice define_texture(Form& form);
Choice define_video(Form& form);
Choice define_warpgroup_product(Form& form);

// Takes the modifiers that change these defaults.
Ordering take_ordering(Form& form, Ordering ordering = {});

inline unsigned take_vector_size(Form& form) {
  return form.take(ptx::Modifier::v2) ? 2 : form.take(ptx::Modifier::v4) ? 4 : form.take(ptx::Modifier::v8) ? 8 : 1;
}

constexpr ptx::Storage address_storage(ptx::Space space) {
  return ptx::is_window(space) ? ptx::Storage::word : ptx::Storage::double_word;
}

}  // namespace drywarp::isa
