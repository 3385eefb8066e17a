// State spaces, calls, and the faults of both.
#include <fmt/core.h>

#include "../limits.h"
#include "engine_test.h"
#include "machine/program/refusal.h"
#include "support/error.h"

namespace drywarp::testing {
namespace {

using isa::FaultKind;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TEST_P(EngineTest, NumbersThreadsInBlocksOfEveryShape) {
  for (const isa::Dim3 block :
       {isa::Dim3{1}, {100}, {64, 2}, {16, 3}, {48, 2}, {8, 3, 3}, {24, 4}, {4, 16}, {5, 3, 7}}) {
    const auto values = rig.words(kernel_with(R"(
      mad.lo.u32 %r0, %tid.z, 100, %tid.y;  mad.lo.u32 %r1, %r0, 100, %tid.x;  st.global.u32 [%mine], %r1;)"),
                                  {.grid = {3}, .block = block});
    EXPECT_EQ(values, table(3 * block.volume(), [&](uint32_t i) {
                const isa::Dim3 thread = block.point(i % block.volume());
                return thread.z * 10'000 + thread.y * 100 + thread.x;
              }));
  }
}

TEST_P(EngineTest, GenericAddressesReachADifferentSpaceInEachLane) {
  const auto values =
      rig.words(kernel_with(R"(
    .shared .u32 s;  .local .u32 l;
    st.shared.u32 [s], 30;  st.local.u32 [l], %t;  and.b32 %r0, %t, 3;
    ld.global.u64 %rd0, [pointer];
    setp.eq.u32 %p0, %r0, 1;  @%p0 cvta.const.u64 %rd0, c;
    setp.eq.u32 %p0, %r0, 2;  @%p0 cvta.shared.u64 %rd0, s;
    setp.eq.u32 %p0, %r0, 3;  @%p0 cvta.local.u64 %rd0, l;
    ld.u32 %r1, [%rd0];  st.u32 [%mine], %r1;)",
                            ".global .u32 g[2] = {0, 10}; .const .u32 c = 20; .global .u64 pointer = generic(g)+4;"));
  EXPECT_EQ(values, table(32, [](uint32_t t) { return t % 4 == 3 ? t : t % 4 * 10 + 10; }));
}

TEST_P(EngineTest, LocalMemoryKeepsItsByteOrderAtEveryWidth) {
  const auto values = rig.words(kernel_with(R"(
    .local .align 16 .b8 l[16];
    st.local.v4.u32 [l], {0x03020100, 0x07060504, 0x0b0a0908, 0x8f0e0d0c};  st.local.u8 [l+1], %t;
    ld.local.u64 %rd0, [l+8];  st.local.u64 [l+8], %rd0;
    and.b32 %r0, %t, 15;  mov.u32 %r1, l;  add.u32 %r2, %r1, %r0;  ld.local.s8 %rd1, [%r2];
    shr.u64 %rd2, %rd1, 40;  add.u64 %rd3, %rd1, %rd2;  st.global.u32 [%mine], %rd3;)"));
  EXPECT_EQ(values, table(32, [](uint32_t t) {
              return t % 16 == 1 ? t : t % 16 == 15 ? 0xffffff8f + 0xffffff : t % 16;
            }));
}

// Lane 0 computes an index of -1 that it does not use.
TEST_P(EngineTest, AnIndexWrapsInALaneThatIsIdle) {
  const auto input = rig.upload(table(64, [](uint32_t i) { return i + 1; }));
  const auto values = rig.words(kernel_with(R"(
    sub.u32 %r0, %i, 1;  mul.wide.u32 %rd0, %r0, 4;  add.u64 %rd1, %in, %rd0;
    setp.eq.u32 %p0, %i, 0;  @%p0 exit;
    bar.sync 0;  ld.global.u32 %r1, [%rd1];  st.global.u32 [%mine], %r1;)"),
                                {.grid = {2}}, input.address);
  EXPECT_EQ(values, table(64, [](uint32_t i) { return i; }));
}

TEST_P(EngineTest, WildPointersFaultAndHarmNothing) {
  std::array<uint32_t, 32> host{};
  const uint64_t unmapped = rig.allocate<uint32_t>(1).address + (uint64_t{1} << 30);
  for (const uint64_t wild : {uint64_t{0}, reinterpret_cast<uint64_t>(host.data()), unmapped, ~uint64_t{255}}) {
    for (const char* step : {"0", "4", "4096"}) {
      const std::string store =
          fmt::format("mad.wide.u32 %rd0, %t, {}, %in;\n.loc 1 7 1\nst.global.u32 [%rd0], 1;", step);
      EXPECT_THAT(failure_of(FaultKind::illegal_address, kernel_with(store, R"(.file 1 "a.cu")"), {}, wild),
                  HasSubstr("a.cu:7"));
    }
  }
  EXPECT_EQ(host, (std::array<uint32_t, 32>{}));
  EXPECT_EQ(rig.words(kernel_with("st.global.u32 [%mine], 1;")), std::vector<uint32_t>(32, 1));
}

// The array's start lies `shift` words before the data, so the indices are small, negative, or too far for 32 bits.
TEST_P(EngineTest, ScatteredIndicesMayBeNegativeOrVast) {
  std::vector<uint32_t> values(32);
  std::vector<uint32_t> expected(32);
  for (uint32_t i = 0; i < 32; ++i) values[i] = expected[i ^ 5] = 100 + i;
  const auto in = rig.upload(values);
  for (const int64_t shift : {0L, -16L, -(1L << 28) - 16, (1L << 28) - 16, (1L << 30) - 16, (1L << 31) - 16}) {
    const std::string load = fmt::format(R"(
  xor.b32 %r0, %t, 5;  add.u32 %r1, %r0, {0};  cvt.{1}64.{1}32 %rd0, %r1;  shl.b64 %rd1, %rd0, 2;
  add.s64 %rd2, %in, {2};  add.s64 %rd3, %rd2, %rd1;  ld.global.u32 %r2, [%rd3];  st.global.u32 [%mine], %r2;)",
                                         shift, shift < 0 ? 's' : 'u', -4 * shift);
    EXPECT_EQ(rig.words(kernel_with(load), {}, in.address), expected) << shift;
  }
  // As an offset of 32 bits, this would wrap around to the array.
  const char* wild = "xor.b32 %r0, %t, 0x40000005;  mad.wide.s32 %rd0, %r0, 4, %in;  st.global.u32 [%rd0], 1;";
  failure_of(FaultKind::illegal_address, kernel_with(wild), {}, in.address);
  EXPECT_EQ(in.values(), values);
}

// The last active lane of each row has the last element of the last page.
TEST_P(EngineTest, IdleLanesAndGapsMayLiePastTheEnd) {
  const auto in = rig.allocate<uint8_t>(machine::AddressSpace::page_size);
  for (const isa::Dim3 block : {isa::Dim3{32}, isa::Dim3{16, 2}}) {
    for (const auto& [size, stride, active] : {std::array{4, 4, 5}, {4, 8, 32}, {1, 1, 5}, {1, 3, 32}}) {
      const uint32_t last = std::min<uint32_t>(active, block.x) - 1;
      std::ranges::fill(in.data.last(256), 7);
      const std::string access = fmt::format(R"(
  mov.u32 %r0, %tid.x;  setp.gt.u32 %p0, %r0, {0};  @%p0 exit;  mad.wide.u32 %rd0, %r0, {1}, %in;
  ld.global.u{2} %r1, [%rd0];  st.global.u{2} [%rd0], 9;  and.b32 %r2, %r1, 255;  st.global.u32 [%mine], %r2;)",
                                             last, stride, 8 * size);
      const size_t start = in.data.size() - size - size_t{last} * stride;
      EXPECT_EQ(rig.words(kernel_with(access), {.block = block}, in.address + start),
                table(32, [&](uint32_t i) { return i % block.x <= last ? 7 : 0; }));
      EXPECT_EQ(std::ranges::count(in.data.last(256), 9), last + 1);
    }
  }
}

