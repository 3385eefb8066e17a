// cuRAND's host API.
#include "sequence.h"

#include "replacement/real_library.h"

namespace drywarp::replacement {
namespace {

const char* status_name(int status) {
  switch (status) {
    case CURAND_STATUS_NOT_INITIALIZED: return "CURAND_STATUS_NOT_INITIALIZED";
    case CURAND_STATUS_ALLOCATION_FAILED: return "CURAND_STATUS_ALLOCATION_FAILED";
    case CURAND_STATUS_TYPE_ERROR: return "CURAND_STATUS_TYPE_ERROR";
    case CURAND_STATUS_OUT_OF_RANGE: return "CURAND_STATUS_OUT_OF_RANGE";
    case CURAND_STATUS_LENGTH_NOT_MULTIPLE: return "CURAND_STATUS_LENGTH_NOT_MULTIPLE";
    case CURAND_STATUS_LAUNCH_FAILURE: return "CURAND_STATUS_LAUNCH_FAILURE";
    case CURAND_STATUS_INITIALIZATION_FAILED: return "CURAND_STATUS_INITIALIZATION_FAILED";
    default: return "CURAND_STATUS_INTERNAL_ERROR";
  }
}

}  // namespace

// It has no status for what is not supported.
const Statuses statuses{CURAND_STATUS_INTERNAL_ERROR, CURAND_STATUS_INITIALIZATION_FAILED,
                        CURAND_STATUS_OUT_OF_RANGE,   CURAND_STATUS_ALLOCATION_FAILED,
                        CURAND_STATUS_LAUNCH_FAILURE, status_name};

}  // namespace drywarp::replacement

using namespace drywarp::curand;

namespace {

struct Generator {
  std::unique_ptr<Sequence> sequence;
  bool is_on_host = false;
  cudaStream_t stream = nullptr;
};

Handles<Generator> generators("generator", CURAND_STATUS_NOT_INITIALIZED);

Status create(const char* function, curandGenerator_t* handle, curandRngType_t type, bool is_on_host) {
  return call(function, [&] {
    if (!is_on_host) require_allocating(CURAND_STATUS_INITIALIZATION_FAILED);
    std::unique_ptr<Sequence> sequence = is_on_host ? nullptr : sequence_of_lanes(type);
    generators.create(handle, {sequence ? std::move(sequence) : wrapped_sequence(type, is_on_host), is_on_host});
  });
}

template <class Value>
Status generate(const char* function, curandGenerator_t handle, Distribution distribution, Value* output, size_t count,
                double mean = 0, double deviation = 0, std::optional<curandMethod_t> method = {}) {
  return call(function, [&] {
    const Generator& generator = generators[handle];
    const auto write =
        generator.sequence->reserve({distribution, sizeof(Value), count, mean, deviation, method}, generator.stream);
    if (generator.is_on_host) return write(count == 0 ? output : &on_host(output, "outputPtr"));
    enqueue(generator.stream,
            [=](DeviceAccess& device) { write(device.write("outputPtr", output, Shape::array(count))); });
  });
}

}  // namespace

curandStatus_t curandCreateGenerator(curandGenerator_t* generator, curandRngType_t type) {
  return create(__func__, generator, type, false);
}

curandStatus_t curandCreateGeneratorHost(curandGenerator_t* generator, curandRngType_t type) {
  return create(__func__, generator, type, true);
}

curandStatus_t curandDestroyGenerator(curandGenerator_t generator) {
  return call(__func__, [&] {
    const bool is_on_host = generators[generator].is_on_host;
    generators.destroy(generator);
    if (!is_on_host) wait_as_if_freeing();
  });
}

curandStatus_t curandSetStream(curandGenerator_t generator, cudaStream_t stream) {
  return call(__func__, [&] { generators[generator].stream = stream; });
}

curandStatus_t curandSetPseudoRandomGeneratorSeed(curandGenerator_t generator, unsigned long long seed) {
  return call(__func__, [&] { generators[generator].sequence->set_seed(seed); });
}

curandStatus_t curandGenerateSeeds(curandGenerator_t generator) {
  return call(__func__, [&] { generators[generator].sequence->start(generators[generator].stream); });
}

curandStatus_t curandSetGeneratorOffset(curandGenerator_t generator, unsigned long long offset) {
  return call(__func__, [&] { generators[generator].sequence->set_offset(offset); });
}

curandStatus_t curandSetGeneratorOrdering(curandGenerator_t generator, curandOrdering_t ordering) {
  return call(__func__, [&] { generators[generator].sequence->set_ordering(ordering); });
}

curandStatus_t curandSetQuasiRandomGeneratorDimensions(curandGenerator_t generator, unsigned dimensions) {
  return call(__func__, [&] { generators[generator].sequence->set_dimensions(dimensions); });
}

curandStatus_t curandGenerate(curandGenerator_t generator, unsigned* output, size_t count) {
  return generate(__func__, generator, Distribution::bits, output, count);
}

curandStatus_t curandGenerateLongLong(curandGenerator_t generator, unsigned long long* output, size_t count) {
  return generate(__func__, generator, Distribution::bits, output, count);
}

curandStatus_t curandGenerateUniform(curandGenerator_t generator, float* output, size_t count) {
  return generate(__func__, generator, Distribution::uniform, output, count);
}

curandStatus_t curandGenerateUniformDouble(curandGenerator_t generator, double* output, size_t count) {
  return generate(__func__, generator, Distribution::uniform, output, count);
}

curandStatus_t curandGenerateNormal(curandGenerator_t generator, float* output, size_t count, float mean,
                                    float deviation) {
  return generate(__func__, generator, Distribution::normal, output, count, mean, deviation);
}

curandStatus_t curandGenerateNormalDouble(curandGenerator_t generator, double* output, size_t count, double mean,
                                          double deviation) {
  return generate(__func__, generator, Distribution::normal, output, count, mean, deviation);
}

curandStatus_t curandGenerateLogNormal(curandGenerator_t generator, float* output, size_t count, float mean,
                                       float deviation) {
  return generate(__func__, generator, Distribution::log_normal, output, count, mean, deviation);
}

curandStatus_t curandGenerateLogNormalDouble(curandGenerator_t generator, double* output, size_t count, double mean,
                                             double deviation) {
  return generate(__func__, generator, Distribution::log_normal, output, count, mean, deviation);
}

curandStatus_t curandGeneratePoisson(curandGenerator_t generator, unsigned* output, size_t count, double lambda) {
  return generate(__func__, generator, Distribution::poisson, output, count, lambda);
}

curandStatus_t curandGeneratePoissonMethod(curandGenerator_t generator, unsigned* output, size_t count, double lambda,
                                           curandMethod_t method) {
  return generate(__func__, generator, Distribution::poisson, output, count, lambda, 0, method);
}

curandStatus_t curandGetVersion(int* version) {
  return call(__func__, [&] { on_host(version, "version") = CURAND_VERSION; });
}

curandStatus_t curandGetProperty(libraryPropertyType part, int* value) {
  return call(__func__, [&] {
    require(unsigned(part) <= PATCH_LEVEL, CURAND_STATUS_OUT_OF_RANGE, "the property is unknown");
    on_host(value, "value") = std::array{CURAND_VER_MAJOR, CURAND_VER_MINOR, CURAND_VER_PATCH}[part];
  });
}

PASS_ON(curandGetDirectionVectors32, 2)
PASS_ON(curandGetDirectionVectors64, 2)
PASS_ON(curandGetScrambleConstants32, 1)
PASS_ON(curandGetScrambleConstants64, 1)
