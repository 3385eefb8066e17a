// Sorts the indices of COO, CSR and CSC, with a permutation for their values to follow.
#include "structure.h"

#include <numeric>

namespace drywarp::cusparse {
namespace {

void require_shape(cusparseHandle_t handle, int m, int n, int entries) {
  older_handle_of(handle);
  require_valid(m >= 0 && n >= 0 && entries >= 0, "a size is negative");
}

// Puts each array in the stable order of `key(entry)`.
void sort_entries(int count, std::initializer_list<int*> arrays,
                  const std::function<std::pair<int64_t, int>(int)>& key) {
  std::vector<std::pair<std::pair<int64_t, int>, int>> order(count);
  for (int entry = 0; entry < count; ++entry) order[entry] = {key(entry), entry};
  std::ranges::sort(order);
  for (int* const array : arrays) {
    const std::vector<int> old(array, array + count);
    for (int entry = 0; entry < count; ++entry) array[entry] = old[order[entry].second];
  }
}

// A card's sorts need a permutation, and wait for their stream.
cudaStream_t stream_for_sort(cusparseHandle_t handle, int entries, const int* permutation) {
  cudaStream_t stream = handle_of(handle).stream;
  require(permutation != nullptr || entries == 0, CUSPARSE_STATUS_INTERNAL_ERROR, "`P` is null");
  if (services().is_being_captured(stream)) require(services().synchronize(stream), CUSPARSE_STATUS_INTERNAL_ERROR);
  return stream;
}

Status sort_coo(const char* function, cusparseHandle_t handle, int m, int n, int entries, int* rows, int* columns,
                int* permutation, void* buffer, bool by_rows) {
  return call(function, [&] {
    require_shape(handle, m, n, entries);
    enqueue(stream_for_sort(handle, entries, permutation), [=](DeviceAccess& device) {
      use_buffer(device, buffer);
      int* major = device.update("cooRowsA", rows, Shape::array(entries));
      int* minor = device.update("cooColsA", columns, Shape::array(entries));
      if (!by_rows) std::swap(major, minor);
      sort_entries(entries, {major, minor, device.update("P", permutation, Shape::array(entries))},
                   [&](int entry) { return std::pair<int64_t, int>(major[entry], minor[entry]); });
    });
  });
}

Status sort_compressed(const char* function, cusparseHandle_t handle, int lines, int width, int entries,
                       cusparseMatDescr_t kind, const int* offsets, int* indices, int* permutation, void* buffer) {
  return call(function, [&] {
    require_shape(handle, lines, width, entries);
    const cusparseIndexBase_t base = object_of(kind).base;
    if (entries == 0) return;
    enqueue(stream_for_sort(handle, entries, permutation), [=](DeviceAccess& device) {
      use_buffer(device, buffer);
      const Indices starts(device, "offsets", offsets, int64_t{lines} + 1, base, Use::read);
      starts.require_rising(device, int64_t{lines} + 1, entries);
      const auto count = int(starts[lines]);
      int* const minor = device.update("indices", indices, Shape::array(count));
      int64_t line = 0;
      sort_entries(count, {minor, device.update("P", permutation, Shape::array(count))}, [&](int entry) {
        while (starts[line + 1] <= entry) ++line;
        return std::pair(line, minor[entry]);
      });
    });
  });
}

}  // namespace
}  // namespace drywarp::cusparse

using namespace drywarp::cusparse;

cusparseStatus_t cusparseCreateIdentityPermutation(cusparseHandle_t handle, int count, int* permutation) {
  return call(__func__, [&] {
    require_shape(handle, 0, 0, count);
    enqueue(handle_of(handle).stream, [=](DeviceAccess& device) {
      int* const values = device.write("p", permutation, Shape::array(count));
      std::iota(values, values + count, 0);
    });
  });
}

#define SORT_BUFFER(name)                                                                                           \
  cusparseStatus_t name(cusparseHandle_t handle, int m, int n, int entries, const int*, const int*, size_t* size) { \
    return call(__func__, [&] {                                                                                     \
      require_shape(handle, m, n, entries);                                                                         \
      ask_for_buffer(size);                                                                                         \
    });                                                                                                             \
  }

SORT_BUFFER(cusparseXcoosort_bufferSizeExt)
SORT_BUFFER(cusparseXcsrsort_bufferSizeExt)
SORT_BUFFER(cusparseXcscsort_bufferSizeExt)

cusparseStatus_t cusparseXcoosortByRow(cusparseHandle_t handle, int m, int n, int entries, int* rows, int* columns,
                                       int* permutation, void* buffer) {
  return sort_coo(__func__, handle, m, n, entries, rows, columns, permutation, buffer, true);
}

cusparseStatus_t cusparseXcoosortByColumn(cusparseHandle_t handle, int m, int n, int entries, int* rows, int* columns,
                                          int* permutation, void* buffer) {
  return sort_coo(__func__, handle, m, n, entries, rows, columns, permutation, buffer, false);
}

cusparseStatus_t cusparseXcsrsort(cusparseHandle_t handle, int m, int n, int entries, cusparseMatDescr_t kind,
                                  const int* offsets, int* columns, int* permutation, void* buffer) {
  return sort_compressed(__func__, handle, m, n, entries, kind, offsets, columns, permutation, buffer);
}

cusparseStatus_t cusparseXcscsort(cusparseHandle_t handle, int m, int n, int entries, cusparseMatDescr_t kind,
                                  const int* offsets, int* rows, int* permutation, void* buffer) {
  return sort_compressed(__func__, handle, n, m, entries, kind, offsets, rows, permutation, buffer);
}