TEST_P(EngineTest, EveryWindowHasBounds) {
  for (const char* space : {"shared", "local", "const", "param"}) {
    for (const uint64_t address : {1U << 20, -(1U << 16)}) {
      const std::string load =
          fmt::format("cvt.u32.u64 %r0, %in;  ld.{}.u32 %r1, [%r0];  st.global.u32 [%mine], %r1;", space);
      failure_of(FaultKind::illegal_address, kernel_with(load), {}, address);
    }
  }
}

TEST_P(EngineTest, MisalignedAccessesFault) {
  failure_of(FaultKind::misaligned_address, kernel_with("st.global.u32 [%mine+2], 1;"));
  failure_of(FaultKind::misaligned_address, kernel_with("st.global.v2.u32 [%mine], {1, 2};"));
  failure_of(FaultKind::misaligned_address,
             kernel_with(".shared .u32 s[16];  mov.u32 %r1, s;  add.u32 %r0, %t, %r1;  st.shared.u32 [%r0], 1;"));
  failure_of(FaultKind::misaligned_address, kernel_with("cvt.u32.u64 %r0, %in;  st.shared.u32 [%r0], 1;"), {}, 514);
}

TEST_P(EngineTest, ReachesHostMemoryOnlyWhileItIsRegistered) {
  alignas(128) std::array<uint32_t, 32> host{};
  const std::string store = kernel_with("mad.wide.u32 %rd0, %t, 4, %in;  st.global.u32 [%rd0], %t;");
  rig.machine().memory().register_host(std::as_writable_bytes(std::span(host)));
  rig.words(store, {}, reinterpret_cast<uint64_t>(host.data()));
  EXPECT_EQ(host[31], 31U);
  rig.machine().memory().unregister_host(reinterpret_cast<std::byte*>(host.data()));
  failure_of(FaultKind::illegal_address, store, {}, reinterpret_cast<uint64_t>(host.data()));
}

