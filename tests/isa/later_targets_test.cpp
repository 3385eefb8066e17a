// Forms that only targets after sm_90 have, in every tier. The values follow from the manual, not from a card.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "rig.h"

namespace drywarp::testing {
namespace {

class LaterTargets : public ::testing::TestWithParam<Engine> {
 protected:
  // Each body leaves the expected word in %r0.
  void expect_words(std::initializer_list<std::pair<const char*, uint32_t>> cases, uint64_t input = 0) {
    for (const auto& [body, expected] : cases) {
      const std::string text =
          kernel_with(fmt::format("{} st.u32 [%mine], %r0;", body), ".shared .align 8 .b8 tile[64];");
      EXPECT_THAT(rig.words(text, {}, input), ::testing::Each(expected)) << body;
    }
  }

  Rig rig{GetParam()};
};

TEST_P(LaterTargets, FloatingPoint) {
  expect_words({
      {"min.f32 %r0, 2.0, 0f7fc00000, -3.0;", 0xc0400000},
      {"max.abs.f32 %r0, 2.0, 1.0, -3.0;", 0x40400000},
      {"max.NaN.f32 %r0, 2.0, 1.0, 0f7fc00000;", 0x7fffffff},
      {"mov.b64 %rd0, 0x40a0000040000000; fma.rn.f32x2 %rd1, %rd0, %rd0, %rd0; mov.b64 {_, %r0}, %rd1;", 0x41f00000},
      {"mov.b64 %rd0, 0x000000013f800000; add.ftz.f32x2 %rd1, %rd0, %rd0; mov.b64 {%r1, %r2}, %rd1;"
       "or.b32 %r0, %r1, %r2;",
       0x40000000},
      {"mov.b16 %h0, 0x3e00; add.f32.f16 %r0, %h0, 1.0;", 0x40200000},
      {"mov.b16 %h0, 0x3f80; sub.rz.f32.bf16 %r0, %h0, 0f30000000;", 0x3f7fffff},
      {"mov.b16 %h0, 0x3c01; fma.rn.f32.f16 %r0, %h0, %h0, -1.0;", 0x3b001000},
      {"cvt.rn.satfinite.tf32.f32 %r0, 0f7f7fffff;", 0x7f7fe000},
  });
}

TEST_P(LaterTargets, ReductionsOfFloats) {
  expect_words({
      {"cvt.rn.f32.u32 %f0, %t; sub.f32 %f0, %f0, 20.0; redux.sync.max.f32 %r0, %f0, -1;", 0x41300000},
      {"cvt.rn.f32.u32 %f0, %t; sub.f32 %f0, %f0, 20.0; redux.sync.max.abs.f32 %r0, %f0, -1;", 0x41a00000},
      {"cvt.rn.f32.u32 %f0, %t; div.rn.f32 %f0, %f0, %f0; redux.sync.min.f32 %r0, %f0, -1;", 0x3f800000},
      {"cvt.rn.f32.u32 %f0, %t; div.rn.f32 %f0, %f0, %f0; redux.sync.min.NaN.f32 %r0, %f0, -1;", 0x7fffffff},
      {"shl.b32 %r1, %t, 31; redux.sync.min.f32 %r0, %r1, -1;", 0x80000000},
  });
}

TEST_P(LaterTargets, Integers) {
  expect_words({
      {"add.u8x4 %r0, 0xff7f0180, 0x01010180;", 0x00800200},
      {"add.sat.u8x4 %r0, 0xff7f0180, 0x01010180;", 0xff8002ff},
      {"add.sat.s8x4 %r0, 0xff7f0180, 0x01010180;", 0x007f0280},
      {"sub.sat.u8x4 %r0, 0x05000580, 0x06010201;", 0x0000037f},
      {"neg.s8x4 %r0, 0x0100ff80;", 0xff000180},
      {"min.s8x4 %r0, 0x80017f02, 0x0102ff01;", 0x8001ff01},
      {"max.u8x4 %r0, 0x80017f02, 0x0102ff01;", 0x8002ff02},
      {"add.sat.s16x2 %r0, 0x7fff8000, 0x0001ffff;", 0x7fff8000},
      {"add.sat.u32 %r0, %t, -1;", 0xffffffff},
      {"clmad.lo.u64 %rd0, 7, 5, 1; cvt.u32.u64 %r0, %rd0;", 26},
      {"clmad.hi.u64 %rd0, 0xc000000000000000, 6, 0; cvt.u32.u64 %r0, %rd0;", 2},
  });
}

// narrow_floats.cu holds the usual conversions against the toolkit's.
TEST_P(LaterTargets, Conversions) {
  expect_words({
      {"cvt.rs.f16x2.f32 %r0, 0f3f801000, 0f3f801000, 0x10000fff;", 0x3c013c00},
      {"cvt.rs.bf16x2.f32 %r0, 0f3f800001, 0fbf800001, 0xfffeffff;", 0x3f80bf81},
      {"cvt.rs.relu.satfinite.f16x2.f32 %r0, 1e9, -1.0, 0;", 0x7bff0000},
      {"cvt.rs.satfinite.e4m3x4.f32 %r0, {1.0625, 1.0625, 1.0625, -1e9}, 0xffff0000;", 0x393938fe},
      {"cvt.rs.satfinite.e3m2x4.f32 %r0, {1.0, -1.1, 0f7fc00000, 0.07}, 0;", 0x0c2c1f01},
      {"cvt.rs.satfinite.e2m1x4.f32 %h0, {2.5, 2.5, 2.5, 5.0}, 0x00ff00ff; cvt.u32.u16 %r0, %h0;", 0x4457},
      {"cvt.rn.satfinite.relu.e2m1x2.bf16x2 %h0, 0x4040bf80; cvt.u32.u8 %r0, %h0;", 0x50},
      {"cvt.rn.satfinite.e2m3x2.f16x2 %h0, 0xfc003c00; cvt.u32.u16 %r0, %h0;", 0x3f08},
      {"cvt.rn.bf16x2.e4m3x2 %r0, 0xb87f;", 0xbf807fff},
      {"cvt.rn.satfinite.scaled::n2::ue8m0.bf16x2.e2m1x2 %r0, 0x73, 0xfe80;", 0x7f7f4040},
      {"cvt.rn.satfinite.s2f6x2.f32 %h0, -5.0, 0.51; cvt.u32.u16 %r0, %h0;", 0x8021},
      {"cvt.rn.satfinite.scaled::n2::ue8m0.s2f6x2.bf16x2 %h0, 0x40007fc0, 0x817f; cvt.u32.u16 %r0, %h0;", 0x207f},
      {"cvt.rn.bf16x2.s2f6x2 %r0, 0x8060;", 0xc0003fc0},
  });
}

TEST_P(LaterTargets, Memory) {
  const auto numbers = rig.upload(std::vector<uint32_t>{1, 2, 3, 4, 5, 6, 7, 8, 0, 0, 0, 0, 0, 0, 0, 0});
  expect_words(
      {
          {"ld.global.v8.u32 {%r7, %r6, %r5, %r4, %r3, %r2, %r1, %r0}, [%in];"
           "st.global.v8.u32 [%in + 8*4], {%r0, %r1, %r2, %r3, %r4, %r5, %r6, %r7};",
           8},
          {"ld.global.v4.u64 {%rd0, %rd1, %rd2, %rd3}, [%in + 32]; mov.b64 {_, %r0}, %rd2;", 3},
          {"st.shared.v2.u32 [tile+16], {5, 6}; st.shared.u32 [tile+24], 7; mov.u32 %r1, 16;"
           "st.bulk.weak.shared::cta [tile+8], %r1, 0;"
           "ld.shared.u32 %r2, [tile+20]; ld.shared.u32 %r3, [tile+24]; add.u32 %r0, %r2, %r3;",
           7},
          {"st.async.release.gpu.global.u32 [%mine], 4; red.async.release.gpu.global.add.u32 [%mine], 5;"
           "ld.u32 %r0, [%mine];",
           9},
      },
      numbers.address);
  EXPECT_THAT(numbers.values(), ::testing::ElementsAre(1, 2, 3, 4, 5, 6, 7, 8, 8, 7, 6, 5, 4, 3, 2, 1));
}

INSTANTIATE_TEST_SUITE_P(, LaterTargets, ::testing::Values(Engine::interpreter, Engine::baseline, Engine::jit),
                         [](const auto& engine) { return name_of(engine.param); });

}  // namespace
}  // namespace drywarp::testing
