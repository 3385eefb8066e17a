// Both compilers give the plain interpreter's bits, and the card's.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <random>

#include "machine/program/routine.h"
#include "random_kernel.h"
#include "record_kernel.h"
#include "replay.h"

namespace drywarp::testing {
namespace {

struct Outcome {
  std::vector<uint32_t> out;
  std::vector<uint32_t> in;
  std::string failure;

  bool operator==(const Outcome&) const = default;
};

// These kernels race, so their threads must run in the same order. liberties_test.cpp has those that do not.
machine::Policy in_plain_order() {
  using enum machine::Liberty;
  return usual_policy().without({regrouping, block_batches, pauses, deferred_atomics});
}

// Leaves random blocks to the interpreter.
class PatchyCompiler : public ForwardingCompiler {
 public:
  PatchyCompiler(uint64_t seed, Engine engine) : random_(seed), engine_(engine) {}

  Code compile(const machine::Routine& routine, machine::Geometry geometry,
               const machine::BlockChoice& /*all*/) override {
    machine::BlockChoice blocks;
    while (blocks.size() < routine.code().blocks.size()) blocks.push_back(random_() % 6 != 0);
    Code code = engine_ == Engine::baseline ? compile_baseline(routine, geometry, blocks) : nullptr;
    return code ? std::move(code) : ForwardingCompiler::compile(routine, geometry, blocks);
  }