std::string function_with(std::string_view name, std::string_view body) {
  return fmt::format(R"(.func (.param .b32 result) {}(.param .b32 argument) {{
    .reg .pred %p<9>;  .reg .b32 %r<9>;  ld.param.b32 %r0, [argument];  {}  st.param.b32 [result], %r0;  ret; }})",
                     name, body);
}

std::string call(std::string_view result, std::string_view callee, std::string_view argument) {
  return fmt::format(
      "{{ .param .b32 a;  .param .b32 r;  st.param.b32 [a], {};  call (r), {}, (a);  ld.param.b32 {}, [r]; }}",
      argument, callee, result);
}

// The counters lie in pieces that compete for a thread's room to gather sums.
TEST_P(EngineTest, LateAtomicSumsAllArrive) {
  constexpr uint32_t spacing = 1 << 14, threads = 50 * 96;
  const auto counters = rig.allocate<uint32_t>(4 * spacing);
  const auto total = rig.upload(std::vector<uint64_t>{UINT32_MAX});
  EXPECT_FALSE(rig.run(kernel_with(fmt::format(R"(
    and.b32 %r0, %i, 3;  mad.wide.u32 %rd0, %r0, {}, %out;
    atom.global.add.u32 %r1, [%rd0], 2;  red.global.add.s32 [%rd0+4], -1;  red.global.add.u64 [%in], 3;)",
                                               4 * spacing)),
                       {.grid = {50}, .block = {96}}, {counters.address, total.address}));
  for (size_t at = 0; at < counters.data.size(); at += spacing) {
    EXPECT_EQ(counters.data[at], threads / 2);
    EXPECT_EQ(counters.data[at + 1], -(threads / 4));
  }
  EXPECT_EQ(total.data[0], UINT32_MAX + uint64_t{3} * threads);
  failure_of(FaultKind::illegal_address, kernel_with("red.global.add.u32 [%out+0x4000000], 1;"));
  failure_of(FaultKind::misaligned_address, kernel_with("red.global.add.u32 [%out+2], 1;"));
}

// ptxas accepts these only without its calling convention, and a card's driver cannot load the result.
TEST_P(EngineTest, PredicatesAndBytesPassThroughRegisterParameters) {
  const auto out = rig.words(kernel_with(
      R"(
    setp.lt.u32 %p0, %t, 8;  setp.lt.u32 %p1, %t, 20;  .reg .u8 byte;
    call (%p2, byte), f, (%p0, %p1);  cvt.u32.u8 %r0, byte;  selp.u32 %r1, %r0, 6, %p2;  st.global.u32 [%mine], %r1;)",
      ".func (.reg .pred r, .reg .u8 s) f(.reg .pred a, .reg .pred b) { xor.pred r, a, b;  cvt.u8.u32 s, 3; }"));
  EXPECT_EQ(out, table(32, [](uint32_t i) { return i >= 8 && i < 20 ? 3 : 6; }));
}

