// Instructions in which a warp's lanes exchange values. Lanes that name different member masks may run one together.
#include "isa/arithmetic/floating.h"
#include "isa/types.h"
#include "isa/warp/shuffle.h"

namespace drywarp::isa {
namespace {

using ptx::Modifier;
using ptx::Opcode;
using ptx::Storage;
using ptx::Type;

void write_words(const Operation& operation, Warp& warp, Mask active, const Lanes<uint32_t>& values) {
  auto& result = operation.result<uint32_t>(warp, 0);
  for (unsigned lane = 0; lane < warp_size; ++lane) {
    result[lane] ^= (result[lane] ^ values[lane]) & -Mask{(active & lane_bits[lane]) != 0};
  }
}

template <Modifier Mode>
void shuffle(const Operation& operation, Warp& warp, Mask active) {
  const auto& a = operation.source<uint32_t>(warp, 0);
  const auto& b = operation.source<uint32_t>(warp, 1);
  const auto& c = operation.source<uint32_t>(warp, 2);
  alignas(32) Lanes<uint32_t> offered, origins, values;
  Mask in_range = 0;
  for (int32_t lane = 0; lane < int32_t{warp_size}; ++lane) {
    const ShuffleOrigin origin = shuffle_origin(Mode, lane, b[lane], c[lane]);
    origins[lane] = origin.lane;
    in_range |= lane_bits[lane] & -Mask{origin.is_in_range};
    offered[lane] = a[lane] & -Mask{(active & lane_bits[lane]) != 0};
  }
  for (unsigned lane = 0; lane < warp_size; ++lane) values[lane] = offered[origins[lane]];
  write_words(operation, warp, active, values);
  if (operation.options != 0) operation.set_predicate(warp, 1, active, in_range);
}

// Calls `visit(lanes, members)` once for each member mask that active lanes name. An instruction without one has all
// active lanes as members.
template <class Visit>
void for_each_group(const Operation& operation, const Warp& warp, Mask active, Visit visit) {
  if (!operation.instruction->has(Modifier::sync)) return visit(active, active);
  const auto& masks = operation.source<Mask>(warp, operation.instruction->sources.size() - 1);
  for (Mask left = active; left != 0;) {
    const Mask named = masks[first_lane(left)];
    Mask lanes = 0;
    for (unsigned lane = 0; lane < warp_size; ++lane) lanes |= lane_bits[lane] & -Mask{masks[lane] == named};
    lanes &= left;
    visit(lanes, named & active);
    left &= ~lanes;
  }
}

void broadcast(const Operation& operation, Warp& warp, Mask lanes, uint32_t value) {
  alignas(32) Lanes<uint32_t> values;
  values.fill(value);
  write_words(operation, warp, lanes, values);
}

void ballot(const Operation& operation, Warp& warp, Mask active) {
  const Mask votes = operation.predicate(warp, 0);
  for_each_group(operation, warp, active,
                 [&](Mask lanes, Mask members) { broadcast(operation, warp, lanes, votes & members); });
}

template <Modifier Mode>
void vote(const Operation& operation, Warp& warp, Mask active) {
  const Mask votes = operation.predicate(warp, 0);
  for_each_group(operation, warp, active, [&](Mask lanes, Mask members) {
    const bool all = (votes & members) == members;
    const bool any = (votes & members) != 0;
    const bool outcome = Mode == Modifier::all ? all : Mode == Modifier::any ? any : all || !any;
    operation.set_predicate(warp, 0, lanes, outcome ? all_lanes : 0);
  });
}

template <class T>
Mask lanes_holding(const Lanes<T>& values, T value) {
  Mask equal = 0;
  for (unsigned lane = 0; lane < warp_size; ++lane) equal |= lane_bits[lane] & -Mask{values[lane] == value};
  return equal;
}

template <class T>
void match_any(const Operation& operation, Warp& warp, Mask active) {
  const Lanes<T> values = operation.source<T>(warp, 0);
  auto& result = operation.result<Mask>(warp, 0);
  for_each_group(operation, warp, active, [&](Mask lanes, Mask members) {
    for_each_lane(lanes, [&](unsigned lane) { result[lane] = lanes_holding(values, values[lane]) & members; });
  });
}

template <class T>
void match_all(const Operation& operation, Warp& warp, Mask active) {
  const Lanes<T> values = operation.source<T>(warp, 0);
  for_each_group(operation, warp, active, [&](Mask lanes, Mask members) {
    const bool same = (lanes_holding(values, values[first_lane(lanes)]) & members) == members;
    broadcast(operation, warp, lanes, same ? members : 0);
    if (operation.options != 0) operation.set_predicate(warp, 1, lanes, same ? all_lanes : 0);
  });
}

template <class T, Modifier Name>
T combine(T a, T b) {
  if constexpr (Name == Modifier::min) return std::min(a, b);
  if constexpr (Name == Modifier::max) return std::max(a, b);
  if constexpr (Name == Modifier::and_) return a & b;
  if constexpr (Name == Modifier::or_) return a | b;
  if constexpr (Name == Modifier::xor_) return a ^ b;
  return T(uint32_t(a) + uint32_t(b));
}

template <class T, Modifier Name>
void reduce_lanes(const Operation& operation, Warp& warp, Mask active) {
  const Lanes<uint32_t> values = operation.source<T>(warp, 0);
  for_each_group(operation, warp, active, [&](Mask lanes, Mask members) {
    const unsigned first = first_lane(lanes);
    T total = T(values[first]);
    for_each_lane(members & ~lane_bit(first), [&](unsigned lane) { total = combine<T, Name>(total, T(values[lane])); });
    broadcast(operation, warp, lanes, uint32_t(total));
  });
}

struct RealReduction {
  Extremum extremum;
  bool of_magnitudes = false;
};

void reduce_reals(const Operation& operation, Warp& warp, Mask active) {
  const auto reduction = options_of<RealReduction>(operation);
  const Lanes<uint32_t> values = operation.source<float>(warp, 0);
  const auto value = [&](unsigned lane) { return from_stored<float>(values[lane] & ~0U >> reduction.of_magnitudes); };
  for_each_group(operation, warp, active, [&](Mask lanes, Mask members) {
    float total = value(first_lane(lanes));
    for_each_lane(members, [&](unsigned lane) { total = reduction.extremum.choose(total, value(lane)); });
    broadcast(operation, warp, lanes, to_stored(total));
  });
}

void elect(const Operation& operation, Warp& warp, Mask active) {
  for_each_group(operation, warp, active, [&](Mask lanes, Mask members) {
    const unsigned leader = first_lane(members != 0 ? members : lanes);
    broadcast(operation, warp, lanes, leader);
    operation.set_predicate(warp, 1, lanes, lane_bit(leader));
  });
}

void read_active_mask(const Operation& operation, Warp& warp, Mask active) {
  broadcast(operation, warp, active, active);
}

// The options say whether the instruction has its optional predicate result.
Definition with_optional_predicate(const Form& form, Definition definition) {
  if (form.instruction().results.size() == 2) {
    definition.results.push_back(Storage::predicate);
    definition.options = 1;
  }
  return definition;
}

Choice define_shuffle(Form& form) {
  Handler run = nullptr;
  if (form.take(Modifier::up))
    run = fastest<shuffle<Modifier::up>>();
  else if (form.take(Modifier::down))
    run = fastest<shuffle<Modifier::down>>();
  else if (form.take(Modifier::bfly))
    run = fastest<shuffle<Modifier::bfly>>();
  else if (form.take(Modifier::idx))
    run = fastest<shuffle<Modifier::idx>>();
  else
    return std::nullopt;
  return with_optional_predicate(form, {run, {Storage::word}, {Storage::word, Storage::word, Storage::word}});
}

Choice define_vote(Form& form) {
  constexpr Storage predicate = Storage::predicate;
  if (form.take(Modifier::ballot)) return Definition{fastest<ballot>(), {Storage::word}, {predicate}};
  if (form.take(Modifier::all)) return Definition{fastest<vote<Modifier::all>>(), {predicate}, {predicate}};
  if (form.take(Modifier::any)) return Definition{fastest<vote<Modifier::any>>(), {predicate}, {predicate}};
  if (form.take(Modifier::uni)) return Definition{vote<Modifier::uni>, {predicate}, {predicate}};
  return std::nullopt;
}

Choice define_match(Form& form) {
  return by_storage(form.type(), [&]<class T>() -> Choice {
    if (form.take(Modifier::any)) return Definition{fastest<match_any<T>>(), {Storage::word}, {storage_for<T>}};
    if (!form.take(Modifier::all)) return std::nullopt;
    return with_optional_predicate(form, {match_all<T>, {Storage::word}, {storage_for<T>}});
  });
}

Handler take_reducer(Form& form) {
  using enum Modifier;
  const bool is_signed = form.type() == Type::s32;
  if (form.take(add)) return reduce_lanes<uint32_t, add>;
  if (form.take(min)) return is_signed ? reduce_lanes<int32_t, min> : reduce_lanes<uint32_t, min>;
  if (form.take(max)) return is_signed ? reduce_lanes<int32_t, max> : reduce_lanes<uint32_t, max>;
  if (form.take(and_)) return reduce_lanes<uint32_t, and_>;
  if (form.take(or_)) return reduce_lanes<uint32_t, or_>;
  return form.take(xor_) ? reduce_lanes<uint32_t, xor_> : nullptr;
}

Choice define_real_reduction(Form& form) {
  const auto which = form.take_one_of({Modifier::min, Modifier::max});
  if (!which) return std::nullopt;
  const RealReduction reduction{
      {.maximum = which == Modifier::max, .propagates_nan = form.take(Modifier::propagate_nan)},
      form.take(Modifier::abs)};
  return Definition{reduce_reals, {Storage::word}, {Storage::word}, pack_options(reduction)};
}

Choice define_without_mask(Form& form) {
  switch (form.opcode()) {
    case Opcode::shfl: return define_shuffle(form);
    case Opcode::vote: return define_vote(form);
    case Opcode::match: return define_match(form);
    case Opcode::elect: return Definition{elect, {Storage::word, Storage::predicate}};
    case Opcode::activemask: return Definition{read_active_mask, {Storage::word}};
    case Opcode::warp_sync: return form.take(Modifier::warp) ? Choice(Definition{do_nothing}) : std::nullopt;
    default: {
      if (form.type() == Type::f32) return define_real_reduction(form);
      const Handler run = take_reducer(form);
      if (run == nullptr || !ptx::is_integer(form.type())) return std::nullopt;
      return Definition{run, {Storage::word}, {Storage::word}};
    }
  }
}

Description describe_collective(Opcode opcode) {
  switch (opcode) {
    case Opcode::shfl: return {Unit::crossbar, Flow::permutation, true};
    case Opcode::match:
    case Opcode::redux: return {Unit::crossbar, Flow::own_lane, true};
    case Opcode::vote: return {Unit::vote, Flow::own_lane, true};
    case Opcode::elect: return {Unit::vote, Flow::opaque, true};
    case Opcode::warp_sync: return {Unit::warp_barrier, Flow::opaque, true};
    default: return {Unit::special, Flow::opaque, true};
  }
}

}  // namespace

Choice define_collective(Form& form) {
  Choice definition = define_without_mask(form);
  if (!definition) return std::nullopt;
  definition->description = describe_collective(form.opcode());
  if (form.take(Modifier::sync)) {
    definition->sources.push_back(Storage::word);
    definition->convergence = Convergence::member_mask;
  }
  return definition;
}

}  // namespace drywarp::isa
