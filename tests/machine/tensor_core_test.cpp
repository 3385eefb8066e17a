// What recorded answers cannot show of the tensor cores: how warps and blocks wait for each other, the refusals, and
// the instructions of later cards, whose values follow from the manual.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <random>

#include "engine_test.h"
#include "isa/async/tensor_map.h"
#include "isa/host.h"

namespace drywarp::testing {
namespace {

using ::testing::HasSubstr;

constexpr Shape warpgroup{.block = {128}};

// 16 KiB at `tile`, whose address is in %r0, and as a descriptor has it in %rd0. Word w of it is in[w], by the time
// the body begins. `barrier` expects one thread, and thread 0 has %p0.
std::string with_tile(std::string_view body) {
  return kernel_with(fmt::format(R"(
    .shared .align 1024 .b8 tile[16384];  .shared .align 8 .b64 barrier;  .shared .align 4 .b32 columns;
    mov.u32 %r0, tile;  bfe.u32 %r1, %r0, 4, 14;  cvt.u64.u32 %rd0, %r1;  setp.eq.u32 %p0, %t, 0;  shl.b32 %r1, %t, 2;
  FILL:
    cvt.u64.u32 %rd1, %r1;  add.u64 %rd1, %rd1, %in;  ld.global.u32 %r2, [%rd1];
    add.u32 %r3, %r0, %r1;  st.shared.u32 [%r3], %r2;  mad.lo.u32 %r1, %ntid.x, 4, %r1;
    setp.lt.u32 %p1, %r1, 16384;  @%p1 bra FILL;
    @%p0 mbarrier.init.shared.b64 [barrier], 1;  fence.proxy.async;  barrier.cluster.arrive;  barrier.cluster.wait;
    {}
    st.global.u32 [%mine], %r9;)",
                                 body));
}

// The same, with 64 columns of tensor memory at %r10, and the warp's own lanes of them at %r11.
std::string with_tensor_memory(std::string_view body, unsigned blocks = 1) {
  return with_tile(fmt::format(R"(
    setp.lt.u32 %p2, %t, 32;  @%p2 tcgen05.alloc.cta_group::{0}.sync.aligned.shared::cta.b32 [columns], 64;
    barrier.cluster.arrive;  barrier.cluster.wait;
    ld.shared.u32 %r10, [columns];  and.b32 %r11, %t, 96;  mad.lo.u32 %r11, %r11, 65536, %r10;
    {1}
    barrier.cluster.arrive;  barrier.cluster.wait;  @%p2 tcgen05.dealloc.cta_group::{0}.sync.aligned.b32 %r10, 64;)",
                               blocks, body));
}

constexpr std::string_view await_barrier =
    "WAIT: mbarrier.try_wait.parity.shared.b64 %p1, [barrier], 0;  @!%p1 bra WAIT;";
constexpr std::string_view commit_and_wait = R"(
  @%p0 tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [barrier];
  WAIT: mbarrier.try_wait.parity.shared.b64 %p1, [barrier], 0;  @!%p1 bra WAIT;)";

template <class Word>
machine::Address tile_of(Rig& rig, Word word) {
  return rig.upload(table(4096, word)).address;
}

// Finite in every type.
machine::Address random_tile(Rig& rig) {
  return tile_of(rig,
                 [random = std::mt19937(1)](uint32_t /*index*/) mutable { return uint32_t(random()) & 0xbfbfbfbf; });
}

constexpr uint32_t two_ones = 0x3c003c00;
uint32_t bits_of(float value) { return std::bit_cast<uint32_t>(value); }

std::string message_of(Rig& rig, const std::string& kernel, isa::FaultKind kind, const Shape& shape = warpgroup) {
  const auto failure = rig.run(kernel, shape, {rig.allocate<uint32_t>(256).address, random_tile(rig)});
  EXPECT_TRUE(failure && failure->kind == kind) << kernel;
  return failure ? failure->message : "";
}

