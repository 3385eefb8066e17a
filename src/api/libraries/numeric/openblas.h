// Calls of BLAS and LAPACK by name and element type.
#pragma once

#include <array>
#include <string_view>

#include "numeric/numbers.h"

namespace drywarp::numeric {

// Refuses the current call if OpenBLAS is not installed.
void require_openblas();

// One call of a routine. While it lives, OpenBLAS has no more threads than the user allows, and a fork waits.
class BlasRoutine {
 public:
  // In a pattern, `?` stands for the type's letter and `#` for that of its real part: "#?nrm2" may be scnrm2.
  BlasRoutine(Type type, std::string_view pattern);
  BlasRoutine(const BlasRoutine&) = delete;
  BlasRoutine& operator=(const BlasRoutine&) = delete;
  ~BlasRoutine();

  void* address() const { return address_; }

 private:
  void* address_;
  int programs_threads_;
};

// Fortran takes everything by reference. Integers have been found to fit in 32 bits.
class Argument {
 public:
  Argument(Type /*type*/, const void* array) : address_(array) {}
  Argument(Type /*type*/, char option) : option_(option), address_(&option_) {}
  Argument(Type /*type*/, int integer) : integer_(integer), address_(&integer_) {}
  Argument(Type type, int64_t integer) : Argument(type, int(integer)) {}
  // A routine that wants a real number reads only the first part.
  Argument(Type type, Number number) : address_(&number_) { store(type, &number_, 0, number); }
  Argument(const Argument&) = delete;
  Argument& operator=(const Argument&) = delete;

  const void* address() const { return address_; }

 private:
  char option_ = 0;
  int integer_ = 0;
  Number number_;
  const void* address_;
};

template <class Result = void, class... Given>
Result blas(Type type, std::string_view pattern, Given... given) {
  // Fortran also takes the length of each option, of which there are at most four.
  using Function = Result(std::conditional_t<true, const void*, Given>..., size_t, size_t, size_t, size_t);
  const BlasRoutine routine(type, pattern);
  return reinterpret_cast<Function*>(routine.address())(Argument(type, given).address()..., 1, 1, 1, 1);
}

}  // namespace drywarp::numeric