 private:
  std::mt19937 random_;
  Engine engine_;
};

Outcome run(Rig&& rig, const std::string& ptx, uint64_t seed) {
  constexpr std::array blocks{isa::Dim3{64},   isa::Dim3{32, 2}, isa::Dim3{50},      isa::Dim3{16, 4}, isa::Dim3{16, 3},
                              isa::Dim3{8, 8}, isa::Dim3{5, 9},  isa::Dim3{4, 4, 4}, isa::Dim3{2, 32}, isa::Dim3{16},
                              isa::Dim3{128},  isa::Dim3{32},    isa::Dim3{8, 3}};
  const Shape shape{.grid = {3}, .block = blocks[seed % blocks.size()]};
  const auto out = rig.allocate<uint32_t>(shape.grid.volume() * shape.block.volume());
  const auto in = rig.allocate<uint32_t>(random_kernel_words);
  std::mt19937 random(seed);
  for (uint32_t& word : in.data) word = random() % 4 == 0 ? random() : random() % 64;
  const Rig::Result failure = rig.run(ptx, shape, {out.address, in.address});
  return {out.values(), in.values(), failure ? failure->message : ""};
}

void expect_agreement_on(const std::string& ptx, uint64_t seed,
                         std::initializer_list<Engine> engines = {Engine::baseline, Engine::jit}) {
  const Outcome expected = run(Rig(Engine::interpreter, machine::Policy::plain()), ptx, seed);
  ASSERT_EQ(expected.failure, "") << "seed " << seed << '\n' << ptx;
  for (const Engine engine : engines)
    ASSERT_TRUE(run(Rig(engine, in_plain_order()), ptx, seed) == expected)
        << name_of(engine) << ", seed " << seed << '\n'
        << ptx;
}

void expect_agreement(uint64_t first_seed, uint64_t count, int statements) {
  for (uint64_t seed = first_seed; seed < first_seed + count * effort(); ++seed)
    ASSERT_NO_FATAL_FAILURE(expect_agreement_on(random_kernel(seed, statements), seed));
}

class RandomKernels : public ::testing::Test {
 protected:
  void TearDown() override { unsetenv("DRYWARP_JIT_PROCESSOR"); }
};

TEST_F(RandomKernels, Short) { expect_agreement(0, 35, 25); }

TEST_F(RandomKernels, OfSeveralRegions) { expect_agreement(1'000'000, 3, 250); }

TEST_F(RandomKernels, OnRecords) {
  for (uint64_t seed = 0; seed < 40 * effort(); ++seed)
    ASSERT_NO_FATAL_FAILURE(expect_agreement_on(record_kernel(seed), seed));
}

// It compiles so much sooner that it can have many more.
TEST_F(RandomKernels, InBaselineCode) {
  for (uint64_t seed = 5'000'000, end = seed + 400 * effort(); seed < end; ++seed)
    ASSERT_NO_FATAL_FAILURE(
        expect_agreement_on(random_kernel(seed, seed % 10 == 0 ? 200 : 30), seed, {Engine::baseline}));
}

TEST_F(RandomKernels, CompiledInPart) {
  for (uint64_t seed = 4'000'000, end = seed + 14 * effort(); seed < end; ++seed) {
    const std::string ptx = random_kernel(seed, 40);
    const Outcome expected = run(Rig(Engine::interpreter, machine::Policy::plain()), ptx, seed);
    for (const Engine engine : {Engine::baseline, Engine::jit}) {
      ASSERT_TRUE(run(Rig(engine, std::make_unique<PatchyCompiler>(seed, engine), in_plain_order()), ptx, seed) ==
                  expected)
          << name_of(engine) << ", seed " << seed;
    }
  }
}

TEST_F(RandomKernels, WithoutAvx512) {
  if (__builtin_cpu_supports("avx2") == 0) GTEST_SKIP();
  setenv("DRYWARP_JIT_PROCESSOR", "x86-64-v3", 1);
  expect_agreement(2'000'000, 22, 25);
}

TEST_F(RandomKernels, WithoutAvx) {
  setenv("DRYWARP_JIT_PROCESSOR", "x86-64", 1);
  expect_agreement(3'000'000, 7, 25);
}

// Some lanes give way in the inner loop, which polls. Others overtake them, and pass its header while they wait there.
TEST(Engines, AgreeOnWhoRunsTogetherAfterLanesGiveWay) {
  expect_agreement_on(kernel_with(R"(
  mov.u32 %r0, 0;  mov.u32 %r5, 0;
OUTER:
  add.u32 %r1, %t, %r0;  and.b32 %r1, %r1, 5;
INNER:
  fence.sc.gpu;
  activemask.b32 %r3;  mad.lo.u32 %r5, %r5, 31, %r3;
  setp.ne.u32 %p0, %r1, 0;  sub.u32 %r1, %r1, 1;  @%p0 bra INNER;
  add.u32 %r0, %r0, 1;  setp.lt.u32 %p1, %r0, 20;  @%p1 bra OUTER;
  st.global.u32 [%mine], %r5;)"),
                      0);
}

// Compiled code takes such an index to be positive, and in the first block it is not.
TEST(Engines, AgreeOnDividingANegativeIndex) {
  for (const uint64_t seed_of_block : {0, 3}) {
    expect_agreement_on(kernel_with(R"(
  mad.lo.s32 %r0, %ctaid.x, 64, %tid.x;  sub.s32 %r1, %r0, 64;
  div.s32 %r2, %r1, 32;  bar.sync 0;  rem.s32 %r3, %r1, 64;  bar.sync 0;  shr.s32 %r4, %r1, 31;
  mad.lo.u32 %r5, %r2, 1000, %r3;  mad.lo.u32 %r6, %r5, 7, %r4;  st.global.u32 [%mine], %r6;)"),
                        seed_of_block);
  }
}

// Rows shorter and longer than a warp, and indices on both sides of where the type and its sign wrap.
TEST(Engines, AgreeOnSplittingAnIndexIntoRowAndColumn) {
  for (const std::string_view type : {"s32", "u32", "s64", "u64"}) {
    const bool is_wide = type.ends_with("64");
    expect_agreement_on(
        kernel_with(fmt::format(R"(
  mov.u32 %r9, 0;  mov.u32 %r8, 0;  mad.lo.u32 %r7, %ctaid.x, 64, %tid.x;  cvt.u{bits}.u32 {r}0, %r7;
NEXT:
  and.b32 %r10, %r8, 3;  cvt.u{bits}.u32 {r}1, %r10;  shl.b{bits} {r}11, {r}1, {top};  add.{type} {r}12, {r}0, {r}11;
  sub.{type} {r}2, {r}12, 45;
  shr.u32 %r13, %r8, 4;  cvt.u{bits}.u32 {r}3, %r13;  bfe.u32 %r14, %r8, 2, 2;  cvt.u{bits}.u32 {r}15, %r14;
  shl.b{bits} {r}16, {r}15, {top};  add.{type} {r}17, {r}3, {r}16;  sub.{type} {r}4, {r}17, 2;
  div.{type} {r}5, {r}2, {r}4;  rem.{type} {r}6, {r}2, {r}4;
  mad.lo.{type} {r}18, {r}5, 1001, {r}6;  shr.{type} {r}19, {r}18, {top};  xor.b{bits} {r}20, {r}18, {r}19;
  cvt.u32.u{bits} %r21, {r}20;  mad.lo.u32 %r9, %r9, 31, %r21;
  add.u32 %r8, %r8, 1;  setp.lt.u32 %p0, %r8, 1200;  @%p0 bra NEXT;
  st.global.u32 [%mine], %r9;)",
                                fmt::arg("type", type), fmt::arg("r", is_wide ? "%rd" : "%r"),
                                fmt::arg("bits", is_wide ? 64 : 32), fmt::arg("top", is_wide ? 62 : 30))),
        0);
  }
}

// Lanes leave the first loop together in some warps, so the index is contiguous there, and not in the others.
TEST(Engines, AgreeOnAnIndexThatIsSometimesContiguous) {
  expect_agreement_on(kernel_with(R"(
  mov.u32 %r0, %t;  mad.lo.u32 %r1, %ctaid.x, 50, 64;
SKIP: add.u32 %r0, %r0, 64;  setp.lt.u32 %p0, %r0, %r1;  @%p0 bra SKIP;
  mul.wide.s32 %rd0, %r0, 4;  add.u64 %rd1, %in, %rd0;  ld.global.u32 %r2, [%rd1+8];
  setp.lt.u32 %p1, %laneid, 3;  @%p1 ret;
  mul.wide.s32 %rd2, %r0, 4;  add.u64 %rd3, %in, %rd2;  st.global.u32 [%rd3+1024], %r0;  st.global.u32 [%mine], %r2;)"),
                      0);
}

// Compiled code leaves a NaN in double precision to the definition. Each case does something first that must not be
// done twice, in a block that the last warp reaches in part.
TEST(Engines, AgreeOnAHardCaseInTheMiddleOfABlock) {
  for (const std::string before :
       {"ld.global.u32 %r1, [%mine];", "add.u32 %r0, %r0, 5;", "@%p1 add.u32 %r0, %r0, 5;", "mul24.lo.u32 %r0, %r0, 3;",
        "ld.global.u32 %r1, [%mine];  add.u32 %r2, %r1, 7;  st.global.u32 [%mine], %r2;",
        "red.global.add.u32 [%mine], 7;"}) {
    expect_agreement_on(kernel_with(R"(
  mov.u32 %r0, %i;  setp.lt.u32 %p1, %t, 40;  setp.ge.u32 %p0, %i, 170;  @%p0 ret;)" +
                                    before + R"(
  cvt.rn.f64.u32 %fd0, %i;  div.rn.f64 %fd1, %fd0, %fd0;  mov.b64 {%r3, %r4}, %fd1;
  ld.global.u32 %r5, [%mine];  mad.lo.u32 %r6, %r5, 31, %r0;  add.u32 %r7, %r6, %r4;  st.global.u32 [%mine], %r7;)"),
                        0);
  }
}

