// Asynchronous operations take effect as late as their waits allow, and no later.
#include <fmt/core.h>

#include <set>

#include "engine_test.h"

namespace drywarp::testing {
namespace {

constexpr uint32_t stale = 1, fresh = 7;

// %r0 is the thread's word of a tile of two rows, and %r1 an mbarrier that expects one arrival from each thread. Both
// rows start stale, and `in` is fresh. The body leaves the answer in %r9.
std::string copying(std::string_view body) {
  return kernel_with(fmt::format(R"(
    .shared .align 16 .b32 tile[64];  .shared .b64 barrier;
    mov.u32 %r2, tile;  mad.lo.u32 %r0, %t, 4, %r2;  mov.u32 %r1, barrier;  mad.wide.u32 %rd0, %t, 4, %in;
    st.shared.u32 [%r0], {0};  st.shared.u32 [%r0+128], {0};  setp.eq.u32 %p0, %t, 0;
    @%p0 mbarrier.init.shared.b64 [%r1], 32;  bar.sync 0;
    {1}
    st.global.u32 [%mine], %r9;)",
                                 stale, body));
}

constexpr std::string_view two_groups = R"(
  cp.async.ca.shared.global [%r0], [%rd0], 4;  cp.async.commit_group;
  cp.async.ca.shared.global [%r0+128], [%rd0], 4;  cp.async.commit_group;)";
constexpr std::string_view read_rows =
    "ld.shared.u32 %r3, [%r0];  ld.shared.u32 %r4, [%r0+128];  mad.lo.u32 %r9, %r3, 10, %r4;";
constexpr std::string_view await_phase = "WAIT: mbarrier.try_wait.parity.shared.b64 %p1, [%r1], 0;  @!%p1 bra WAIT;";

std::vector<uint32_t> answers_of(Rig& rig, std::initializer_list<std::string_view> parts) {
  std::string body;
  for (const std::string_view part : parts) body += part;
  return rig.words(copying(body), {}, rig.upload(std::vector(64, fresh)).address);
}

TEST_P(EngineTest, AGroupArrivesAtItsWait) {
  EXPECT_EQ(answers_of(rig, {two_groups, read_rows}), std::vector(32, 11U));
  EXPECT_EQ(answers_of(rig, {two_groups, "cp.async.wait_group 1;", read_rows}), std::vector(32, 71U));
  EXPECT_EQ(answers_of(rig, {two_groups, "cp.async.wait_group 0;", read_rows}), std::vector(32, 77U));
  EXPECT_EQ(answers_of(rig, {two_groups, "cp.async.bulk.wait_group 0;", read_rows}), std::vector(32, 11U));
}

TEST_P(EngineTest, EachLaneHasGroupsOfItsOwn) {
  const auto answers = answers_of(
      rig, {two_groups, "setp.lt.u32 %p1, %t, 5;  @%p1 cp.async.commit_group;  cp.async.wait_group 1;", read_rows});
  EXPECT_EQ(answers, table(32, [](uint32_t lane) { return lane < 5 ? 77 : 71; }));
  constexpr std::string_view open = "cp.async.ca.shared.global [%r0], [%rd0], 4;";
  EXPECT_EQ(answers_of(rig, {open, "cp.async.wait_group 0;", read_rows}), std::vector(32, 11U));
  EXPECT_EQ(answers_of(rig, {open, "cp.async.wait_all;", read_rows}), std::vector(32, 71U));
}

TEST_P(EngineTest, CopiesArriveWhenTheirBarrierIsTested) {
  for (const std::string_view signal :
       {"cp.async.ca.shared.global [%r0], [%rd0], 4;  cp.async.mbarrier.arrive.noinc.shared.b64 [%r1];",
        "cp.async.ca.shared.global [%r0], [%rd0], 4;  cp.async.mbarrier.arrive.shared.b64 [%r1];  "
        "mbarrier.arrive.shared.b64 _, [%r1];",
        "mbarrier.arrive.expect_tx.shared.b64 _, [%r1], 4;  st.async.shared::cluster.mbarrier::complete_tx::bytes.u32 "
        "[%r0], 7, [%r1];"}) {
    EXPECT_EQ(answers_of(rig, {signal, read_rows}), std::vector(32, 11U)) << signal;
    EXPECT_EQ(answers_of(rig, {signal, await_phase, read_rows}), std::vector(32, 71U)) << signal;
  }
  constexpr std::string_view bulk = R"(
    @%p0 mbarrier.expect_tx.shared.b64 [%r1], 256;  mbarrier.arrive.shared.b64 _, [%r1];
    @%p0 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%r2], [%in], 256, [%r1];)";
  EXPECT_EQ(answers_of(rig, {bulk, read_rows}), std::vector(32, 11U));
  EXPECT_EQ(answers_of(rig, {bulk, await_phase, read_rows}), std::vector(32, 77U));
}

