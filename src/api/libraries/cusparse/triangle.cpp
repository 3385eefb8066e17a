#include "triangle.h"

namespace drywarp::cusparse {

Triangle::Triangle(DeviceAccess& device, const Sparse& matrix, cusparseOperation_t operation)
    : is_lower_((matrix.fill == CUSPARSE_FILL_MODE_LOWER) == (operation == CUSPARSE_OPERATION_NON_TRANSPOSE)),
      is_unit_(matrix.diagonal == CUSPARSE_DIAG_TYPE_UNIT),
      is_conjugated_(operation == CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE) {
  const Structure structure(device, matrix);
  stored_ = structure.entries();
  rows_ = Rows(structure, matrix.rows, [&](int64_t row, int64_t column, const auto& keep) {
    if (operation != CUSPARSE_OPERATION_NON_TRANSPOSE) std::swap(row, column);
    if (is_lower_ ? column <= row : column >= row) keep(row, column);
  });
  read_values(device, matrix.values);
}

void Triangle::read_values(DeviceAccess& device, const Pointer& values) {
  const void* const given = reach(device, "values", values, Shape::array(stored_), Use::read);
  values_.clear();
  diagonal_.assign(rows_.count(), is_unit_ ? 1 : 0);
  for (int64_t row = 0; row < rows_.count(); ++row) {
    for (const auto& [column, entry] : rows_[row]) {
      values_.push_back(conjugate_if(is_conjugated_, load(values.type, given, entry)));
      if (column == row && !is_unit_) diagonal_[row] += values_.back();
    }
  }
}

void Triangle::read_diagonal(DeviceAccess& device, const Pointer& values) {
  const void* const given = reach(device, "newValues", values, Shape::array(diagonal_.size()), Use::read);
  for (size_t row = 0; row < diagonal_.size() && !is_unit_; ++row)
    diagonal_[row] = conjugate_if(is_conjugated_, load(values.type, given, row));
}

std::optional<int64_t> Triangle::first_gap() const { return is_unit_ ? std::nullopt : rows_.first_without_diagonal(); }

std::optional<int64_t> Triangle::first_zero() const {
  const auto zero = std::ranges::find(diagonal_, 0.0);
  return zero != diagonal_.end() ? std::optional(zero - diagonal_.begin()) : std::nullopt;
}

void Triangle::solve(DeviceAccess& device, Number alpha, const Dense& b, const Dense& x) const {
  const Type type = x.values.type;
  const void* const in = reach(device, "the right-hand side", b.values, b.shape(), Use::read);
  void* const out = reach(device, "the solution", x.values, x.shape(), Use::write);
  with_type(type, [&]<class Value>(Value) {
    std::vector<Value> sides(x.rows * x.columns);
    for (int64_t index = 0; index < std::ssize(sides); ++index)
      sides[index] =
          narrow<Value>(alpha) * static_cast<const Value*>(in)[b.offset(index / x.columns, index % x.columns)];
    for (int64_t step = 0; step < x.rows; ++step) {
      const int64_t row = is_lower_ ? step : x.rows - 1 - step;
      const std::span own(sides.data() + row * x.columns, x.columns);
      for (size_t item = rows_.start(row); const auto& [column, entry] : rows_[row]) {
        const auto value = narrow<Value>(values_[item++]);
        for (int64_t side = 0; side < x.columns && column != row; ++side)
          own[side] -= times(value, sides[column * x.columns + side]);
      }
      for (int64_t side = 0; side < x.columns; ++side)
        static_cast<Value*>(out)[x.offset(row, side)] = own[side] /= narrow<Value>(diagonal_[row]);
    }
  });
  count_products(device, type, double(values_.size()) * double(x.columns));
}

}  // namespace drywarp::cusparse
