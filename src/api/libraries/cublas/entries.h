// cuBLAS's handle, and the macros that define its hundreds of entry points from NVIDIA's declarations.
#pragma once

#include "routine.h"

#include <optional>

#include "replacement/signature.h"

namespace drywarp::cublas {

struct Handle {
  cudaStream_t stream = nullptr;
  cublasPointerMode_t pointer_mode = CUBLAS_POINTER_MODE_HOST;
  cublasMath_t math = CUBLAS_DEFAULT_MATH;
  // These tune a card, or let it use other means to the same accuracy. Here they are only remembered.
  cublasAtomicsMode_t atomics = CUBLAS_ATOMICS_NOT_ALLOWED;
  cublasEmulationStrategy_t emulation = CUBLAS_EMULATION_STRATEGY_DEFAULT;
  int special_values = 0xffff, mantissa_control = 0, mantissa_bits = 0, mantissa_offset = 0;
  int* mantissa_bits_used = nullptr;
  int multiprocessors = 0;
  bool is_multiple = false;  // cuBLASXt's

  bool scalars_on_device() const { return pointer_mode == CUBLAS_POINTER_MODE_DEVICE; }
  Scalar scalar(const char* name, Pointer pointer) const { return {name, pointer, scalars_on_device()}; }
};

Handle& handle_of(cublasHandle_t handle);
Handle& handle_of(cublasXtHandle_t handle);

void enqueue(const Handle& handle, Routine routine);

// A size, an increment or a leading dimension. A batch's stride is a `long long`.
using Size = int64_t;

struct Named {
  const char* name;
  Size size;
};

// Fails if one is negative, or zero.
void require_sizes(std::initializer_list<Named> sizes);
void require_increments(std::initializer_list<Named> increments);

// Whether a routine conjugates, which makes symmetric into Hermitian. Real types do not.
enum Symmetry : bool { symmetric, hermitian };

inline void require_fit(const auto& /*argument*/) {}
inline void require_fit(Size size) { require_narrow(size); }

// Made once for each routine: the types of an entry point's arguments are gone by now.
template <class Opaque, class... Parameter>
[[gnu::noinline]] cublasStatus_t enter(const char* name, void (*routine)(Handle&, Parameter...), Opaque* handle,
                                       std::type_identity_t<Parameter>... arguments) {
  return call(name, [&] {
    Handle& state = handle_of(handle);
    (require_fit(arguments), ...);
    routine(state, arguments...);
  });
}

}  // namespace drywarp::cublas

// Defines a function with the `count` parameters of `model`. `routine` gets them, and then the rest of the macro's.
#define ENTRY_LIKE(name, model, count, routine, ...)                                        \
  cublasStatus_t name(PARAMETERS_OF(model, count)) {                                        \
    return enter(__func__, routine, ARGUMENTS_OF(model, count) __VA_OPT__(, ) __VA_ARGS__); \
  }
#define ENTRY(name, ...) ENTRY_LIKE(cublas##name, cublas##name, __VA_ARGS__)

// With its twin for 64-bit sizes.
#define WIDE(name, ...) ENTRY(name, __VA_ARGS__) ENTRY(name##_64, __VA_ARGS__)
// cuBLASXt's, which have the parameters of cuBLAS's.
#define XT(name, ...) ENTRY(Xt##name, __VA_ARGS__)