// As in CUTLASS, where one thread hands a stage back for its whole warpgroup.
TEST_P(EngineTest, OneWarpsWaitCoversItsWarpgroupsReads) {
  const std::string kernel = with_tile(R"(
    add.u64 %rd0, %rd0, 0x1000080000;  wgmma.fence.sync.aligned;
    wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%r9, %r8, %r7, %r6}, %rd0, %rd0, 0, 1, 1, 0, 0;
    wgmma.commit_group.sync.aligned;  wgmma.wait_group.sync.aligned 0;
    @%p0 st.shared.u32 [tile], 0;)");
  EXPECT_EQ(rig.words(kernel, warpgroup, tile_of(rig, [](uint32_t /*index*/) { return two_ones; })),
            std::vector(128, bits_of(16)));
  EXPECT_THAT(message_of(rig, kernel, isa::FaultKind::illegal_instruction, {.block = {96}}),
              HasSubstr("all 128 threads"));
}

TEST_P(EngineTest, ATensorCopyReadsItsMapAtOnceAndArrivesAtItsWait) {
  const auto tensor = rig.upload(table(256, [](uint32_t index) { return 1000 + index; }));
  const isa::TensorMap map{.address = tensor.address,
                           .element = isa::TensorMap::Element::u32,
                           .last_indices = {255},
                           .box = {128},
                           .steps = {1}};
  const auto copying = [](std::string_view coordinate, std::string_view wait) {
    return with_tile(fmt::format(R"(
      @%p0 mbarrier.arrive.expect_tx.shared.b64 _, [barrier], 512;
      @%p0 cp.async.bulk.tensor.1d.shared::cta.global.mbarrier::complete_tx::bytes [tile+1024], [%in, {{{}}}], [barrier];
      @%p0 tensormap.replace.tile.global_dim.global.b1024.b32 [%in], 0, 1;
      {}  mad.lo.u32 %r1, %t, 4, %r0;  ld.shared.u32 %r9, [%r1+1024];)",
                                 coordinate, wait));
  };
  const auto fresh_map = [&] { return rig.upload(std::vector(128, map)).address; };
  EXPECT_EQ(rig.words(copying("192", await_barrier), warpgroup, fresh_map()),
            table(128, [](uint32_t at) { return at < 64 ? 1192 + at : 0; }));
  EXPECT_EQ(rig.words(copying("192", ""), warpgroup, fresh_map())[0], uint32_t(tensor.address));
  const auto failure = rig.run(copying("2", ""), warpgroup, {tensor.address, fresh_map()});
  EXPECT_THAT(failure.value_or(machine::Failure{}).message,
              ::testing::ContainsRegex("test.ptx:.*\n.*multiple of 16 bytes"));
}

TEST_P(EngineTest, BulkCopiesOfLaterCardsLeaveBytesOut) {
  const auto answers = [&](std::string_view body) {
    return rig.words(with_tile(fmt::format("{}  mad.lo.u32 %r1, %t, 4, %r0;  ld.shared.u32 %r9, [%r1];", body)),
                     {.block = {8}}, tile_of(rig, [](uint32_t index) { return index < 8 ? 0x11111111 : 0x22222222; }));
  };
  constexpr uint32_t old = 0x11111111, copied = 0x22222222;
  EXPECT_EQ(answers("@%p0 st.bulk.weak.shared::cta [tile+8], 16, 0;"),
            (std::vector<uint32_t>{old, old, 0, 0, 0, 0, old, old}));
  EXPECT_EQ(answers(fmt::format(R"(@%p0 mbarrier.arrive.expect_tx.shared.b64 _, [barrier], 32;
    @%p0 cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes.ignore_oob [tile], [%in+32], 32, 4, 10, [barrier]; {})",
                                await_barrier)),
            (std::vector<uint32_t>{old, copied, copied, copied, copied, 0x11112222, old, old}));
  EXPECT_EQ(answers(R"(@%p0 cp.async.bulk.global.shared::cta.bulk_group.cp_mask [%in], [tile+32], 32, 0x80f2;
    cp.async.bulk.commit_group;  cp.async.bulk.wait_group 0;  mad.wide.u32 %rd1, %t, 4, %in;  ld.global.u32 %r1, [%rd1];
    mad.lo.u32 %r2, %t, 4, %r0;  st.shared.u32 [%r2], %r1;)"),
            (std::vector<uint32_t>{0x11112211, copied, old, 0x22111111, 0x11112211, copied, old, 0x22111111}));
}

