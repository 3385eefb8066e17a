// When the default engine compiles, and what.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "machine/program/routine.h"
#include "rig.h"
#include "support/error.h"

namespace drywarp::testing {
namespace {

struct Requests {
  std::vector<machine::BlockChoice> choices;
  std::vector<machine::BlockChoice> baseline_choices;
  std::promise<void> may_finish;
  std::promise<void> has_begun;
  bool was_begun_before = false;
  bool baseline_fails = false;
};

// The real compiler, with no cache, which waits for the test's word.
class WatchedCompiler : public ForwardingCompiler {
 public:
  explicit WatchedCompiler(Requests& requests) : requests_(requests) {}

  bool was_begun(const machine::Routine& /*routine*/, machine::Geometry /*geometry*/) override {
    return requests_.was_begun_before;
  }
  Code compile_baseline(const machine::Routine& routine, machine::Geometry geometry,
                        const machine::BlockChoice& blocks) override {
    requests_.baseline_choices.push_back(blocks);
    if (requests_.baseline_fails) throw Error("no baseline code today");
    return ForwardingCompiler::compile_baseline(routine, geometry, blocks);
  }
  Code compile(const machine::Routine& routine, machine::Geometry geometry,
               const machine::BlockChoice& blocks) override {
    requests_.choices.push_back(blocks);
    if (requests_.choices.size() == 1) {
      requests_.has_begun.set_value();
      requests_.may_finish.get_future().wait();
    }
    return ForwardingCompiler::compile(routine, geometry, blocks);
  }

 private:
  Requests& requests_;
};

std::string counting_to(uint32_t rounds, std::string_view label) {
  return fmt::format(
      "mov.u32 %r1, 0;  {0}: add.u32 %r0, %r0, %t;  add.u32 %r1, %r1, 1;  setp.lt.u32 %p0, %r1, {1};  "
      "@%p0 bra {0};\n",
      label, rounds);
}

std::string counting_kernel(uint32_t rounds, const std::string& rest = {}) {
  return kernel_with("mov.u32 %r0, 0;" + counting_to(rounds, "FIRST") + rest + "st.global.u32 [%mine], %r0;");
}

std::string adding_one(int times) {
  std::string text;
  for (int i = 0; i < times; ++i) text += "add.u32 %r0, %r0, 1;";
  return text;
}

constexpr uint32_t some = 20'000, many = 2'000'000;

TEST(Tiering, LeavesShortWorkToTheInterpreter) {
  Requests requests;
  requests.may_finish.set_value();
  EXPECT_EQ(Rig(Engine::automatic, std::make_unique<WatchedCompiler>(requests)).words(counting_kernel(1000))[3], 3000);
  EXPECT_TRUE(requests.baseline_choices.empty());
  EXPECT_TRUE(requests.choices.empty());
}

TEST(Tiering, GivesMiddlingWorkBaselineCodeAlone) {
  Requests requests;
  requests.may_finish.set_value();
  Rig rig(Engine::automatic, std::make_unique<WatchedCompiler>(requests));
  EXPECT_EQ(rig.words(counting_kernel(some))[3], 3 * some);
  EXPECT_EQ(requests.baseline_choices.size(), 1);
  EXPECT_TRUE(requests.choices.empty());
}

TEST(Tiering, MakesBaselineCodeAgainWhenMoreHasRun) {
  if (!__builtin_cpu_supports("avx2")) GTEST_SKIP() << "baseline code needs AVX2";
  Requests requests;
  requests.may_finish.set_value();
  Rig rig(Engine::automatic, std::make_unique<WatchedCompiler>(requests));
  EXPECT_EQ(rig.words(counting_kernel(some, adding_one(200) + counting_to(2 * some, "SECOND")))[3], 9 * some + 200);
  ASSERT_EQ(requests.baseline_choices.size(), 2);
  EXPECT_GT(std::ranges::count(requests.baseline_choices[0], false), 0);
  EXPECT_TRUE(requests.baseline_choices[1].empty());
}

TEST(Tiering, GoesOnWhereBaselineCodeCannotBeMade) {
  Requests requests{.was_begun_before = true, .baseline_fails = true};
  requests.may_finish.set_value();
  ::testing::internal::CaptureStderr();
  Rig rig(Engine::automatic, std::make_unique<WatchedCompiler>(requests));
  EXPECT_EQ(rig.words(counting_kernel(many))[3], 3 * many);
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), ::testing::HasSubstr("no baseline code today"));
  EXPECT_EQ(requests.baseline_choices.size(), 1);
  EXPECT_EQ(requests.choices.size(), 1);
}

TEST(Tiering, EndsALaunchWithoutWaitingForTheCompiler) {
  if (usable_cores() == 1) GTEST_SKIP() << "on a single core it waits";
  Requests requests;
  Rig rig(Engine::automatic, std::make_unique<WatchedCompiler>(requests));
  EXPECT_EQ(rig.words(counting_kernel(many))[3], 3 * many);
  requests.has_begun.get_future().wait();
  requests.may_finish.set_value();
}

TEST(Tiering, CompilesWhatHasRunAndTheRestWhenThatIsHotToo) {
  Requests requests{.was_begun_before = true};  // so the launch waits for each version
  requests.may_finish.set_value();
  Rig rig(Engine::automatic, std::make_unique<WatchedCompiler>(requests));
  EXPECT_EQ(rig.words(counting_kernel(many, adding_one(200) + counting_to(2 * many, "SECOND")))[3], 9 * many + 200);
  ASSERT_EQ(requests.choices.size(), 2);
  EXPECT_GT(std::ranges::count(requests.choices[0], false), 0);
  EXPECT_TRUE(requests.choices[1].empty());
}

}  // namespace
}  // namespace drywarp::testing