// The tile goes to `in`, and is then changed to 5. The answer is what `in` has before and after the last wait.
TEST_P(EngineTest, ABulkStoreReadsAndWritesAtItsTwoWaits) {
  constexpr std::string_view store =
      "@%p0 cp.async.bulk.global.shared::cta.bulk_group [%in], [%r2], 128;  cp.async.bulk.commit_group;";
  constexpr std::string_view rest = R"(
    st.shared.u32 [%r0], 5;  ld.global.u32 %r3, [%rd0];  cp.async.bulk.wait_group 0;  ld.global.u32 %r4, [%rd0];
    mad.lo.u32 %r9, %r3, 10, %r4;)";
  EXPECT_EQ(answers_of(rig, {store, rest}), std::vector(32, 75U));
  EXPECT_EQ(answers_of(rig, {store, "cp.async.bulk.wait_group.read 0;", rest}), std::vector(32, 71U));
}

TEST_P(EngineTest, WhatNobodyWaitsForStillArrives) {
  constexpr std::string_view poll =
      "POLL: ld.volatile.shared.u32 %r3, [%r0];  setp.eq.u32 %p1, %r3, 1;  @%p1 bra POLL;";
  EXPECT_EQ(answers_of(rig, {two_groups, poll, read_rows}), std::vector(32, 77U));
  const auto target = rig.upload(std::vector(64, fresh));
  rig.words(copying("@%p0 cp.async.bulk.global.shared::cta.bulk_group [%in], [%r2], 256;"), {}, target.address);
  EXPECT_EQ(target.values(), std::vector(64, stale));
}

TEST_P(EngineTest, ABadCopyFaultsWhereItIsIssued) {
  for (const char* copy : {"cp.async.ca.shared.global [%r0], [%out+0x4000000], 4;",
                           "cp.async.bulk.global.shared::cta.bulk_group [%out+0x4000000], [%r2], 16;"})
    failure_of(isa::FaultKind::illegal_address, copying(std::string(copy) + "trap;"));
}

// Each cluster counts itself and all that it cancels, each block in its own word.
TEST_P(EngineTest, ACancelledClusterIsLeftToWhoeverCancelledIt) {
  const std::string kernel = kernel_with(R"(
    .shared .align 16 .b8 response[16];  .shared .align 8 .b64 barrier;  .reg .b128 %q;
    mov.u32 %r0, %ctaid.x;  mov.u32 %r1, 0;  mov.u32 %r2, 1;  setp.eq.u32 %p0, %cluster_ctarank, 0;
    mbarrier.init.shared.b64 [barrier], 1;
  NEXT:
    add.u32 %r3, %r0, 0;  @%p1 add.u32 %r3, %r0, %cluster_ctarank;
    mad.wide.u32 %rd0, %r3, 4, %out;  red.global.add.u32 [%rd0], %r2;
    mbarrier.arrive.expect_tx.shared.b64 _, [barrier], 16;  barrier.cluster.arrive;  barrier.cluster.wait;
    @%p0 clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.multicast::cluster::all.b128
      [response], [barrier];
  WAIT:
    mbarrier.try_wait.parity.shared.b64 %p1, [barrier], %r1;  @!%p1 bra WAIT;
    ld.shared.b128 %q, [response];  xor.b32 %r1, %r1, 1;  mov.u32 %r2, 100;
    clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 %p1, %q;
    @%p1 clusterlaunchcontrol.query_cancel.get_first_ctaid.v4.b32.b128 {%r0, _, _, _}, %q;
    @%p1 bra NEXT;)");
  EXPECT_EQ(rig.words(kernel, {.grid = {40}, .block = {1}, .cluster = isa::Dim3{2}, .max_resident_blocks = 6}),
            table(40, [](uint32_t block) { return block < 6 ? 1 : 100; }));
}

TEST(InFlight, ASeedChoosesOtherMoments) {
  std::set<uint32_t> answers;
  for (uint64_t seed = 0; seed < 128; ++seed) {
    Rig rig(Engine::interpreter, 1, seed);
    answers.insert(answers_of(rig, {two_groups, read_rows})[0]);
    EXPECT_EQ(answers_of(rig, {two_groups, "cp.async.wait_group 0;", read_rows}), std::vector(32, 77U));
  }
  EXPECT_EQ(answers, (std::set{11U, 17U, 71U, 77U}));
}

TEST(PlainPolicy, RepeatsTheClockToo) {
  const auto times = [] {
    return Rig(Engine::interpreter, machine::Policy::plain())
        .words(kernel_with("st.global.u32 [%mine], %clock;"), {.grid = {2}});
  };
  EXPECT_EQ(times(), times());
  EXPECT_LT(times()[0], times()[32]);
}

}  // namespace
}  // namespace drywarp::testing
