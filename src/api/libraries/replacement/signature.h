// Spells out the parameters of a function that a header declares, for definitions that only pass them on.
#pragma once

#include <cstddef>
#include <tuple>

namespace drywarp::api {

template <class Function>
struct Signature;

template <class Returned, class... Parameters>
struct Signature<Returned(Parameters...)> {
  using Result = Returned;
  template <size_t index>
  using Parameter = std::tuple_element_t<index, std::tuple<Parameters...>>;
};

}  // namespace drywarp::api

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and macros.
#define PARAMETERS_OF(name, count) SIGNATURE_LIST_##count(SIGNATURE_PARAMETER, name)
#define ARGUMENTS_OF(name, count) SIGNATURE_LIST_##count(SIGNATURE_ARGUMENT, name)

#define SIGNATURE_PARAMETER(name, index) \
  [[maybe_unused]] drywarp::api::Signature<decltype(name)>::Parameter<index> argument##index
#define SIGNATURE_ARGUMENT(name, index) argument##index

#define SIGNATURE_LIST_0(item, name)
#define SIGNATURE_LIST_1(item, name) item(name, 0)
#define SIGNATURE_LIST_2(item, name) SIGNATURE_LIST_1(item, name), item(name, 1)
#define SIGNATURE_LIST_3(item, name) SIGNATURE_LIST_2(item, name), item(name, 2)
#define SIGNATURE_LIST_4(item, name) SIGNATURE_LIST_3(item, name), item(name, 3)
#define SIGNATURE_LIST_5(item, name) SIGNATURE_LIST_4(item, name), item(name, 4)
#define SIGNATURE_LIST_6(item, name) SIGNATURE_LIST_5(item, name), item(name, 5)
#define SIGNATURE_LIST_7(item, name) SIGNATURE_LIST_6(item, name), item(name, 6)
#define SIGNATURE_LIST_8(item, name) SIGNATURE_LIST_7(item, name), item(name, 7)
#define SIGNATURE_LIST_9(item, name) SIGNATURE_LIST_8(item, name), item(name, 8)
#define SIGNATURE_LIST_10(item, name) SIGNATURE_LIST_9(item, name), item(name, 9)
#define SIGNATURE_LIST_11(item, name) SIGNATURE_LIST_10(item, name), item(name, 10)
#define SIGNATURE_LIST_12(item, name) SIGNATURE_LIST_11(item, name), item(name, 11)
#define SIGNATURE_LIST_13(item, name) SIGNATURE_LIST_12(item, name), item(name, 12)
#define SIGNATURE_LIST_14(item, name) SIGNATURE_LIST_13(item, name), item(name, 13)
#define SIGNATURE_LIST_15(item, name) SIGNATURE_LIST_14(item, name), item(name, 14)
#define SIGNATURE_LIST_16(item, name) SIGNATURE_LIST_15(item, name), item(name, 15)
#define SIGNATURE_LIST_17(item, name) SIGNATURE_LIST_16(item, name), item(name, 16)
#define SIGNATURE_LIST_18(item, name) SIGNATURE_LIST_17(item, name), item(name, 17)
#define SIGNATURE_LIST_19(item, name) SIGNATURE_LIST_18(item, name), item(name, 18)
#define SIGNATURE_LIST_20(item, name) SIGNATURE_LIST_19(item, name), item(name, 19)
#define SIGNATURE_LIST_21(item, name) SIGNATURE_LIST_20(item, name), item(name, 20)
#define SIGNATURE_LIST_22(item, name) SIGNATURE_LIST_21(item, name), item(name, 21)
#define SIGNATURE_LIST_23(item, name) SIGNATURE_LIST_22(item, name), item(name, 22)
#define SIGNATURE_LIST_24(item, name) SIGNATURE_LIST_23(item, name), item(name, 23)
#define SIGNATURE_LIST_25(item, name) SIGNATURE_LIST_24(item, name), item(name, 24)
#define SIGNATURE_LIST_26(item, name) SIGNATURE_LIST_25(item, name), item(name, 25)
// NOLINTEND(bugprone-macro-parentheses)

// Applies a macro to a function's name in each of several element types.
#define SD(entry, name, ...) entry(S##name, __VA_ARGS__) entry(D##name, __VA_ARGS__)
#define CZ(entry, name, ...) entry(C##name, __VA_ARGS__) entry(Z##name, __VA_ARGS__)
#define SDCZ(entry, name, ...) SD(entry, name, __VA_ARGS__) CZ(entry, name, __VA_ARGS__)
