// Turns the program's descriptions of work into the runtime's. Streams and graphs take the same ones.
#pragma once

#include "call.h"

#include <algorithm>

namespace drywarp::api {

// All of these check what a card would check.

Copy linear_copy(void* to, const void* from, size_t size, cudaMemcpyKind direction);
Copy copy_to_symbol(const void* symbol, const void* from, size_t size, size_t offset, cudaMemcpyKind direction);
Copy copy_from_symbol(void* to, const void* symbol, size_t size, size_t offset, cudaMemcpyKind direction);
void require_array_direction(cudaMemcpyKind direction, bool to_array, bool from_array);
Copy copy_of(const cudaMemcpy3DParms& parameters);
Fill fill_of(const cudaMemsetParams& parameters);

LaunchShape shape_of(dim3 grid, dim3 block, size_t dynamic_shared);
// The arguments come one by one, or else packed into the buffer that `extra` describes.
void set_arguments(KernelLaunch& launch, void* const* arguments, void* const* extra);
KernelLaunch launch_of(const void* kernel, const LaunchShape& shape, void* const* arguments,
                       void* const* extra = nullptr);

// What a batch says of its items: each value holds from its index up to the next one's.
template <class Value>
class BatchAttributes {
 public:
  BatchAttributes(const Value* values, const size_t* first_items, size_t count, size_t items)
      : values_(array_at(values, count)), firsts_(array_at(first_items, count)) {
    require(count != 0 && firsts_.front() == 0 && firsts_.back() < items &&
            std::ranges::adjacent_find(firsts_, std::greater_equal()) == firsts_.end());
  }

  const Value& operator[](size_t item) const {
    return values_[std::ranges::upper_bound(firsts_, item) - firsts_.begin() - 1];
  }

 private:
  std::span<const Value> values_;
  std::span<const size_t> firsts_;
};

}  // namespace drywarp::api
