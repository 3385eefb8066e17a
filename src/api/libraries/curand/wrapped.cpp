// The generators that NVIDIA's library has for the host, which give a card's sequences. The numbers are drawn at once,
// and each launch of a graph writes the same ones, as on a card.
#include "sequence.h"

#include <cstring>
#include <utility>
#include <vector>

#include "replacement/real_library.h"

namespace drywarp::curand {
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

class Wrapped final : public Sequence {
 public:
  Wrapped(curandRngType_t type, bool is_on_host) : type_(type), is_on_host_(is_on_host) {
    require_success(REAL(curandCreateGeneratorHost, &real_, type));
  }
  Wrapped(const Wrapped&) = delete;
  Wrapped& operator=(const Wrapped&) = delete;
  ~Wrapped() override { REAL(curandDestroyGenerator, real_); }

  void set_seed(uint64_t seed) override {
    restart([=, this] { return REAL(curandSetPseudoRandomGeneratorSeed, real_, seed); });
  }
  void set_offset(uint64_t offset) override { require_success(REAL(curandSetGeneratorOffset, real_, offset)); }
  void set_dimensions(unsigned count) override {
    require_success(REAL(curandSetQuasiRandomGeneratorDimensions, real_, count));
  }

  void set_ordering(curandOrdering_t ordering) override {
    if (ordering == CURAND_ORDERING_PSEUDO_DYNAMIC && has_blocks())
      refuse("CURAND_ORDERING_PSEUDO_DYNAMIC, whose sequence differs from card to card,");
    const bool is_best = type_ == CURAND_RNG_PSEUDO_MT19937 && !is_on_host_ && ordering == CURAND_ORDERING_PSEUDO_BEST;
    require_success(REAL(curandSetGeneratorOrdering, real_, is_best ? CURAND_ORDERING_PSEUDO_DEFAULT : ordering));
  }

  void start(cudaStream_t /*stream*/) override {
    restart([this] { return REAL(curandGenerateSeeds, real_); });
  }

  std::function<void(void*)> reserve(const Request& request, cudaStream_t /*stream*/) override {
    if (is_on_host_) return [=, this](void* output) { draw(request, output); };
    if (!has_drawn_ && type_ == CURAND_RNG_PSEUDO_MT19937) require_allocating(CURAND_STATUS_LAUNCH_FAILURE);
    has_drawn_ = true;
    const size_t size = request.count * request.width;
    const std::shared_ptr<std::byte[]> numbers = std::make_unique_for_overwrite<std::byte[]>(size);
    draw(request, numbers.get());
    return [=](void* output) { std::copy_n(numbers.get(), size, static_cast<std::byte*>(output)); };
  }

 private:
  // On a card, MTGP32 makes whole blocks of numbers, and hands out the rest of one even after a new seed.
  static constexpr size_t block = 16384;
  bool has_blocks() const { return type_ == CURAND_RNG_PSEUDO_MTGP32 && !is_on_host_; }

  void restart(std::function<curandStatus_t()> apply) {
    left_in_block_ == 0 ? require_success(apply()) : restarts_.push_back(std::move(apply));
  }

  void draw(Request request, void* output) {
    if (!restarts_.empty() && request.count >= left_in_block_) {
      require_success(generate(request, output, left_in_block_));
      for (const auto& apply : std::exchange(restarts_, {})) apply();
      output = static_cast<std::byte*>(output) + left_in_block_ * request.width;
      request.count -= std::exchange(left_in_block_, 0);
    }
    require_success(generate(request, output, request.count));
    if (has_blocks()) left_in_block_ = (left_in_block_ + block - request.count % block) % block;
  }

  curandStatus_t generate(const Request& request, void* output, size_t count) const {
    auto* const words = static_cast<unsigned*>(output);
    auto* const singles = static_cast<float*>(output);
    auto* const doubles = static_cast<double*>(output);
    const bool is_wide = request.width == 8;
    const double mean = request.mean, deviation = request.deviation;
    switch (request.distribution) {
      case Distribution::bits:
        return is_wide ? REAL(curandGenerateLongLong, real_, static_cast<unsigned long long*>(output), count)
                       : REAL(curandGenerate, real_, words, count);
      case Distribution::uniform:
        return is_wide ? REAL(curandGenerateUniformDouble, real_, doubles, count)
                       : REAL(curandGenerateUniform, real_, singles, count);
      case Distribution::normal:
        return is_wide ? REAL(curandGenerateNormalDouble, real_, doubles, count, mean, deviation)
                       : REAL(curandGenerateNormal, real_, singles, count, float(mean), float(deviation));
      case Distribution::log_normal:
        return is_wide ? REAL(curandGenerateLogNormalDouble, real_, doubles, count, mean, deviation)
                       : REAL(curandGenerateLogNormal, real_, singles, count, float(mean), float(deviation));
      default:
        return request.method ? REAL(curandGeneratePoissonMethod, real_, words, count, mean, *request.method)
                              : REAL(curandGeneratePoisson, real_, words, count, mean);
    }
  }

  curandGenerator_t real_ = nullptr;
  curandRngType_t type_;
  bool is_on_host_;
  bool has_drawn_ = false;
  size_t left_in_block_ = 0;
  std::vector<std::function<curandStatus_t()>> restarts_;  // that wait for the block's end
};

}  // namespace

std::unique_ptr<Sequence> wrapped_sequence(curandRngType_t type, bool is_on_host) {
  return std::make_unique<Wrapped>(type, is_on_host);
}

}  // namespace drywarp::curand
