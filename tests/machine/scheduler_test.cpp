// How many host threads share grids.
#include "engine_test.h"

namespace drywarp::testing {
namespace {

constexpr unsigned many_threads = 8;

// Each new launch makes the running threads hand back what they have claimed and not begun.
TEST_P(EngineTest, ManyThreadsRunEachBlockOnceWhileLaunchesKeepComing) {
  Rig crowd(GetParam(), many_threads);
  const std::string counting =
      kernel_with("ld.global.u32 %r0, [%mine];  add.u32 %r0, %r0, 1;  st.global.u32 [%mine], %r0;");
  std::vector<std::pair<Buffer<uint32_t>, std::future<Rig::Result>>> launches;
  for (const uint32_t blocks : {20'000, 1, 9'001, 2, 63, 5'000, 17, 30'011}) {
    const auto out = crowd.allocate<uint32_t>(size_t{blocks} * isa::warp_size);
    launches.emplace_back(out, crowd.submit(counting, {.grid = {blocks}}, {out.address, 0}));
  }
  for (auto& [out, result] : launches) {
    EXPECT_FALSE(result.get());
    EXPECT_EQ(std::ranges::count(out.data, 1), out.data.size());
  }
}

TEST_P(EngineTest, ManyThreadsPassACountThroughMoreBlocksThanAreResident) {
  constexpr uint32_t blocks = 600;
  const std::string passing = kernel_with(R"(
    mov.u32 %r0, 0;  setp.eq.u32 %p0, %ctaid.x, 0;  @%p0 bra PASS;
    WAIT: ld.acquire.gpu.global.u32 %r0, [%mine + -128];  setp.eq.u32 %p1, %r0, 0;  @%p1 bra WAIT;
    PASS: add.u32 %r1, %r0, 1;  st.release.gpu.global.u32 [%mine], %r1;)");
  EXPECT_EQ(Rig(GetParam(), many_threads).words(passing, {.grid = {blocks}, .max_resident_blocks = 12}),
            table(blocks * isa::warp_size, [](uint32_t i) { return i / isa::warp_size + 1; }));
}

}  // namespace
}  // namespace drywarp::testing
