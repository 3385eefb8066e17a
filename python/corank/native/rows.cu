#include "rows.cuh"

#include <algorithm>
#include <corank/detail/streamed/resources.cuh>
#include <functional>
#include <numeric>

#include "convert.cuh"

namespace corank::python {
namespace {

using detail::count_t;

struct Dimension {
  count_t size;
  count_t from;  // Strides.
  count_t to;
};

constexpr int copy_threads = 256;
constexpr int tile_bits = 11;
constexpr int own_items = (1 << tile_bits) / copy_threads;

// A block copies a tile of the first two dimensions. It reads along the first, and if it `turns` writes along the
// second.
struct Copy {
  // Without those of size 1, no array in memory has more.
  static constexpr int most_dimensions = 64;

  const void* from;
  void* to;
  NumberType from_type;
  NumberType to_type;
  int first_bits;  // Of the tile's side.
  bool turns;
  int count;
  Dimension dimensions[most_dimensions];
};

__global__ void __launch_bounds__(copy_threads) copy_strided_kernel(const __grid_constant__ Copy copy) {
  __shared__ std::uint64_t tile[(1 << tile_bits) + (1 << tile_bits) / 2];
  const int side_bits[] = {copy.first_bits, tile_bits - copy.first_bits};
  int sides[2] = {};
  count_t from = 0;
  count_t to = 0;
  unsigned rest = blockIdx.x;
  const auto enter = [&](const Dimension& dimension, int bits) {
    const auto steps = static_cast<unsigned>(((dimension.size - 1) >> bits) + 1);
    const count_t index = count_t{rest % steps} << bits;
    rest /= steps;
    from += index * dimension.from;
    to += index * dimension.to;
    return static_cast<int>(detail::min(dimension.size - index, 1 << bits));
  };
  for (int i = 0; i < 2; ++i) sides[i] = enter(copy.dimensions[i], side_bits[i]);
  for (int i = 2; i < copy.count; ++i) enter(copy.dimensions[i], 0);

  // Calls visit(n, a, b) for the thread's n-th item, at (a, b) in the tile.
  const auto each_item = [&](bool turned, auto visit) {
#pragma unroll
    for (int n = 0; n < own_items; ++n) {
      const int item = n * copy_threads + detail::thread_index();
      const int a = turned ? item >> side_bits[1] : item & ((1 << side_bits[0]) - 1);
      const int b = turned ? item & ((1 << side_bits[1]) - 1) : item >> side_bits[0];
      if (a < sides[0] && b < sides[1]) visit(n, a, b);
    }
  };
  const Dimension first = copy.dimensions[0];
  const Dimension second = copy.dimensions[1];
  std::uint64_t own[own_items] = {};
  with_bits(copy.from_type.bytes, [&](auto zero) {
    const auto* const items = static_cast<const decltype(zero)*>(copy.from) + from;
    each_item(false, [&](int n, int a, int b) { own[n] = items[a * first.from + b * second.from]; });
  });
  if (copy.from_type.kind != copy.to_type.kind || copy.from_type.bytes != copy.to_type.bytes) {
#pragma unroll
    for (std::uint64_t& bits : own) bits = converted(bits, copy.from_type, copy.to_type);
  }
  if (copy.turns) {
    const int pitch = (1 << side_bits[0]) + 1;
    each_item(false, [&](int n, int a, int b) { tile[b * pitch + a] = own[n]; });
    __syncthreads();
    each_item(true, [&](int n, int a, int b) { own[n] = tile[b * pitch + a]; });
  }
  with_bits(copy.to_type.bytes, [&](auto zero) {
    using Bits = decltype(zero);
    Bits* const items = static_cast<Bits*>(copy.to) + to;
    each_item(copy.turns,
              [&](int n, int a, int b) { items[a * first.to + b * second.to] = static_cast<Bits>(own[n]); });
  });
}

// From the one that is written densest, with those joined that continue each other.
std::vector<Dimension> dimensions_of(const Array& from, const Array& to) {
  std::vector<Dimension> all;
  for (std::size_t i = 0; i < from.shape.size(); ++i) {
    if (from.shape[i] > 1) all.push_back({from.shape[i], from.strides[i], to.strides[i]});
  }
  std::sort(all.begin(), all.end(), [](const Dimension& a, const Dimension& b) { return a.to < b.to; });
  std::vector<Dimension> joined;
  for (const Dimension& next : all) {
    if (!joined.empty() && joined.back().size * joined.back().from == next.from) {
      joined.back().size *= next.size;
    } else {
      joined.push_back(next);
    }
  }
  return joined;
}

bool have_one_layout(const Array& array, const Array& dense) {
  if (size_of(array.shape) == 0) return true;
  for (std::size_t i = 0; i < array.shape.size(); ++i) {
    if (array.shape[i] > 1 && array.strides[i] != dense.strides[i]) return false;
  }
  return array.type == dense.type;
}

// `to` has no gaps.
void copy_strided(const Caller& caller, const Array& from, const Array& to) {
  std::vector<Dimension> dimensions = dimensions_of(from, to);
  const auto densest = std::min_element(dimensions.begin(), dimensions.end(), [](const auto& a, const auto& b) {
    return std::abs(a.from) < std::abs(b.from);
  });
  const bool turns = densest != dimensions.begin();
  if (turns) std::rotate(dimensions.begin(), densest, densest + 1);
  dimensions.resize(std::max<std::size_t>(dimensions.size(), 2), {1, 0, 0});

  // A tile that turns is about square, unless a dimension is too short for that.
  const int longest = turns ? std::max(tile_bits - detail::ceil_log2(dimensions[1].size), tile_bits / 2) : tile_bits;
  Copy copy{from.data,
            to.data,
            from.type,
            to.type,
            std::min(detail::ceil_log2(dimensions[0].size), longest),
            turns,
            static_cast<int>(dimensions.size()),
            {}};
  std::copy(dimensions.begin(), dimensions.end(), copy.dimensions);
  count_t blocks = detail::ceil_div(dimensions[0].size, 1 << copy.first_bits) *
                   detail::ceil_div(dimensions[1].size, 1 << (tile_bits - copy.first_bits));
  for (int i = 2; i < copy.count; ++i) blocks *= dimensions[i].size;
  detail::call("copy", on_stream_of(caller)).launch<copy_strided_kernel>(blocks, copy_threads, copy);
}

// In C order, but for the axis, which comes last.
Array dense_array(void* data, NumberType type, const Shape& shape, Axis axis) {
  Array array{data, type, shape, Shape(shape.size(), 1)};
  count_t stride = axis ? shape[*axis] : 1;
  for (int i = static_cast<int>(shape.size()) - 1; i >= 0; --i) {
    if (i == axis) continue;
    array.strides[i] = stride;
    stride *= shape[i];
  }
  return array;
}

}  // namespace

std::int64_t size_of(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies<>());
}

