// The kernels of the tests of streamed calls.

#include "places.cuh"

template corank::detail::step corank::detail::sort_step<record>(fallible_order);
template corank::detail::step corank::detail::merge_step<record>(fallible_order);
template corank::detail::step corank::detail::multiway_merge_step<record>(fallible_order);
template corank::detail::step corank::detail::sort_step<uint32_t, uint64_t>(corank::less);
template corank::detail::step corank::detail::merge_step<uint32_t, uint64_t>(corank::less);
template corank::detail::step corank::detail::multiway_merge_step<uint32_t, uint64_t>(corank::less);