// With 64 rows and the shape 16x256b, the sums come back as wgmma has them, whose answers are a card's.
TEST_P(EngineTest, TensorMemoryProductsEqualThoseOfWgmma) {
  struct Case {
    std::string_view wgmma, immediates, kind;
    uint32_t types;
  };
  for (const auto& [wgmma, immediates, kind, types] :
       {Case{"k16.f32.f16.f16", ", 1, 1, 0, 0", "f16", 0x10},
        Case{"k16.f32.bf16.bf16", ", -1, 1, 1, 1", "f16", 0x1a490}, Case{"k8.f32.tf32.tf32", ", 1, -1", "tf32", 0x4910},
        Case{"k32.s32.s8.u8", "", "i8", 0xa0}}) {
    for (const uint64_t swizzle : {0, 1, 2, 3}) {
      const uint64_t a = swizzle << 62 | 0x40'0040'0000, b = a + 0x40, version = uint64_t{1} << 46;
      constexpr std::string_view mix =
          "mad.lo.u32 %r9, %r5, 3, %r6;  mad.lo.u32 %r9, %r9, 5, %r7;  mad.lo.u32 %r9, %r9, 7, %r8;";
      const std::string by_warpgroup = with_tile(fmt::format(R"(add.u64 %rd1, %rd0, {};  add.u64 %rd2, %rd0, {};
        wgmma.mma_async.sync.aligned.m64n8{} {{%r5, %r6, %r7, %r8}}, %rd1, %rd2, 0{}; {})",
                                                             a, b, wgmma, immediates, mix));
      const std::string in_memory = with_tensor_memory(fmt::format(R"(add.u64 %rd1, %rd0, {};  add.u64 %rd2, %rd0, {};
        @%p0 tcgen05.mma.cta_group::1.kind::{} [%r10], %rd1, %rd2, {}, 0; {}
        tcgen05.ld.sync.aligned.16x256b.x1.b32 {{%r5, %r6, %r7, %r8}}, [%r11]; {})",
                                                                   a | version, b | version, kind,
                                                                   types | 4 << 24 | 1 << 17, commit_and_wait, mix));
      EXPECT_EQ(rig.words(in_memory, warpgroup, random_tile(rig)), rig.words(by_warpgroup, warpgroup, random_tile(rig)))
          << wgmma << swizzle;
    }
  }
}

TEST_P(EngineTest, ATensorMemoryProductArrivesAtItsCommit) {
  const auto sums = [&](std::string_view rest, std::string_view wait) {
    return rig.words(with_tensor_memory(fmt::format(R"(add.u64 %rd0, %rd0, 0x401000080000;
      tcgen05.st.sync.aligned.32x32b.x1.b32 [%r11], {{0f42000000}};  bar.sync 0;
      @%p0 tcgen05.mma.cta_group::1.kind::f16 [%r10], %rd0, %rd0, 0x8020010, {}; {}
      tcgen05.ld.sync.aligned.32x32b.x1.b32 {{%r9}}, [%r11];  bar.sync 0; {})",
                                                    rest, wait, wait.empty() ? commit_and_wait : "")),
                     warpgroup, tile_of(rig, [](uint32_t /*index*/) { return two_ones; }));
  };
  EXPECT_EQ(sums("1", ""), std::vector(128, bits_of(32)));
  EXPECT_EQ(sums("1", commit_and_wait), std::vector(128, bits_of(48)));
  EXPECT_EQ(sums("{0, 2, 0, 0}, 1, 3", commit_and_wait),
            table(128, [](uint32_t row) { return bits_of(row == 33 ? 32 : 20); }));
}

