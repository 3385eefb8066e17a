#include "structure.h"

namespace drywarp::cusparse {

void Indices::require_below(DeviceAccess& device, int64_t count, int64_t limit) const {
  for (int64_t index = 0; index < count; ++index) {
    if (uint64_t((*this)[index]) >= uint64_t(limit)) reject(device, index, 0, limit - 1);
  }
}

void Indices::require_below_or_padding(DeviceAccess& device, int64_t count, int64_t limit) const {
  for (int64_t index = 0; index < count; ++index) {
    if ((*this)[index] >= limit) reject(device, index, 0, limit - 1);
  }
}

void Indices::require_rising(DeviceAccess& device, int64_t count, int64_t limit) const {
  for (int64_t index = 0, least = 0; index < count; least = (*this)[index++]) {
    if ((*this)[index] < least || (*this)[index] > limit) reject(device, index, least, limit);
  }
}

void Indices::reject(DeviceAccess& device, int64_t index, int64_t least, int64_t most) const {
  const auto text = [&](int64_t value) { return std::to_string(int64_t(uint64_t(value) + base_)); };
  device.fault("finds " + text((*this)[index]) + " in `" + name_ + "[" + std::to_string(index) + "]`, where only " +
               text(least) + " to " + text(most) + " would do");
}

std::array<const char*, 3> array_names(cusparseFormat_t format) {
  if (format == CUSPARSE_FORMAT_CSR) return {"csrRowOffsets", "csrColInd", "csrValues"};
  if (format == CUSPARSE_FORMAT_CSC) return {"cscColOffsets", "cscRowInd", "cscValues"};
  if (format == CUSPARSE_FORMAT_BSR) return {"bsrRowOffsets", "bsrColInd", "bsrValues"};
  if (format == CUSPARSE_FORMAT_BLOCKED_ELL) return {"", "ellColInd", "ellValue"};
  if (format == CUSPARSE_FORMAT_SLICED_ELLPACK) return {"sellSliceOffsets", "sellColInd", "sellValues"};
  return {"cooRowInd", "cooColInd", "cooValues"};
}

Structure::Structure(DeviceAccess& device, const Sparse& matrix, int64_t batch)
    : matrix_(matrix), entries_(matrix.entries) {
  if (entries_ == 0) return;
  if (!matrix.is_plain() && matrix.format != CUSPARSE_FORMAT_BSR) {
    read_ell(device, batch);
    return;
  }
  const auto names = array_names(matrix.format);
  const int64_t count = matrix.is_compressed() ? matrix.majors() / matrix.block.height + 1 : entries_;
  major_ = Indices(device, names[0], matrix.major, count, matrix.base, Use::read, batch);
  if (matrix.is_compressed()) {
    major_.require_rising(device, count, entries_);
    first_ = major_[0];
    entries_ = major_[count - 1];
  } else {
    major_.require_below(device, count, matrix.majors());
  }
  minor_ = Indices(device, names[1], matrix.minor, entries_, matrix.base, Use::read, batch);
  minor_.require_below(device, entries_, matrix.minors() / matrix.block.width);
  entries_ *= matrix.block.size();
}

void Structure::read_ell(DeviceAccess& device, int64_t batch) {
  const auto names = array_names(matrix_.format);
  const Block& block = matrix_.block;
  const bool has_slices = matrix_.format == CUSPARSE_FORMAT_SLICED_ELLPACK;
  if (block.height == 0) device.fault("has slices of no rows");
  if (has_slices) {
    const int64_t slices = (matrix_.rows + block.height - 1) / block.height;
    major_ = Indices(device, names[0], matrix_.major, slices + 1, matrix_.base, Use::read, batch);
    major_.require_rising(device, slices + 1, entries_);
  }
  const int64_t count = has_slices ? entries_ : entries_ / block.size();
  minor_ = Indices(device, names[1], matrix_.minor, count, matrix_.base, Use::read, batch);
  minor_.require_below_or_padding(device, count, matrix_.columns / block.width);
}

void Structure::for_each_in_blocks(const std::function<void(int64_t, int64_t, int64_t)>& visit) const {
  const Block& block = matrix_.block;
  for (int64_t row = 0; row < matrix_.rows && entries_ != 0; ++row) {
    const int64_t line = row / block.height, within = row % block.height;
    if (matrix_.format == CUSPARSE_FORMAT_SLICED_ELLPACK) {
      for (int64_t entry = major_[line] + within; entry < major_[line + 1]; entry += block.height) {
        if (minor_[entry] >= 0) visit(row, minor_[entry], entry);
      }
      continue;
    }
    const bool is_ell = matrix_.format == CUSPARSE_FORMAT_BLOCKED_ELL;
    const int64_t slots = entries_ / matrix_.rows / block.width, first = is_ell ? line * slots : major_[line];
    for (int64_t slot = first; slot < (is_ell ? first + slots : major_[line + 1]); ++slot) {
      for (int64_t column = 0; column < block.width && minor_[slot] >= 0; ++column) {
        visit(row, minor_[slot] * block.width + column,
              is_ell ? (row * slots + slot - first) * block.width + column
                     : slot * block.size() + block.offset(within, column));
      }
    }
  }
}

std::optional<int64_t> Rows::first_without_diagonal() const {
  for (int64_t row = 0; row < count(); ++row) {
    if (!std::ranges::binary_search((*this)[row], row, {}, &Item::column)) return row;
  }
  return std::nullopt;
}

void write_matrix(DeviceAccess& device, const Sparse& matrix, std::span<const NewEntry> entries, Parts parts) {
  const auto names = array_names(matrix.format);
  const auto count = int64_t(entries.size());
  if (matrix.is_compressed()) {
    const Indices offsets(device, names[0], matrix.major, matrix.majors() + 1, matrix.base, Use::write);
    for (int64_t line = 0, entry = 0; line <= matrix.majors(); ++line) {
      while (entry < count && entries[entry].major < line) ++entry;
      offsets.set(line, entry);
    }
  }
  if (parts == Parts::offsets) return;
  if (count > matrix.entries)
    device.fault("has " + std::to_string(count) + " entries for a matrix whose `nnz` is " +
                 std::to_string(matrix.entries));
  const Indices major(device, names[0], matrix.major, matrix.is_compressed() ? 0 : count, matrix.base, Use::write);
  const Indices minor(device, names[1], matrix.minor, count, matrix.base, Use::write);
  void* const values =
      reach(device, names[2], matrix.values, Shape::array(parts == Parts::all ? count : 0), Use::write);
  for (int64_t index = 0; index < count; ++index) {
    if (!matrix.is_compressed()) major.set(index, entries[index].major);
    minor.set(index, entries[index].minor);
    if (values != nullptr) store(matrix.values.type, values, index, entries[index].value);
  }
}

}  // namespace drywarp::cusparse
