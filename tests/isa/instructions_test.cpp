// What recorded answers cannot show: refusals, faults, and instructions that span blocks or threads.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "isa/host.h"
#include "isa/texture/image.h"
#include "rig.h"
#include "support/error.h"

namespace drywarp::testing {
namespace {

using isa::FaultKind;
using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

class Instructions : public ::testing::Test {
 protected:
  std::optional<FaultKind> fault_of(std::string_view body, uint64_t input = 0) {
    const Rig::Result failure = rig.run(kernel_with(body, shared), {}, {rig.allocate<uint32_t>(1024).address, input});
    return failure ? std::optional(failure->kind) : std::nullopt;
  }

  // Four blocks of one thread. Each has a barrier at %r0 that awaits `bytes`, and its data at %r1 starts as 100. The
  // result is the first word of that data once the barrier has completed.
  std::vector<uint32_t> in_cluster(unsigned bytes, std::string_view body, uint64_t input = 0) {
    const std::string text = fmt::format(R"(
      mov.u32 %r0, tile; add.u32 %r1, %r0, 16;
      st.shared.u32 [%r1], 100;
      mbarrier.init.shared.b64 [%r0], 1;
      mbarrier.arrive.expect_tx.shared.b64 _, [%r0], {};
      add.u32 %r2, %cluster_ctarank, 1; and.b32 %r2, %r2, 3;
      mapa.shared::cluster.u32 %r10, %r0, %r2; mapa.shared::cluster.u32 %r11, %r1, %r2;
      barrier.cluster.arrive; barrier.cluster.wait;
      {}
      again: mbarrier.try_wait.parity.shared.b64 %p0, [%r0], 0; @!%p0 bra again;
      ld.shared.u32 %r3, [%r1]; st.u32 [%mine], %r3;
      barrier.cluster.arrive; barrier.cluster.wait;)",
                                         bytes, body);
    return rig.words(kernel_with(text, shared), {.grid = {4}, .block = {1}, .cluster = isa::Dim3{4}}, input);
  }

  // Level n is 8 / 2^n texels square, and they all hold n.
  isa::Image mipmap() {
    isa::Image image{.format = {isa::TexelFormat::Kind::unsigned_integer, 4, 1},
                     .level_count = 4,
                     .sampler = {.normalized_coordinates = true, .greatest_level = 3}};
    for (uint32_t level = 0, size = 8; level < image.level_count; ++level, size /= 2) {
      image.levels[level] = {rig.upload(std::vector<uint32_t>(size * size, level)).address, size * 4, {size, size}};
    }
    return image;
  }

  uint64_t handle_of(const isa::Image& image) { return rig.upload(std::vector{image}).address; }

