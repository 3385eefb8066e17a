// The older routines that make a matrix of another pattern: sums, changes between CSR and blocks, and compression.
// Each counts in one call, so that the program can allocate, and fills in the next.
#include "older.h"

#include <numeric>

namespace drywarp::cusparse {
namespace {

using Entries = std::vector<NewEntry>;
using Descriptor = cusparseMatDescr_t;

// In the order of rows and then columns. Without values in the matrix, they are zero.
Entries entries_of(DeviceAccess& device, const Sparse& matrix) {
  const Structure structure(device, matrix);
  const Rows rows(structure, matrix.rows);
  const void* const values = reach(device, "the values", matrix.values,
                                   Shape::array(matrix.values.address != nullptr ? structure.entries() : 0), Use::read);
  Entries entries;
  for (int64_t row = 0; row < matrix.rows; ++row) {
    for (const auto& [column, entry] : rows[row])
      entries.push_back({row, column, values != nullptr ? load(matrix.values.type, values, entry) : 0});
  }
  return entries;
}

auto place_of(const NewEntry& entry) { return std::pair(entry.major, entry.minor); }

void count_entries(const Handle& handle, const Sparse& result, int* total,
                   const std::function<Entries(DeviceAccess&)>& make) {
  const Work write = [=](DeviceAccess& device) { write_matrix(device, result, make(device), Parts::offsets); };
  if (total == nullptr) return enqueue(handle.stream, write);
  deliver(handle.stream, "nnzTotalDevHostPtr", total, handle.scalars_on_device(), [=](DeviceAccess& device) {
    const Entries entries = make(device);
    write_matrix(device, result, entries, Parts::offsets);
    return double(entries.size());
  });
}

Entries sum_of(DeviceAccess& device, Number alpha, const Sparse& a, Number beta, const Sparse& b) {
  Entries first = entries_of(device, a), second = entries_of(device, b), merged, sum;
  for (NewEntry& entry : first) entry.value *= alpha;
  for (NewEntry& entry : second) entry.value *= beta;
  std::ranges::merge(first, second, std::back_inserter(merged), {}, place_of, place_of);
  for (const NewEntry& entry : merged)
    !sum.empty() && place_of(sum.back()) == place_of(entry) ? void(sum.back().value += entry.value)
                                                            : sum.push_back(entry);
  return sum;
}

void geam_count(const Handle& handle, int m, int n, Descriptor of_a, int a_entries, const int* a_offsets,
                const int* a_columns, Descriptor of_b, int b_entries, const int* b_offsets, const int* b_columns,
                Descriptor of_c, int* offsets, int* total, void* buffer) {
  const Sparse a = csr_matrix(m, n, a_entries, of_a, {}, a_offsets, a_columns),
               b = csr_matrix(m, n, b_entries, of_b, {}, b_offsets, b_columns);
  count_entries(handle, csr_matrix(m, n, 0, of_c, {}, offsets, nullptr), total, [=](DeviceAccess& device) {
    use_buffer(device, buffer);
    return sum_of(device, 1, a, 1, b);
  });
}

void geam(const Handle& handle, int m, int n, Pointer alpha, Descriptor of_a, int a_entries, Pointer a_values,
          const int* a_offsets, const int* a_columns, Pointer beta, Descriptor of_b, int b_entries, Pointer b_values,
          const int* b_offsets, const int* b_columns, Descriptor of_c, Pointer values, int* offsets, int* columns,
          void* buffer) {
  const Sparse a = csr_matrix(m, n, a_entries, of_a, a_values, a_offsets, a_columns),
               b = csr_matrix(m, n, b_entries, of_b, b_values, b_offsets, b_columns);
  const Sparse c = csr_matrix(m, n, any_entries, of_c, values, offsets, columns);
  const Scalar first = handle.scalar("alpha", alpha.address, alpha.type),
               second = handle.scalar("beta", beta.address, beta.type);
  enqueue(handle.stream, [=](DeviceAccess& device) {
    use_buffer(device, buffer);
    write_matrix(device, c, sum_of(device, first.read(device), a, second.read(device), b));
  });
}

// The blocks that have entries, by their own rows and columns.
Entries blocks_of(const Entries& entries, const Block& block) {
  Entries blocks;
  for (const NewEntry& entry : entries) blocks.push_back({entry.major / block.height, entry.minor / block.width});
  std::ranges::sort(blocks, {}, place_of);
  blocks.erase(std::ranges::unique(blocks, {}, place_of).begin(), blocks.end());
  return blocks;
}

// The result of a conversion, as a matrix in CSR whose entries are blocks.
Sparse blocked(const Sparse& from, cusparseDirection_t direction, int height, int width, Descriptor kind,
               Pointer values, int* offsets, int* columns) {
  Sparse result = csr_matrix(0, 0, any_entries, kind, values, offsets, columns);
  result.block = in_blocks(result, direction, height, width).block;
  result.rows = (from.rows + height - 1) / height;
  return result;
}

void to_blocks_count(const Handle& handle, cusparseDirection_t direction, int m, int n, Descriptor of_a,
                     const int* a_offsets, const int* a_columns, Descriptor of_c, int* offsets, int height, int width,
                     int* total, void* /*buffer*/) {
  const Sparse a = csr_matrix(m, n, any_entries, of_a, {}, a_offsets, a_columns),
               c = blocked(a, direction, height, width, of_c, {}, offsets, nullptr);
  count_entries(handle, c, total, [=](DeviceAccess& device) { return blocks_of(entries_of(device, a), c.block); });
}

void to_blocks(const Handle& handle, cusparseDirection_t direction, int m, int n, Descriptor of_a, Pointer a_values,
               const int* a_offsets, const int* a_columns, Descriptor of_c, Pointer values, int* offsets, int* columns,
               int height, int width, void* /*buffer*/) {
  const Sparse a = csr_matrix(m, n, any_entries, of_a, a_values, a_offsets, a_columns),
               c = blocked(a, direction, height, width, of_c, values, offsets, columns);
  enqueue(handle.stream, [=](DeviceAccess& device) {
    const Entries entries = entries_of(device, a), blocks = blocks_of(entries, c.block);
    write_matrix(device, c, blocks, Parts::indices);
    const Shape shape = Shape::array(blocks.size() * c.block.size());
    void* const out = reach(device, "bsrValC", values, shape, Use::write);
    scale(values.type, out, shape, 0);
    for (const auto& [row, column, value] : entries) {
      const auto index =
          std::ranges::lower_bound(blocks, std::pair(row / height, column / width), {}, place_of) - blocks.begin();
      store(values.type, out, index * c.block.size() + c.block.offset(row % height, column % width), value);
    }
  });
}

void from_blocks(const Handle& handle, cusparseDirection_t direction, int m, int n, Descriptor of_a, Pointer a_values,
                 const int* a_offsets, const int* a_columns, int height, int width, Descriptor of_c, Pointer values,
                 int* offsets, int* columns) {
  const Sparse a =
      in_blocks(csr_matrix(m, n, any_entries, of_a, a_values, a_offsets, a_columns), direction, height, width);
  const Sparse c = csr_matrix(m * height, n * width, any_entries, of_c, values, offsets, columns);
  enqueue(handle.stream, [=](DeviceAccess& device) { write_matrix(device, c, entries_of(device, a)); });
}

void to_squares_count(const Handle& handle, cusparseDirection_t direction, int m, int n, Descriptor of_a,
                      const int* a_offsets, const int* a_columns, int side, Descriptor of_c, int* offsets, int* total) {
  to_blocks_count(handle, direction, m, n, of_a, a_offsets, a_columns, of_c, offsets, side, side, total, nullptr);
}

void to_squares(const Handle& handle, cusparseDirection_t direction, int m, int n, Descriptor of_a, Pointer a_values,
                const int* a_offsets, const int* a_columns, int side, Descriptor of_c, Pointer values, int* offsets,
                int* columns) {
  to_blocks(handle, direction, m, n, of_a, a_values, a_offsets, a_columns, of_c, values, offsets, columns, side, side,
            nullptr);
}

void from_squares(const Handle& handle, cusparseDirection_t direction, int m, int n, Descriptor of_a, Pointer a_values,
                  const int* a_offsets, const int* a_columns, int side, Descriptor of_c, Pointer values, int* offsets,
                  int* columns) {
  from_blocks(handle, direction, m, n, of_a, a_values, a_offsets, a_columns, side, side, of_c, values, offsets,
              columns);
}

// Of a complex tolerance, only the real part counts.
struct Tolerance {
  Tolerance(double given) : value(given) {}
  Tolerance(float2 given) : value(given.x) {}
  Tolerance(double2 given) : value(given.x) {}