// A warp goes one way as a whole if both comparisons do, or if one makes up for the other.
TEST(Engines, AgreeOnBoundsAtTheEdgesOfWarps) {
  for (const char* logic : {"and", "or", "xor"}) {
    for (const char* comparison : {"lt", "le", "gt", "ge", "eq"}) {
      const std::string body = fmt::format(R"(
  mad.lo.s32 %r0, %ctaid.x, 64, %tid.x;  sub.s32 %r1, %r0, 64;  mov.u32 %r2, -34;  mov.u32 %r5, 0;
NEXT:
  setp.{}.s32 %p0, %r1, %r2;  setp.ge.s32 %p1, %r1, 7;  {}.pred %p2, %p0, %p1;  @%p2 bra SKIP;
  mad.lo.u32 %r5, %r5, 31, %r2;
SKIP:
  add.s32 %r2, %r2, 1;  setp.lt.s32 %p3, %r2, 66;  @%p3 bra NEXT;
  st.global.u32 [%mine], %r5;)",
                                           comparison, logic);
      expect_agreement_on(kernel_with(body), 0, {Engine::jit});
    }
  }
}

// Random bits are seldom near the edges of these.
TEST(Engines, AgreeOnTheStepsOfExponentials) {
  expect_agreement_on(kernel_with(R"(
  mov.u32 %r0, 0;  mov.u32 %r5, 0;
NEXT:
  mad.lo.u32 %r1, %r0, 192, %i;  cvt.rn.f32.u32 %f0, %r1;  fma.rn.f32 %f1, %f0, 0f3C000000, 0fC3280000;
  ex2.approx.f32 %f2, %f1;  ex2.approx.ftz.f32 %f3, %f1;  rsqrt.approx.ftz.f32 %f4, %f2;  mul.ftz.f32 %f5, %f2, 0.75;
  fma.rm.f32 %f6, %f1, 0f437C0000, 0f4B400001;  fma.rm.f32 %f7, %f1, %f2, 0f4B000000;
  mad.lo.u32 %r5, %r5, 31, %f2;  mad.lo.u32 %r5, %r5, 31, %f3;  mad.lo.u32 %r5, %r5, 31, %f4;
  mad.lo.u32 %r5, %r5, 31, %f5;  mad.lo.u32 %r5, %r5, 31, %f6;  mad.lo.u32 %r5, %r5, 31, %f7;
  add.u32 %r0, %r0, 1;  setp.lt.u32 %p0, %r0, 210;  @%p0 bra NEXT;
  st.global.u32 [%mine], %r5;)"),
                      0);
}

