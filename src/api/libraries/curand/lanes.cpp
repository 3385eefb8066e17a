// The generators for which a card keeps a state in each of many threads. A request goes round these lanes from where
// the last one ended. The host keeps that place and the device the states, so each launch of a graph draws new numbers
// from the same lanes.
#include "device_api.h"

#include <bit>
#include <utility>

#include "poisson.h"

namespace drywarp::curand {
namespace {

using Philox = curandStatePhilox4_32_10_t;

template <class State>
class Lanes final : public Sequence {
 public:
  void set_seed(uint64_t seed) override { is_started_ &= std::exchange(seed_, seed) == seed; }
  void set_offset(uint64_t offset) override { offset_ = first_offset_ = offset, is_started_ = false; }
  void set_dimensions(unsigned /*dimensions*/) override {
    fail(CURAND_STATUS_TYPE_ERROR, "the generator is not quasirandom");
  }

  void set_ordering(curandOrdering_t ordering) override {
    if (ordering == CURAND_ORDERING_PSEUDO_DYNAMIC)
      refuse("CURAND_ORDERING_PSEUDO_DYNAMIC, whose sequence differs from card to card,");
    require(ordering >= CURAND_ORDERING_PSEUDO_BEST && ordering <= CURAND_ORDERING_PSEUDO_LEGACY &&
                (ordering != CURAND_ORDERING_PSEUDO_SEEDED || std::is_same_v<State, curandStateXORWOW_t>),
            CURAND_STATUS_OUT_OF_RANGE, "the generator has no such ordering");
    ordering_ = ordering, is_started_ = false;
  }

  void start(cudaStream_t stream) override {
    if (lanes_ == 0) require_allocating(CURAND_STATUS_ALLOCATION_FAILED);
    const bool is_wide = std::is_same_v<State, curandStateMRG32k3a_t> && ordering_ != CURAND_ORDERING_PSEUDO_LEGACY;
    // Philox has counted its turns, and a card takes that count for one of integers.
    if (const uint64_t counted = first_offset_ + offset_ / turn - first_offset_ / turn; counted != 0) offset_ = counted;
    first_offset_ = offset_;
    lanes_ = has_quads ? 65536 : is_wide ? 81920 : 4096;
    enqueue_and_wait(stream, [states = states_, seeded = seeded_states()](DeviceAccess&) { *states = seeded; });
    is_started_ = true;
  }

  std::function<void(void*)> reserve(const Request& request, cudaStream_t stream) override {
    const bool is_normal =
        request.distribution == Distribution::normal || request.distribution == Distribution::log_normal;
    require(request.distribution != Distribution::bits || request.width == 4, CURAND_STATUS_TYPE_ERROR,
            "the generator has no 64-bit integers");
    const bool has_pairs = is_normal && !has_quads;
    require(!has_pairs || request.count % 2 == 0, CURAND_STATUS_LENGTH_NOT_MULTIPLE,
            "the count of normal numbers is odd");
    if (request.distribution == Distribution::poisson) require_poisson_mean(request.mean);
    if (request.method.value_or(CURAND_CHOOSE_BEST) != CURAND_CHOOSE_BEST)
      refuse("a method other than CURAND_CHOOSE_BEST");
    if (!is_started_) start(stream);
    const size_t place = std::exchange(offset_, offset_ + request.count / (has_pairs ? 2 : 1)) % (lanes_ * turn);
    return [request, states = states_, first = has_pairs ? 2 * place : place](void* output) {
      request.width == 4 ? draw<float>({*states, first, request.count, output}, request)
                         : draw<double>({*states, first, request.count, output}, request);
    };
  }

 private:
  static constexpr bool has_quads = std::is_same_v<State, Philox>;
  static constexpr size_t turn = has_quads ? 4 : 1;  // integers that a lane gives at a time

  struct Window {
    std::vector<State>& states;
    size_t first, count;
    void* output;

    // `step` gives a lane's next numbers. A lane whose last one is not wanted stays as it was.
    template <class Step>
    void fill(const Step& step) const {
      using Numbers = decltype(step(states[0]));
      constexpr size_t size = std::tuple_size_v<Numbers>;
      auto* to = static_cast<typename Numbers::value_type*>(output);
      for (size_t lane = first / size % states.size(), skipped = first % size, left = count; left != 0; skipped = 0) {
        const size_t taken = std::min(left, size - skipped);
        if (taken == size) {
          to = std::ranges::copy(step(states[lane]), to).out;
        } else {
          State state = states[lane];
          to = std::copy_n(step(skipped + taken == size ? states[lane] : state).begin() + skipped, taken, to);
        }
        left -= taken;
        if (++lane == states.size()) lane = 0;
      }
    }
  };