// Threads that exit count as being at the barrier, whether they are whole warps or lanes of a waiting one.
TEST_P(EngineTest, AtomicsOfThreadsThatExitComeBeforeABarrier) {
  for (const auto& [waiters, meeting] : {std::pair(32U, "barrier.sync 0;"),
                                         {40, "barrier.sync 0;"},
                                         {32, "barrier.sync 1;"},
                                         {32, "barrier.cluster.arrive; barrier.cluster.wait;"}}) {
    const auto seen = rig.words(kernel_with(fmt::format(R"(
      setp.ge.u32 %p0, %t, {};  @%p0 bra ADD;
      {}  ld.global.u32 %r0, [%in];  st.global.u32 [%mine], %r0;  ret;
    ADD: red.global.add.u32 [%in], 1;)",
                                                        waiters, meeting)),
                                {.block = {256}}, rig.allocate<uint32_t>(1).address);
    EXPECT_EQ(seen, table(256, [&, count = waiters](uint32_t i) { return i < count ? 256 - count : 0; })) << meeting;
  }
}

TEST_P(EngineTest, AFaultNamesItsBlockAfterOthersHaveRunWell) {
  const std::string message = failure_of(FaultKind::misaligned_address, kernel_with(R"(
    bar.sync 0;  setp.eq.u32 %p0, %i, 3671;  selp.u64 %rd0, 1, 0, %p0;  add.u64 %rd0, %rd0, %out;
    bar.sync 0;  st.global.u32 [%rd0], 1;)"),
                                         {.grid = {400}, .block = {96}});
  EXPECT_THAT(message, ::testing::HasSubstr("thread 23 of block 38"));
}

// Each warp notes how many rounds the block had made before its own last one.
TEST_P(EngineTest, WarpsTakeTurnsInALoopThatStridesThroughMemory) {
  const auto rounds = rig.words(kernel_with(R"(
    mov.u32 %r0, %t;  mov.u32 %r1, %ntid.x;
  NEXT:
    ld.global.u32 %r2, [%in];  add.u32 %r3, %r2, 1;  st.global.u32 [%in], %r3;
    add.u32 %r0, %r0, %r1;  setp.lt.u32 %p0, %r0, 6400;  @%p0 bra NEXT;
    st.global.u32 [%mine], %r2;)"),
                                {.block = {64}}, rig.allocate<uint32_t>(1).address);
  EXPECT_EQ(rounds[0], 198);
  EXPECT_EQ(rounds[32], 199);
}

TEST_P(EngineTest, BlocksThatTakeTurnsKeepTheirOwnNamesAndMemory) {
  const auto ones = rig.upload(std::vector<uint32_t>(9 * 36 * 64, 1));
  const auto values = rig.words(kernel_with(R"(
    .shared .u32 name;
    mad.lo.u32 %r4, %cluster_ctarank, 7, %ctaid.x;  st.shared.u32 [name], %r4;  bar.sync 0;
    mov.u32 %r0, %i;  mul.lo.u32 %r1, %ntid.x, %nctaid.x;  mov.u32 %r3, 0;
  NEXT:
    mad.wide.u32 %rd0, %r0, 4, %in;  ld.global.u32 %r2, [%rd0];  add.u32 %r3, %r3, %r2;
    add.u32 %r0, %r0, %r1;  setp.lt.u32 %p0, %r0, 20700;  @%p0 bra NEXT;
    bar.sync 0;  ld.shared.u32 %r4, [name];  mad.lo.u32 %r3, %r4, 100, %r3;  st.global.u32 [%mine], %r3;)"),
                                {.grid = {36}, .block = {64}}, ones.address);
  EXPECT_EQ(values, table(36 * 64, [](uint32_t i) { return i / 64 * 100 + (20699 - i) / (36 * 64) + 1; }));
}

