// atom and red. Lanes take their turns in order. Only global memory needs the host's atomics.
#include "isa/memory/atomic.h"

#include "isa/arithmetic/small_float.h"
#include "isa/memory/address.h"
#include "isa/memory/deferred_atomics.h"

namespace drywarp::isa {
namespace {

using ptx::Modifier;
using ptx::Space;
using ptx::Type;

// An operation gives what replaces `old`. Only cas has a second operand, c.
template <class T>
using Update = T (*)(T old, T b, T c);

template <class T>
T add(T old, T b, T /*c*/) {
  return old + b;
}
template <class T>
T bit_and(T old, T b, T /*c*/) {
  return old & b;
}
template <class T>
T bit_or(T old, T b, T /*c*/) {
  return old | b;
}
template <class T>
T bit_xor(T old, T b, T /*c*/) {
  return old ^ b;
}
template <class T>
T exchange(T /*old*/, T b, T /*c*/) {
  return b;
}
template <class T>
T compare_and_swap(T old, T b, T c) {
  return old == b ? c : old;
}
uint32_t increment(uint32_t old, uint32_t b, uint32_t /*c*/) { return old >= b ? 0 : old + 1; }
uint32_t decrement(uint32_t old, uint32_t b, uint32_t /*c*/) { return old == 0 || old > b ? b : old - 1; }

template <class T, bool Maximum>
Unsigned<T> extremum(Unsigned<T> old, Unsigned<T> b, Unsigned<T> /*c*/) {
  return (T(old) < T(b)) == Maximum ? b : old;
}

template <class T, bool Ftz>
Stored<T> add_float(Stored<T> old, Stored<T> b, Stored<T> /*c*/) {
  // Additions to one counter wait for each other, so the rules stay out of the way of ordinary numbers.
  const auto is_large = [](T value) { return std::abs(value) >= std::numeric_limits<T>::min(); };
  const T plain = from_stored<T>(old) + from_stored<T>(b);
  if (is_large(plain) && is_large(from_stored<T>(old)) && is_large(from_stored<T>(b))) [[likely]]
    return to_stored(plain);
  const T x = flush(from_stored<T>(old), Ftz);
  const T y = flush(from_stored<T>(b), Ftz);
  return to_stored(with_card_nan(flush(x + y, Ftz), y, x));
}

// Global memory's own adder passes a NaN on as it is.
uint64_t add_global_double(uint64_t old, uint64_t b, uint64_t c) {
  if (std::isnan(from_stored<double>(b))) return b;
  return std::isnan(from_stored<double>(old)) ? old : add_float<double, false>(old, b, c);
}

template <class T, SmallFloat Format, double (*F)(double, double)>
T on_halves(T old, T b, T /*c*/) {
  uint32_t packed = 0;
  for (unsigned shift = 0; shift < bits_of<T>; shift += 16) {
    packed |= Format.encode(F(Format.decode(old >> shift), Format.decode(b >> shift))) << shift;
  }
  return T(packed);
}

template <class T>
T load_atomically(T* target) {
  if constexpr (sizeof(T) == 16) {
    return __sync_val_compare_and_swap(target, 0, 0);
  } else {
    return __atomic_load_n(target, __ATOMIC_SEQ_CST);
  }
}

// Replaces `*target` by `change(*target)`. A value that stays the same is not written, so that lanes which spin on a
// lock leave its cache line shared.
template <class T, class Change>
void update_atomically(T* target, Change change) {
  for (T old = load_atomically(target);;) {
    const T updated = change(old);
    if (updated == old) return;
    const T found = __sync_val_compare_and_swap(target, old, updated);
    if (found == old) return;
    old = found;
  }
}

struct AtomicForm {
  Space space = Space::generic;
  uint8_t elements = 1;  // each is atomic by itself
  bool returns = false;
  bool compares = false;
};

struct Targets {
  Lanes<std::byte*> memory;
  Mask global = 0;
};

void find_targets(const Operation& operation, const Warp& warp, Mask active, Space space, size_t size,
                  Targets& targets) {
  const Grid& grid = warp.grid();
  for_each_lane(active, [&](unsigned lane) {
    const uint64_t address = lane_address(operation, warp, 0, space, lane);
    if (!ptx::is_window(space) && address - grid.window_start < grid.window_size && (address & (size - 1)) == 0) {
      targets.memory[lane] = reinterpret_cast<std::byte*>(address + grid.backing_offset);
      targets.global |= lane_bit(lane);
      return;
    }
    const SpaceAddress where = space == Space::generic ? classify(address) : SpaceAddress{space, address};
    if (where.space == Space::param) raise({FaultKind::invalid_address_space, &operation, lane, address});
    targets.memory[lane] = resolve(operation, warp, lane, where, size, size, true);
    if (where.space == Space::global) targets.global |= lane_bit(lane);
  });
}

// The first of `lanes`, and those right after it that have the same target.
Mask leading_run(const Targets& targets, Mask lanes) {
  const std::byte* target = targets.memory[first_lane(lanes)];
  Mask rest = lanes & (lanes - 1);
  while (rest != 0 && targets.memory[first_lane(rest)] == target) rest &= rest - 1;
  return lanes & ~rest;
}

template <class T, Update<T> InShared, Update<T> InGlobal>
struct Atomic {
  using Values = Lanes<Stored<T>>;
  static constexpr size_t max_elements = 16 / sizeof(T);

