// Which grids run in other blocks than they were launched in, and that nobody can tell.
#include <fmt/core.h>

#include <numeric>
#include <random>

#include "engine_test.h"
#include "machine/program/kernel.h"

namespace drywarp::testing {
namespace {

using isa::Dim3;

// Leaves a thread's position in %r10 to %r12, and the extents in x and y in %r13 and %r14.
constexpr std::string_view positions = R"(
  mad.lo.u32 %r10, %ctaid.x, %ntid.x, %tid.x;
  mul.lo.u32 %r11, %ntid.y, %ctaid.y;  add.u32 %r15, %tid.y, 7;  add.u32 %r16, %r11, %r15;  sub.u32 %r17, %r16, 7;
  mul.wide.u32 %rd10, %ctaid.z, %ntid.z;  cvt.u64.u32 %rd11, %tid.z;  add.u64 %rd12, %rd10, %rd11;
  cvt.u32.u64 %r12, %rd12;
  mul.lo.u32 %r13, %nctaid.x, %ntid.x;  mul.lo.u32 %r14, %ntid.y, %nctaid.y;
  mad.lo.u32 %r18, %r12, %r14, %r17;  mad.lo.u32 %r0, %r18, %r13, %r10;
  mul.wide.u32 %rd0, %r0, 4;  add.u64 %rd1, %out, %rd0;)";

// Not kernel_with, whose indices give the blocks away.
std::string positioned_kernel(std::string_view body, std::string_view declarations = {}) {
  return fmt::format(R"(.version 8.8
.target sm_90
.address_size 64
{}
.visible .entry k(.param .u64 out, .param .u64 in) {{
  .reg .pred %p0;  .reg .b32 %r<20>;  .reg .b64 %rd<20>, %out;
  ld.param.u64 %out, [out];
  {}
  {}
}})",
                     declarations, positions, body);
}

// Each thread adds %r0 to the word of its position. That is the word's index, unless `more` changes it.
std::string adding_kernel(std::string_view more = {}, std::string_view declarations = {}) {
  return positioned_kernel(
      fmt::format("{} ld.global.u32 %r1, [%rd1];  add.u32 %r2, %r1, %r0;  st.global.u32 [%rd1], %r2;", more),
      declarations);
}

// Notes the blocks' shape, which only the compiler gets to see.
class ShapeWitness : public ForwardingCompiler {
 public:
  explicit ShapeWitness(const Shape& shape, Dim3& block) : shape_(shape), block_(block) {}

  Code compile(const machine::Routine& routine, machine::Geometry geometry,
               const machine::BlockChoice& blocks) override {
    block_ = routine.kernel().regrouping().choose({shape_.grid, shape_.block}, 8).block;
    EXPECT_EQ(geometry.index(), machine::Geometry::of(block_).index());
    return ForwardingCompiler::compile(routine, geometry, blocks);
  }

 private:
  Shape shape_;
  Dim3& block_;
};

Dim3 block_that_runs(std::string ptx, const Shape& shape = {{128, 4}, {8, 8}}) {
  Dim3 block;
  Rig rig(Engine::jit, std::make_unique<ShapeWitness>(shape, block));
  EXPECT_FALSE(rig.run(std::move(ptx), shape, {rig.allocate<uint32_t>(1 << 19).address, 0}));
  return block;
}

constexpr Dim3 as_launched{8, 8};

TEST(Regrouping, MakesLongRows) {
  EXPECT_EQ(block_that_runs(adding_kernel()), Dim3{1024});
  EXPECT_EQ(block_that_runs(adding_kernel(), {{63, 2}, {16, 16}}), Dim3{1008});
  EXPECT_EQ(block_that_runs(adding_kernel(), {{8, 64}, {8, 8}}), (Dim3{64, 16}));
}

