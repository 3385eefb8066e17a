// The number sort beside CUB's radix sort and segmented sort, which sort out of place.

#include <cuda_fp16.h>

#include <corank/sort.cuh>
#include <cub/device/device_radix_sort.cuh>

#include "segments.cuh"

namespace bench {

enum class spread { plain, two, few, skewed, narrow, nearly_sorted };

std::string suffix(spread kind) {
  const char* const names[] = {"", " (2 values)", " (1000 values)", " (skewed)", " (24 bits)", " (nearly sorted)"};
  return names[static_cast<int>(kind)];
}

// Plain integers are uniform, and plain floats normal.
template <class Key>
__global__ void shape_keys(const uint64_t* random, int64_t count, spread kind, Key* keys) {
  const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i >= count) return;
  uint64_t bits = random[i];
  if (kind == spread::two) bits = bits % 2 * 0x9e3779b97f4a7c15;
  if (kind == spread::few) bits = bits % 1000 * 0x9e3779b97f4a7c15;
  if (kind == spread::skewed) bits >>= random[count - 1 - i] % 64;
  if (kind == spread::narrow) bits >>= 40;
  if (kind == spread::nearly_sorted) bits = 4 * i + bits % 64;
  if constexpr (!std::is_integral_v<Key>) {
    keys[i] = static_cast<Key>(normcdfinv(((bits >> 11) + 0.5) / 0x1p53));
  } else {
    keys[i] = static_cast<Key>(bits);
  }
}

template <class Key>
void fill(const array<Key>& keys, spread kind) {
  const array<uint64_t> random(keys.size());
  fill_random(random.begin(), keys.size(), 1);
  shape_keys<<<static_cast<unsigned>(keys.size() / 256 + 1), 256>>>(random.begin(), keys.size(), kind, keys.begin());
}

template <class Key, class Value>
void sort_rows(int64_t count, spread kind = spread::plain) {
  const std::string keys_name = type_name<Key> + suffix(kind);
  const std::string pairs_name = type_name<Key> + " + " + type_name<Value> + suffix(kind);
  if (!wanted(keys_name) && !wanted(pairs_name)) return;
  const array<Key> input(count), keys(count);
  const array<Value> input_values(count), values(count);
  const auto items = static_cast<int>(count);
  fill(input, kind);
  fill_random(input_values.begin(), count, 2);
  measure({keys_name,
           "cub::DeviceRadixSort",
           count,
           2.0 * count * sizeof(Key),
           {keys},
           [&] { corank::stable_sort(where(), keys.begin(), keys.end()); },
           [&] {
             bytes space = scratch();
             check(cub::DeviceRadixSort::SortKeys(space.data, space.size, input.begin(), keys.begin(), items));
           },
           [&] { copy(input, keys); }});
  measure({pairs_name,
           "cub::DeviceRadixSort",
           count,
           2.0 * count * (sizeof(Key) + sizeof(Value)),
           {keys, values},
           [&] { corank::stable_sort_by_key(where(), keys.begin(), keys.end(), values.begin()); },
           [&] {
             bytes space = scratch();
             check(cub::DeviceRadixSort::SortPairs(space.data, space.size, input.begin(), keys.begin(),
                                                   input_values.begin(), values.begin(), items));
           },
           [&] {
             copy(input, keys);
             copy(input_values, values);
           }});
}

void rows(int64_t count) {
  sort_rows<uint64_t, uint64_t>(count);
  sort_rows<double, uint32_t>(count);
  sort_rows<uint32_t, uint32_t>(count);
  sort_rows<float, uint64_t>(count);
  sort_rows<std::uint16_t, uint32_t>(count);
  sort_rows<__half, uint32_t>(count);
  sort_rows<std::uint8_t, uint32_t>(count);
  for (const spread kind : {spread::two, spread::few, spread::skewed, spread::narrow, spread::nearly_sorted}) {
    sort_rows<uint64_t, uint64_t>(count, kind);
    sort_rows<uint32_t, uint32_t>(count, kind);
    if (kind != spread::narrow) sort_rows<std::uint16_t, uint32_t>(count, kind);
  }
  for (const int length : {0, 200, 131'072}) {
    measure_segments<uint32_t>("segments of", "", count, length, corank::less{},
                               [](const array<uint32_t>& keys) { fill(keys, spread::plain); });
  }
}

}  // namespace bench

int main(int argc, char** argv) { return bench::run(argc, argv, bench::rows); }
