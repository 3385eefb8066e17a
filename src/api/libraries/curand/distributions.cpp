// The tables that a program's kernels pass to curand_discrete.
#include "device_api.h"

#include <cstring>

#include "poisson.h"

namespace drywarp::curand {
namespace {

// The bounds and then the aliases follow it.
struct TableHead {
  curandDiscreteDistribution_st distribution;
  curandDistributionM2Shift_st range;
  curandHistogramM2_st histogram;
};

std::vector<std::byte> image_of(double mean, const std::optional<PoissonTable>& table, TableHead* place) {
  TableHead head{{.stddev = std::sqrt(mean), .mean = mean, .method = CURAND_DISCRETE_GAUSS}};
  const size_t bins = table ? table->bounds.size() : 0;
  std::vector<std::byte> image(sizeof head + bins * (sizeof(double) + sizeof(unsigned)));
  if (table) {
    auto* const bounds = reinterpret_cast<double*>(place + 1);
    head = {{.M2 = &place->range, .method = CURAND_M2},
            {.histogram = &place->histogram, .shift = table->shift, .length = unsigned(bins)},
            {.V = bounds, .K = reinterpret_cast<unsigned*>(bounds + bins)}};
    std::memcpy(&image[sizeof head], table->bounds.data(), bins * sizeof(double));
    std::memcpy(&image[sizeof head + bins * sizeof(double)], table->aliases.data(), bins * sizeof(unsigned));
  }
  std::memcpy(image.data(), &head, sizeof head);
  return image;
}

}  // namespace
}  // namespace drywarp::curand

using namespace drywarp::curand;

curandStatus_t curandCreatePoissonDistribution(double mean, curandDiscreteDistribution_t* distribution) {
  return call(__func__, [&] {
    require_poisson_mean(mean);
    require(distribution != nullptr, CURAND_STATUS_NOT_INITIALIZED, "`discrete_distribution` is null");
    require_device();
    const auto table = mean < least_normal_mean ? std::optional<PoissonTable>(mean) : std::nullopt;
    const size_t size = sizeof(TableHead) + (table ? table->bounds.size() * (sizeof(double) + sizeof(unsigned)) : 0);
    void* place = nullptr;
    require(services().allocate(services().current_device(), size, place), CURAND_STATUS_ALLOCATION_FAILED);
    enqueue_and_wait(nullptr, [=, image = image_of(mean, table, static_cast<TableHead*>(place))](DeviceAccess& device) {
      std::ranges::copy(image,
                        device.write("discrete_distribution", static_cast<std::byte*>(place), Shape::array(size)));
    });
    *distribution = static_cast<curandDiscreteDistribution_t>(place);
  });
}

curandStatus_t curandDestroyDistribution(curandDiscreteDistribution_t distribution) {
  return call(__func__, [&] {
    require(distribution != nullptr, CURAND_STATUS_NOT_INITIALIZED, "`discrete_distribution` is null");
    wait_as_if_freeing();
    services().release(distribution);
  });
}
