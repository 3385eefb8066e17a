// cuRAND's host API against a card's numbers.
#include "driver.h"

#include <curand.h>

#include <cmath>

namespace {

curandGenerator_t new_generator(curandRngType_t type) {
  curandGenerator_t generator = nullptr;
  DONE(curandCreateGenerator(&generator, type));
  if (type < CURAND_RNG_QUASI_DEFAULT) DONE(curandSetPseudoRandomGeneratorSeed(generator, 7));
  return generator;
}

// A hash of successive calls of many sizes and kinds, with new offsets and seeds between them.
unsigned fingerprint(curandRngType_t type, curandOrdering_t ordering) {
  constexpr size_t most = 20000;
  unsigned* words = pinned_array<unsigned>(most);
  unsigned hash = 0;
  const auto absorb = [&](curandStatus_t status, size_t count) {
    OK(cudaDeviceSynchronize());
    hash = hash * 31 + status;
    for (size_t index = 0; index < count && status == 0; ++index) hash = hash * 31 + words[index];
  };
  curandGenerator_t generator = new_generator(type);
  absorb(curandSetGeneratorOrdering(generator, ordering), 0);
  absorb(curandSetQuasiRandomGeneratorDimensions(generator, 2), 0);
  for (int round = 0; round < 3; ++round) {
    absorb(curandGenerate(generator, words, most), most);
    absorb(curandGenerate(generator, words, 7), 7);
    absorb(curandGenerateLongLong(generator, reinterpret_cast<unsigned long long*>(words), 10), 20);
    absorb(curandGenerateUniform(generator, reinterpret_cast<float*>(words), 1002), 1002);
    absorb(curandGenerateUniformDouble(generator, reinterpret_cast<double*>(words), 502), 1004);
    absorb(curandGeneratePoisson(generator, words, 100, 4.5), 100);
    if (round == 0) absorb(curandSetGeneratorOffset(generator, 12345), 0);
    if (round == 1 && type != CURAND_RNG_PSEUDO_MT19937) absorb(curandSetPseudoRandomGeneratorSeed(generator, 8), 0);
  }
  DONE(curandDestroyGenerator(generator));
  return hash;
}

}  // namespace

CASE(random_numbers_are_the_cards) {
  CHECK_EQUAL(fingerprint(CURAND_RNG_PSEUDO_XORWOW, CURAND_ORDERING_PSEUDO_DEFAULT), 3828140680);
  CHECK_EQUAL(fingerprint(CURAND_RNG_PSEUDO_XORWOW, CURAND_ORDERING_PSEUDO_SEEDED), 4043335281);
  CHECK_EQUAL(fingerprint(CURAND_RNG_PSEUDO_PHILOX4_32_10, CURAND_ORDERING_PSEUDO_BEST), 2509157093);
  CHECK_EQUAL(fingerprint(CURAND_RNG_PSEUDO_MRG32K3A, CURAND_ORDERING_PSEUDO_LEGACY), 672814744);
  CHECK_EQUAL(fingerprint(CURAND_RNG_PSEUDO_MTGP32, CURAND_ORDERING_PSEUDO_DEFAULT), 3028114886);
  CHECK_EQUAL(fingerprint(CURAND_RNG_QUASI_SOBOL32, CURAND_ORDERING_QUASI_DEFAULT), 605541914);
  CHECK_EQUAL(fingerprint(CURAND_RNG_QUASI_SCRAMBLED_SOBOL32, CURAND_ORDERING_QUASI_DEFAULT), 1768809574);
  CHECK_EQUAL(fingerprint(CURAND_RNG_QUASI_SOBOL64, CURAND_ORDERING_QUASI_DEFAULT), 3916741039);
  CHECK_EQUAL(fingerprint(CURAND_RNG_QUASI_SCRAMBLED_SOBOL64, CURAND_ORDERING_QUASI_DEFAULT), 2363523200);
}