TEST_P(EngineTest, LateSumsOfRealsRoundAtEachStep) {
  const auto sums = rig.upload(std::vector<float>{0x1p24F - 100, 0});
  const auto precise = rig.upload(std::vector<double>{0x1p53 - 100});
  EXPECT_FALSE(rig.run(kernel_with("red.global.add.f32 [%out], 1.0;  red.global.add.f32 [%out+4], 1.0;"),
                       {.grid = {500}, .block = {96}}, {sums.address, 0}));
  EXPECT_FALSE(rig.run(kernel_with("red.global.add.f32 [%out+4], 1.0;  red.global.add.f64 [%in], 1.0;"),
                       {.grid = {5}, .block = {96}}, {sums.address, precise.address}));
  EXPECT_THAT(sums.values(), ::testing::ElementsAre(0x1p24F, 505 * 96));
  EXPECT_EQ(precise.data[0], 0x1p53);
}

// Each thread adds 2^24, 1 and -2^24 to a counter of its own, eight times over. Only in that order is the 1 always
// lost.
TEST_P(EngineTest, LateSumsOfRealsKeepEachThreadsOrder) {
  const auto sums = rig.words(kernel_with(R"(
    mov.u32 %r0, 0;
  AGAIN:
    red.global.add.f32 [%mine], 16777216.0;  red.global.add.f32 [%mine], 1.0;  red.global.add.f32 [%mine], -16777216.0;
    add.u32 %r0, %r0, 1;  setp.lt.u32 %p0, %r0, 8;  @%p0 bra AGAIN;
    cvt.rn.f32.u32 %f0, %i;  red.global.add.f32 [%mine], %f0;)"),
                              {.grid = {30}, .block = {96}});
  EXPECT_EQ(sums, table(30 * 96, [](uint32_t i) { return std::bit_cast<uint32_t>(float(i)); }));
}

// Each sum is zero on a card, which flushes the subnormal among its addends or on its way.
TEST_P(EngineTest, LateSumsOfFloatsFlushSubnormals) {
  for (const auto& [first, second] : {std::pair("0f00000001", "0f007FFFFF"), std::pair("0f0B000001", "0f8B000000")}) {
    const auto adding = [](const char* value) { return fmt::format("red.global.add.f32 [%mine], {};", value); };
    EXPECT_EQ(rig.words(kernel_with(adding(first) + adding(second)))[5], 0) << first;
  }
}

TEST_P(EngineTest, ScatteredRealsFromManyThreadsAllArrive) {
  constexpr uint32_t blocks = 3000, block = 128;
  Rig busy(GetParam(), 4);
  for (const uint32_t bins : {1U, 3U, 1000U}) {
    const auto sums = busy.allocate<double>(bins);
    EXPECT_FALSE(busy.run(kernel_with(fmt::format("rem.u32 %r0, %i, {};  mad.wide.u32 %rd0, %r0, 8, %out;  "
                                                  "red.global.add.f64 [%rd0], 1.0;",
                                                  bins)),
                          {.grid = {blocks}, .block = {block}}, {sums.address, 0}));
    EXPECT_THAT(sums.values(), ::testing::Each(blocks * block / bins));
  }
}

TEST_P(EngineTest, ABlockSeesItsSumsAfterABarrier) {
  // The reader comes first in the code, and its lanes' addresses are scattered, in a row, or all the same.
  for (const char* index : {"xor.b32 %r0, %t, 5;", "mov.u32 %r0, %t;", "mov.u32 %r0, 3;"}) {
    const auto values = rig.words(kernel_with(fmt::format(R"(
      setp.ge.u32 %p0, %t, 32;  @%p0 bra ADD;
      barrier.sync 0;  {}  mad.wide.u32 %rd0, %r0, 4, %in;  ld.global.u32 %r1, [%rd0+1024];
      st.global.u32 [%mine], %r1;  ret;
    ADD: mad.wide.u32 %rd1, %laneid, 4, %in;  red.global.add.u32 [%rd1+1024], 7;  barrier.sync 0;)",
                                                          index)),
                                  {.block = {96}}, rig.allocate<uint32_t>(512).address);
    EXPECT_EQ(values, table(96, [](uint32_t t) { return t < 32 ? 14 : 0; })) << index;
  }
}

