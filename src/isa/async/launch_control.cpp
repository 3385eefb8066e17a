// clusterlaunchcontrol, with which a cluster takes over the work of one that has not started.
#include "isa/async/in_flight.h"
#include "isa/async/mbarrier.h"
#include "isa/families.h"
#include "isa/lanewise.h"

namespace drywarp::isa {
namespace {

// PTX leaves it opaque: the three coordinates of the first block, and whether there is one.
using CancelResponse = std::array<uint32_t, 4>;

// Sources: [response], [mbarrier]. The options say whether all blocks of the cluster get the response.
template <size_t Index>
void list_response(const Operation& operation, const Warp& warp, Mask active, StretchVisitor visit) {
  const ptx::Space space = operation.instruction->space();
  const bool multicasts = operation.options != 0;
  for_each_lane(active, [&](unsigned lane) {
    const SpaceAddress where{space, lane_address(operation, warp, Index, space, lane)};
    for (unsigned rank = 0; rank < (multicasts ? warp.grid().cluster_size.volume() : 1); ++rank) {
      visit({lane, to_generic(multicasts ? in_block(where, rank) : where, warp.grid()),
             Index == 0 ? uint32_t{sizeof(CancelResponse)} : uint32_t{sizeof(Mbarrier)}});
    }
  });
}

void try_cancel(const Operation& operation, Warp& warp, Mask active) {
  for_each_lane(active, [&](unsigned lane) {
    const std::optional<Dim3> first = warp.grid().services->cancel_cluster();
    const auto response = first ? CancelResponse{first->x, first->y, first->z, 1} : CancelResponse{};
    list_response<0>(operation, warp, lane_bit(lane), [&](Stretch to) {
      std::memcpy(resolve(operation, warp, lane, {ptx::Space::generic, to.address}, to.size, to.size, true), &response,
                  to.size);
    });
    list_response<1>(operation, warp, lane_bit(lane), [&](Stretch barrier) {
      Mbarrier::find(operation, warp, lane, {ptx::Space::generic, barrier.address}).complete_bytes(sizeof response);
    });
  });
}

CancelResponse first_block(__uint128_t response) { return std::bit_cast<CancelResponse>(response); }
bool is_canceled(__uint128_t response) { return first_block(response)[3] != 0; }

template <size_t Axis>
uint32_t first_block_along(__uint128_t response) {
  return first_block(response)[Axis];
}

Choice define_cancel_query(Form& form) {
  using enum ptx::Modifier;
  if (form.take(ptx::Modifier::is_canceled)) return lanewise<isa::is_canceled>();
  if (form.take(get_first_ctaid_x)) return lanewise<first_block_along<0>>();
  if (form.take(get_first_ctaid_y)) return lanewise<first_block_along<1>>();
  if (form.take(get_first_ctaid_z)) return lanewise<first_block_along<2>>();
  return form.take(get_first_ctaid) && form.take(v4) ? Choice(lanewise<first_block>()) : std::nullopt;
}

}  // namespace

Choice define_launch_control(Form& form) {
  using ptx::Modifier;
  if (form.take(Modifier::query_cancel)) {
    Choice query = define_cancel_query(form);
    if (query) query->description = {.unit = Unit::arithmetic, .flow = Flow::own_lane, .repeat = Repeat::nothing};
    return query;
  }
  if (!form.take(Modifier::try_cancel) || !form.take(Modifier::async_) ||
      !form.take(Modifier::mbarrier_complete_tx_bytes))
    return std::nullopt;
  const ptx::Space space = form.instruction().space();
  const Access write{.space = space,
                     .data = Access::Data::other,
                     .writes = true,
                     .ordering = {.proxy = Proxy::async},
                     .size = sizeof(CancelResponse),
                     .element_size = sizeof(CancelResponse),
                     .footprint = list_response<0>};
  Access signal = signal_of(1, space, completion_signal);
  signal.footprint = list_response<1>;
  return issued_later({.run = try_cancel,
                       .sources = {address_storage(space), address_storage(space)},
                       .options = form.take(Modifier::multicast_cluster_all) ? 1U : 0U,
                       .description = {.accesses = {write, signal}}},
                      Completion::mbarrier);
}

}  // namespace drywarp::isa
