// Each of these calls would change items by converting them, and so must be refused when it is compiled. The compiler
// complains once for each pair of types.

#include <corank/merge.cuh>
#include <corank/segmented_merge.cuh>
#include <corank/set_operations.cuh>

#ifdef CORANK_EXPECT_ERRORS
void calls(const corank::execution& where, int* i, unsigned* u, float* f, long* l, unsigned long* ul, double* d) {
  corank::merge(where, i, i, u, u, l);
  corank::merge_by_key(where, i, i, i, i, i, f, i, l);
  corank::segmented_merge(where, l, l, i, i, d, d, i, d);
  corank::set_union(where, i, i, ul, ul, l, i);
}
#endif
