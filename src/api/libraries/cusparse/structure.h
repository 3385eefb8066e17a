// Where a sparse matrix's entries are: read from the device and tested, or written to it.
#pragma once

#include "descriptors.h"

#include <span>

namespace drywarp::cusparse {

// An array of indices of either width, seen as counted from zero.
class Indices {
 public:
  Indices() = default;
  Indices(DeviceAccess& device, const char* name, const Pointer& pointer, int64_t count, int base, Use use,
          int64_t batch = 0)
      : values_(reach(device, name, pointer, Shape::array(count), use, batch)),
        name_(name),
        is_wide_(pointer.type == CUDA_R_64I),
        base_(base) {}

  int64_t operator[](int64_t index) const {
    // Unsigned, since the program's data may be anything.
    return int64_t(
        uint64_t(is_wide_ ? static_cast<const int64_t*>(values_)[index] : static_cast<const int32_t*>(values_)[index]) -
        base_);
  }

  void set(int64_t index, int64_t value) const {
    if (is_wide_) {
      static_cast<int64_t*>(values_)[index] = value + base_;
    } else {
      static_cast<int32_t*>(values_)[index] = int32_t(value + base_);
    }
  }

  // Each is a fault of the device's unless the first `count` lie below `limit`, or rise and stay within `limit`.
  void require_below(DeviceAccess& device, int64_t count, int64_t limit) const;
  void require_rising(DeviceAccess& device, int64_t count, int64_t limit) const;

 private:
  void reject(DeviceAccess& device, int64_t index, int64_t least, int64_t most) const;

  void* values_ = nullptr;
  const char* name_ = "";
  bool is_wide_ = false;
  int base_ = 0;
};

// The names of a format's three arrays in NVIDIA's manual.
std::array<const char*, 3> array_names(cusparseFormat_t format);

class Structure {
 public:
  Structure(DeviceAccess& device, const Sparse& matrix, int64_t batch = 0);

  // Offsets may leave the last entries unused.
  int64_t entries() const { return entries_; }
  const Indices& major() const { return major_; }
  const Indices& minor() const { return minor_; }

  // Calls `visit(row, column, entry)` in the order of storage.
  template <class Visit>
  void for_each(const Visit& visit) const {
    const bool by_columns = matrix_.by_columns();
    for (int64_t entry = first_, line = 0; entry < entries_; ++entry) {
      if (!matrix_.is_compressed()) line = major_[entry];
      while (matrix_.is_compressed() && major_[line + 1] <= entry) ++line;
      visit(by_columns ? minor_[entry] : line, by_columns ? line : minor_[entry], entry);
    }
  }

 private:
  Sparse matrix_;
  Indices major_, minor_;
  int64_t first_ = 0;
  int64_t entries_;
};

// An entry of a matrix that is being made.
struct NewEntry {
  int64_t major, minor;
  Number value;
};

enum class Parts : uint8_t { offsets, indices, all };

// The entries are sorted by their major index. Each part includes those before it.
void write_matrix(DeviceAccess& device, const Sparse& matrix, std::span<const NewEntry> entries,
                  Parts parts = Parts::all);

}  // namespace drywarp::cusparse