// Every bit pattern of a half is a first operand once. The others are random, or have so few bits that results tie.
TEST(Engines, AgreeOnNarrowFloats) {
  std::string steps;
  const auto add = [&](const std::string& step) { steps += step + "  mad.lo.u32 %r5, %r5, 31, %r6;\n"; };
  for (const char* type : {"f16x2", "bf16x2"}) {
    for (const char* opcode : {"add", "sub", "mul", "min", "max"})
      add(fmt::format("{}.{} %r6, %r2, %r3;", opcode, type));
    for (const char* opcode : {"neg", "abs"}) add(fmt::format("{}.{} %r6, %r2;", opcode, type));
    add(fmt::format("fma.rn.{} %r6, %r2, %r3, %r4;", type));
    add(fmt::format("set.leu.{0}.{0} %r6, %r2, %r3;", type));
  }
  for (const char* type : {"e4m3x2", "e5m2x2"}) {
    add(fmt::format("cvt.rn.satfinite.{}.f32 %h0, %r2, %r7;  cvt.u32.u16 %r6, %h0;", type));
    add(fmt::format("cvt.rn.satfinite.{}.f16x2 %h0, %r2;  cvt.u32.u16 %r6, %h0;", type));
    add(fmt::format("cvt.u16.u32 %h0, %r1;  cvt.rn.f16x2.{} %r6, %h0;", type));
  }
  expect_agreement_on(kernel_with(R"(
  mov.u32 %r0, 0;  mov.u32 %r5, 0;
NEXT:
  mad.lo.u32 %r1, %r0, 192, %i;  mul.lo.u32 %r2, %r1, 0x10001;  shl.b32 %r7, %r1, 16;
  mul.lo.u32 %r8, %r1, 0x9e3779b9;  and.b32 %r9, %r8, 0x81c1ffff;  or.b32 %r3, %r9, 0x3c000000;
  setp.lt.u32 %p1, %r0, 342;  and.b32 %r10, %r3, 0xffff81c1;  @%p1 or.b32 %r3, %r10, 0x3c00;
  mul.lo.u32 %r4, %r1, 0x85ebca6b;)" +
                                  steps + R"(
  add.u32 %r0, %r0, 1;  setp.lt.u32 %p0, %r0, 684;  @%p0 bra NEXT;
  st.global.u32 [%mine], %r5;)"),
                      0);
}

// Two of the three functions that fit the call can be inlined, and the third calls itself.
TEST(Engines, AgreeOnCallsThroughPointers) {
  const std::string functions = R"(
.func (.param .b32 y) twice(.param .b32 x) {
  .reg .b32 %v;  ld.param.b32 %v, [x];  shl.b32 %v, %v, 1;  st.param.b32 [y], %v;  ret;
}
.func (.param .b32 y) who(.param .b32 x) { .reg .b32 %v;  activemask.b32 %v;  st.param.b32 [y], %v;  ret; }
.func (.param .b32 y) sum(.param .b32 x) {
  .reg .b32 %v, %w;  .reg .pred %q;  .param .b32 a;  .param .b32 b;
  ld.param.b32 %v, [x];  and.b32 %v, %v, 7;  setp.eq.u32 %q, %v, 0;  @%q bra DONE;
  sub.u32 %w, %v, 1;  st.param.b32 [a], %w;  call (b), sum, (a);  ld.param.b32 %w, [b];  add.u32 %v, %v, %w;
DONE:
  st.param.b32 [y], %v;  ret;
}
.global .u64 table[4] = {twice, sum, who, twice};)";
  expect_agreement_on(kernel_with(R"(
  .param .b32 argument;  .param .b32 result;
  mov.u32 %r0, 0;  mov.u32 %r5, %i;  mov.u64 %rd0, table;
NEXT:
  bfe.u32 %r1, %r5, 1, 2;  mad.wide.u32 %rd1, %r1, 8, %rd0;  ld.global.u64 %rd2, [%rd1];  st.param.b32 [argument], %r5;
  kind: .callprototype (.param .b32 _) _ (.param .b32 _);
  call (result), %rd2, (argument), kind;
  ld.param.b32 %r2, [result];  mad.lo.u32 %r5, %r5, 31, %r2;
  add.u32 %r0, %r0, 1;  setp.lt.u32 %p0, %r0, 9;  @%p0 bra NEXT;
  st.global.u32 [%mine], %r5;)",
                                  functions),
                      2, {Engine::interpreter, Engine::baseline, Engine::jit});
}

