// The set operations and the sorted searches beside Thrust's.

#include <thrust/binary_search.h>
#include <thrust/execution_policy.h>
#include <thrust/iterator/discard_iterator.h>
#include <thrust/set_operations.h>

#include <stdexcept>

#include <corank/set_operations.cuh>
#include <corank/sorted_search.cuh>

#include "harness.cuh"

// Makes a function template a value.
#define LIFT(function) [](auto... arguments) { return function(arguments...); }

namespace bench {

// Keys are below the count, so that about a third of them have a partner. Thrust's time includes its wait for the
// count.
template <class Key, class Ours, class Peer>
void set_row(const std::string& operation, int64_t count, overlap kind, Ours ours, Peer peer) {
  const std::string name = operation + " " + type_name<Key> + suffix(kind);
  if (!wanted(name)) return;
  const array<Key> keys(count), out(count);
  const array<int64_t> out_count(1);
  Key* const a = keys.begin();
  Key* const b = a + fill_two_sorted(keys, kind, count - 1);
  const auto run_peer = [&] {
    scratch_allocator allocator;
    return peer(thrust::cuda::par_nosync(allocator), a, b, b, keys.end(), out.begin(), opaque_less{}) - out.begin();
  };
  const int64_t kept = run_peer();
  measure({name,
           "thrust::" + operation,
           count,
           static_cast<double>(count + kept) * sizeof(Key),
           {out.first(kept)},
           [&] { ours(where(), a, b, b, keys.end(), out.begin(), out_count.begin(), opaque_less{}); },
           run_peer});
}

template <class Key>
void count_row(int64_t count) {
  const std::string name = "set_intersection " + type_name<Key> + " (count only)";
  if (!wanted(name)) return;
  const array<Key> keys(count);
  const array<int64_t> out_count(1);
  Key* const a = keys.begin();
  Key* const b = a + fill_two_sorted(keys, overlap::random, count - 1);
  const auto ours = [&] {
    corank::set_intersection(where(), a, b, b, keys.end(), corank::discard, out_count.begin(), opaque_less{});
  };
  const auto peer = [&] {
    scratch_allocator allocator;
    const auto nowhere = thrust::make_discard_iterator();
    return thrust::set_intersection(thrust::cuda::par_nosync(allocator), a, b, b, keys.end(), nowhere, opaque_less{}) -
           nowhere;
  };
  // The peer's result is on the host, where measure() cannot compare it.
  ours();
  int64_t kept = 0;
  check(cudaMemcpy(&kept, out_count.begin(), sizeof kept, cudaMemcpyDeviceToHost));
  if (kept != peer()) throw std::runtime_error(name + ": differs from Thrust");
  measure({name, "thrust::set_intersection", count, 1.0 * count * sizeof(Key), {}, ours, peer});
}

template <class Key, class Ours, class Peer>
void search_row(const std::string& bound, int64_t count, overlap kind, Ours ours, Peer peer) {
  const std::string name = "sorted_" + bound + " " + type_name<Key> + suffix(kind);
  if (!wanted(name)) return;
  const array<Key> keys(count);
  Key* const haystack = keys.begin();
  Key* const needles = haystack + fill_two_sorted(keys, kind);
  const array<uint32_t> out(keys.end() - needles);
  measure({name,
           "thrust::" + bound,
           count,
           static_cast<double>(count) * sizeof(Key) + 4.0 * out.size(),
           {out},
           [&] { ours(where(), haystack, needles, needles, keys.end(), out.begin(), opaque_less{}); },
           [&] {
             scratch_allocator allocator;
             peer(thrust::cuda::par_nosync(allocator), haystack, needles, needles, keys.end(), out.begin(),
                  opaque_less{});
           }});
}

template <class Key>
void main_rows(int64_t count, overlap kind) {
  set_row<Key>("set_union", count, kind, LIFT(corank::set_union), LIFT(thrust::set_union));
  set_row<Key>("set_intersection", count, kind, LIFT(corank::set_intersection), LIFT(thrust::set_intersection));
  search_row<Key>("lower_bound", count, kind, LIFT(corank::sorted_lower_bound), LIFT(thrust::lower_bound));
}

template <class Key>
void other_rows(int64_t count, overlap kind) {
  set_row<Key>("set_difference", count, kind, LIFT(corank::set_difference), LIFT(thrust::set_difference));
  set_row<Key>("set_symmetric_difference", count, kind, LIFT(corank::set_symmetric_difference),
               LIFT(thrust::set_symmetric_difference));
  search_row<Key>("upper_bound", count, kind, LIFT(corank::sorted_upper_bound), LIFT(thrust::upper_bound));
}

void rows(int64_t count) {
  main_rows<uint32_t>(count, overlap::random);
  main_rows<uint64_t>(count, overlap::random);
  other_rows<uint32_t>(count, overlap::random);
  other_rows<uint64_t>(count, overlap::random);
  count_row<uint32_t>(count);
  count_row<uint64_t>(count);
  for (const overlap kind : awkward_overlaps) main_rows<uint32_t>(count, kind);
}

}  // namespace bench

int main(int argc, char** argv) { return bench::run(argc, argv, bench::rows); }
