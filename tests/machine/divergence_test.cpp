// Branches, loops, barriers, and lanes that wait for each other.
#include "engine_test.h"

namespace drywarp::testing {
namespace {

using isa::FaultKind;
using ::testing::HasSubstr;

INSTANTIATE_TEST_SUITE_P(Engines, EngineTest, ::testing::Values(Engine::interpreter, Engine::baseline, Engine::jit),
                         [](const auto& engine) { return name_of(engine.param); });

TEST_P(EngineTest, LanesReconvergeAfterABranchWhoseArmComesLastInTheText) {
  const auto masks = rig.words(kernel_with(R"(
    setp.lt.u32 %p0, %t, 5;  @%p0 bra ARM;
    activemask.b32 %r0;
  JOIN:
    activemask.b32 %r1;  sub.u32 %r2, %r1, %r0;  st.global.u32 [%mine], %r2;  ret;
  ARM:
    activemask.b32 %r0;  bra JOIN;)"));
  EXPECT_EQ(masks, table(32, [](uint32_t t) { return t < 5 ? ~31U : 31U; }));
}

TEST_P(EngineTest, LanesRejoinInEveryRoundOfALoopAndAfterIt) {
  const auto sums = rig.words(kernel_with(R"(
    mov.u32 %r0, 0;  mov.u32 %r1, 0;
  LOOP:
    setp.ge.u32 %p0, %r0, %t;  @%p0 bra DONE;
    activemask.b32 %r2;  popc.b32 %r3, %r2;  add.u32 %r1, %r1, %r3;  add.u32 %r0, %r0, 1;
    and.b32 %r4, %t, 1;  setp.eq.u32 %p1, %r4, 0;  @%p1 bra LOOP;
    add.u32 %r1, %r1, 1000;  bra LOOP;
  DONE:
    activemask.b32 %r2;  add.u32 %r1, %r1, %r2;  add.u32 %r1, %r1, %r0;  st.global.u32 [%mine], %r1;)"));
  EXPECT_EQ(sums, table(32, [](uint32_t t) { return 31 * t - t * (t - 1) / 2 + t % 2 * 1000 * t - 1 + t; }));
}

TEST_P(EngineTest, RunsALoopWithTwoEntries) {
  const auto values = rig.words(kernel_with(R"(
    mov.u32 %r0, %t;  and.b32 %r1, %t, 1;  setp.eq.u32 %p0, %r1, 1;  @%p0 bra B;
  A: add.u32 %r0, %r0, 3;
  B: shl.b32 %r0, %r0, 1;  setp.lt.u32 %p1, %r0, 100;  @%p1 bra A;
    st.global.u32 [%mine], %r0;)"));
  EXPECT_EQ(values, table(32, [](uint32_t t) {
              uint32_t value = 2 * (t % 2 == 1 ? t : t + 3);
              while (value < 100) value = 2 * (value + 3);
              return value;
            }));
}

TEST_P(EngineTest, BranchesThroughATable) {
  const auto values = rig.words(kernel_with(R"(
    rem.u32 %r0, %t, 3;
  TABLE: .branchtargets A, B, C;
    brx.idx %r0, TABLE;
  A: mov.u32 %r1, 10;  bra END;
  B: mov.u32 %r1, 20;  bra END;
  C: mov.u32 %r1, 30;
  END: st.global.u32 [%mine], %r1;)"));
  EXPECT_EQ(values, table(32, [](uint32_t t) { return t % 3 * 10 + 10; }));
}

TEST_P(EngineTest, LanesOfOneWarpTakeTurnsAtALock) {
  const auto state = rig.allocate<uint32_t>(2);
  rig.words(kernel_with(R"(
  SPIN:
    atom.global.cas.b32 %r0, [%in], 0, 1;  setp.ne.u32 %p0, %r0, 0;  @%p0 bra SPIN;
    ld.volatile.global.u32 %r1, [%in+4];  add.u32 %r1, %r1, 1;  st.volatile.global.u32 [%in+4], %r1;
    membar.gl;  atom.global.exch.b32 %r0, [%in], 0;)"),
            {.grid = {3}, .block = {64}}, state.address);
  EXPECT_EQ(state.data[1], 192U);
}

TEST_P(EngineTest, TheFirstBlockWaitsForTheLastOnOneThread) {
  const auto seen = rig.words(kernel_with(R"(
    setp.eq.u32 %p0, %ctaid.x, 49;  @%p0 st.volatile.global.u32 [%in], 7;
  SPIN:
    ld.volatile.global.u32 %r0, [%in];  setp.eq.u32 %p1, %r0, 0;  @%p1 bra SPIN;
    st.global.u32 [%mine], %r0;)"),
                              {.grid = {50}}, rig.allocate<uint32_t>(1).address);
  EXPECT_EQ(seen, std::vector<uint32_t>(1600, 7));
}

TEST_P(EngineTest, ALaunchWaitsForALaterOne) {
  const auto flag = rig.allocate<uint32_t>(1);
  for (const char* load : {"ld.volatile.global.u32", "ld.global.u32"}) {
    flag.data[0] = 0;
    const std::string spin =
        std::string("SPIN: ") + load + " %r0, [%in];  bar.sync 0;  setp.eq.u32 %p0, %r0, 0;  @%p0 bra SPIN;";
    auto waiter = rig.submit(kernel_with(spin), {}, {0, flag.address});
    EXPECT_EQ(waiter.wait_for(std::chrono::milliseconds(20)), std::future_status::timeout);
    EXPECT_FALSE(rig.run(kernel_with("st.global.u32 [%in], 1;"), {}, {0, flag.address}));
    EXPECT_FALSE(waiter.get());
  }
}

TEST_P(EngineTest, AbortEndsAnEndlessKernel) {
  auto endless = rig.submit(kernel_with("SPIN: bra SPIN;"), {}, {0, 0});
  rig.machine().abort(0, {FaultKind::trap, "elsewhere"});
  EXPECT_EQ(endless.get().value().message, "elsewhere");
}

TEST_P(EngineTest, ThreadsThatExitLeaveTheBarrier) {
  const auto values = rig.words(kernel_with(R"(
    .shared .u32 cells[64];
    setp.ge.u32 %p0, %t, 40;  @%p0 bra LEAVE;
    mov.u32 %r0, cells;  mad.lo.u32 %r1, %t, 4, %r0;  st.shared.u32 [%r1], %t;
    bar.sync 0;
    mad.lo.u32 %r1, %t, -4, %r0;  ld.shared.u32 %r2, [%r1+156];  st.global.u32 [%mine], %r2;  ret;
  LEAVE: st.global.u32 [%mine], 99;)"),
                                {.block = {96}});
  EXPECT_EQ(values, table(96, [](uint32_t t) { return t < 40 ? 39 - t : 99; }));
}

TEST_P(EngineTest, BarriersCountAndReduce) {
  const auto values = rig.words(kernel_with(R"(
    setp.lt.u32 %p0, %t, 37;
    bar.red.popc.u32 %r0, 0, %p0;  bar.red.and.pred %p1, 0, %p0;  bar.red.or.pred %p2, 0, !%p0;
    @%p1 add.u32 %r0, %r0, 100;  @%p2 add.u32 %r0, %r0, 1000;  st.global.u32 [%mine], %r0;)"),
                                {.block = {70}});
  EXPECT_EQ(values, std::vector<uint32_t>(70, 1037));
}

TEST_P(EngineTest, ANamedBarrierHandsOverFromAProducer) {
  const auto values = rig.words(kernel_with(R"(
    .shared .u32 cell;
    setp.ge.u32 %p0, %t, 64;  @%p0 bra PRODUCE;
    setp.ge.u32 %p1, %t, 32;  @%p1 bra IDLE;
    bar.sync 3, 64;  ld.shared.u32 %r0, [cell];  st.global.u32 [%mine], %r0;  bra IDLE;
  PRODUCE: st.shared.u32 [cell], 5;  bar.arrive 3, 64;
  IDLE: bar.sync 0;)"),
                                {.block = {96}});
  EXPECT_EQ(values, table(96, [](uint32_t t) { return t < 32 ? 5 : 0; }));
}

TEST_P(EngineTest, AShuffleWaitsForALaneThatLoopsLong) {
  const auto values = rig.words(kernel_with(R"(
    mov.u32 %r0, 0;  setp.ne.u32 %p0, %t, 0;  @%p0 bra JOIN;
  LOOP: add.u32 %r0, %r0, 1;  ld.volatile.global.u32 %r2, [%in];  setp.lt.u32 %p1, %r0, %r2;  @%p1 bra LOOP;
  JOIN: shfl.sync.idx.b32 %r1, %r0, 0, 31, -1;  st.global.u32 [%mine], %r1;)"),
                                {}, rig.upload<uint32_t>({100'000}).address);
  EXPECT_EQ(values, std::vector<uint32_t>(32, 100'000));
}

TEST_P(EngineTest, ShufflesInTwoArmsMeet) {
  const auto values = rig.words(kernel_with(R"(
    add.u32 %r0, %t, 100;  add.u32 %r1, %t, 200;  setp.lt.u32 %p0, %t, 16;  @%p0 bra LOW;
    shfl.sync.bfly.b32 %r2, %r0, 16, 31, -1;  st.global.u32 [%mine], %r2;  ret;
  LOW: shfl.sync.bfly.b32 %r3, %r1, 16, 31, -1;  st.global.u32 [%mine], %r3;)"));
  EXPECT_EQ(values, table(32, [](uint32_t t) { return t < 16 ? t + 116 : t + 184; }));
}

TEST_P(EngineTest, ReportsWhoWaitsWhereInADeadlock) {
  const std::string ptx = kernel_with(R"(
    setp.lt.u32 %p0, %t, 32;  @%p0 bra OTHER;
    .loc 1 10 1
    bar.sync 0;  st.global.u32 [%mine], 1;  ret;
  OTHER:
    .loc 1 20 1
    bar.sync 1;  st.global.u32 [%mine], 2;)",
                                      R"(.file 1 "a.cu")");
  const std::string message = failure_of(FaultKind::deadlock, ptx, {.block = {96}});
  EXPECT_THAT(message, HasSubstr("a.cu:10   waiting at a barrier: thread 32 of block 0, and 63 more"));
  EXPECT_THAT(message, HasSubstr("a.cu:20   waiting at a barrier: thread 0 of block 0, and 31 more"));
}

TEST_P(EngineTest, BlocksOfAClusterReadEachOthersSharedMemory) {
  const auto values = rig.words(kernel_with(R"(
    .shared .u32 cell;
    st.shared.u32 [cell], %ctaid.x;
    barrier.cluster.arrive;  barrier.cluster.wait;
    xor.b32 %r0, %cluster_ctarank, 1;  mov.u32 %r1, cell;  mapa.shared::cluster.u32 %r2, %r1, %r0;
    ld.shared::cluster.u32 %r3, [%r2];  st.global.u32 [%mine], %r3;
    barrier.cluster.arrive;  barrier.cluster.wait;)"),
                                {.grid = {8}, .block = {64}, .cluster = isa::Dim3{4}});
  EXPECT_EQ(values, table(512, [](uint32_t i) { return i / 64 ^ 1; }));
}

TEST_P(EngineTest, TheSameSeedRepeatsTheOrderAndAnotherChangesIt) {
  const auto tickets = [](uint64_t seed) {
    Rig seeded(GetParam(), 1, seed);
    return seeded.words(kernel_with("atom.global.add.u32 %r0, [%in], 1;  st.global.u32 [%mine], %r0;"),
                        {.grid = {100}, .block = {128}}, seeded.allocate<uint32_t>(1).address);
  };
  std::vector<uint32_t> first = tickets(1);
  EXPECT_EQ(first, tickets(1));
  EXPECT_NE(first, tickets(2));
  std::ranges::sort(first);
  EXPECT_EQ(first, table(12'800, [](uint32_t i) { return i; }));
}

}  // namespace
}  // namespace drywarp::testing
