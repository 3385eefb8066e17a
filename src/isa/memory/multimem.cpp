// multimem, for cards without multicast objects, as all of ours are. On an ordinary address a card carries out a store
// or a reduction as it would a plain one, and faults at a load.
#include "isa/memory/address.h"
#include "isa/types.h"

namespace drywarp::isa {
namespace {

void refuse_ordinary_address(const Operation& operation, Warp& warp, Mask active) {
  const unsigned lane = first_lane(active);
  raise({FaultKind::illegal_address, &operation, lane, lane_address(operation, warp, 0, ptx::Space::global, lane)});
}

Choice define_reducing_load(Form& form) {
  using enum ptx::Modifier;
  if (!form.take_one_of({add, min, max, and_, or_, xor_})) return std::nullopt;
  form.ignore({acc_f16, acc_f32});
  take_ordering(form);
  return Definition{.run = refuse_ordinary_address,
                    .results = std::vector(take_vector_size(form), ptx::storage_of(form.type())),
                    .sources = {ptx::Storage::double_word},
                    .description = {.unit = Unit::none}};
}

}  // namespace

// The parser has made plain instructions of the others.
Choice define_multimem(Form& form) {
  return form.take(ptx::Modifier::ld_reduce) ? define_reducing_load(form) : std::nullopt;
}

}  // namespace drywarp::isa
