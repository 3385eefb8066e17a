// The device code that the questions use, by the addresses through which the host names it.
#pragma once

namespace questions {

extern const void* const put;             // (int* p) sets *p to 1
extern const void* const put_two;         // (int* p) sets *p to 2
extern const void* const put_in_pairs;    // as `put`, with __cluster_dims__(2)
extern const void* const put_bounded;     // as `put`, with __launch_bounds__(64)
extern const void* const spin;            // (int* flags, int microseconds) waits for flags[0], or else sets flags[1]
extern const void* const print_nothing;   // (int* p)
extern const void* const never_allocate;  // (int* p) holds a call of malloc, which it skips
extern const void* const large_frame;     // (int* p) has 4,000 bytes of local memory
extern const void* const vast_frame;      // (int* p) has 400,000
extern const void* const symbol;          // __device__ int[16]

}  // namespace questions
