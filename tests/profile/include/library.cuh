// Stands for a library of templates, whose lines are not the user's.
#pragma once

namespace library {

__device__ inline float inner(const float* items) { return items[threadIdx.x * 64]; }
__device__ inline float outer(const float* items) { return inner(items) * inner(items + 1); }

}  // namespace library
