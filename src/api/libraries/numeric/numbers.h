// The element types of NVIDIA's libraries, as values. One routine then serves all of them.
#pragma once

#include <library_types.h>

#include <complex>
#include <string>

namespace drywarp::numeric {

using Type = cudaDataType;

// Holds any element exactly, and any index.
using Number = std::complex<double>;

// Whether the other functions can take it.
bool is_known(Type type);
bool is_complex(Type type);
size_t size_of(Type type);
Type real_part_of(Type type);
std::string name_of(Type type);

// The type of the four that BLAS has in which elements are computed. Integers are exact in it.
Type arithmetic_for(Type type);

Number load(Type type, const void* array, size_t index = 0);
// Rounds to nearest. Numbers of 8 bits saturate and integers of 32 wrap, as on a card.
void store(Type type, void* array, size_t index, Number value);

// The same for many neighbours.
void convert_run(Type from_type, const void* from, Type to_type, void* to, size_t count);

// Calls `body` with a zero of the C++ type that goes with one of BLAS's four.
template <class Body>
void with_type(Type type, const Body& body) {
  switch (type) {
    case CUDA_R_32F: return body(float{});
    case CUDA_R_64F: return body(double{});
    case CUDA_C_32F: return body(std::complex<float>{});
    default: return body(Number{});
  }
}

template <class Value>
Value narrow(Number number) {
  if constexpr (std::is_floating_point_v<Value>) {
    return Value(number.real());
  } else {
    return Value(number);
  }
}

// Without the recovery of infinities that C++ attempts and a card does not.
template <class Value>
Value times(Value a, Value b) {
  if constexpr (std::is_floating_point_v<Value>) {
    return a * b;
  } else {
    return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
  }
}

template <class Value>
Value conjugate_if(bool condition, Value value) {
  if constexpr (std::is_floating_point_v<Value>) {
    return value;
  } else {
    return condition ? std::conj(value) : value;
  }
}

}  // namespace drywarp::numeric