// NVIDIA's host code takes seconds to seed it, so this runs only where DRYWARP_TEST_SLOW is set.
CASE(random_numbers_of_the_mersenne_twister) {
  if (std::getenv("DRYWARP_TEST_SLOW") == nullptr) return;
  CHECK_EQUAL(fingerprint(CURAND_RNG_PSEUDO_MT19937, CURAND_ORDERING_PSEUDO_DEFAULT), 3726239343);
}

// A card's logarithms and sines round differently from the host's.
CASE(random_normals_are_the_cards_within_rounding) {
  curandGenerator_t generator = new_generator(CURAND_RNG_PSEUDO_DEFAULT);
  float* singles = pinned_array<float>(4);
  double* doubles = pinned_array<double>(4);
  DONE(curandGenerateNormal(generator, singles, 2, 1, 2));
  DONE(curandGenerateLogNormal(generator, singles + 2, 2, 0, 1));
  DONE(curandGenerateNormalDouble(generator, doubles, 2, 1, 2));
  DONE(curandGenerateLogNormalDouble(generator, doubles + 2, 2, 0, 1));
  OK(cudaDeviceSynchronize());
  CHECK(std::abs(singles[1] - 4.0155) < 1e-4 && std::abs(singles[3] - 2.5587) < 1e-4);
  CHECK(std::abs(doubles[1] - 1.215595877661) < 1e-12 && std::abs(doubles[3] - 1.384162513914) < 1e-12);
}

CASE(random_numbers_keep_stream_order) {
  constexpr size_t count = 4096;
  curandGenerator_t generator = new_generator(CURAND_RNG_PSEUDO_XORWOW);
  unsigned* words = pinned_array<unsigned>(count);
  cudaStream_t stream = new_stream(cudaStreamNonBlocking);
  DONE(curandSetStream(generator, stream));
  DONE(curandGenerate(generator, words, count));  // a card loads its kernels now
  OK(cudaStreamSynchronize(stream));
  Gate gate(stream);
  DONE(curandGenerate(generator, words, count));
  CHECK_EQUAL(words[0], 1294048771);
  gate.open();
  OK(cudaStreamSynchronize(stream));
  CHECK_EQUAL(words[0], 4136935501);

  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
  DONE(curandGenerate(generator, words, count));
  OK(cudaStreamEndCapture(stream, &graph));
  OK(cudaGraphInstantiate(&executable, graph));
  for (const unsigned expected : {4272625447, 3888408561}) {
    OK(cudaGraphLaunch(executable, stream));
    OK(cudaStreamSynchronize(stream));
    CHECK_EQUAL(words[0], expected);
  }
}

CASE(random_rejects_bad_arguments) {
  curandGenerator_t generator = nullptr;
  unsigned host[4] = {};
  CHECK_EQUAL(curandCreateGenerator(&generator, curandRngType_t(5)), CURAND_STATUS_TYPE_ERROR);
  CHECK_EQUAL(curandGenerate(nullptr, host, 4), CURAND_STATUS_NOT_INITIALIZED);
  DONE(curandCreateGeneratorHost(&generator, CURAND_RNG_PSEUDO_DEFAULT));
  DONE(curandSetPseudoRandomGeneratorSeed(generator, 7));
  DONE(curandGenerate(generator, host, 4));
  CHECK_EQUAL(host[0], 1294048771);

  generator = new_generator(CURAND_RNG_PSEUDO_DEFAULT);
  float* items = device_array<float>(4);
  CHECK_EQUAL(curandGenerateNormal(generator, items, 3, 0, 1), CURAND_STATUS_LENGTH_NOT_MULTIPLE);
  CHECK_EQUAL(curandGeneratePoisson(generator, reinterpret_cast<unsigned*>(items), 4, 0), CURAND_STATUS_OUT_OF_RANGE);
  CHECK_EQUAL(curandSetGeneratorOrdering(generator, CURAND_ORDERING_QUASI_DEFAULT), CURAND_STATUS_OUT_OF_RANGE);
  CHECK(fetch(items) == 0);
  DONE(curandGenerate(generator, nullptr, 4));
  FAILS(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
  CHECK_EQUAL(curandGenerateUniform(generator, items, 4), CURAND_STATUS_LAUNCH_FAILURE);
}
