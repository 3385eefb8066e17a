// Converting and testing addresses: cvta, isspacep, mapa and getctarank.
#include "isa/memory/address.h"
#include "isa/types.h"

namespace drywarp::isa {
namespace {

using ptx::Opcode;
using ptx::Space;
using ptx::Storage;

constexpr uint32_t rank_bits = ~uint32_t{0} << cluster_rank_shift;

struct Window {
  uint64_t start = 0;
};

uint64_t same_address(uint64_t address) { return address; }
uint64_t from_window(Window window, uint64_t address) { return window.start | uint32_t(address); }

// A shared address keeps its block's rank, since libraries convert with .shared and access with .shared::cluster.
uint64_t to_window(uint64_t generic) { return uint32_t(generic); }

// For the conversions that depend on the grid or the block.
template <class Result, class Address, Result (*F)(const Operation&, const Warp&, Address)>
void map_addresses(const Operation& operation, Warp& warp, Mask active) {
  lifting::Output<Result> results(operation, warp, 0, nullptr);
  const auto& addresses = operation.source<Address>(warp, 0);
  for_each_lane(active, [&](unsigned lane) { results.set(lane, F(operation, warp, addresses[lane])); });
  results.finish(active);
}

template <class Result, class Address, Result (*F)(const Operation&, const Warp&, Address)>
Definition mapping(uint64_t options = 0) {
  return {map_addresses<Result, Address, F>, {storage_for<Result>}, {storage_for<Address>}, options};
}

uint64_t from_constant(const Operation& /*operation*/, const Warp& warp, uint64_t address) {
  return warp.grid().constant_base + address;
}

uint64_t to_constant(const Operation& /*operation*/, const Warp& warp, uint64_t generic) {
  return generic - warp.grid().constant_base;
}

bool is_in_space(const Operation& operation, const Warp& warp, uint64_t generic) {
  const auto [space, address] = classify(generic);
  switch (const auto asked = Space(operation.options)) {
    case Space::global: return space == Space::global || space == Space::param;
    case Space::constant: return generic - warp.grid().constant_base < warp.grid().constant_size;
    case Space::shared:
      return space == Space::shared_cluster && rank_of({space, address}, *warp.block) == warp.block->cluster_rank;
    default: return space == asked;
  }
}

template <class Address>
uint32_t owner_rank(const Operation& /*operation*/, const Warp& warp, Address address) {
  return rank_of({Space::shared_cluster, address}, *warp.block);
}

// A block's own memory keeps its plain address, so that it compares equal and stays valid as .shared.
template <class Address>
void map_to_rank(const Operation& operation, Warp& warp, Mask active) {
  const auto& addresses = operation.source<Address>(warp, 0);
  const auto& ranks = operation.source<uint32_t>(warp, 1);
  auto& results = operation.result<Address>(warp, 0);
  for_each_lane(active, [&](unsigned lane) {
    const bool is_plain = ranks[lane] == warp.block->cluster_rank && !warp.grid().has_ranked_addresses;
    const uint32_t owner = is_plain ? 0 : std::min(ranks[lane], 255 - first_owner) + first_owner;
    results[lane] = (addresses[lane] & ~Address{rank_bits}) | owner << cluster_rank_shift;
  });
}

Choice define_cvta(Form& form) {
  const Space space = form.instruction().space();
  const bool to_space = form.take(ptx::Modifier::to);
  if (ptx::size_of(form.type()) != 8 || space == Space::generic) return std::nullopt;
  if (space == Space::global) return vectorized<same_address>();
  if (space == Space::constant) {
    return to_space ? mapping<uint64_t, uint64_t, to_constant>() : mapping<uint64_t, uint64_t, from_constant>();
  }
  return to_space ? vectorized<to_window>() : vectorized<from_window>({generic_window(space)});
}

}  // namespace

Choice define_address_conversion(Form& form) {
  if (form.opcode() == Opcode::cvta) return define_cvta(form);
  if (form.opcode() == Opcode::isspacep)
    return mapping<bool, uint64_t, is_in_space>(uint64_t(form.instruction().space()));
  return by_storage(form.type(), [&]<class T> {
    Definition definition = form.opcode() == Opcode::getctarank
                                ? mapping<uint32_t, T, owner_rank<T>>()
                                : Definition{map_to_rank<T>, {storage_for<T>}, {storage_for<T>, Storage::word}};
    definition.description = {
        .unit = Unit::arithmetic, .flow = Flow::own_lane, .is_collective = true, .repeat = Repeat::nothing};
    return definition;
  });
}

}  // namespace drywarp::isa
