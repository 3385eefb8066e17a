#include "reduction.h"

#include <array>
#include <cmath>
#include <cstring>

#include "numeric/numbers.h"

namespace drywarp::nccl {
namespace {

struct Element {
  const char* name;
  numeric::Type like;  // of the same size, and for floats the same
};

constexpr std::array<Element, ncclNumTypes> elements{{{"int8", CUDA_R_8I},
                                                      {"uint8", CUDA_R_8U},
                                                      {"int32", CUDA_R_32I},
                                                      {"uint32", CUDA_R_32I},
                                                      {"int64", CUDA_R_64I},
                                                      {"uint64", CUDA_R_64I},
                                                      {"float16", CUDA_R_16F},
                                                      {"float32", CUDA_R_32F},
                                                      {"float64", CUDA_R_64F},
                                                      {"bfloat16", CUDA_R_16BF},
                                                      {"float8e4m3", CUDA_R_8F_E4M3},
                                                      {"float8e5m2", CUDA_R_8F_E5M2}}};

template <class Value>
void combine_as(ncclRedOp_t operation, void* totals, const void* terms, size_t count, size_t step) {
  // Integers wrap.
  using Wide = std::conditional_t<std::is_integral_v<Value>, uint64_t, Value>;
  const auto apply = [&](auto function) {
    auto* const total = static_cast<Value*>(totals);
    for (size_t index = 0; index < count; ++index)
      total[index] = Value(function(total[index], static_cast<const Value*>(terms)[index * step]));
  };
  switch (operation) {
    case ncclProd: return apply([](Value a, Value b) { return Wide(a) * Wide(b); });
    case ncclMax: return apply([](Value a, Value b) { return std::isnan(a) || b > a ? b : a; });
    case ncclMin: return apply([](Value a, Value b) { return std::isnan(a) || b < a ? b : a; });
    case ncclAvg: return apply([](Value a, Value b) { return a / b; });
    default: return apply([](Value a, Value b) { return Wide(a) + Wide(b); });
  }
}

}  // namespace

size_t size_of(ncclDataType_t type) { return numeric::size_of(elements[type].like); }
const char* name_of(ncclDataType_t type) { return elements[type].name; }
bool is_integer(ncclDataType_t type) { return type < ncclFloat16; }

void set_number(ncclDataType_t type, std::span<std::byte> element, double value) {
  numeric::store(elements[type].like, element.data(), 0, value);
}

void combine(ncclDataType_t type, ncclRedOp_t operation, std::span<std::byte> total, std::span<const std::byte> terms) {
  constexpr std::array<decltype(&combine_as<float>), ncclNumTypes> natives{combine_as<int8_t>,
                                                                           combine_as<uint8_t>,
                                                                           combine_as<int32_t>,
                                                                           combine_as<uint32_t>,
                                                                           combine_as<int64_t>,
                                                                           combine_as<uint64_t>,
                                                                           nullptr,
                                                                           combine_as<float>,
                                                                           combine_as<double>};
  const size_t size = size_of(type), count = total.size() / size, step = terms.size() == total.size() ? 1 : 0;
  if (natives[type] != nullptr) return natives[type](operation, total.data(), terms.data(), count, step);
  const numeric::Type small = elements[type].like;
  std::array<float, 1024> left, right;
  for (size_t first = 0; first < count; first += left.size()) {
    const size_t length = std::min(left.size(), count - first);
    numeric::convert_run(small, &total[first * size], CUDA_R_32F, left.data(), length);
    numeric::convert_run(small, &terms[first * size * step], CUDA_R_32F, right.data(), step != 0 ? length : 1);
    combine_as<float>(operation, left.data(), right.data(), length, step);
    numeric::convert_run(CUDA_R_32F, left.data(), small, &total[first * size], length);
  }
}

}  // namespace drywarp::nccl