  static constexpr const char* shared = ".shared .align 16 .b8 tile[256];";
  Rig rig{Engine::interpreter, 2};
};

TEST_F(Instructions, DirectedRoundingEndsWithItsInstruction) {
  const auto sums = rig.words(kernel_with(R"(
    add.rp.f32 %f0, 0f3f800000, 0f30000000;
    add.rn.f32 %f0, %f0, 0f30000000;
    st.f32 [%mine], %f0;)"));
  EXPECT_THAT(sums, Each(0x3f800001));
}

TEST_F(Instructions, DebugBuildsAreNotFused) {
  // (1 + 2^-12)^2 loses its 2^-24 when it is rounded by itself.
  std::string text =
      kernel_with("mul.f32 %f0, 0f3f800800, 0f3f800800; sub.f32 %f1, %f0, 0f3f801000; st.f32 [%mine], %f1;");
  EXPECT_THAT(rig.words(text), Each(std::bit_cast<uint32_t>(0x1p-24F)));
  text.insert(text.find("sm_90") + 5, ", debug");
  EXPECT_THAT(rig.words(text), Each(0));
}

TEST_F(Instructions, UnsupportedFormsAreRefusedByName) {
  for (const std::string_view line : {
           "wgmma.mma_async.sync.aligned.m64n8k8.f32.f16.f16 {%f0, %f1, %f2, %f3}, %rd0, %rd1, 1, 1, 1, 0, 0;",
           "cp.async.bulk.tensor.1d.global.shared::cta.im2col_no_offs.bulk_group [%rd0, {%r0}], [%r1];",
           "tcgen05.shift.cta_group::1.down [%r0];",
           "add.sat.u64 %rd0, %rd1, %rd2;",
           "cvt.rn.e2m1x2.f32 %h0, %f0, %f1;",
           "vadd2.u32.u32.u32 %r0.b1, %r1, %r2, %r3;",
           "txq.array_size.b32 %r0, [%rd0];",
       }) {
    const std::string name(line.substr(0, line.find_first_of(" ;")));
    EXPECT_THAT([&] { rig.words(kernel_with(line)); }, ThrowsMessage<Error>(HasSubstr(name)));
  }
}

TEST_F(Instructions, BadAddressesFault) {
  EXPECT_EQ(fault_of("atom.global.add.u32 %r0, [%in], 1;", 64), FaultKind::illegal_address);
  EXPECT_EQ(fault_of("atom.global.add.u32 %r0, [%out+2], 1;"), FaultKind::misaligned_address);
  EXPECT_EQ(fault_of("red.shared.add.u64 [tile+4], 1;"), FaultKind::misaligned_address);
  EXPECT_EQ(fault_of("red.shared.add.u32 [tile+0x4000000], 1;"), FaultKind::illegal_address);
  EXPECT_EQ(fault_of(".local .u32 own; cvta.local.u64 %rd0, own; red.add.u32 [%rd0], 1;"),
            FaultKind::invalid_address_space);
  EXPECT_EQ(fault_of("cp.async.cg.shared.global [tile], [%out+8], 16;"), FaultKind::misaligned_address);
  EXPECT_EQ(fault_of("cp.async.cg.shared.global [tile], [%in], 16;", 64), FaultKind::illegal_address);
  EXPECT_EQ(fault_of("cp.async.cg.shared.global [tile], [%in], 16, 0;", 64), std::nullopt);
  EXPECT_EQ(fault_of("cp.async.bulk.global.shared::cta.bulk_group [%out], [tile], 0x7ffffff0;"),
            FaultKind::illegal_address);
  EXPECT_EQ(fault_of("mbarrier.init.b64 [%out], 1;"), FaultKind::invalid_address_space);
  EXPECT_EQ(fault_of("wmma.load.a.sync.aligned.row.m8n8k4.f64 {%fd0}, [%out], 0xfffffff0;"),
            FaultKind::illegal_address);
  EXPECT_EQ(fault_of("multimem.ld_reduce.relaxed.sys.global.add.acc::f32.v2.bf16x2 {%r0, %r1}, [%out];"),
            FaultKind::illegal_address);
  EXPECT_EQ(fault_of("trap;"), FaultKind::trap);
}

TEST_F(Instructions, GlobalAtomicsGiveEachThreadItsOwnTurn) {
  for (const std::string_view take : {"atom.add.u32 %r0, [%in], 1;", "atom.inc.u32 %r0, [%in], -1;",
                                      "atom.add.f32 %f0, [%in], 1.0; cvt.rzi.u32.f32 %r0, %f0;"}) {
    const std::string text = kernel_with(fmt::format("{} st.u32 [%mine], %r0;", take));
    std::vector<uint32_t> tickets = rig.words(text, {{512}, {96}}, rig.allocate<uint32_t>(1).address),
                          expected(512 * 96);
    std::ranges::sort(tickets);
    std::iota(expected.begin(), expected.end(), 0);
    EXPECT_EQ(tickets, expected) << take;
  }
}

TEST_F(Instructions, BlocksOfAClusterSignalEachOther) {
  using Words = std::vector<uint32_t>;
  EXPECT_EQ(in_cluster(8, "st.async.shared::cluster.mbarrier::complete_tx::bytes.v2.u32 [%r11], {%i, %i}, [%r10];"),
            (Words{3, 0, 1, 2}));
  EXPECT_EQ(
      in_cluster(4,
                 "red.async.relaxed.cluster.shared::cluster.mbarrier::complete_tx::bytes.add.u32 [%r11], %i, [%r10];"),
      (Words{103, 100, 101, 102}));
  EXPECT_EQ(in_cluster(16, R"(st.shared.u32 [%r1+16], %i;
                              cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [%r11], [%r1+16], 16, [%r10];)"),
            (Words{3, 0, 1, 2}));
  EXPECT_EQ(in_cluster(1, R"(getctarank.shared::cluster.u32 %r4, %r11; red.shared::cluster.add.u32 [%r11], %r4;
                             mbarrier.complete_tx.shared::cluster.b64 [%r10], 1;)"),
            (Words{100, 101, 102, 103}));
}

TEST_F(Instructions, AMulticastReachesTheBlocksInItsMask) {
  const auto source = rig.upload(std::vector<uint32_t>{7, 0, 0, 0, 9, 0, 0, 0});
  const auto received = in_cluster(16, R"(
    setp.eq.u32 %p1, %i, 2;
    @%p1 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%r1], [%in], 16, [%r0], 5;
    @%p1 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%r1], [%in+16], 16, [%r0], 10;)",
                                   source.address);
  EXPECT_EQ(received, (std::vector<uint32_t>{7, 9, 7, 9}));
}