  std::vector<State> seeded_states() const {
    const uint64_t round = lanes_ * turn, skipped = offset_ / round * turn;
    std::vector<State> states(lanes_);
    curand_init(seed_, 0, skipped, states.data());
    for (size_t lane = 1; lane < lanes_; ++lane) {
      states[lane] = states[lane - 1];
      if constexpr (std::is_same_v<State, curandStateMRG32k3a_t>) {
        skipahead_subsequence(1, &states[lane]);
      } else {
        ordering_ == CURAND_ORDERING_PSEUDO_SEEDED ? curand_init(seed_ + 3133713 * lane, 0, skipped, &states[lane])
                                                   : skipahead_sequence(1, &states[lane]);
      }
    }
    for (size_t lane = 0; lane < offset_ % round / turn; ++lane) bits(states[lane]);
    return states;
  }

  static auto bits(State& state) {
    if constexpr (has_quads) {
      return std::bit_cast<std::array<unsigned, 4>>(curand4(&state));
    } else {
      return std::array{::curand(&state)};
    }
  }

  // Philox makes its four doubles from two turns.
  template <class Real>
  static auto uniform(State& state) {
    if constexpr (has_quads && sizeof(Real) == 4) {
      return std::bit_cast<std::array<float, 4>>(curand_uniform4(&state));
    } else if constexpr (has_quads) {
      return std::bit_cast<std::array<double, 4>>(
          std::array{curand_uniform2_double(&state), curand_uniform2_double(&state)});
    } else {
      return std::array{sizeof(Real) == 4 ? Real(curand_uniform(&state)) : Real(curand_uniform_double(&state))};
    }
  }

  template <class Real>
  static auto normal(State& state) {
    if constexpr (has_quads && sizeof(Real) == 4) {
      return std::bit_cast<std::array<float, 4>>(curand_normal4(&state));
    } else if constexpr (has_quads) {
      return std::bit_cast<std::array<double, 4>>(
          std::array{curand_normal2_double(&state), curand_normal2_double(&state)});
    } else if constexpr (sizeof(Real) == 4) {
      return std::bit_cast<std::array<float, 2>>(curand_normal2(&state));
    } else {
      return std::bit_cast<std::array<double, 2>>(curand_normal2_double(&state));
    }
  }

  static void draw_poisson(const Window& window, double mean) {
    if (mean < least_normal_mean) {
      return window.fill([table = PoissonTable(mean)](State& state) {
        auto numbers = bits(state);
        for (unsigned& number : numbers) number = table(_curand_uniform_double(number));
        return numbers;
      });
    }
    window.fill([&, deviation = std::sqrt(mean)](State& state) {
      const auto normals = [&] {
        if constexpr (has_quads) {
          return normal<float>(state);
        } else if constexpr (std::is_same_v<State, curandStateMRG32k3a_t>) {
          return std::array{curand_normal_double(&state)};
        } else {
          return std::array{curand_normal(&state)};
        }
      }();
      std::array<unsigned, turn> numbers{};
      for (size_t index = 0; index < turn; ++index)
        numbers[index] = unsigned(std::floor(deviation * normals[index] + mean + 0.5));
      return numbers;
    });
  }

  template <class Real>
  static void draw(const Window& window, const Request& request) {
    switch (request.distribution) {
      case Distribution::bits: return window.fill([](State& state) { return bits(state); });
      case Distribution::uniform: return window.fill([](State& state) { return uniform<Real>(state); });
      case Distribution::poisson: return draw_poisson(window, request.mean);
      default:
        window.fill([&](State& state) {
          auto numbers = normal<Real>(state);
          for (Real& number : numbers) {
            number = Real(request.mean) + Real(request.deviation) * number;
            if (request.distribution == Distribution::log_normal) number = std::exp(number);
          }
          return numbers;
        });
    }
  }

  std::shared_ptr<std::vector<State>> states_ = std::make_shared<std::vector<State>>();
  uint64_t seed_ = 0;
  uint64_t offset_ = 0;        // which each request advances, and a new seed leaves
  uint64_t first_offset_ = 0;  // since the last start
  curandOrdering_t ordering_ = CURAND_ORDERING_PSEUDO_DEFAULT;
  size_t lanes_ = 0;
  bool is_started_ = false;
};

}  // namespace

std::unique_ptr<Sequence> sequence_of_lanes(curandRngType_t type) {
  switch (type) {
    case CURAND_RNG_PSEUDO_DEFAULT:
    case CURAND_RNG_PSEUDO_XORWOW: return std::make_unique<Lanes<curandStateXORWOW_t>>();
    case CURAND_RNG_PSEUDO_MRG32K3A: return std::make_unique<Lanes<curandStateMRG32k3a_t>>();
    case CURAND_RNG_PSEUDO_PHILOX4_32_10: return std::make_unique<Lanes<Philox>>();
    default: return nullptr;
  }
}

}  // namespace drywarp::curand
