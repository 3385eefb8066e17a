// Makes the twin that a program calls under --default-stream per-thread, in which stream 0 is the thread's own.
#pragma once

#include <tuple>

#include "call.h"

namespace drywarp::api {

template <class Function>
struct Signature;

template <class... Parameters>
struct Signature<cudaError_t(Parameters...)> {
  template <size_t index>
  using Parameter = std::tuple_element_t<index, std::tuple<Parameters...>>;
};

}  // namespace drywarp::api

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and macros.
#define TWIN_PARAMETER(name, index) drywarp::api::Signature<decltype(name)>::Parameter<index> argument##index
#define TWIN_ARGUMENT(name, index) argument##index

#define TWIN_LIST_1(item, name) item(name, 0)
#define TWIN_LIST_2(item, name) TWIN_LIST_1(item, name), item(name, 1)
#define TWIN_LIST_3(item, name) TWIN_LIST_2(item, name), item(name, 2)
#define TWIN_LIST_4(item, name) TWIN_LIST_3(item, name), item(name, 3)
#define TWIN_LIST_5(item, name) TWIN_LIST_4(item, name), item(name, 4)
#define TWIN_LIST_6(item, name) TWIN_LIST_5(item, name), item(name, 5)
#define TWIN_LIST_7(item, name) TWIN_LIST_6(item, name), item(name, 6)
#define TWIN_LIST_8(item, name) TWIN_LIST_7(item, name), item(name, 7)
#define TWIN_LIST_9(item, name) TWIN_LIST_8(item, name), item(name, 8)

#define DEFINE_PER_THREAD_TWIN(twin, name, parameter_count)                            \
  DRYWARP_EXPORT cudaError_t twin(TWIN_LIST_##parameter_count(TWIN_PARAMETER, name)) { \
    static_assert(std::is_same_v<decltype(twin), decltype(name)>);                     \
    const drywarp::api::PerThreadDefault scope;                                        \
    return name(TWIN_LIST_##parameter_count(TWIN_ARGUMENT, name));                     \
  }

// The suffix is ptsz for a function that takes a stream, and ptds for one that implies it.
#define PER_THREAD_TWIN(name, suffix, parameter_count) DEFINE_PER_THREAD_TWIN(name##_##suffix, name, parameter_count)
// NOLINTEND(bugprone-macro-parentheses)
