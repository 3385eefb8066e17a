// One call of cuSOLVER: its arguments, the tests of them that `info` reports, and its work.
//
// A routine is written once. Its entry points, for each element type and in the generic form, name their parameters by
// the members of `Arguments`, in the order of NVIDIA's declaration.
#pragma once

// The definitions take their visibility from these declarations, so this header must come first.
#define DISABLE_CUSOLVER_DEPRECATED
#define DISABLE_CUSPARSE_DEPRECATED
#pragma GCC visibility push(default)
#include <cusolverDn.h>
#include <cusolverSp.h>
#pragma GCC visibility pop

#include "numeric/lapack.h"
#include "replacement/signature.h"

namespace drywarp::cusolver {

using namespace numeric;
using namespace replacement;

using Size = int64_t;

struct Handle {
  cudaStream_t stream = nullptr;
  // These let a card use other means to the same accuracy. Here they are only remembered.
  cusolverDeterministicMode_t determinism = CUSOLVER_DETERMINISTIC_RESULTS;
  int math = 1, emulation = 0;
};

Handle& handle_of(const void* handle);

// The generic functions pass an array and its type apart.
struct Array {
  void operator=(const Pointer& typed) { pointer = typed; }
  template <Element Value>
  void operator=(Value* const* table) {
    pointer = table;
  }
  template <Element Value>
  void operator=(const Value* start) {
    pointer = start;
  }
  void operator=(const void* start) { pointer.address = const_cast<void*>(start); }

  Pointer pointer;
};

// A bound of the eigenvalues, which the generic functions pass by its address on the host.
struct Bound {
  void operator=(double given) { value = given; }
  void operator=(const void* given) { address = given; }
  double in(Type type) const {
    return address != nullptr ? load(type, &on_host(static_cast<const char*>(address), "a bound")).real() : value;
  }

  double value = 0;
  const void* address = nullptr;
};

struct Ignored {
  void operator=(const auto& /*argument*/) {}
};

// Under the names of NVIDIA's manual.
struct Arguments {
  cublasFillMode_t uplo{};
  cublasSideMode_t side{};
  cublasOperation_t trans{};
  cublasDiagType_t diag{};
  cusolverEigMode_t jobz{}, jobvl{};
  cusolverEigRange_t range = CUSOLVER_EIG_RANGE_ALL;
  cusolverEigType_t itype = CUSOLVER_EIG_TYPE_1;
  int direct = 0, storev = 0;
  signed char jobu = 0, jobvt = 0;
  int econ = 0;
  Size m = 0, n = 0, k = 0, nrhs = 0, il = 0, iu = 0, p = 0, niters = 0, k1 = 0, k2 = 0, incx = 0, batches = 1;
  Array a, b, c, tau, taup, d, e, w, u, v, x, ipiv, meig, count;
  Size lda = 0, ldb = 0, ldc = 0, ldu = 0, ldv = 0, ldx = 0;
  Bound vl, vu;
  std::optional<Type> compute;
  const void *work = nullptr, *params = nullptr, *results = nullptr;
  Size lwork = 0;
  int* info = nullptr;
  double* error = nullptr;
  Ignored unused;
  bool is_generic = false;
};

// Every workspace has this many elements or bytes. None is used, but `check` should see a mistake in it.
inline constexpr int workspace_size = 64;

class Call : public Arguments {
 public:
  Type type() const { return a.pointer.type; }
  Type real() const { return real_part_of(type()); }

  // Unless the condition holds, puts minus the parameter's position into `info` and fails. The generic functions count
  // differently where a second position is given. With 0, `info` stays as it is.
  void expect(bool condition, const char* reason, int position, int generic_position = 0) const;
  void expect_size(const char* name, Size size, int position, int generic_position = 0) const;
  void expect_leading(const char* name, Size leading, Size rows, int position, int generic_position = 0) const;
  // BLAS's letters for the options.
  char fill(int position, int generic_position = 0) const;
  char job(int position, int generic_position = 0) const;
  char left_or_right(int position) const;
  // Of the generic functions: these arrays are of A's type, which is one of BLAS's, and those others are real.
  void expect_types(std::initializer_list<const Array*> same, std::initializer_list<const Array*> reals = {}) const;

  void set_info(int value) const;
  // For a routine in which a card's host waits for the device, so that no graph can hold it.
  void forbid_capture(int status = CUSOLVER_STATUS_INTERNAL_ERROR) const;

  // Runs `body` for each matrix of the batch, unless there is nothing to do. Its result goes to `info`.
  using Body = std::function<int(DeviceAccess&, Size batch)>;
  void run(bool is_empty, double products, Body body, bool waits = false) const;

