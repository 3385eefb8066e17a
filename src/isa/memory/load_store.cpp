// ld, ldu and st.
#include <atomic>
#include "isa/memory/address.h"
#include "isa/types.h"

namespace drywarp::isa {
namespace {

using ptx::Modifier;
using ptx::Space;
using ptx::Type;

// One access of the host, whatever the size: libraries publish a value and its flag together in a 16-byte vector.
template <size_t Size>
struct HostAccess {
  using Bits [[gnu::vector_size(Size)]] = uint8_t;
};
template <size_t Size>
  requires(Size <= 8)
struct HostAccess<Size> {
  using Bits = std::conditional_t<Size <= 2, std::conditional_t<Size == 1, uint8_t, uint16_t>,
                                  std::conditional_t<Size == 4, uint32_t, uint64_t>>;
};

// Moves `Count` values of type T for each lane, between memory and as many registers.
template <class T, size_t Count, bool IsStore>
class Transfer {
 public:
  static constexpr size_t size = sizeof(T) * Count;
  static constexpr bool is_store = IsStore;
  static constexpr bool has_runs = Count == 1 && sizeof(T) <= 8;

  Transfer(const Operation& operation, const Warp& warp) : operation_(operation), warp_(warp) {
    for (size_t i = 0; i < Count; ++i) {
      registers_[i] =
          reinterpret_cast<Stored<T>*>((IsStore ? operation.sources[i + 1] : operation.results[i]).in(warp));
    }
  }

  void move(unsigned lane, std::byte* memory) const {
    using Bits = typename HostAccess<size>::Bits;
    std::array<T, Count> values;
    Bits bits;
    if constexpr (IsStore) {
      for (size_t i = 0; i < Count; ++i) values[i] = from_stored<T>(registers_[i][lane]);
      std::memcpy(&bits, &values, size);
      if constexpr (size <= 8) {
        __atomic_store_n(reinterpret_cast<Bits*>(memory), bits, __ATOMIC_RELAXED);
      } else {
        *reinterpret_cast<volatile Bits*>(memory) = bits;
      }
    } else {
      if constexpr (size <= 8) {
        bits = __atomic_load_n(reinterpret_cast<const Bits*>(memory), __ATOMIC_RELAXED);
      } else {
        bits = *reinterpret_cast<const volatile Bits*>(memory);
      }
      std::memcpy(&values, &bits, size);
      for (size_t i = 0; i < Count; ++i) registers_[i][lane] = to_stored(values[i]);
    }
  }

  // Any address at all, with every test.
  [[gnu::noinline]] void move_with_care(unsigned lane, SpaceAddress where) const {
    if (where.space == Space::generic) where = classify(where.address);
    if (IsStore && (where.space == Space::param || where.space == Space::constant))
      fail(FaultKind::invalid_address_space, lane, where);
    if (where.address % size != 0) fail(FaultKind::misaligned_address, lane, where);
    std::byte* memory = find_memory(warp_, lane, where, size, IsStore);
    if (memory == nullptr) fail(fault_at(where), lane, where);
    if (where.space == Space::local) {
      move_local(lane, memory);
    } else if (where.space == Space::param && !IsStore) {
      alignas(size) std::array<std::byte, size> aligned;  // the parameters are aligned only among themselves
      std::memcpy(&aligned, memory, size);
      move(lane, aligned.data());
    } else {
      move(lane, memory);
    }
  }

  // `memory` is the lane's first word; the next ones are a warp's worth apart.
  void move_local(unsigned lane, std::byte* memory) const {
    if constexpr (size <= 4) {
      move(lane, memory);
    } else {
      alignas(size) std::array<uint32_t, size / 4> words;
      auto* spread = reinterpret_cast<uint32_t*>(memory);
      for (size_t i = 0; i < words.size() && !IsStore; ++i) words[i] = spread[i * warp_size];
      move(lane, reinterpret_cast<std::byte*>(&words));
      for (size_t i = 0; i < words.size() && IsStore; ++i) spread[i * warp_size] = words[i];
    }
  }

  // Gives all lanes what one has loaded.
  void share(unsigned lane, Mask active) const {
    for (Stored<T>* lanes : registers_) {
      const Stored<T> value = lanes[lane];
      if (active == all_lanes) {
        std::fill_n(lanes, warp_size, value);
      } else {
        for_each_lane(active, [&](unsigned other) { lanes[other] = value; });
      }
    }
  }

  // For a whole warp at consecutive addresses.
  void move_run(std::byte* memory) const {
    auto* values = reinterpret_cast<T*>(memory);
    Lanes<T> copy;  // lets the compiler see that nothing overlaps
    if constexpr (IsStore) {
      for (unsigned lane = 0; lane < warp_size; ++lane) copy[lane] = from_stored<T>(registers_[0][lane]);
      std::memcpy(values, &copy, sizeof copy);
    } else {
      std::memcpy(&copy, values, sizeof copy);
      for (unsigned lane = 0; lane < warp_size; ++lane) registers_[0][lane] = to_stored(copy[lane]);
    }
  }

