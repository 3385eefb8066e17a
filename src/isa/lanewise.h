// Lifts a function of one lane's values to the definition of an instruction.
//
// The function's parameters are the sources, and what it returns is the result; a std::pair or std::array is several.
// A bool is a predicate. A first parameter of class type holds the instruction's options, such as rare modifiers.
#pragma once

#include <span>
#include <utility>

#include "isa/definition.h"
#include "isa/host.h"

namespace drywarp::isa {

// Options that derive from this have the host round as they say.
struct HostRounding {
  Rounding rounding = Rounding::nearest_even;
};

struct NoOptions {};

template <class Options>
uint64_t pack_options(Options options) {
  static_assert(sizeof(Options) <= sizeof(uint64_t) && std::is_trivially_copyable_v<Options>);
  uint64_t packed = 0;
  if constexpr (!std::is_empty_v<Options>) std::memcpy(&packed, &options, sizeof options);
  return packed;
}

template <class Options>
Options options_of(const Operation& operation) {
  Options options{};
  if constexpr (!std::is_empty_v<Options>)
    std::memcpy(static_cast<void*>(&options), &operation.options, sizeof options);
  return options;
}

template <class... Ts>
struct List {};

namespace lifting {

template <class T>
class Input {
 public:
  Input(const Operation& operation, const Warp& warp, size_t index) : lanes_(operation.source<T>(warp, index).data()) {}
  T operator[](unsigned lane) const { return from_stored<T>(lanes_[lane]); }

 private:
  const Stored<T>* lanes_;
};

template <>
class Input<bool> {
 public:
  Input(const Operation& operation, const Warp& warp, size_t index) : mask_(operation.predicate(warp, index)) {}
  bool operator[](unsigned lane) const { return (mask_ & lane_bits[lane]) != 0; }

 private:
  Mask mask_;
};

// With a `spare` buffer, lanes are written there first, and `finish` keeps the active ones.
template <class T>
class Output {
 public:
  Output(const Operation& operation, const Warp& warp, size_t index, void* spare)
      : target_(operation.result<T>(warp, index).data()),
        lanes_(spare != nullptr ? static_cast<Stored<T>*>(spare) : target_) {}

  void set(unsigned lane, T value) { lanes_[lane] = to_stored(value); }
  void finish(Mask active) const {
    if constexpr (sizeof(T) <= 8) {
      if (lanes_ != target_) store_masked(target_, lanes_, active);
    }
  }

 private:
  Stored<T>* target_;
  Stored<T>* lanes_;
};

template <>
class Output<bool> {
 public:
  Output(const Operation& operation, const Warp& warp, size_t index, void* /*spare*/)
      : target_(reinterpret_cast<Mask*>(operation.results[index].in(warp))) {}

  void set(unsigned lane, bool value) { value_ |= lane_bits[lane] & -Mask{value}; }
  void finish(Mask active) const { *target_ = (*target_ & ~active) | (value_ & active); }

 private:
  Mask* target_;
  Mask value_ = 0;
};

Definition make_definition(Handler run, std::span<const ptx::Storage> results, std::span<const ptx::Storage> sources,
                           uint64_t options);

template <auto F, class Options, class Results, class Sources, class ResultIndices, class SourceIndices>
struct Lifted;

template <auto F, class O, class... Results, class... Sources, size_t... R, size_t... S>
struct Lifted<F, O, List<Results...>, List<Sources...>, std::index_sequence<R...>, std::index_sequence<S...>> {
  using Options = O;
  static constexpr std::array<ptx::Storage, sizeof...(R)> results{storage_for<Results>...};
  static constexpr std::array<ptx::Storage, sizeof...(S)> sources{storage_for<Sources>...};

  static auto call(Options options, Sources... values) {
    if constexpr (std::is_same_v<Options, NoOptions>) {
      return F(values...);
    } else {
      return F(options, values...);
    }
  }

  static void compute_lane(unsigned lane, Options options, Output<Results>&... outputs, Input<Sources>... inputs) {
    const auto value = call(options, inputs[lane]...);
    if constexpr (sizeof...(R) == 1) {
      (outputs.set(lane, value), ...);
    } else {
      (outputs.set(lane, std::get<R>(value)), ...);
    }
  }

  template <bool EveryLane>
  static void compute(Mask active, Options options, Output<Results>... outputs, Input<Sources>... inputs) {
    if constexpr (EveryLane) {
      // A result overlaps a source wholly or not at all, so lanes are independent.
#if defined(__clang__)
#pragma clang loop vectorize(assume_safety)
#else
#pragma GCC ivdep
#endif
      for (unsigned lane = 0; lane < warp_size; ++lane) compute_lane(lane, options, outputs..., inputs...);
    } else {
      for (Mask left = active; left != 0; left &= left - 1) {
        compute_lane(first_lane(left), options, outputs..., inputs...);
      }
    }
    (outputs.finish(active), ...);
  }

  template <bool EveryLane>
  static void run(const Operation& operation, Warp& warp, Mask active) {
    const auto options = options_of<Options>(operation);
    Rounding rounding = Rounding::nearest_even;
    if constexpr (std::is_base_of_v<HostRounding, Options>) rounding = options.rounding;
    const RoundingScope scope(rounding);
    alignas(32) std::array<Lanes<uint64_t>, sizeof...(R)> spare;
    const bool masked = EveryLane && active != all_lanes;
    compute<EveryLane>(active, options, Output<Results>(operation, warp, R, masked ? &spare[R] : nullptr)...,
                       Input<Sources>(operation, warp, S)...);
  }
};

template <class T>
List<T> list_results(T);
template <class T, class U>
List<T, U> list_results(std::pair<T, U>);
template <class T>
List<T, T, T, T> list_results(std::array<T, 4>);

template <auto F, class Options, class... Results, class... Sources>
Lifted<F, Options, List<Results...>, List<Sources...>, std::index_sequence_for<Results...>,
       std::index_sequence_for<Sources...>>
    lift_lists(List<Results...>, List<Sources...>);

template <auto F, class Result, class First, class... Rest>
auto lift(Result (*)(First, Rest...)) {
  using Results = decltype(list_results(Result{}));
  if constexpr (std::is_class_v<First>) {
    return decltype(lift_lists<F, First>(Results{}, List<Rest...>{})){};
  } else {
    return decltype(lift_lists<F, NoOptions>(Results{}, List<First, Rest...>{})){};
  }
}

template <auto F>
using Lift = decltype(lift<F>(F));

}  // namespace lifting

// Calls F for each active lane: for functions that are costly or rare.
template <auto F>
Definition lanewise(typename lifting::Lift<F>::Options options = {}) {
  using Lifted = lifting::Lift<F>;
  return lifting::make_definition(Lifted::template run<false>, Lifted::results, Lifted::sources, pack_options(options));
}

// Calls F for all lanes in one loop that the compiler vectorizes, so F also sees whatever idle lanes hold.
template <auto F>
Definition vectorized(typename lifting::Lift<F>::Options options = {}) {
  using Lifted = lifting::Lift<F>;
  return lifting::make_definition(fastest<Lifted::template run<true>, Lifted::template run<false>>(), Lifted::results,
                                  Lifted::sources, pack_options(options));
}

}  // namespace drywarp::isa
