// Copies of vectors and matrices between the host and the device.
#include "entries.h"

namespace drywarp::cublas {
namespace {

struct Transfer {
  const char* function;
  cudaMemcpyKind direction;

  // Without a stream it waits.
  Status matrix(Size rows, Size columns, Size size, const void* from, Size from_leading, void* to, Size to_leading,
                std::optional<cudaStream_t> stream = {}) const {
    return call(function, [&] {
      require_sizes({{"rows", rows}, {"cols", columns}});
      require_at_least("elemSize", size, 1);
      require_at_least("the source's increment or leading dimension", from_leading, 1);
      require_at_least("the destination's increment or leading dimension", to_leading, 1);
      if (rows == 0 || columns == 0) return;
      require(rows <= std::min(from_leading, to_leading), CUBLAS_STATUS_MAPPING_ERROR,
              "a leading dimension is less than the number of rows");
      const auto bytes = [&](Size elements) { return size_t(elements) * size_t(size); };
      const RowCopy copy{to, bytes(to_leading), from, bytes(from_leading), bytes(rows), size_t(columns), direction};
      require(services().copy(copy, stream.value_or(nullptr), !stream), CUBLAS_STATUS_MAPPING_ERROR);
    });
  }

  template <class... Rest>
  Status vector(Size count, Rest... rest) const {
    if (count < 0) return call(function, [] { fail(CUBLAS_STATUS_MAPPING_ERROR, "`n` is negative"); });
    return matrix(1, count, rest...);
  }
};

}  // namespace
}  // namespace drywarp::cublas

using namespace drywarp::cublas;

#define TRANSFER_OF_WIDTH(name, count, direction, kind)                           \
  cublasStatus_t cublas##name(PARAMETERS_OF(cublas##name, count)) {               \
    return Transfer{__func__, direction}.kind(ARGUMENTS_OF(cublas##name, count)); \
  }
#define TRANSFER(name, ...) TRANSFER_OF_WIDTH(name, __VA_ARGS__) TRANSFER_OF_WIDTH(name##_64, __VA_ARGS__)

// clang-format off
TRANSFER(SetVector, 6, cudaMemcpyHostToDevice, vector)
TRANSFER(GetVector, 6, cudaMemcpyDeviceToHost, vector)
TRANSFER(SetMatrix, 7, cudaMemcpyHostToDevice, matrix)
TRANSFER(GetMatrix, 7, cudaMemcpyDeviceToHost, matrix)
TRANSFER(SetVectorAsync, 7, cudaMemcpyHostToDevice, vector)
TRANSFER(GetVectorAsync, 7, cudaMemcpyDeviceToHost, vector)
TRANSFER(SetMatrixAsync, 8, cudaMemcpyHostToDevice, matrix)
TRANSFER(GetMatrixAsync, 8, cudaMemcpyDeviceToHost, matrix)
// clang-format on