TEST(Regrouping, LeavesEnoughBlocksForTheHostsThreads) {
  EXPECT_EQ(block_that_runs(adding_kernel(), {{16}, {32}}), Dim3{64});
  EXPECT_EQ(block_that_runs(adding_kernel(), {{4}, {32}}), Dim3{32});
}

TEST(Regrouping, KeepsTheHeightForALoopOrAnAxisThatTheKernelSees) {
  EXPECT_EQ(block_that_runs(adding_kernel("L: shr.u32 %r0, %r0, 1;  setp.gt.u32 %p0, %r0, 9;  @%p0 bra L;")),
            (Dim3{128, 8}));
  EXPECT_EQ(block_that_runs(adding_kernel("add.u32 %r0, %r0, %ctaid.y;")), (Dim3{128, 8}));
}

TEST(Regrouping, KeepsTilesWhoseAccessesRunDownColumns) {
  EXPECT_EQ(block_that_runs(adding_kernel("mad.lo.u32 %r3, %r10, %r14, %r17;  mad.wide.u32 %rd2, %r3, 4, %out;"
                                          "ld.global.u32 %r0, [%rd2];")),
            as_launched);
}

TEST(Regrouping, LeavesAKernelThatCanTell) {
  for (const std::string_view telling : {
           "mov.u32 %r0, %tid.x;",
           "mov.u32 %r0, %ntid.x;",
           "mov.u32 %r0, %nctaid.x;",
           "mov.u32 %r0, %laneid;",
           "mov.u32 %r0, %smid;",
           "mul.lo.u32 %r0, %ctaid.x, %ntid.x;",
           "mad.lo.u32 %r0, %ctaid.x, 8, %tid.x;",
           "mad.lo.u32 %r0, %ctaid.x, %ntid.y, %tid.x;",
           "mad.hi.u32 %r0, %ctaid.x, %ntid.x, %tid.x;",
           "mul.lo.u32 %r3, %ctaid.x, %ntid.x;  sub.u32 %r0, %r3, %tid.x;",
           "add.u32 %r3, %tid.x, %tid.x;  mad.lo.u32 %r0, %ctaid.x, %ntid.x, %r3;",
           "sub.u32 %r3, 0, %tid.x;  mad.lo.u32 %r0, %ctaid.x, %ntid.x, %r3;",
           R"(sub.u32 %r3, %tid.x, 1;  cvt.u64.u32 %rd2, %r3;  mad.wide.u32 %rd3, %ctaid.x, %ntid.x, %rd2;
              mov.b64 {%r4, %r0}, %rd3;)",
           "cvt.u32.u8 %r3, %tid.x;  mad.lo.u32 %r0, %ctaid.x, %ntid.x, %r3;",
           R"(setp.lt.u32 %p0, %r0, 9;  mov.u32 %r3, 0;  @%p0 mov.u32 %r3, %tid.x;
              mad.lo.u32 %r0, %ctaid.x, %ntid.x, %r3;)",
           "setp.eq.u32 %p0, %tid.x, 0;  @%p0 exit;",
           "activemask.b32 %r0;",
           "shfl.sync.bfly.b32 %r0, %r0, 8, 31, -1;",
           "bar.sync 0;",
       }) {
    EXPECT_EQ(block_that_runs(adding_kernel(telling)), as_launched) << telling;
  }
  EXPECT_EQ(block_that_runs(adding_kernel("atom.shared.add.u32 %r0, [count], 1;", ".shared .u32 count;")), as_launched);
}

TEST_P(EngineTest, RunsEachThreadOfARegroupedGridOnce) {
  std::mt19937 random(1);
  const auto up_to = [&](uint32_t most) { return uint32_t(random() % most + 1); };
  for (int trial = 0; trial < 40; ++trial) {
    const Shape shape{{up_to(40), up_to(4), up_to(2)},
                      {trial % 2 == 0 ? up_to(64) : 4U << up_to(3), up_to(5), up_to(3)}};
    std::vector<uint32_t> indices(shape.grid.volume() * shape.block.volume() + 1024);
    std::iota(indices.begin(), indices.end() - 1024, 0);
    const Buffer<uint32_t> out = rig.allocate<uint32_t>(indices.size());
    ASSERT_FALSE(rig.run(adding_kernel(), shape, {out.address, 0}));
    ASSERT_EQ(out.values(), indices) << "trial " << trial;
  }
}