  bool keeps(Number number) const { return std::abs(number) > value; }

  double value;
};

// Counts into `lines` integers on the device, and gives their sum.
void count_by_line(const Handle& handle, int lines, int* counts, int* total,
                   const std::function<void(DeviceAccess&, std::span<int>)>& count) {
  deliver(handle.stream, "the total", total, handle.scalars_on_device(), [=](DeviceAccess& device) {
    const std::span each(device.write("nnzPerRow", counts, Shape::array(lines)), lines);
    std::ranges::fill(each, 0);
    count(device, each);
    return std::accumulate(each.begin(), each.end(), 0.0);
  });
}

void compress_count(const Handle& handle, int m, Descriptor kind, Pointer values, const int* offsets, int* counts,
                    int* total, Tolerance tolerance) {
  require_valid(tolerance.value >= 0 && m >= 0, "the tolerance or `m` is negative");
  count_by_line(handle, m, counts, total, [=, base = object_of(kind).base](DeviceAccess& device, std::span<int> each) {
    const Indices starts(device, "csrRowPtrA", offsets, int64_t{m} + 1, base, Use::read);
    starts.require_rising(device, int64_t{m} + 1, any_entries);
    const void* const given = reach(device, "csrValA", values, Shape::array(starts[m]), Use::read);
    for (int row = 0; row < m; ++row) {
      for (int64_t entry = starts[row]; entry < starts[row + 1]; ++entry)
        each[row] += int(tolerance.keeps(load(values.type, given, entry)));
    }
  });
}

void compress(const Handle& handle, int m, int n, Descriptor kind, Pointer a_values, const int* a_columns,
              const int* a_offsets, int a_entries, const int* /*counts*/, Pointer values, int* columns, int* offsets,
              Tolerance tolerance) {
  const Sparse a = csr_matrix(m, n, a_entries, kind, a_values, a_offsets, a_columns),
               c = csr_matrix(m, n, a_entries, kind, values, offsets, columns);
  enqueue(handle.stream, [=](DeviceAccess& device) {
    Entries entries = entries_of(device, a);
    std::erase_if(entries, [&](const NewEntry& entry) { return !tolerance.keeps(entry.value); });
    write_matrix(device, c, entries);
  });
}

void count_dense(const Handle& handle, cusparseDirection_t direction, int m, int n, Descriptor kind, Pointer a, int lda,
                 int* counts, int* total) {
  general_kind(kind);
  require_valid(unsigned(direction) <= CUSPARSE_DIRECTION_COLUMN, "the direction is unknown");
  const Dense matrix = checked({m, n, lda, a});
  if (matrix.shape().empty()) return;
  const bool by_rows = direction == CUSPARSE_DIRECTION_ROW;
  count_by_line(handle, by_rows ? m : n, counts, total, [=](DeviceAccess& device, std::span<int> each) {
    const void* const values = reach(device, "A", a, matrix.shape(), Use::read);
    for (int column = 0; column < n; ++column) {
      for (int row = 0; row < m; ++row)
        each[by_rows ? row : column] += int(load(a.type, values, matrix.offset(row, column)) != 0.0);
    }
  });
}

}  // namespace
}  // namespace drywarp::cusparse

using namespace drywarp::cusparse;

// clang-format off
SDCZ(SIZE_QUERY, csrgeam2_bufferSizeExt, 20)
ENTRY(Xcsrgeam2Nnz, 15, geam_count)
SDCZ(ENTRY, csrgeam2, 20, geam)
ENTRY(Xcsr2bsrNnz, 11, to_squares_count)
SDCZ(ENTRY, csr2bsr, 13, to_squares)
SDCZ(ENTRY, bsr2csr, 13, from_squares)
SDCZ(SIZE_QUERY, csr2gebsr_bufferSize, 11)
ENTRY(Xcsr2gebsrNnz, 13, to_blocks_count)
SDCZ(ENTRY, csr2gebsr, 15, to_blocks)
SDCZ(ENTRY, gebsr2csr, 14, from_blocks)
SDCZ(ENTRY, nnz_compress, 8, compress_count)
SDCZ(ENTRY, csr2csr_compress, 13, compress)
SDCZ(ENTRY, nnz, 9, count_dense)
// clang-format on
