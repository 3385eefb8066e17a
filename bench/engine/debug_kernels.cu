// The textbook kernels again, for a build with -G.
#include "corpus/dialect.cuh"
#include "cuda_work.h"

namespace bench {
namespace debug {
#include "corpus/textbook.cuh"
}  // namespace debug

KernelTable debug_kernels() { return {LISTED(debug::stencil), LISTED(debug::reduction)}; }

}  // namespace bench