TEST_P(EngineTest, AThreadSeesItsOwnAtomicSums) {
  EXPECT_EQ(rig.words(kernel_with("red.global.add.f32 [%mine], 1.0;  st.global.u32 [%mine], 4;"))[1], 4);
  EXPECT_EQ(rig.words(kernel_with("red.global.add.u32 [%mine], 5;  ld.global.u32 %r0, [%mine];  "
                                  "red.global.add.u32 [%mine], %r0;"))[1],
            10);
  EXPECT_EQ(rig.words(kernel_with("AGAIN: ld.global.u32 %r0, [%mine];  red.global.add.u32 [%mine], 1;  "
                                  "setp.lt.u32 %p0, %r0, 6;  @%p0 bra AGAIN;"))[1],
            7);
}

TEST_P(EngineTest, RecursesToADifferentDepthInEachLane) {
  const std::string fibonacci =
      function_with("f", "setp.lt.u32 %p0, %r0, 2;  @%p0 bra END;  sub.u32 %r1, %r0, 1;  sub.u32 %r2, %r0, 2;" +
                             call("%r3", "f", "%r1") + call("%r4", "f", "%r2") + "add.u32 %r0, %r3, %r4;  END:");
  const auto values = rig.words(
      kernel_with("and.b32 %r0, %t, 7;" + call("%r1", "f", "%r0") + "st.global.u32 [%mine], %r1;", fibonacci));
  EXPECT_EQ(values, table(32, [](uint32_t t) { return std::array{0, 1, 1, 2, 3, 5, 8, 13}[t % 8]; }));
}

// In each block another warp makes a call, which compiled code hands back, and the last one leaves early.
TEST_P(EngineTest, WarpsPartAndMeetAgain) {
  const auto values = rig.words(kernel_with(R"(
    shr.u32 %r0, %t, 5;  rem.u32 %r1, %ctaid.x, 5;  mov.u32 %r2, 1;  bar.sync 0;
    setp.ne.u32 %p0, %r0, %r1;  @%p0 bra JOIN;  mov.u64 %rd0, twice;)" +
                                                call("%r2", "%rd0", "%r2") + R"(
  JOIN:
    bar.sync 0;  setp.eq.u32 %p1, %r0, 3;  @%p1 ret;
    setp.eq.u32 %p2, %r2, 2;  bar.red.popc.u32 %r3, 0, %p2;  bar.sync 0;
    add.u32 %r3, %r3, %r2;  st.global.u32 [%mine], %r3;)",
                                            function_with("twice", "add.u32 %r0, %r0, %r0;")),
                                {.grid = {20}, .block = {128}});
  EXPECT_EQ(values, table(20 * 128, [](uint32_t i) {
              const uint32_t warp = i / 32 % 4, caller = i / 128 % 5;
              return warp == 3 ? 0 : (caller < 3 ? 32 : 0) + (warp == caller ? 2 : 1);
            }));
}

TEST_P(EngineTest, CallsThroughPointersAndReconverges) {
  const std::string functions = function_with("twice", "add.u32 %r0, %r0, %r0;") +
                                function_with("square", "mul.lo.u32 %r0, %r0, %r0;") +
                                ".global .u64 table[2] = {twice, square};";
  const auto values = rig.words(kernel_with(
      "and.b32 %r0, %t, 1;  mov.u64 %rd0, table;  mad.wide.u32 %rd1, %r0, 8, %rd0;  ld.global.u64 %rd2, [%rd1];" +
          call("%r1", "%rd2", "%t") + "activemask.b32 %r2;  sub.u32 %r1, %r1, %r2;  st.global.u32 [%mine], %r1;",
      functions));
  EXPECT_EQ(values, table(32, [](uint32_t t) { return (t % 2 == 0 ? 2 * t : t * t) + 1; }));
  failure_of(FaultKind::invalid_function_pointer, kernel_with(call("%r1", "%in", "%t"), functions));
}