// LLVM may fold a pair of steps that changes no number, though it changes a NaN.
TEST(Engines, AgreeOnNansThroughPairsOfSteps) {
  const std::vector<std::string> steps{
      "cvt.f64.f32 %fd0, %f1;  cvt.rn.f32.f64 %f1, %fd0;",
      "cvt.f64.f32 %fd0, %f1;  selp.f64 %fd1, %fd0, 1.0, %p0;  cvt.rn.f32.f64 %f1, %fd1;",
      "cvt.f64.f32 %fd0, %f1;  copysign.f64 %fd1, 1.0, %fd0;  cvt.rn.f32.f64 %f1, %fd1;",
      "mov.b64 %fd0, {%f1, %f1};  cvt.rn.f32.f64 %f1, %fd0;",
      "mov.b64 %fd0, {%f1, %f1};  mul.rn.f64 %fd1, %fd0, 1.0;  mov.b64 {_, %f1}, %fd1;",
      "mov.b64 %fd0, {%f1, %f1};  neg.f64 %fd1, %fd0;  neg.f64 %fd2, %fd1;  mov.b64 {_, %f1}, %fd2;",
      "mov.b64 %fd0, {%f1, %f1};  min.f64 %fd1, %fd0, %fd0;  mov.b64 {_, %f1}, %fd1;",
      "cvt.rn.f16.f32 %h0, %f1;  cvt.f32.f16 %f1, %h0;",
      "mov.b32 {_, %h0}, %f1;  cvt.f32.bf16 %f2, %h0;  cvt.rn.bf16.f32 %h1, %f2;  mov.b32 %f1, {%h1, %h1};",
      "mul.rn.f16x2 %f1, %f1, %r9;",
      "mul.rn.f32 %f1, %f1, 1.0;",
      "add.rn.f32 %f1, %f1, -0.0;",
      "neg.f32 %f2, %f1;  neg.f32 %f1, %f2;",
      "abs.f32 %f1, %f1;",
      "max.f32 %f1, %f1, %f1;",
      "cvt.rzi.f32.f32 %f1, %f1;"};
  // Each lane's own NaN, one for the warp, and a constant.
  for (const std::string start : {"shl.b32 %r0, %t, 18;  or.b32 %f0, %r0, 0x7F000001;",
                                  "or.b32 %f0, %ctaid.x, 0xFFF10000;", "mov.b32 %f0, 0x7F810000;"}) {
    std::string body = start + "setp.ne.u32 %p0, %t, 5;  mov.u32 %r5, 0;  mov.b32 %r9, 0x3C003C00;";
    for (size_t first = 0; first < steps.size(); ++first) {
      for (const std::string& second : {std::string(), steps[0], steps[(first * 5 + 3) % steps.size()]})
        body += "mov.b32 %f1, %f0;" + steps[first] + second + "mad.lo.u32 %r5, %r5, 31, %f1;";
    }
    expect_agreement_on(kernel_with(body + "st.global.u32 [%mine], %r5;"), 0);
  }
}

class CompiledProbes : public ::testing::TestWithParam<std::string> {};

TEST_P(CompiledProbes, GiveTheCardsAnswers) {
  const std::filesystem::path folder = DRYWARP_PROBES_FOLDER;
  auto answers = probes::read_answers(folder / "answers" / (GetParam() + ".txt"));
  probes::Replayer replayer(Engine::jit);
  // Each form is a kernel to compile, so the usual run takes a sample. The edges are many values for few kernels.
  constexpr uint64_t period = 7;
  uint64_t index = 0;
  for (const probes::Probe& probe : probes::read_probes(folder / "forms" / (GetParam() + ".txt"))) {
    if (index++ % period >= effort() && GetParam() != "edges") continue;
    EXPECT_EQ(summarize(probe, replayer.run(probe)), answers[probe.text]) << probe.text;
  }
}

INSTANTIATE_TEST_SUITE_P(, CompiledProbes,
                         ::testing::Values("integer", "floating", "approximate", "video", "conversion", "edges",
                                           "memory", "warp"),
                         [](const auto& family) { return family.param; });

}  // namespace
}  // namespace drywarp::testing