// Each cell holds 100 times its lane within the warp's, plus its column.
TEST_P(EngineTest, TensorMemoryIsLoadedInEachShape) {
  const auto loaded = [&](std::string_view load) {
    return rig.words(
        with_tensor_memory(fmt::format(R"(mul.lo.u32 %r1, %laneid, 100;  mov.u32 %r2, %r11;  add.u32 %r3, %r11, 16;
      STORE: tcgen05.st.sync.aligned.32x32b.x1.b32 [%r2], {{%r1}};  add.u32 %r1, %r1, 1;  add.u32 %r2, %r2, 1;
      setp.lt.u32 %p1, %r2, %r3;  @%p1 bra STORE;  tcgen05.wait::st.sync.aligned;  tcgen05.ld.sync.aligned.{};)",
                                       load)),
        {}, random_tile(rig));
  };
  EXPECT_EQ(loaded("16x64b.x2.b32 {%r8, %r9}, [%r11]"),
            table(32, [](uint32_t t) { return (t / 4 + t % 2 * 8) * 100 + 2 + t / 2 % 2; }));
  EXPECT_EQ(loaded("16x128b.x1.b32 {%r8, %r9}, [%r11+0x100001]"),
            table(32, [](uint32_t t) { return (24 + t / 4) * 100 + 1 + t % 4; }));
  EXPECT_EQ(loaded("16x32bx2.x2.b32 {%r8, %r9}, [%r11], 8"),
            table(32, [](uint32_t t) { return t % 16 * 100 + 1 + t / 16 * 8; }));
  EXPECT_EQ(loaded("32x32b.x2.pack::16b.b32 {%r8, %r9}, [%r11]"),
            table(32, [](uint32_t t) { return (t * 100 + 2) | (t * 100 + 3) << 16; }));
}

// A is 1 in the first block and 2 in the second, and so is the half of B that each holds. The second block reaches the
// first one's memory as CUTLASS does.
TEST_P(EngineTest, APairOfBlocksSharesAProduct) {
  const std::string kernel = with_tensor_memory(fmt::format(R"(
    mad.lo.u32 %r1, %cluster_ctarank, 0x4000400, {};  mad.lo.u32 %r2, %t, 32, %r0;
    st.shared.v4.u32 [%r2], {{%r1, %r1, %r1, %r1}};  st.shared.v4.u32 [%r2+16], {{%r1, %r1, %r1, %r1}};
    barrier.cluster.arrive;  barrier.cluster.wait;
    add.u64 %rd0, %rd0, 0x401000080000;  setp.eq.u32 %p3, %i, 0;
    @%p3 tcgen05.mma.cta_group::2.kind::f16 [%r10], %rd0, %rd0, 0x10040010, 0;
    @%p3 tcgen05.commit.cta_group::2.mbarrier::arrive::one.shared::cluster.multicast::cluster.b64 [barrier], 3;  {}
    tcgen05.ld.sync.aligned.32x32b.x2.b32 {{%f0, %f1}}, [%r11+7];  mad.rn.f32 %f0, %f1, 1000.0, %f0;
    and.b32 %r2, %r0, 0xfeffffff;  ld.shared::cluster.u32 %r3, [%r2];  cvt.rzi.u32.f32 %r9, %f0;  add.u32 %r9, %r9, %r3;)",
                                                            two_ones, await_barrier),
                                                2);
  EXPECT_EQ(rig.words(kernel, {.grid = {2}, .block = {128}, .cluster = isa::Dim3{2}}, random_tile(rig)),
            table(256, [](uint32_t row) { return two_ones + (row < 128 ? 32016 : 64032); }));
}