TEST_P(EngineTest, LanesMeetInSeparateCallsOfOneFunction) {
  const std::string swap = function_with("swap", "barrier.sync 0;  shfl.sync.bfly.b32 %r0, %r0, 1, 31, -1;");
  const auto values =
      rig.words(kernel_with("mov.u64 %rd0, swap;  and.b32 %r0, %t, 1;  setp.eq.u32 %p0, %r0, 0;  @%p0 bra EVEN;" +
                                call("%r1", "%rd0", "%t") + "bra END;  EVEN: " + call("%r1", "%rd0", "%t") +
                                "END: st.global.u32 [%mine], %r1;",
                            swap),
                {.block = {64}});
  EXPECT_EQ(values, table(64, [](uint32_t t) { return t ^ 1; }));
}

TEST_P(EngineTest, InlinedCallsPassPartsOfTheirArguments) {
  const auto values = rig.words(kernel_with(R"(
    .local .u32 own;  st.local.u32 [own], 1000;
    { .param .align 8 .b8 pair[8];  .param .b32 byte;  .param .b32 whole;  .param .b32 r;
      st.param.v2.b32 [pair], {%t, 7};  st.param.b32 [byte], 0x1ff;  st.param.b32 [whole], 0x50000;
      call (r), f, (pair, byte, whole);  ld.param.b32 %r0, [r]; }
    ld.local.u32 %r1, [own];  add.u32 %r2, %r0, %r1;  st.global.u32 [%mine], %r2;)",
                                            R"(
    .func (.param .b32 r) f(.param .align 8 .b8 pair[8], .param .b32 byte, .param .b32 whole) {
      .reg .b32 %r<9>;  .reg .b64 %rd;  .local .u32 own;
      ld.param.u32 %r0, [pair];  ld.param.u32 %rd, [pair+4];  ld.param.s8 %r1, [byte];  ld.param.u16 %r2, [whole+2];
      st.local.u32 [own], %rd;  ld.local.u32 %r3, [own];
      mad.lo.u32 %r4, %r0, %r3, %r1;  add.u32 %r5, %r4, %r2;  st.param.b32 [r], %r5;  ret; })"));
  EXPECT_EQ(values, table(32, [](uint32_t t) { return 7 * t - 1 + 5 + 1000; }));
}

TEST_P(EngineTest, PassesArgumentsAndResultsInRegisters) {
  const std::string text = kernel_with(
      "mov.u32 %r0, 99; setp.lt.u32 %p0, %t, 20; @%p0 call (%r0), sum, (%t, 0); call (%r1), sum, (0, 1); add.u32 %r0, "
      "%r0, %r1; st.u32 [%mine], %r0;",
      R"(.func (.reg .b32 total) sum(.reg .b32 n, .reg .b64 start) {
           .reg .pred done;
           cvt.u32.u64 total, start; setp.eq.u32 done, n, 0;
           @done ret;
           add.u32 total, total, n; sub.u32 n, n, 1; cvt.u64.u32 start, total;
           call (total), sum, (n, start);
         })");
  EXPECT_EQ(rig.words(text), table(32, [](uint32_t t) { return 1 + (t < 20 ? t * (t + 1) / 2 : 99); }));
}

TEST_P(EngineTest, RestoringTheStackGivesBackWhatAllocaTook) {
  const std::string text = kernel_with(R"(
    mad.wide.u32 %rd0, %t, 1000, 8;
    alloca.u64 %rd1, %rd0; st.local.u32 [%rd1], %t;
    mov.u32 %r0, 0;
    again:
      stacksave.u64 %rd2;
      alloca.u64 %rd3, %rd0, 64; st.local.u32 [%rd3], 1000;
      stackrestore.u64 %rd2;
      add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, 100; @%p0 bra again;
    ld.local.u32 %r1, [%rd1]; cvt.u32.u64 %r2, %rd3; and.b32 %r2, %r2, 63; add.u32 %r1, %r1, %r2;
    st.u32 [%mine], %r1;)");
  EXPECT_EQ(rig.words(text), table(32, [](uint32_t t) { return t; }));
  failure_of(isa::FaultKind::stack_overflow, kernel_with("alloca.u64 %rd0, -1;"));
}