TEST_P(EngineTest, NamesRegroupedThreadsAsTheyWereLaunched) {
  const auto blame = [&](isa::FaultKind kind, std::string_view deed, const Shape& shape) {
    return failure_of(
        kind, positioned_kernel(fmt::format("setp.ne.u32 %p0, %r0, {};  @%p0 exit;  {}", 19 * 1024 + 555, deed)),
        shape);
  };
  using ::testing::EndsWith;
  const Shape narrow{{128, 4}, {8, 8}}, wide{{16, 8}, {64, 4}};
  const std::string_view far_away = "st.global.u32 [%out + 0x40000000], 0;";
  EXPECT_THAT(blame(isa::FaultKind::trap, "trap;", narrow), EndsWith("by thread (3,3) of block (69,2)"));
  EXPECT_THAT(blame(isa::FaultKind::illegal_address, far_away, wide), EndsWith("by warp 7 of block (8,4)"));
  EXPECT_THAT(blame(isa::FaultKind::illegal_address, far_away, narrow),
              EndsWith("by thread (0,3) of block (68,2), or one of the next 31 in x"));
}

// Threads that are neighbours in y have neighbouring words. Each stores its number by rows.
constexpr std::string_view by_columns = R"(
  mad.lo.u32 %r3, %r12, %r13, %r10;  mad.lo.u32 %r4, %r3, %r14, %r17;  mad.wide.u32 %rd2, %r4, 4, %out;)";

TEST_P(EngineTest, RunsAGridByColumnsWhereItsAccessesDo) {
  const std::string ptx = positioned_kernel(fmt::format("{} st.global.u32 [%rd2], %r0;", by_columns));
  const machine::ExternalFunctions externals;
  machine::Program program({{"test.ptx", ptx}}, externals, {.policy = usual_policy()});
  EXPECT_TRUE(program.prepare(*program.find_kernel("k")).regrouping().is_transposed());
  for (const Shape& shape : {Shape{{24, 32}, {4, 4}}, Shape{{3, 5, 2}, {7, 3, 2}}, Shape{{5}, {64}},
                             Shape{.grid = {4, 6}, .block = {16, 2}, .cluster = Dim3{2, 3}}}) {
    const uint32_t width = shape.grid.x * shape.block.x, height = shape.grid.y * shape.block.y;
    std::vector<uint32_t> expected(shape.grid.volume() * shape.block.volume());
    for (uint32_t at = 0; at < expected.size(); ++at) {
      const Dim3 place = Dim3{height, width}.point(at);
      expected[at] = (place.z * height + place.x) * width + place.y;
    }
    const Buffer<uint32_t> out = rig.allocate<uint32_t>(expected.size());
    ASSERT_FALSE(rig.run(ptx, shape, {out.address, 0}));
    EXPECT_EQ(out.values(), expected);
  }
}

TEST_P(EngineTest, NamesTransposedThreadsAsTheyWereLaunched) {
  const std::string body =
      fmt::format("{} st.global.u32 [%rd2], 0;  setp.eq.u32 %p0, %r0, {};  @%p0 trap;", by_columns, 19 * 64 + 43);
  const Rig::Result failure =
      rig.run(positioned_kernel(body), {{8, 32}, {8, 4}}, {rig.allocate<uint32_t>(1 << 13).address, 0});
  ASSERT_TRUE(failure);
  EXPECT_THAT(failure->message, ::testing::EndsWith("by thread (3,3) of block (5,4)"));
}

}  // namespace
}  // namespace drywarp::testing
