// Replays every probe in the interpreter and in baseline code, and compares with what a card answered.
#include "replay.h"

#include <gtest/gtest.h>

#include "isa/host.h"

namespace drywarp::probes {
namespace {

class CardAnswers : public ::testing::TestWithParam<std::string> {
 protected:
  void TearDown() override {
    isa::allow_wide_vectors(true);
    isa::limit_vector_lanes(16);
  }

  static void expect_all(bool divergent, testing::Engine engine = testing::Engine::interpreter) {
    const std::filesystem::path folder = DRYWARP_PROBES_FOLDER;
    const std::vector<Probe> probes = read_probes(folder / "forms" / (GetParam() + ".txt"));
    auto answers = read_answers(folder / "answers" / (GetParam() + ".txt"));
    ASSERT_EQ(probes.size(), answers.size());
    Replayer replayer(engine);
    for (const Probe& probe : probes) {
      const auto results = replayer.run(probe, divergent && !probe.is_collective());
      EXPECT_EQ(summarize(probe, results), answers[probe.text]) << probe.text;
    }
  }
};

TEST_P(CardAnswers, WithAllLanes) { expect_all(false); }

TEST_P(CardAnswers, WithDivergentLanes) { expect_all(true); }

TEST_P(CardAnswers, InBaselineCode) { expect_all(false, testing::Engine::baseline); }

TEST_P(CardAnswers, InBaselineCodeWithDivergentLanes) { expect_all(true, testing::Engine::baseline); }

TEST_P(CardAnswers, WithoutWideVectors) {
  isa::allow_wide_vectors(false);
  expect_all(true);
}

class MatrixAnswers : public CardAnswers {};

TEST_P(MatrixAnswers, WithVectorsOfEightLanes) {
  isa::limit_vector_lanes(8);
  expect_all(false);
}

INSTANTIATE_TEST_SUITE_P(, MatrixAnswers, ::testing::Values("warp", "matrix", "warpgroup"),
                         [](const auto& family) { return family.param; });
INSTANTIATE_TEST_SUITE_P(, CardAnswers,
                         ::testing::Values("integer", "floating", "approximate", "video", "conversion", "edges",
                                           "fusion", "memory", "warp", "matrix", "warpgroup"),
                         [](const auto& family) { return family.param; });

}  // namespace
}  // namespace drywarp::probes