// All elements are 1.5. A row's two scales are 1 and 2^(row % 4), and a column's are both 2.
TEST_P(EngineTest, BlocksOfElementsAreScaled) {
  const auto expected = [](uint32_t row) { return bits_of(32 * 2.25F * 2 * float(1 + (1 << row % 4))); };
  const std::string by_warp =
      kernel_with(R"(bfe.u32 %r1, %t, 2, 2;  mad.lo.u32 %r1, %r1, 0x1000000, 0x7f7f0000;  mov.u32 %r2, 0x33333333;
    mma.sync.aligned.m16n8k64.row.col.kind::mxf4.block_scale.f32.e2m1.e2m1.f32.ue8m0 {%r9, %r8, %r7, %r6}, {%r2, %r2, %r2, %r2},
      {%r2, %r2}, {0, 0, 0, 0}, %r1, {2, 1}, 0x8080, {0, 3};
    st.global.u32 [%mine], %r9;)");
  EXPECT_EQ(rig.words(by_warp), table(32, [&](uint32_t lane) { return expected(lane / 4); }));
  const std::string in_memory =
      with_tensor_memory(fmt::format(R"(add.u64 %rd0, %rd0, 0x401000080000;  add.u64 %rd1, %rd0, 512;
    @%p0 tcgen05.cp.cta_group::1.32x128b.warpx4 [%r10+32], %rd1;
    @%p0 tcgen05.mma.cta_group::1.kind::mxf4.block_scale.block32 [%r10], %rd0, %rd0, 0x48820480, [%r10+32], [%r10+32], 0;  {}
    tcgen05.ld.sync.aligned.32x32b.x1.b32 {{%r9}}, [%r11];)",
                                     commit_and_wait));
  const auto elements_and_scales = [](uint32_t index) {
    return index < 2048 ? 0x33333333 : 0x7f7f8080 + (index / 4 % 4 << 24);
  };
  EXPECT_EQ(rig.words(in_memory, warpgroup, tile_of(rig, elements_and_scales)), table(128, expected));
}

TEST_P(EngineTest, MisusesOfTensorMemoryAreNamed) {
  for (const auto& [body, rule] : std::initializer_list<std::pair<const char*, const char*>>{
           {"tcgen05.ld.sync.aligned.32x32b.x2.b32 {%r8, %r9}, [%r11+63];", "not allocated"},
           {"tcgen05.ld.sync.aligned.32x32b.x1.b32 {%r9}, [%r10];", "only the lanes 32w"},
           {"tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [columns], 48;", "32, 64, 128"},
           {"tcgen05.mma.cta_group::1.kind::f16 [%r10], %rd0, %rd0, 0x8020010, 0;", "bits 46 to 48"},
           {"tcgen05.mma.cta_group::1.kind::f16 [%r10], %rd0, %rd0, 0x3020010, 0;", "has an M"},
           {"tcgen05.mma.cta_group::1.kind::i8 [%r10], %rd0, %rd0, 0x8020010, 0;", "has types"},
           {"tcgen05.mma.cta_group::2.kind::f16 [%r10], %rd0, %rd0, 0x10040010, 0;", "even number"}})
    EXPECT_THAT(message_of(rig, with_tensor_memory(body), isa::FaultKind::illegal_instruction), HasSubstr(rule));
  message_of(rig, with_tensor_memory("exit;"), isa::FaultKind::tensor_memory_leak);
}

// Each of the 16 products is three quarters of the last place of the sum. The host rounds each up.
TEST(FastMma, RoundsAsTheHostDoes) {
  const std::string kernel = kernel_with(R"(mov.u32 %r1, 0x0c000c00;  mov.u32 %r2, 0x0e000e00;
    mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%r9, %r8, %r7, %r6}, {%r1, %r1, %r1, %r1}, {%r2, %r2}, {1.0, 1.0, 1.0, 1.0};
    st.global.u32 [%mine], %r9;)");
  machine::Policy fast = usual_policy();
  fast.sums_exactly = false;
  EXPECT_EQ(Rig(Engine::interpreter).words(kernel)[0], bits_of(1) + 12);
  EXPECT_EQ(Rig(Engine::interpreter, fast).words(kernel)[0], bits_of(1) + (isa::vector_lanes_in_use() != 0 ? 16 : 12));
}

}  // namespace
}  // namespace drywarp::testing
