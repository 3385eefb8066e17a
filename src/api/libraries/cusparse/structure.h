// Where a sparse matrix's entries are: read from the device and tested, or written to it.
#pragma once

#include "descriptors.h"

#include <numeric>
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
  void require_below_or_padding(DeviceAccess& device, int64_t count, int64_t limit) const;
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

  // The values that are in use. Offsets may leave the last ones out.
  int64_t entries() const { return entries_; }
  const Indices& major() const { return major_; }
  const Indices& minor() const { return minor_; }

  // Calls `visit(row, column, entry)` in the order of storage.
  template <class Visit>
  void for_each(const Visit& visit) const {
    if (!matrix_.is_plain()) return for_each_in_blocks(visit);
    const bool by_columns = matrix_.by_columns();
    for (int64_t entry = first_, line = 0; entry < entries_; ++entry) {
      if (!matrix_.is_compressed()) line = major_[entry];
      while (matrix_.is_compressed() && major_[line + 1] <= entry) ++line;
      visit(by_columns ? minor_[entry] : line, by_columns ? line : minor_[entry], entry);
    }
  }

 private:
  void read_ell(DeviceAccess& device, int64_t batch);
  void for_each_in_blocks(const std::function<void(int64_t, int64_t, int64_t)>& visit) const;

  Sparse matrix_;
  Indices major_, minor_;
  int64_t first_ = 0;
  int64_t entries_;
};

// A matrix's entries by rows, each sorted by column.
class Rows {
 public:
  struct Item {
    int64_t column, entry;
  };

  Rows() = default;
  Rows(const Structure& structure, int64_t count)
      : Rows(structure, count, [](int64_t row, int64_t column, const auto& keep) { keep(row, column); }) {}

  // `select(row, column, keep)` calls `keep` with the place that an entry is to have, if any.
  template <class Select>
  Rows(const Structure& structure, int64_t count, const Select& select) : starts_(count + 2) {
    structure.for_each([&](int64_t row, int64_t column, int64_t /*entry*/) {
      select(row, column, [&](int64_t line, int64_t /*place*/) { ++starts_[line + 2]; });
    });
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    items_.resize(starts_.back());
    structure.for_each([&](int64_t row, int64_t column, int64_t entry) {
      select(row, column, [&](int64_t line, int64_t place) { items_[starts_[line + 1]++] = {place, entry}; });
    });
    for (int64_t row = 0; row < count; ++row)
      std::ranges::sort(items_.data() + starts_[row], items_.data() + starts_[row + 1], {}, &Item::column);
  }

  int64_t count() const { return std::ssize(starts_) - 2; }
  size_t start(int64_t row) const { return starts_[row]; }
  std::span<const Item> operator[](int64_t row) const {
    return {items_.data() + starts_[row], items_.data() + starts_[row + 1]};
  }
  std::optional<int64_t> first_without_diagonal() const;

 private:
  std::vector<size_t> starts_;
  std::vector<Item> items_;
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
