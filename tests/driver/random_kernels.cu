// cuRAND's device API, which is ordinary device code, against a card's numbers.
#include "../runtime/check.cuh"

#include <curand.h>
#include <curand_kernel.h>

namespace {

struct Draws {
  unsigned bits;
  unsigned count;
  double normal;
};

template <class State>
__device__ Draws draw(State& state) {
  return {curand(&state), curand_poisson(&state, 4.5), curand_normal_double(&state)};
}

template <class State>
__global__ void draw_pseudo(Draws* draws) {
  State state;
  curand_init(7, threadIdx.x, 1000, &state);
  draws[threadIdx.x] = draw(state);
}

__global__ void draw_quasi(unsigned* directions, Draws* draws) {
  curandStateSobol32_t state;
  curand_init(directions, 1000 + threadIdx.x, &state);
  draws[threadIdx.x] = draw(state);
}

std::string spelled(const Draws* draws) {
  OK(finish());
  const Draws& last = draws[2];
  return std::to_string(last.bits) + " " + std::to_string(last.count) + " " + std::to_string(last.normal);
}

__global__ void draw_discrete(curandDiscreteDistribution_t distribution, double* moments) {
  curandState state;
  curand_init(1, 0, 0, &state);
  for (int round = 0; round < 4096; ++round) {
    const double number = curand_discrete(&state, distribution);
    moments[0] += number / 4096;
    moments[1] += number * number / 4096;
  }
}

}  // namespace

CASE(random_discrete_numbers_have_poissons_moments) {
  for (const double mean : {0.5, 10.0, 1500.0, 30000.0}) {
    curandDiscreteDistribution_t distribution = nullptr;
    double* moments = pinned_array<double>(2);
    moments[0] = moments[1] = 0;
    CHECK_EQUAL(curandCreatePoissonDistribution(mean, &distribution), CURAND_STATUS_SUCCESS);
    draw_discrete<<<1, 1>>>(distribution, moments);
    OK(cudaDeviceSynchronize());
    CHECK(std::abs(moments[0] - mean) < std::sqrt(mean) / 16);
    CHECK(std::abs(moments[1] - moments[0] * moments[0] - mean) < mean / 8);
    CHECK_EQUAL(curandDestroyDistribution(distribution), CURAND_STATUS_SUCCESS);
  }
}

CASE(random_numbers_in_kernels_are_the_cards) {
  Draws* draws = pinned_array<Draws>(3);
  draw_pseudo<curandStateXORWOW_t><<<1, 3>>>(draws);
  CHECK_EQUAL(spelled(draws), "3423402499 5 1.007114");
  draw_pseudo<curandStatePhilox4_32_10_t><<<1, 3>>>(draws);
  CHECK_EQUAL(spelled(draws), "2280624398 5 1.276893");
  draw_pseudo<curandStateMRG32k3a_t><<<1, 3>>>(draws);
  CHECK_EQUAL(spelled(draws), "2107363769 6 -2.101844");

  curandDirectionVectors32_t* vectors = nullptr;
  CHECK_EQUAL(curandGetDirectionVectors32(&vectors, CURAND_DIRECTION_VECTORS_32_JOEKUO6), CURAND_STATUS_SUCCESS);
  unsigned* directions = device_array<unsigned>(32);
  OK(cudaMemcpy(directions, vectors[3], sizeof *vectors, cudaMemcpyDefault));
  draw_quasi<<<1, 3>>>(directions, draws);
  CHECK_EQUAL(spelled(draws), "3980394496 4 -0.519352");
}