  template <Update<T> F>
  static T take_turns(T value, Mask lanes, const Values& b, const Values& c, Values& olds) {
    for_each_lane(lanes, [&](unsigned lane) {
      olds[lane] = value;
      value = F(value, T(b[lane]), T(c[lane]));
    });
    return value;
  }

  // All of `lanes` go in one step of the host's.
  static void update_global(T* target, Mask lanes, const Values& b, const Values& c, Values& olds) {
    if constexpr (sizeof(T) <= 8 && std::is_same_v<Atomic, Atomic<T, add<T>, add<T>>>) {
      const T first = __atomic_fetch_add(target, take_turns<InGlobal>(0, lanes, b, c, olds), __ATOMIC_SEQ_CST);
      for_each_lane(lanes, [&](unsigned lane) { olds[lane] += first; });
    } else {
      update_atomically(target, [&](T old) { return take_turns<InGlobal>(old, lanes, b, c, olds); });
    }
  }

  static void run(const Operation& operation, Warp& warp, Mask active) {
    const auto access = options_of<AtomicForm>(operation);
    Targets targets;
    find_targets(operation, warp, active, access.space, access.elements * sizeof(T), targets);
    std::array<Values, max_elements> olds;
    for (unsigned element = 0; element < access.elements; ++element) {
      const Values& b = operation.source<T>(warp, 1 + element);
      const Values& c = access.compares ? operation.source<T>(warp, 2) : b;
      for (Mask left = active; left != 0;) {
        const Mask lanes = leading_run(targets, left);
        T* target = reinterpret_cast<T*>(targets.memory[first_lane(lanes)]) + element;
        if ((targets.global & lanes) != 0) {
          update_global(target, lanes, b, c, olds[element]);
        } else {
          *target = take_turns<InShared>(*target, lanes, b, c, olds[element]);
        }
        left &= ~lanes;
      }
    }
    for (unsigned element = 0; access.returns && element < access.elements; ++element) {
      Values& result = operation.result<T>(warp, element);
      for_each_lane(active, [&](unsigned lane) { result[lane] = olds[element][lane]; });
    }
  }

  // One element in the block's own shared memory: what histograms spend their time in.
  static void run_shared(const Operation& operation, Warp& warp, Mask active) {
    const auto access = options_of<AtomicForm>(operation);
    const auto& addresses = operation.source<uint32_t>(warp, 0);
    const auto offset = uint32_t(operation.offset(0));
    uint32_t any_bits = offset;
    for (const uint32_t address : addresses) any_bits |= address;
    if (any_bits % sizeof(T) != 0) return run(operation, warp, active);

    const Values& b = operation.source<T>(warp, 1);
    const Values& c = access.compares ? operation.source<T>(warp, 2) : b;
    std::byte* shared = warp.block->shared;
    const auto update = [&, shared, offset](unsigned lane) {
      T* target = reinterpret_cast<T*>(shared + int32_t(addresses[lane] + offset));
      return std::exchange(*target, InShared(*target, T(b[lane]), T(c[lane])));
    };
    if (access.returns) {
      Values& olds = operation.result<T>(warp, 0);
      for_each_lane(active, [&](unsigned lane) { olds[lane] = update(lane); });
    } else if (active == all_lanes) {
#pragma GCC unroll 4
      for (unsigned lane = 0; lane < warp_size; ++lane) update(lane);
    } else {
      for_each_lane(active, update);
    }
  }

