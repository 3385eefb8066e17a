// One triangle of a sparse matrix, copied to the host, and substitution with it.
#pragma once

#include "structure.h"

namespace drywarp::cusparse {

class Triangle {
 public:
  // The triangle that the matrix's fill mode names, after `operation`.
  Triangle(DeviceAccess& device, const Sparse& matrix, cusparseOperation_t operation);

  void read_values(DeviceAccess& device, const Pointer& values);
  void read_diagonal(DeviceAccess& device, const Pointer& values);
  // The first row whose diagonal entry is absent, or else also zero.
  std::optional<int64_t> first_gap() const;
  std::optional<int64_t> first_zero() const;

  // x = alpha b / triangle. The two may be the same array.
  void solve(DeviceAccess& device, Number alpha, const Dense& b, const Dense& x) const;

 private:
  Rows rows_;
  int64_t stored_;
  bool is_lower_, is_unit_, is_conjugated_;
  std::vector<Number> values_;  // of the rows' items
  std::vector<Number> diagonal_;
};

}  // namespace drywarp::cusparse