detail::equal_rows rows_of(const Shape& shape, Axis axis) {
  if (!axis) return {1, size_of(shape)};
  Shape others = shape;
  others[*axis] = 1;
  return {size_of(others), shape[*axis]};
}

const void* as_rows(Caller& caller, const Array& array, Axis axis, NumberType type) {
  Array rows = dense_array(array.data, type, array.shape, axis);
  if (!have_one_layout(array, rows)) {
    rows.data = caller.scratch(size_of(array.shape) * type.bytes);
    copy_strided(caller, array, rows);
  }
  return rows.data;
}

Result::Result(Caller& caller, const Shape& shape, Axis axis, NumberType type) : caller_(caller) {
  const Caller::Memory memory = caller.result(shape, type);
  result_ = dense_array(memory.data, memory.type, shape, std::nullopt);
  rows_ = dense_array(memory.data, type, shape, axis);
  if (!have_one_layout(rows_, result_)) rows_.data = caller.scratch(size_of(shape) * type.bytes);
}

void Result::finish() const {
  if (rows_.data != result_.data) copy_strided(caller_, rows_, result_);
}

std::shared_ptr<void> allocate(int device, std::size_t bytes) {
  return detail::allocate_on_device(detail::call("allocate", on(nullptr)), device, std::max<std::size_t>(bytes, 1));
}

void synchronize(int device, void* stream) {
  const detail::call call("synchronize", on(nullptr));
  const detail::device_scope scope(call, device);
  call.check(cudaStreamSynchronize(static_cast<cudaStream_t>(stream)), "running a kernel");
}

}  // namespace corank::python
