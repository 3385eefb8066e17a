// When the default engine compiles, and what.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include "machine/routine.h"
#include "rig.h"

namespace drywarp::testing {
namespace {

struct Requests {
  std::vector<machine::BlockChoice> choices;
  std::promise<void> may_finish;
  std::promise<void> has_begun;
  bool was_begun_before = false;
};

// The real compiler, with no cache, which waits for the test's word.
class WatchedCompiler : public ForwardingCompiler {
 public:
  explicit WatchedCompiler(Requests& requests) : requests_(requests) {}

  bool was_begun(const machine::Routine& /*routine*/, machine::Geometry /*geometry*/) override {
    return requests_.was_begun_before;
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

constexpr uint32_t many = 2'000'000;

TEST(Tiering, LeavesShortWorkToTheInterpreter) {
  Requests requests;
  requests.may_finish.set_value();
  EXPECT_EQ(Rig(Engine::automatic, std::make_unique<WatchedCompiler>(requests)).words(counting_kernel(1000))[3], 3000);
  EXPECT_TRUE(requests.choices.empty());
}

TEST(Tiering, EndsALaunchWithoutWaitingForTheCompiler) {
  Requests requests;
  Rig rig(Engine::automatic, std::make_unique<WatchedCompiler>(requests));
  EXPECT_EQ(rig.words(counting_kernel(many))[3], 3 * many);
  requests.has_begun.get_future().wait();
  requests.may_finish.set_value();
}

TEST(Tiering, CompilesWhatHasRunAndTheRestWhenThatIsHotToo) {
  std::string second_phase;
  for (int i = 0; i < 200; ++i) second_phase += "add.u32 %r0, %r0, 1;";
  Requests requests{.was_begun_before = true};  // so the launch waits for each version
  requests.may_finish.set_value();
  Rig rig(Engine::automatic, std::make_unique<WatchedCompiler>(requests));
  EXPECT_EQ(rig.words(counting_kernel(many, second_phase + counting_to(2 * many, "SECOND")))[3], 9 * many + 200);
  ASSERT_EQ(requests.choices.size(), 2);
  EXPECT_GT(std::ranges::count(requests.choices[0], false), 0);
  EXPECT_TRUE(requests.choices[1].empty());
}

}  // namespace
}  // namespace drywarp::testing