  static void apply(std::byte* memory, const std::byte* bytes, bool global) {
    T value;
    std::memcpy(&value, bytes, sizeof value);
    T* target = reinterpret_cast<T*>(memory);
    constexpr Update<T> in_global = sizeof(T) == sizeof(float) ? InShared : InGlobal;  // which would flush
    if (global) return update_atomically(target, [&](T old) { return in_global(old, value, value); });
    *target = InShared(*target, value, value);
  }
};

// Whether no sum of such values is subnormal: they are multiples of the least normal number.
bool is_coarse(uint32_t bits) {
  constexpr uint32_t least = std::numeric_limits<float>::digits << (std::numeric_limits<float>::digits - 1);
  return (bits << 1) - 1 >= (least << 1) - 1;
}
bool is_coarse(uint64_t /*bits*/) { return true; }  // doubles are never flushed

template <class T, Update<T> Add>
void add_in_order(void* target, std::span<const uint64_t> addends) {
  using Real = std::conditional_t<sizeof(T) == sizeof(float), float, double>;
  update_atomically(static_cast<T*>(target), [&](T sum) {
    Real plain = from_stored<Real>(sum);
    bool is_plain = is_coarse(sum);
    for (const uint64_t addend : addends) {
      plain += from_stored<Real>(T(addend));
      is_plain &= is_coarse(T(addend));
    }
    if (is_plain && !std::isnan(plain)) return to_stored(plain);
    for (const uint64_t addend : addends) sum = Add(sum, T(addend), 0);
    return sum;
  });
}

template <class T, Update<T> InShared = add<T>, Update<T> InGlobal = InShared>
void add_later(const Operation& operation, Warp& warp, Mask active) {
  const Grid& grid = warp.grid();
  const auto& addresses = operation.source<uint64_t>(warp, 0);
  const auto& values = operation.source<T>(warp, 1);
  Lanes<uintptr_t> targets;
  const uint64_t bias = uint64_t(operation.offset(0)) + grid.backing_offset;
  for (unsigned lane = 0; lane < warp_size; ++lane) targets[lane] = addresses[lane] + bias;
  DeferredAtomics& sums = *warp.block->deferred;
  Mask others = 0;
  if (active != all_lanes || !sums.has_room_for_all<T>(targets)) {
    const uint64_t limit = grid.window_size / sizeof(T), window = grid.window_start + grid.backing_offset;
    for_each_lane(active, [&](unsigned lane) {
      if (std::rotr(targets[lane] - window, std::countr_zero(sizeof(T))) >= limit || !sums.make_room<T>(targets[lane]))
        others |= lane_bit(lane);
    });
  }
  if constexpr (std::is_same_v<Atomic<T, InShared, InGlobal>, Atomic<T, add<T>, add<T>>>) {
    sums.add(active & ~others, targets, values);
  } else {
    sums.list(add_in_order<T, InGlobal>, active & ~others, targets, values);
  }
  warp.block->deferred_range = {sums.range().first - grid.backing_offset, sums.range().size};
  if (others != 0) Atomic<T, InShared, InGlobal>::run(operation, warp, others);
}

bool returns_values(const ptx::Instruction& instruction) {
  return std::ranges::any_of(instruction.results, &ptx::Operand::is_register);
}

struct Operator {
  Reduction reduction;
  Handler run;
  Handler run_shared;
};

template <class T, Update<T> InShared, Update<T> InGlobal = InShared>
constexpr Operator operator_for{{Atomic<T, InShared, InGlobal>::apply, sizeof(T)},
                                Atomic<T, InShared, InGlobal>::run,
                                Atomic<T, InShared, InGlobal>::run_shared};

template <class T, SmallFloat Format>
const Operator* find_for_halves(Modifier name) {
  if (name == Modifier::add) return &operator_for<T, on_halves<T, Format, add_to_odd>>;
  if (name == Modifier::min) return &operator_for<T, on_halves<T, Format, lesser<double>>>;
  if (name == Modifier::max) return &operator_for<T, on_halves<T, Format, greater<double>>>;
  return nullptr;
}

template <class T>
const Operator* find_for_integers(Modifier name, bool is_signed) {
  using Signed = std::make_signed_t<T>;
  switch (name) {
    case Modifier::add: return &operator_for<T, add<T>>;
    case Modifier::and_: return &operator_for<T, bit_and<T>>;
    case Modifier::or_: return &operator_for<T, bit_or<T>>;
    case Modifier::xor_: return &operator_for<T, bit_xor<T>>;
    case Modifier::exch: return &operator_for<T, exchange<T>>;
    case Modifier::cas: return &operator_for<T, compare_and_swap<T>>;
    case Modifier::min:
      return is_signed ? &operator_for<T, extremum<Signed, false>> : &operator_for<T, extremum<T, false>>;
    case Modifier::max:
      return is_signed ? &operator_for<T, extremum<Signed, true>> : &operator_for<T, extremum<T, true>>;
    default: return nullptr;
  }
}

const Operator* take_operator(Form& form) {
  using enum Modifier;
  const auto name = form.take_one_of({add, and_, or_, xor_, exch, cas, min, max, inc, dec});
  if (!name) return nullptr;
  const Type type = form.type();
  if (small_float_of(type)) form.take(noftz);
  switch (type) {
    case Type::f16: return find_for_halves<uint16_t, f16_format>(*name);
    case Type::f16x2: return find_for_halves<uint32_t, f16_format>(*name);
    case Type::bf16: return find_for_halves<uint16_t, bf16_format>(*name);
    case Type::bf16x2: return find_for_halves<uint32_t, bf16_format>(*name);
    // A card flushes subnormals in global memory only.
    case Type::f32:
      return name == add ? &operator_for<uint32_t, add_float<float, false>, add_float<float, true>> : nullptr;
    case Type::f64: return name == add ? &operator_for<uint64_t, add_float<double, false>, add_global_double> : nullptr;
    case Type::b16: return name == cas ? &operator_for<uint16_t, compare_and_swap<uint16_t>> : nullptr;
    case Type::b128:
      if (name == exch) return &operator_for<__uint128_t, exchange<__uint128_t>>;
      return name == cas ? &operator_for<__uint128_t, compare_and_swap<__uint128_t>> : nullptr;
    case Type::b32:
    case Type::u32:
    case Type::s32:
      if (name == inc) return &operator_for<uint32_t, increment>;
      if (name == dec) return &operator_for<uint32_t, decrement>;
      return find_for_integers<uint32_t>(*name, type == Type::s32);
    case Type::b64:
    case Type::u64:
    case Type::s64: return find_for_integers<uint64_t>(*name, type == Type::s64);
    default: return nullptr;
  }
}

Handler find_deferred_addition(Type type) {
  if (type == Type::f32) return add_later<uint32_t, add_float<float, false>, add_float<float, true>>;
  if (type == Type::f64) return add_later<uint64_t, add_float<double, false>, add_global_double>;
  if (!is_integer(type)) return nullptr;
  return size_of(type) == sizeof(uint32_t) ? add_later<uint32_t> : add_later<uint64_t>;
}

// An exchange writes too, but with the same operands it writes the same thing every time.
Repeat repeat_of(const ptx::Instruction& atomic, Access::Update update) {
  const bool by_zero = atomic.sources.size() > 1 && atomic.sources[1].is_immediate() && atomic.sources[1].value == 0;
  const bool is_idle =
      update != Access::Update::combine || (by_zero && (atomic.has(Modifier::add) || atomic.has(Modifier::or_)));
  return is_idle ? Repeat::same_with_same_sources : Repeat::matters;
}

}  // namespace

const Reduction* take_reduction(Form& form) {
  const Operator* found = take_operator(form);
  return found != nullptr ? &found->reduction : nullptr;
}

Choice define_atomic(Form& form) {
  const ptx::Instruction& instruction = form.instruction();
  if (instruction.has(Modifier::mbarrier_complete_tx_bytes)) return define_async_store(form);
  if (instruction.has(Modifier::release)) form.take(Modifier::async_);  // as for st
  const AtomicForm access{instruction.space(), uint8_t(take_vector_size(form)), returns_values(instruction),
                          instruction.has(Modifier::cas)};
  const Operator* found = take_operator(form);
  if (found == nullptr || access.elements * found->reduction.size > 16) return std::nullopt;
  if (access.space == Space::constant || access.space == Space::param) return std::nullopt;
  const Ordering ordering = take_ordering(form, {Order::relaxed, Scope::device});

  const ptx::Storage value = ptx::storage_of(form.type());
  Definition definition{.run = access.space == Space::shared && access.elements == 1 ? found->run_shared : found->run,
                        .sources = {address_storage(access.space)},
                        .options = pack_options(access)};
  definition.results.assign(form.opcode() == ptx::Opcode::atom ? access.elements : 0, value);
  definition.sources.insert(definition.sources.end(), access.elements + access.compares, value);
  if (form.take(Modifier::l2_cache_hint)) definition.sources.push_back(ptx::Storage::double_word);

  using Update = Access::Update;
  const Update update = access.compares                   ? Update::compare
                        : instruction.has(Modifier::exch) ? Update::exchange
                                                          : Update::combine;
  definition.description = {.unit = Unit::memory,
                            .flow = Flow::memory,
                            .polls = !definition.results.empty(),
                            .repeat = repeat_of(instruction, update),
                            .accesses = {{.space = access.space,
                                          .reads = true,
                                          .writes = true,
                                          .update = update,
                                          .ordering = ordering,
                                          .size = access.elements * found->reduction.size,
                                          .element_size = found->reduction.size}}};
  if (instruction.has(Modifier::add) && !access.returns && access.space == Space::global && access.elements == 1 &&
      ordering.order == Order::relaxed && ordering.scope != Scope::system)
    definition.deferred = find_deferred_addition(form.type());
  return definition;
}

}  // namespace drywarp::isa