  cudaStream_t stream = nullptr;
  int status_if_invalid = CUSOLVER_STATUS_INVALID_VALUE;
  bool has_one_info = false;  // for a whole batch
};

inline void* reach(DeviceAccess& device, const char* name, const Array& array, const Shape& shape, Use use,
                   Size batch = 0) {
  return numeric::reach(device, name, array.pointer, shape, use, batch);
}

inline double cube(Size n) { return double(n) * double(n) * double(n); }

// Where a parameter goes: a member of `Arguments`, or the type or stride of one of its arrays.
struct TypeOf {
  Array Arguments::* array;
};
struct StrideOf {
  Array Arguments::* array;
};

template <class Member>
void assign(Arguments& to, Member Arguments::* member, auto argument) {
  to.*member = argument;
}
inline void assign(Arguments& to, TypeOf place, Type type) {
  (to.*place.array).pointer.type = type, to.is_generic = true;
}
inline void assign(Arguments& to, StrideOf place, Size stride) { (to.*place.array).pointer.stride = stride; }

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.
namespace parameter {
#define PARAMETER(name) inline constexpr auto name = &Arguments::name;
// clang-format off
PARAMETER(uplo) PARAMETER(side) PARAMETER(trans) PARAMETER(diag) PARAMETER(jobz) PARAMETER(jobvl) PARAMETER(range)
PARAMETER(itype) PARAMETER(direct) PARAMETER(storev) PARAMETER(jobu) PARAMETER(jobvt) PARAMETER(econ) PARAMETER(m)
PARAMETER(n) PARAMETER(k) PARAMETER(nrhs) PARAMETER(il) PARAMETER(iu) PARAMETER(p) PARAMETER(k1) PARAMETER(k2)
PARAMETER(incx) PARAMETER(batches) PARAMETER(a) PARAMETER(b) PARAMETER(c) PARAMETER(tau) PARAMETER(taup) PARAMETER(d)
PARAMETER(e) PARAMETER(w) PARAMETER(u) PARAMETER(v) PARAMETER(x) PARAMETER(ipiv) PARAMETER(meig) PARAMETER(count)
PARAMETER(lda) PARAMETER(ldb) PARAMETER(ldc) PARAMETER(ldu) PARAMETER(ldv) PARAMETER(ldx) PARAMETER(vl) PARAMETER(vu)
PARAMETER(compute) PARAMETER(work) PARAMETER(params) PARAMETER(results) PARAMETER(lwork) PARAMETER(info)
PARAMETER(niters) PARAMETER(error) PARAMETER(unused)
// clang-format on
#undef PARAMETER
}  // namespace parameter

Status enter(const char* function, const void* handle, void (*routine)(Call&), Call& arguments);

template <class... Place>
auto entry(const char* function, void (*routine)(Call&), Place... places) {
  return [=](const void* handle, auto... given) {
    Call call;
    (assign(call, places, given), ...);
    return enter(function, handle, routine, call);
  };
}

// A query gives every size that it has a place for, and tests only the types.
Status answer_query(const char* function, const void* handle, std::span<const Type> types, int* elements,
                    std::array<size_t*, 2> bytes);

template <class... Given>
Status query(const char* function, const void* handle, Given... given) {
  std::vector<Type> types;
  int* elements = nullptr;
  std::array<size_t*, 2> bytes{};
  const auto sort = [&]<class Value>(Value value) {
    if constexpr (std::is_same_v<Value, Type>) types.push_back(value);
    if constexpr (std::is_same_v<Value, int*>) elements = value;
    if constexpr (std::is_same_v<Value, size_t*>) bytes[bytes[0] != nullptr ? 1 : 0] = value;
  };
  (sort(given), ...);
  return answer_query(function, handle, types, elements, bytes);
}

}  // namespace drywarp::cusolver

// Defines cusolverDnNAME, which has `count` parameters: the handle, and then those that the rest name.
#define ENTRY(name, count, routine, ...)                                                 \
  cusolverStatus_t cusolverDn##name(PARAMETERS_OF(cusolverDn##name, count)) {            \
    using namespace drywarp::cusolver::parameter;                                        \
    return entry(__func__, routine, __VA_ARGS__)(ARGUMENTS_OF(cusolverDn##name, count)); \
  }
#define QUERY(name, count)                                                                              \
  cusolverStatus_t cusolverDn##name##_bufferSize(PARAMETERS_OF(cusolverDn##name##_bufferSize, count)) { \
    return query(__func__, ARGUMENTS_OF(cusolverDn##name##_bufferSize, count));                         \
  }
// Both, with the query's count first.
#define SIZED(name, query_count, ...) QUERY(name, query_count) ENTRY(name, __VA_ARGS__)
// For a routine that has another name in the complex types.
#define BY_FIELD(entry, real, complex, ...) SD(entry, real, __VA_ARGS__) CZ(entry, complex, __VA_ARGS__)
// A generic function's two workspaces with their sizes.
#define WORKSPACES work, lwork, unused, unused
// NOLINTEND(bugprone-macro-parentheses)
