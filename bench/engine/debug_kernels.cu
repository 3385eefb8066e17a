// The textbook kernels again, for a build with -G.
#include "cuda_work.h"

namespace bench {
namespace debug {
#include "kernels.cuh"
}  // namespace debug

KernelTable debug_kernels() { return {KERNEL(debug::stencil), KERNEL(debug::reduction)}; }

}  // namespace bench