TEST_P(EngineTest, EndlessRecursionOverflowsTheStack) {
  failure_of(FaultKind::stack_overflow,
             kernel_with(call("%r1", "f", "%t"), function_with("f", call("%r0", "f", "%r0"))));
}

// Defines so many registers, and uses them only after `between`.
std::string keeping_alive(size_t count, const std::string& between) {
  return ".reg .b64 %v<100000>;" + repeated("cvt.u64.u32 %v#, %r0;", count) + between +
         repeated("st.global.u64 [%v#], 0;", count);
}

TEST(Limits, RecursionCannotHoardRegisters) {
  Rig rig(Engine::interpreter);
  const std::string ptx =
      kernel_with(call("%r1", "f", "%t"), function_with("f", keeping_alive(4000, call("%r0", "f", "%r0"))));
  // The stack alone would allow 16 GiB of them.
  const MemoryCap cap(1024);
  EXPECT_EQ(rig.run(ptx, {}, {0, 0}).value().kind, FaultKind::stack_overflow);
}

TEST(Limits, LiveRegistersAreBounded) {
  EXPECT_THAT([] { Rig(Engine::interpreter).words(kernel_with(keeping_alive(33'000, ""))); }, refuses_with("65,536"));
}

TEST_P(EngineTest, ExternalFunctionsSeeEachThread) {
  rig.externals()["tag"] = [](machine::ExternalCall& thread) {
    thread.set_result(thread.argument(0) + 1000 * thread.thread_index().y);
  };
  const auto values = rig.words(kernel_with(call("%r1", "tag", "%t") + "st.global.u32 [%mine], %r1;",
                                            ".extern .func (.param .b32 r) tag(.param .b32 a);"),
                                {.block = {10, 5}});
  EXPECT_EQ(values, table(50, [](uint32_t t) { return t + t / 10 * 1000; }));
}

TEST_P(EngineTest, RefusesWhatIsNotSupportedByName) {
  const auto refusal = [&](std::string_view body, const char* text, std::string_view declarations = {}) {
    EXPECT_THAT([&] { rig.words(kernel_with(body, declarations)); },
                ThrowsMessage<Error>(AllOf(HasSubstr("kernel `k`"), HasSubstr(text))));
  };
  refusal("wgmma.future.sync;", "`wgmma.future.sync` is not supported");
  refusal("add.ballot.u32 %r0, %t, %t;", "`add.ballot.u32` is not supported");
  refusal("add.u32 %r0, %t;", "wrong number of operands");
  refusal("add.u32 %r0, %t, %in;", "wrong type");
  refusal(call("%r1", "missing", "%t"), "`missing`", ".extern .func (.param .b32 r) missing(.param .b32 a);");
  EXPECT_EQ(rig.words(kernel_with("st.global.u32 [%mine], 1;", ".entry other() { wgmma.future.sync; }"))[0], 1U);
}

TEST_P(EngineTest, ARefusalLeadsWithItsReasonAndKnowsAllInstructions) {
  const std::string body = "future.one; add.ballot.u32 %r0, %t, %t; future.one;" + call("%r1", "again", "%t");
  const std::string again = ".func (.param .b32 r) again(.param .b32 a) { .reg .b32 %r1; future.two; future.one;" +
                            call("%r1", "again", "1") + "ret; }";
  try {
    rig.words(kernel_with(body, again));
    FAIL();
  } catch (const machine::Refusal& refusal) {
    EXPECT_THAT(refusal.what(), AllOf(::testing::StartsWith("the instruction `future."), HasSubstr("lists 2 more")));
    std::vector<std::string> names;
    for (const auto& each : refusal.instructions()) names.push_back(each.name);
    EXPECT_THAT(names, ::testing::UnorderedElementsAre("future.one", "future.two", "add.ballot.u32"));
  }
}

TEST(HostAccessDeathTest, NamesTheDevicePointer) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto read_device_memory = [] {
    Rig rig(Engine::interpreter);
    return *reinterpret_cast<volatile uint32_t*>(rig.allocate<uint32_t>(1).address);
  };
  EXPECT_EXIT(read_device_memory(), ::testing::KilledBySignal(SIGSEGV), "host code used a device pointer");
}

}  // namespace
}  // namespace drywarp::testing
