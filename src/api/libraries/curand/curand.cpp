// cuRAND's host API. The numbers come from the real library's host generators, which give a card's sequences.
#pragma GCC visibility push(default)
#include <curand.h>
#pragma GCC visibility pop

#include <algorithm>
#include <utility>
#include <vector>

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

using namespace drywarp::replacement;

namespace {

void require_success(curandStatus_t status) {
  switch (status) {
    case CURAND_STATUS_SUCCESS: return;
    case CURAND_STATUS_TYPE_ERROR: fail(status, "the generator's type does not allow it");
    case CURAND_STATUS_OUT_OF_RANGE: fail(status, "an argument is out of range for this generator");
    case CURAND_STATUS_LENGTH_NOT_MULTIPLE:
      fail(status, "the count must be a multiple of the dimensions, and even for most normal distributions");
    default: fail(status, "NVIDIA's host generator has failed");
  }
}

// The real host generator. A graph's work may keep it after the program has destroyed its own.
class Source {
 public:
  using Change = std::function<curandStatus_t(curandGenerator_t)>;

  // On a card, MTGP32 makes whole blocks of numbers, and hands out the rest of one even after a new seed.
  Source(curandRngType_t type, bool is_on_host) : block_(type == CURAND_RNG_PSEUDO_MTGP32 && !is_on_host ? 16384 : 1) {
    require_success(REAL(curandCreateGeneratorHost, &real_, type));
  }
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  ~Source() { REAL(curandDestroyGenerator, real_); }

  curandStatus_t change(const Change& apply) {
    const std::scoped_lock lock(mutex_);
    return apply(real_);
  }

  curandStatus_t restart(const Change& apply) {
    const std::scoped_lock lock(mutex_);
    if (left_in_block_ == 0) return apply(real_);
    restarts_.push_back(apply);
    return CURAND_STATUS_SUCCESS;
  }

  // `generate` is given the real generator, and where and how many numbers to make.
  template <class Value, class Generate>
  curandStatus_t draw(Value* to, size_t count, const Generate& generate) {
    const std::scoped_lock lock(mutex_);
    if (!restarts_.empty() && count >= left_in_block_) {
      if (const curandStatus_t status = generate(real_, to, left_in_block_)) return status;
      for (const Change& apply : std::exchange(restarts_, {})) apply(real_);
      to += left_in_block_;
      count -= std::exchange(left_in_block_, 0);
    }
    const curandStatus_t status = generate(real_, to, count);
    if (status == CURAND_STATUS_SUCCESS) left_in_block_ = (left_in_block_ + block_ - count % block_) % block_;
    return status;
  }