 private:
  [[noreturn]] void fail(FaultKind kind, unsigned lane, SpaceAddress where) const {
    raise({kind, &operation_, lane, where.address});
  }

  const Operation& operation_;
  const Warp& warp_;
  std::array<Stored<T>*, Count> registers_;
};

template <class Test>
bool all_active(Mask active, Test holds) {
  Mask failing = 0;
  for (unsigned lane = 0; lane < warp_size; ++lane) failing |= lane_bits[lane] & -Mask{!holds(lane)};
  return (failing & active) == 0;
}

template <class Moves>
void move_shared(const Moves& moves, std::byte* shared, const Lanes<uint32_t>& addresses, uint32_t offset,
                 Mask active) {
  if constexpr (Moves::has_runs) {
    if (active == all_lanes && steps_by(addresses, Moves::size) && (addresses[0] + offset) % Moves::size == 0) {
      return moves.move_run(shared + int32_t(addresses[0] + offset));
    }
  }
  for_each_lane(active, [&](unsigned lane) {
    const uint32_t address = addresses[lane] + offset;
    if (address % Moves::size == 0) [[likely]] {
      moves.move(lane, shared + int32_t(address));
    } else {
      moves.move_with_care(lane, {Space::shared, address});
    }
  });
}

// In local, constant and parameter memory, and that of the cluster, the lanes mostly have one address.
template <class Moves>
[[gnu::noinline]] void move_in_window(const Moves& moves, const Warp& warp, Space space,
                                      const Lanes<uint32_t>& addresses, uint32_t offset, Mask active) {
  if (space == Space::shared) return move_shared(moves, warp.block->shared, addresses, offset, active);
  const unsigned first = first_lane(active);
  const bool uniform = all_active(active, [&](unsigned lane) { return addresses[lane] == addresses[first]; });
  const SpaceAddress where{space, uint32_t(addresses[first] + offset)};
  moves.move_with_care(first, where);
  if (uniform && space == Space::local) {
    std::byte* memory = find_memory(warp, 0, where, 1);
    for_each_lane(active & ~lane_bit(first), [&](unsigned lane) { moves.move_local(lane, memory + size_t{4} * lane); });
  } else if (uniform && !Moves::is_store) {
    moves.share(first, active);
  } else {
    for_each_lane(active & ~lane_bit(first),
                  [&](unsigned lane) { moves.move_with_care(lane, {space, uint32_t(addresses[lane] + offset)}); });
  }
}

template <class T, size_t Count, bool IsStore>
void access_window(const Operation& operation, Warp& warp, Mask active) {
  move_in_window(Transfer<T, Count, IsStore>(operation, warp), warp, Space(operation.options),
                 operation.source<uint32_t>(warp, 0), uint32_t(operation.offset(0)), active);
}

// If the generic addresses of all active lanes lie in one window, gives the space and fills in the addresses there.
std::optional<Space> find_common_window(const Lanes<uint64_t>& generic, uint64_t offset, Mask active,
                                        Lanes<uint32_t>& addresses) {
  const uint64_t first = generic[first_lane(active)] + offset;
  const auto [space, address] = classify(first);
  if (space == Space::global) return std::nullopt;
  const bool is_own_shared = space == Space::shared_cluster && address >> cluster_rank_shift == 0;
  const uint32_t must_be_clear = is_own_shared ? ~0U << cluster_rank_shift : 0;
  // In words, which every vector unit can compare.
  Lanes<uint32_t> windows;
  for (unsigned lane = 0; lane < warp_size; ++lane) {
    addresses[lane] = uint32_t(generic[lane] + offset);
    windows[lane] = uint32_t((generic[lane] + offset) >> 32);
  }
  const auto is_inside = [&, window = uint32_t(first >> 32)](unsigned lane) {
    return ((windows[lane] ^ window) | (addresses[lane] & must_be_clear)) == 0;
  };
  if (!all_active(active, is_inside)) return std::nullopt;
  return is_own_shared ? Space::shared : space;
}

// Global and generic addresses.
template <class T, size_t Count, bool IsStore>
void access_pointer(const Operation& operation, Warp& warp, Mask active) {
  using Moves = Transfer<T, Count, IsStore>;
  const Moves moves(operation, warp);
  const Grid& grid = warp.grid();
  const auto space = Space(operation.options);
  const auto& addresses = operation.source<uint64_t>(warp, 0);
  if (space == Space::generic) {
    Lanes<uint32_t> within;
    const auto window = find_common_window(addresses, uint64_t(operation.offset(0)), active, within);
    if (window) return move_in_window(moves, warp, *window, within, 0, active);
  }

  const uint64_t bias = uint64_t(operation.offset(0)) - grid.window_start;
  // Rotating folds the test of alignment into that of the bounds.
  constexpr int shift = std::countr_zero(Moves::size);
  const uint64_t limit = grid.window_size >> shift;
  auto* const window = reinterpret_cast<std::byte*>(grid.window_start + grid.backing_offset);
  if constexpr (Moves::has_runs) {
    if (active == all_lanes && steps_by(addresses, Moves::size) && std::rotr(addresses[0] + bias, shift) < limit) {
      return moves.move_run(window + (addresses[0] + bias));
    }
  }
  for_each_lane(active, [&](unsigned lane) {
    const uint64_t offset = addresses[lane] + bias;
    if (std::rotr(offset, shift) < limit) [[likely]] {
      moves.move(lane, window + offset);
    } else {
      moves.move_with_care(lane, {space, offset + grid.window_start});
    }
  });
}

// Lane by lane, since only then is each access one atomic access of the host's, which a fence can order.
void load_with_acquire(const Operation& operation, Warp& warp, Mask active) {
  for_each_lane(active, [&](unsigned lane) { operation.definition->body(operation, warp, lane_bit(lane)); });
  std::atomic_thread_fence(std::memory_order_acquire);
}

void store_with_release(const Operation& operation, Warp& warp, Mask active) {
  std::atomic_thread_fence(std::memory_order_release);
  for_each_lane(active, [&](unsigned lane) { operation.definition->body(operation, warp, lane_bit(lane)); });
}

template <class T, size_t Count, bool IsStore>
Handler choose_by_space(Space space) {
  if constexpr (sizeof(T) * Count > 32) {
    return nullptr;
  } else {
    return ptx::is_window(space) ? access_window<T, Count, IsStore> : access_pointer<T, Count, IsStore>;
  }
}

template <class T, bool IsStore>
Handler choose_by_count(unsigned count, Space space) {
  if (count == 1) return choose_by_space<T, 1, IsStore>(space);
  if (count == 2) return choose_by_space<T, 2, IsStore>(space);
  if constexpr (sizeof(T) == 2 || sizeof(T) == 4) {
    if (count == 8) return ptx::is_window(space) ? nullptr : access_pointer<T, 8, IsStore>;
  }
  return count == 4 ? choose_by_space<T, 4, IsStore>(space) : nullptr;
}

template <bool IsStore>
Handler choose(Type type, unsigned count, Space space) {
  if (!IsStore && type == Type::s8) return choose_by_count<int8_t, false>(count, space);
  if (!IsStore && type == Type::s16) return choose_by_count<int16_t, false>(count, space);
  switch (info(type).bits) {
    case 8: return choose_by_count<uint8_t, IsStore>(count, space);
    case 16: return choose_by_count<uint16_t, IsStore>(count, space);
    case 32: return choose_by_count<uint32_t, IsStore>(count, space);
    case 64: return choose_by_count<uint64_t, IsStore>(count, space);
    case 128: return count == 1 ? choose_by_space<__uint128_t, 1, IsStore>(space) : nullptr;
    default: return nullptr;
  }
}

}  // namespace

Choice define_load_store(Form& form) {
  using enum Modifier;
  if (form.instruction().has(bulk) && form.opcode() == ptx::Opcode::st) return define_bulk_store(form);
  if (form.instruction().has(mbarrier_complete_tx_bytes)) return define_async_store(form);
  // Nothing tells when an asynchronous release has happened, so it may as well be at once.
  if (form.instruction().has(release)) form.take(async_);
  const Ordering ordering = take_ordering(form, {.proxy = form.take(nc) ? Proxy::texture : Proxy::generic});
  form.ignore({ca, cs, lu, wb, wt, l1_evict_normal, l1_evict_unchanged, l1_evict_first, l1_evict_last, l1_no_allocate});
  form.ignore({l2_evict_normal, l2_evict_first, l2_evict_last, l2_64b, l2_128b, l2_256b});
  const bool is_store = form.opcode() == ptx::Opcode::st;
  const unsigned count = take_vector_size(form);
  const Space space = form.instruction().space();
  Definition definition{
      .run = is_store ? choose<true>(form.type(), count, space) : choose<false>(form.type(), count, space),
      .sources = {address_storage(space)},
      .options = uint64_t(space)};
  if (definition.run == nullptr || form.instruction().types.size() != 1) return std::nullopt;
  std::fill_n(std::back_inserter(is_store ? definition.sources : definition.results), count, storage_of(form.type()));
  if (form.take(l2_cache_hint)) definition.sources.push_back(ptx::Storage::double_word);
  if (ordering.acquires() || ordering.releases())
    definition.body = std::exchange(definition.run, is_store ? store_with_release : load_with_acquire);

  const uint32_t element_size = ptx::size_of(form.type());
  const Access access{.space = space,
                      .reads = !is_store,
                      .writes = is_store,
                      .ordering = ordering,
                      .size = count * element_size,
                      .element_size = element_size};
  definition.description = {.unit = Unit::memory,
                            .flow = Flow::memory,
                            .polls = !is_store && access.is_ordered(),
                            .repeat = is_store ? Repeat::matters : Repeat::nothing,
                            .accesses = {access}};
  return definition;
}

}  // namespace drywarp::isa
