// The host's helpers of the sparse API: symmetry, orderings and permutations of a pattern.
#include "sparse.h"

#include <numeric>
#include <set>

namespace drywarp::cusolver {
namespace {

// Each row's columns, counted from 0, with the places of their entries.
using Pattern = std::vector<std::vector<std::pair<int, int>>>;

Pattern pattern_of(cusolverSpHandle_t handle, int rows, int columns, int entries, cusparseMatDescr_t descriptor,
                   const int* starts, const int* ends, const int* places) {
  handle_of(handle);
  const int base = index_base_of(descriptor);
  require(rows > 0 && columns > 0 && entries > 0, CUSOLVER_STATUS_INVALID_VALUE, "a size is not positive");
  for (const int* array : {starts, ends, places}) require_on_host(array, "an array");
  Pattern pattern(rows);
  for (int row = 0; row < rows; ++row) {
    for (Size entry = Size{starts[row]} - base; entry < Size{ends[row]} - base; ++entry) {
      require(entry >= 0 && entry < entries && places[entry] >= base && places[entry] - base < columns,
              CUSOLVER_STATUS_INVALID_VALUE, "an index is out of range");
      pattern[row].emplace_back(places[entry] - base, entry);
    }
  }
  return pattern;
}

// Reverse Cuthill-McKee: breadth first through A + A', the fewest neighbours first.
Status order(const char* function, cusolverSpHandle_t handle, int n, int entries, cusparseMatDescr_t descriptor,
             const int* offsets, const int* columns, int* result) {
  return call(function, [&] {
    const Pattern pattern =
        pattern_of(handle, n, n, entries, descriptor, offsets, &on_host(offsets, "csrRowPtrA") + 1, columns);
    std::vector<std::vector<int>> neighbours(n);
    for (int row = 0; row < n; ++row) {
      for (const auto& [column, entry] : pattern[row])
        neighbours[row].push_back(column), neighbours[column].push_back(row);
    }
    const auto degree = [&](int node) { return neighbours[node].size(); };
    std::vector<int> roots(n), queue;
    std::vector<bool> is_seen(n);
    std::iota(roots.begin(), roots.end(), 0);
    std::ranges::stable_sort(roots, {}, degree);
    const auto visit = [&](int node) {
      if (!is_seen[node]) is_seen[node] = true, queue.push_back(node);
    };
    size_t next = 0;
    for (const int root : roots) {
      for (visit(root); next < queue.size(); ++next) {
        std::vector<int> others = neighbours[queue[next]];
        std::ranges::stable_sort(others, {}, degree);
        std::ranges::for_each(others, visit);
      }
    }
    std::ranges::reverse_copy(queue, &on_host(result, "p"));
  });
}

std::vector<int> inverse_of(const int* permutation, int count) {
  std::vector<int> inverse(count, -1);
  for (int index = 0; index < count; ++index) {
    const int value = (&on_host(permutation, "a permutation"))[index];
    require(value >= 0 && value < count && inverse[value] < 0, CUSOLVER_STATUS_INVALID_VALUE,
            "`p` or `q` is no permutation");
    inverse[value] = index;
  }
  return inverse;
}

}  // namespace
}  // namespace drywarp::cusolver

using namespace drywarp::cusolver;

#define ORDERING(name)                                                    \
  cusolverStatus_t cusolverSp##name(PARAMETERS_OF(cusolverSp##name, 7)) { \
    return order(__func__, ARGUMENTS_OF(cusolverSp##name, 7));            \
  }

ORDERING(XcsrsymrcmHost)
ORDERING(XcsrsymmdqHost)
ORDERING(XcsrsymamdHost)

cusolverStatus_t cusolverSpXcsrmetisndHost(cusolverSpHandle_t handle, int n, int entries, cusparseMatDescr_t descriptor,
                                           const int* offsets, const int* columns, const int64_t* /*options*/, int* p) {
  return order(__func__, handle, n, entries, descriptor, offsets, columns, p);
}

cusolverStatus_t cusolverSpXcsrissymHost(cusolverSpHandle_t handle, int n, int entries, cusparseMatDescr_t descriptor,
                                         const int* starts, const int* ends, const int* columns, int* is_symmetric) {
  return call(__func__, [&] {
    const Pattern pattern = pattern_of(handle, n, n, entries, descriptor, starts, ends, columns);
    std::set<std::pair<int, int>> own, mirrored;
    for (int row = 0; row < n; ++row) {
      for (const auto& [column, entry] : pattern[row]) own.emplace(row, column), mirrored.emplace(column, row);
    }
    on_host(is_symmetric, "issym") = int(own == mirrored);
  });
}

cusolverStatus_t cusolverSpXcsrperm_bufferSizeHost(PARAMETERS_OF(cusolverSpXcsrperm_bufferSizeHost, 10)) {
  return query(__func__, argument0, argument9);
}

cusolverStatus_t cusolverSpXcsrpermHost(cusolverSpHandle_t handle, int m, int n, int entries,
                                        cusparseMatDescr_t descriptor, int* offsets, int* columns, const int* p,
                                        const int* q, int* map, void* /*buffer*/) {
  return call(__func__, [&] {
    Pattern pattern =
        pattern_of(handle, m, n, entries, descriptor, offsets, &on_host(offsets, "csrRowPtrA") + 1, columns);
    inverse_of(p, m);
    const std::vector<int> new_columns = inverse_of(q, n), old_map(&on_host(map, "map"), map + entries);
    const int base = index_base_of(descriptor);
    int next = 0;
    for (int row = 0; row < m; ++row) {
      auto& line = pattern[p[row]];
      for (auto& [column, entry] : line) column = new_columns[column];
      std::ranges::sort(line);
      offsets[row] = next + base;
      for (const auto& [column, entry] : line) columns[next] = column + base, map[next++] = old_map[entry];
    }
    offsets[m] = next + base;
  });
}
