// The JIT gives the interpreter's bits, and the card's.
#include <gtest/gtest.h>

#include <cstdlib>
#include <random>

#include "random_kernel.h"
#include "replay.h"

namespace drywarp::testing {
namespace {

struct Outcome {
  std::vector<uint32_t> out;
  std::vector<uint32_t> in;
  std::string failure;

  bool operator==(const Outcome&) const = default;
};

Outcome run(Engine engine, const std::string& ptx, uint64_t seed) {
  constexpr std::array blocks{isa::Dim3{64},    isa::Dim3{32, 2}, isa::Dim3{50},  isa::Dim3{16, 4},
                              isa::Dim3{16, 3}, isa::Dim3{8, 8},  isa::Dim3{5, 9}};
  const Shape shape{.grid = {3}, .block = blocks[seed % blocks.size()]};
  Rig rig(engine);
  const auto out = rig.allocate<uint32_t>(shape.grid.volume() * shape.block.volume());
  const auto in = rig.allocate<uint32_t>(random_kernel_words);
  std::mt19937 random(seed);
  for (uint32_t& word : in.data) word = random() % 4 == 0 ? random() : random() % 64;
  const Rig::Result failure = rig.run(ptx, shape, {out.address, in.address});
  return {out.values(), in.values(), failure ? failure->message : ""};
}

// For a longer hunt, set DRYWARP_TEST_SEEDS to a multiple of the usual number.
void expect_agreement(uint64_t first_seed, uint64_t count, int statements) {
  const char* factor = std::getenv("DRYWARP_TEST_SEEDS");
  count *= factor != nullptr ? std::stoull(factor) : 1;
  for (uint64_t seed = first_seed; seed < first_seed + count; ++seed) {
    const std::string ptx = random_kernel(seed, statements);
    const Outcome expected = run(Engine::interpreter, ptx, seed);
    ASSERT_EQ(expected.failure, "") << "seed " << seed << '\n' << ptx;
    ASSERT_TRUE(run(Engine::jit, ptx, seed) == expected) << "seed " << seed << '\n' << ptx;
  }
}

class RandomKernels : public ::testing::Test {
 protected:
  void TearDown() override { unsetenv("DRYWARP_JIT_PROCESSOR"); }
};

TEST_F(RandomKernels, Short) { expect_agreement(0, 140, 25); }

TEST_F(RandomKernels, OfSeveralRegions) { expect_agreement(1'000'000, 14, 300); }

TEST_F(RandomKernels, WithoutAvx512) {
  if (__builtin_cpu_supports("avx2") == 0) GTEST_SKIP();
  setenv("DRYWARP_JIT_PROCESSOR", "x86-64-v3", 1);
  expect_agreement(2'000'000, 28, 25);
}

TEST_F(RandomKernels, WithoutAvx) {
  setenv("DRYWARP_JIT_PROCESSOR", "x86-64", 1);
  expect_agreement(3'000'000, 14, 25);
}

class CompiledProbes : public ::testing::TestWithParam<std::string> {};

TEST_P(CompiledProbes, GiveTheCardsAnswers) {
  const std::filesystem::path folder = DRYWARP_PROBES_FOLDER;
  auto answers = probes::read_answers(folder / "answers" / (GetParam() + ".txt"));
  probes::Replayer replayer(Engine::jit);
  for (const probes::Probe& probe : probes::read_probes(folder / "forms" / (GetParam() + ".txt"))) {
    EXPECT_EQ(summarize(probe, replayer.run(probe)), answers[probe.text]) << probe.text;
  }
}

INSTANTIATE_TEST_SUITE_P(, CompiledProbes,
                         ::testing::Values("integer", "floating", "conversion", "edges", "memory", "warp"),
                         [](const auto& family) { return family.param; });

}  // namespace
}  // namespace drywarp::testing