 private:
  std::mutex mutex_;
  curandGenerator_t real_ = nullptr;
  size_t block_;
  size_t left_in_block_ = 0;
  std::vector<Change> restarts_;  // that wait for the block's end
};

struct Generator {
  std::shared_ptr<Source> source;
  curandRngType_t type{};
  bool is_on_host = false;
  cudaStream_t stream = nullptr;
};

Handles<Generator> generators("generator", CURAND_STATUS_NOT_INITIALIZED);

Status create(const char* function, curandGenerator_t* handle, curandRngType_t type, bool is_on_host) {
  return call(function, [&] {
    if (!is_on_host) require_device();
    generators.create(handle, {std::make_shared<Source>(type, is_on_host), type, is_on_host});
  });
}

Status configure(const char* function, curandGenerator_t handle, const Source::Change& apply) {
  return call(function, [&] { require_success(generators[handle].source->change(apply)); });
}

Status restart(const char* function, curandGenerator_t handle, const Source::Change& apply) {
  return call(function, [&] { require_success(generators[handle].source->restart(apply)); });
}

// The numbers are drawn at once, so that calls take them in the order issued and the status is known. They reach the
// device in stream order. Each further launch of a graph draws anew.
template <class Value, class... Parameters>
Status generate(const char* function, curandGenerator_t handle, Value* output, size_t count, Parameters... parameters) {
  using Function = curandStatus_t(curandGenerator_t, Value*, size_t, Parameters...);
  return call(function, [&] {
    Generator& generator = generators[handle];
    const auto draw = [=, source = generator.source](Value* to) {
      return source->draw(to, count, [&](curandGenerator_t real, Value* part, size_t size) {
        return call_real(static_cast<Function*>(nullptr), function, real, part, size, parameters...);
      });
    };
    if (generator.is_on_host) {
      if (count != 0) require_on_host(output, "outputPtr");
      return require_success(draw(output));
    }
    const auto drawn = std::make_shared<std::unique_ptr<Value[]>>(std::make_unique_for_overwrite<Value[]>(count));
    require_success(draw(drawn->get()));
    enqueue(generator.stream, [=](DeviceAccess& device) {
      Value* const to = device.write("outputPtr", output, Shape::array(count));
      if (const std::unique_ptr<Value[]> first = std::move(*drawn)) {
        std::copy_n(first.get(), count, to);
      } else if (draw(to) != CURAND_STATUS_SUCCESS) {
        device.fault("cannot draw from its generator as that is now set");
      }
    });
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
  return call(__func__, [&] { generators.destroy(generator); });
}

curandStatus_t curandSetStream(curandGenerator_t generator, cudaStream_t stream) {
  return call(__func__, [&] { generators[generator].stream = stream; });
}

curandStatus_t curandSetPseudoRandomGeneratorSeed(curandGenerator_t generator, unsigned long long seed) {
  return restart(__func__, generator,
                 [=](curandGenerator_t real) { return REAL(curandSetPseudoRandomGeneratorSeed, real, seed); });
}

curandStatus_t curandGenerateSeeds(curandGenerator_t generator) {
  return restart(__func__, generator, [](curandGenerator_t real) { return REAL(curandGenerateSeeds, real); });
}

curandStatus_t curandSetGeneratorOffset(curandGenerator_t generator, unsigned long long offset) {
  return configure(__func__, generator,
                   [&](curandGenerator_t real) { return REAL(curandSetGeneratorOffset, real, offset); });
}

curandStatus_t curandSetGeneratorOrdering(curandGenerator_t handle, curandOrdering_t ordering) {
  return configure(__func__, handle, [&](curandGenerator_t real) {
    const Generator& generator = generators[handle];
    const bool can_be_dynamic =
        generator.type < CURAND_RNG_QUASI_DEFAULT && generator.type != CURAND_RNG_PSEUDO_MT19937;
    if (ordering == CURAND_ORDERING_PSEUDO_DYNAMIC && can_be_dynamic && !generator.is_on_host)
      refuse("CURAND_ORDERING_PSEUDO_DYNAMIC, whose sequence differs from card to card,");
    return REAL(curandSetGeneratorOrdering, real, ordering);
  });
}

curandStatus_t curandSetQuasiRandomGeneratorDimensions(curandGenerator_t generator, unsigned dimensions) {
  return configure(__func__, generator, [&](curandGenerator_t real) {
    return REAL(curandSetQuasiRandomGeneratorDimensions, real, dimensions);
  });
}

curandStatus_t curandGenerate(curandGenerator_t generator, unsigned* output, size_t count) {
  return generate(__func__, generator, output, count);
}

curandStatus_t curandGenerateLongLong(curandGenerator_t generator, unsigned long long* output, size_t count) {
  return generate(__func__, generator, output, count);
}

curandStatus_t curandGenerateUniform(curandGenerator_t generator, float* output, size_t count) {
  return generate(__func__, generator, output, count);
}

curandStatus_t curandGenerateUniformDouble(curandGenerator_t generator, double* output, size_t count) {
  return generate(__func__, generator, output, count);
}

curandStatus_t curandGenerateNormal(curandGenerator_t generator, float* output, size_t count, float mean,
                                    float deviation) {
  return generate(__func__, generator, output, count, mean, deviation);
}

curandStatus_t curandGenerateNormalDouble(curandGenerator_t generator, double* output, size_t count, double mean,
                                          double deviation) {
  return generate(__func__, generator, output, count, mean, deviation);
}

curandStatus_t curandGenerateLogNormal(curandGenerator_t generator, float* output, size_t count, float mean,
                                       float deviation) {
  return generate(__func__, generator, output, count, mean, deviation);
}

curandStatus_t curandGenerateLogNormalDouble(curandGenerator_t generator, double* output, size_t count, double mean,
                                             double deviation) {
  return generate(__func__, generator, output, count, mean, deviation);
}

curandStatus_t curandGeneratePoisson(curandGenerator_t generator, unsigned* output, size_t count, double lambda) {
  return generate(__func__, generator, output, count, lambda);
}

curandStatus_t curandGeneratePoissonMethod(curandGenerator_t generator, unsigned* output, size_t count, double lambda,
                                           curandMethod_t method) {
  return generate(__func__, generator, output, count, lambda, method);
}

PASS_ON(curandGetDirectionVectors32, 2)
PASS_ON(curandGetDirectionVectors64, 2)
PASS_ON(curandGetProperty, 2)
PASS_ON(curandGetScrambleConstants32, 1)
PASS_ON(curandGetScrambleConstants64, 1)
PASS_ON(curandGetVersion, 1)
