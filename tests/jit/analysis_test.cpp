// What the JIT must be able to prove, since its speed depends on it; and when the machine turns to it.
#include <gmock/gmock.h>

#include "jit/compiler.h"
#include "jit/plan/unmasked_clones.h"
#include "machine/program/kernel.h"
#include "rig.h"
#include "support/error.h"

namespace drywarp::testing {
namespace {

// The shape of the address of the body's last load.
jit::LaneShape address_shape(std::string_view body, isa::Dim3 block = {256}) {
  const machine::ExternalFunctions externals;
  machine::Program program({{"test.ptx", kernel_with(body)}}, externals, {.policy = usual_policy()});
  const machine::Routine& routine = program.prepare(*program.find_kernel("k")).entry();
  const std::vector<ptx::Instruction>& instructions = routine.code().body.instructions;
  const auto load =
      std::ranges::find(instructions.rbegin(), instructions.rend(), ptx::Opcode::ld, &ptx::Instruction::opcode);
  return jit::Divergence(routine, machine::Geometry::of(block)).shape(load->sources[0].index);
}

TEST(Shapes, AGridStrideLoopStaysContiguous) {
  const jit::LaneShape shape = address_shape(R"(
    mov.u32 %r0, %i;
  LOOP:
    mul.wide.s32 %rd0, %r0, 4;  add.u64 %rd1, %in, %rd0;  ld.global.u32 %r1, [%rd1];
    add.u32 %r0, %r0, %nctaid.x;  setp.lt.s32 %p0, %r0, 1000;  @%p0 bra LOOP;)");
  EXPECT_TRUE(shape.is_linear());
  EXPECT_EQ(shape.rows_with_stride(4), 1);
}

TEST(Shapes, ACounterIsUniformUnlessLanesTakeItOutOfTheLoop) {
  const std::string loop =
      "mov.u32 %r0, 0;  LOOP: ld.shared.u32 %r1, [%r0];  add.u32 %r0, %r0, 4;  setp.lt.u32 %p0, %r0, %t;  @%p0 bra "
      "LOOP;";
  EXPECT_TRUE(address_shape(loop + "st.global.u32 [%mine], 1;").is_uniform());
  EXPECT_FALSE(address_shape(loop + "st.global.u32 [%mine], %r0;").is_linear());
}

TEST(Shapes, TheWarpsIndexIsUniformAndTheLanesIsLinear) {
  EXPECT_TRUE(address_shape("shr.u32 %r0, %tid.x, 5;  shl.b32 %r1, %r0, 2;  ld.shared.u32 %r2, [%r1];").is_uniform());
  EXPECT_EQ(
      address_shape("and.b32 %r0, %tid.x, 31;  shl.b32 %r1, %r0, 3;  or.b32 %r3, %r1, 4;  ld.shared.u32 %r2, [%r3];")
          .rows_with_stride(8),
      1);
}

TEST(Shapes, SoTheyAreWhereTheyComeFromADivision) {
  const auto shape_after = [](const std::string& division) {
    return address_shape("mad.lo.s32 %r5, %ctaid.x, %ntid.x, %tid.x;" + division +
                         "mad.wide.s32 %rd0, %r0, 4, %in;  ld.global.u32 %r1, [%rd0];");
  };
  for (const std::string type : {"u32", "s32"}) {
    EXPECT_TRUE(shape_after("div." + type + " %r0, %r5, WARP_SZ;").is_uniform());
    EXPECT_EQ(shape_after("rem." + type + " %r0, %r5, WARP_SZ;").rows_with_stride(4), 1);
  }
  EXPECT_TRUE(shape_after("shr.s32 %r2, %r5, 31;  shr.u32 %r3, %r2, 27;  add.s32 %r4, %r5, %r3;  shr.s32 %r0, %r4, 5;")
                  .is_uniform());
}

TEST(Shapes, NarrowBlocksHaveABaseForEachRow) {
  const char* load =
      "mad.lo.u32 %r0, %tid.y, %nctaid.x, %tid.x;  mad.wide.s32 %rd0, %r0, 4, %in;  ld.global.u32 %r1, [%rd0];";
  EXPECT_EQ(address_shape(load, {32, 8}).rows, 1);
  EXPECT_EQ(address_shape(load, {16, 16}).rows, 2);
  EXPECT_EQ(address_shape(load, {8, 8}).rows_with_stride(4), 4);
  EXPECT_FALSE(address_shape(load, {5, 5}).is_linear());
}

TEST(Shapes, ACopyThatSomeLanesRepeatStaysUniform) {
  EXPECT_TRUE(address_shape(R"(
    shl.b32 %r1, %ctaid.x, 2;  mov.u32 %r0, %r1;  setp.lt.u32 %p0, %t, 5;  @%p0 bra JOIN;
    st.global.u32 [%mine], 1;  mov.u32 %r0, %r1;
  JOIN: ld.shared.u32 %r2, [%r0];)")
                  .is_uniform());
}

TEST(Copies, OneIsKeptIfAnyWayToItChangesAnOperand) {
  const auto results_after = [](const std::string& between) {
    const auto words = Rig(Engine::interpreter)
                           .words(kernel_with(R"(
      add.u32 %r1, %t, 10;  mov.u32 %r0, %r1;  setp.eq.u32 %p0, %t, 0;  @%p0 bra JOIN;)" +
                                              between + R"(
    JOIN: mov.u32 %r0, %r1;  st.global.u32 [%mine], %r0;)"));
    return std::pair(words[0], words[1]);
  };
  EXPECT_EQ(results_after("add.u32 %r1, %r1, 100;"), std::pair(10U, 111U));
  EXPECT_EQ(results_after("add.u32 %r0, %r0, 100;"), std::pair(10U, 11U));
  EXPECT_EQ(results_after("mov.u32 %r0, 3;  @%p0 mov.u32 %r0, %r1;"), std::pair(10U, 11U));

  const auto in_loop = Rig(Engine::interpreter).words(kernel_with(R"(
    add.u32 %r1, %t, 1;  mov.u32 %r0, %r1;
  LOOP: mov.u32 %r0, %r1;  add.u32 %r1, %r1, 1;  setp.lt.u32 %p0, %r1, 50;  @%p0 bra LOOP;
    st.global.u32 [%mine], %r0;)"));
  EXPECT_EQ(in_loop[0], 49U);
}

TEST(UnmaskedClones, OnlyABlockThatMayLackLanesAndSavesMasksHasOne) {
  const auto store_has_clone = [](const std::string& body) {
    const machine::ExternalFunctions externals;
    machine::Program program({{"test.ptx", kernel_with(body + "st.global.u32 [%mine], %r0;")}}, externals,
                             {.policy = usual_policy()});
    const machine::Routine& routine = program.prepare(*program.find_kernel("k")).entry();
    const std::vector<ptx::Instruction>& instructions = routine.code().body.instructions;
    const auto store = std::ranges::find(instructions, ptx::Opcode::st, &ptx::Instruction::opcode);
    return has_unmasked_clone(jit::Plan(routine, {}), routine.code().block_of(uint32_t(store - instructions.begin())));
  };
  const std::string bound = "setp.ge.u32 %p0, %i, 100;  @%p0 ret;";
  std::string work = "ld.global.u32 %r0, [%mine];";
  EXPECT_FALSE(store_has_clone(work));
  EXPECT_TRUE(store_has_clone(bound + work));
  for (int i = 0; i < 50; ++i) work += "mul.lo.u32 %r0, %r0, %r0;";
  EXPECT_FALSE(store_has_clone(bound + work));
}

// After the barrier the predicates are masks in memory. Left to itself, LLVM 19 never finishes this with AVX-512.
TEST(Masks, TwoOfThemAndTheirUnionCanAllSelect) {
  const auto words = Rig(Engine::jit).words(kernel_with(R"(
    mul.lo.u32 %r0, %t, %t;  setp.lt.u32 %p0, %r0, 4;  setp.gt.u32 %p1, %r0, 9;  bar.sync 0;
    or.pred %p2, %p0, %p1;  selp.u32 %r1, 0, %r0, %p0;  selp.u32 %r2, 0, %r0, %p1;  selp.u32 %r3, 0, %r0, %p2;
    add.u32 %r1, %r1, %r2;  add.u32 %r1, %r1, %r3;  st.global.u32 [%mine], %r1;)"));
  EXPECT_EQ(std::vector(words.begin(), words.begin() + 5), (std::vector<uint32_t>{0, 1, 12, 27, 16}));
}

TEST(Tiers, ALoopKeepsItsStateWhenCompiledCodeTakesOver) {
  const auto sums = Rig(Engine::automatic).words(kernel_with(R"(
    mov.u32 %r0, 0;  mov.u32 %r1, %t;
  LOOP: add.u32 %r1, %r1, %r0;  add.u32 %r0, %r0, 1;  setp.lt.u32 %p0, %r0, 0x1000000;  @%p0 bra LOOP;
    st.global.u32 [%mine], %r1;)"));
  EXPECT_EQ(sums[7], uint32_t(uint64_t{0x1000000} * 0xffffff / 2 + 7));
}

TEST(Tiers, AMissingGeneratorIsNamed) {
  const machine::ExternalFunctions externals;
  machine::Program program({{"test.ptx", kernel_with("")}}, externals, {.policy = usual_policy()});
  const machine::Routine& routine = program.prepare(*program.find_kernel("k")).entry();
  const auto compiler = jit::make_compiler("/no/such/folder");
  EXPECT_EQ(compiler->find_cached(routine, {}, machine::Compiler::Extent::whole), nullptr);
  EXPECT_THAT([&] { compiler->compile(routine, {}, {}); },
              ::testing::ThrowsMessage<Error>(::testing::HasSubstr("libdrywarp_jit.so")));
}

}  // namespace
}  // namespace drywarp::testing