TEST_F(Instructions, TheLongerGradientChoosesTheLevel) {
  const auto levels = rig.words(kernel_with(R"(
    shl.b32 %r0, 1, %t; cvt.rn.f32.u32 %f0, %r0; mul.f32 %f0, %f0, 0.0625;
    tex.grad.2d.v4.u32.f32 {%r1, %r2, %r3, %r4}, [%in, {0.5, 0.5}], {0.01, 0.0}, {0.0, %f0};
    txq.height.b32 %r5, [%in];
    mad.lo.u32 %r1, %r5, 10, %r1; st.u32 [%mine], %r1;)"),
                                {.block = {6}}, handle_of(mipmap()));
  EXPECT_EQ(levels, (std::vector<uint32_t>{80, 80, 81, 82, 83, 83}));
}

// Without vectors the lanes go one by one, which is the way that the card's answers hold to account.
TEST_F(Instructions, AWarpFetchesTogetherWhatItsLanesWouldAlone) {
  using enum isa::TexelFormat::Kind;
  constexpr std::array<isa::TexelFormat, 12> formats{{{floating, 4, 1},
                                                      {floating, 4, 1},
                                                      {unsigned_normalized, 1, 4},
                                                      {floating, 4, 4},
                                                      {floating, 2, 1},
                                                      {floating, 2, 4},
                                                      {unsigned_integer, 1, 4},
                                                      {signed_integer, 2, 1},
                                                      {signed_normalized, 1, 2},
                                                      {signed_normalized, 2, 4},
                                                      {unsigned_normalized, 1, 1},
                                                      {unsigned_normalized, 2, 2}}};
  constexpr std::array<std::pair<const char*, const char*>, 5> geometries{{{"1d", "{X1}"},
                                                                           {"2d", "{X1, X2}"},
                                                                           {"3d", "{X1, X2, X3, X3}"},
                                                                           {"a1d", "{%r3, X1}"},
                                                                           {"a2d", "{%r3, X1, X2, X2}"}}};
  std::mt19937 random(3);
  const auto mode = [&] { return isa::AddressMode(random() % 4); };
  for (int round = 0; round < 600; ++round) {
    // Any bits, numbers of like size, zeros of both signs, and tiny numbers.
    const auto [kept, set] = std::array<std::pair<uint32_t, uint32_t>, 5>{
        {{~0U, 0}, {0x87ff87ff, 0x38003800}, {0x80ff80ff, 0x3f003000}, {0x80008000, 0}, {0x9fff87ff, 0}}}[random() % 5];
    std::vector<uint32_t> texels(size_t{3} * 7 * 64);
    for (uint32_t& texel : texels)
      texel = random() % 8 == 0 ? uint32_t(random()) & 0x80008000 : (uint32_t(random()) & kept) | set;
    const isa::TexelFormat format = formats[random() % formats.size()];
    isa::Image image{.format = format,
                     .sampler = {.address_modes = {mode(), mode(), mode()},
                                 .normalized_coordinates = random() % 2 == 0,
                                 .filters_texels = format.reads_as_float() && random() % 4 != 0,
                                 .border = {1, 2, 3, 4}}};
    image.levels[0] = {rig.upload(texels).address, 256, {format.size() > 4 ? 13U : 40U, 7, 3}};
    const bool by_index = round % 7 == 0;
    const auto [geometry, place] = geometries[random() % geometries.size()];
    // In some rounds a warp has neighbouring texels of one row.
    const bool by_rows = round % 3 == 0;
    std::string body = by_rows ? "shr.u32 %r0, %t, 5;" : "mov.u32 %r0, %t;", coordinates = place;
    for (unsigned axis = 0; axis < 3; ++axis) {
      const double step = std::array{1.0, 0.5, 1.0 / 512, 0.0037}[random() % 4], size = image.levels[0].size[axis];
      body += fmt::format(R"(
        mad.lo.u32 %r0, %r0, 1664525, {0}; shr.u32 %r{1}, %r0, 9; rem.u32 %r{1}, %r{1}, {2}; sub.s32 %r{1}, %r{1}, {3};
        cvt.rn.f32.s32 %f{1}, %r{1}; mul.rn.f32 %f{1}, %f{1}, {4:.9f};)",
                          random(), axis + 1, by_index ? 16 : int(2 * size / step), by_index ? 2 : int(size / 2 / step),
                          image.sampler.normalized_coordinates ? step / size : step);
      if (by_rows && axis == 0) {
        body += fmt::format("cvt.rn.f32.u32 %f4, %laneid; fma.rn.f32 %f1, %f4, {:.9f}, %f1; add.u32 %r1, %r1, %laneid;",
                            image.sampler.normalized_coordinates ? 1 / size : 1.0);
      }
    }
    for (size_t at = 0; (at = coordinates.find('X')) != std::string::npos;)
      coordinates.replace(at, 1, by_index ? "%r" : "%f");
    body += fmt::format(R"(
        setp.eq.u32 %p1, %t, 77; @%p1 mov.b32 %f1, {}; and.b32 %r3, %r3, 3;
        mov.u32 %r4, 1; mov.u32 %r5, 1; mov.u32 %r6, 1; mov.u32 %r7, 1; setp.ne.u32 %p0, %r1, 3;
        @%p0 tex.{}.v4.u32.{} {{%r4, %r5, %r6, %r7}}, [%in, {}];
        mad.lo.u32 %r4, %r5, 2, %r4; mad.lo.u32 %r4, %r6, 5, %r4; shr.u32 %r5, %r5, 31; mad.lo.u32 %r4, %r7, 7, %r4;
        add.u32 %r4, %r4, %r5; st.u32 [%mine], %r4;)",
                        random(), geometry, by_index ? "s32" : "f32", coordinates);
    const auto fetch = [&, handle = handle_of(image)](unsigned vector_lanes) {
      isa::limit_vector_lanes(vector_lanes);
      return rig.words(kernel_with(body), {.block = {300}}, handle);
    };
    const std::vector<uint32_t> alone = fetch(0), by_eight = fetch(8), by_sixteen = fetch(16);
    ASSERT_EQ(by_eight, alone) << "round " << round;
    ASSERT_EQ(by_sixteen, alone) << "round " << round;
  }
}

TEST_F(Instructions, ABadTextureObjectFaults) {
  constexpr const char* fetch = "tex.2d.v4.u32.f32 {%r1, %r2, %r3, %r4}, [%in, {0.5, 0.5}];";
  EXPECT_EQ(fault_of(fetch, 0), FaultKind::illegal_address);
  EXPECT_EQ(fault_of(fetch, rig.allocate<uint32_t>(1024).address), FaultKind::illegal_address);
  isa::Image image = mipmap();
  EXPECT_EQ(fault_of(fetch, handle_of(image)), std::nullopt);
  image.levels[0].address = reinterpret_cast<uintptr_t>(&image);
  EXPECT_EQ(fault_of(fetch, handle_of(image)), FaultKind::illegal_address);
}

}  // namespace
}  // namespace drywarp::testing
