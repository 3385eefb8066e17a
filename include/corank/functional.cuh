// Comparators and operators that work on the host and on the device.
#pragma once

#include <cuda_runtime.h>

namespace corank {

struct less {
  template <class A, class B>
  __host__ __device__ constexpr bool operator()(const A& a, const B& b) const {
    return a < b;
  }
};

struct greater {
  template <class A, class B>
  __host__ __device__ constexpr bool operator()(const A& a, const B& b) const {
    return b < a;
  }
};

struct plus {
  template <class A, class B>
  __host__ __device__ constexpr auto operator()(const A& a, const B& b) const {
    return a + b;
  }
};

// Of two equivalent items, minimum and maximum both give the first.
struct minimum {
  template <class T>
  __host__ __device__ constexpr T operator()(const T& a, const T& b) const {
    return b < a ? b : a;
  }
};

struct maximum {
  template <class T>
  __host__ __device__ constexpr T operator()(const T& a, const T& b) const {
    return a < b ? b : a;
  }
};

// commutative{op} is `op`, with the promise that the order of its operands does not matter.
template <class Op>
struct commutative {
#pragma nv_exec_check_disable
  template <class A, class B>
  __host__ __device__ constexpr auto operator()(const A& a, const B& b) const {
    return op(a, b);
  }

  mutable Op op;
};

template <class Op>
commutative(Op) -> commutative<Op>;

}  // namespace corank
