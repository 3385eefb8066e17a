// Calls of BLAS and LAPACK by name and element type.
#pragma once

#include <array>
#include <string_view>

#include "numeric/numbers.h"

namespace drywarp::cublas {

// Refuses the current call if OpenBLAS is not installed.
void require_openblas();

// In a pattern, `?` stands for the type's letter and `#` for that of its real part: "#?nrm2" may be scnrm2.
void* find_routine(numeric::Type type, std::string_view pattern);

// Fortran takes everything by reference. Integers have been found to fit in 32 bits.
class Argument {
 public:
  Argument(numeric::Type /*type*/, const void* array) : address_(array) {}
  Argument(numeric::Type /*type*/, char option) : option_(option), address_(&option_) {}
  Argument(numeric::Type /*type*/, int integer) : integer_(integer), address_(&integer_) {}
  Argument(numeric::Type type, int64_t integer) : Argument(type, int(integer)) {}
  // A routine that wants a real number reads only the first part.
  Argument(numeric::Type type, numeric::Number number) : address_(&number_) {
    numeric::store(type, &number_, 0, number);
  }
  Argument(const Argument&) = delete;
  Argument& operator=(const Argument&) = delete;

  const void* address() const { return address_; }

 private:
  char option_ = 0;
  int integer_ = 0;
  numeric::Number number_;
  const void* address_;
};

template <class Result = void, class... Given>
Result blas(numeric::Type type, std::string_view pattern, Given... given) {
  using Function = Result(std::conditional_t<true, const void*, Given>...);
  return reinterpret_cast<Function*>(find_routine(type, pattern))(Argument(type, given).address()...);
}

}  // namespace drywarp::cublas
