// The front end: declarations, linking, errors with their places, and the order of blocks.
#include "ptx/syntax/parser.h"

#include <gmock/gmock.h>

#include <random>

#include "isa/analysis/wait_loops.h"
#include "ptx/analysis/block_order.h"
#include "ptx/ir/control_flow.h"
#include "ptx/ir/printer.h"
#include "ptx/ir/verifier.h"
#include "support/error.h"

namespace drywarp::ptx {
namespace {

using ::testing::ElementsAre;

const std::string header = ".version 9.0\n.target sm_90a, debug\n.address_size 64\n";

Module parse(const std::string& text) { return parse_module({{"a.ptx", header + text}}); }

// Parses every body too.
std::string error_in(const std::string& text) {
  try {
    const Module module = parse_module({{"a.ptx", text}});
    for (const Function& function : module.functions) {
      if (function.is_defined()) build_control_flow(parse_body(module, function), function.is_kernel);
    }
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

const std::string sample = header + R"(
.extern .func (.param .b32 r) vprintf(.param .b64 a, .param .b64 b);
.global .align 4 .b8 g[8] = {1, 0, 0, 0, 0xff};
.global .u8 packed[3] = {7, 0xFF(generic(g)+4), 0xFF00(generic(g)+4)};
.const .f32 c[] = {1.5, -0f3F800000};
.visible .entry k(.param .u32 n, .param .align 16 .b8 s[20], .param .u64 .ptr .global .align 1 p) .maxntid 64, 2 {
  .reg .pred %p<2>;  .reg .b32 %r<90000>;  /* a } in a comment */
  .loc 1 5 1
  .loc 2 9 3, function_name $L__info_string0, inlined_at 1 5 1
L: ld.shared::cta.v2.u32 {%r1, _}, [%r2+-8];
  { L: @!%p1 bra L; }
  setp.lt.and.s32 %p0|%p1, %r1, 010, !%p1;
  @%p0 bra L;
}
.file 1 "dir\\caf\303\251 {.cu", 0, 0
.section .debug_str { $L__info_string0: .b8 95,90,0 }
)";

TEST(Parser, NeedsAnAddressSizeOnlyInVersionsThatHaveOne) {
  const std::string rest = "\n.target sm_10, map_f64_to_f32\n.entry k { exit; }";
  EXPECT_EQ(error_in(".version 1.4" + rest), "");
  EXPECT_THAT(error_in(".version 2.3" + rest), ::testing::HasSubstr("only `.address_size 64`"));
}

TEST(Parser, ReadsDeclarations) {
  const Module module = parse_module({{"a.ptx", sample}});
  EXPECT_EQ(module.units[0].version, 90U);
  EXPECT_EQ(module.units[0].target, 90U);
  EXPECT_EQ(module.units[0].files.at(1), "dir\\café {.cu");
  EXPECT_EQ(module.variables[0].initial.size(), 5U);
  EXPECT_EQ(module.variables[1].relocations[1].shift, 8);
  EXPECT_EQ(module.variables[1].relocations[1].target.offset, 4);
  EXPECT_EQ(module.variables[2].size, 8U);
  EXPECT_EQ(module.variables[2].initial[7], std::byte{0xbf});
  const Function& kernel = module.functions[1];
  EXPECT_EQ(kernel.parameters[1].frame_offset, 16U);
  EXPECT_EQ(kernel.parameters[2].frame_offset, 40U);
  EXPECT_THAT(kernel.bounds.max_threads.value(), ElementsAre(64, 2, 1));
}

TEST(Parser, ReadsInstructions) {
  const Module module = parse_module({{"a.ptx", sample}});
  const Body body = parse_body(module, module.functions[1]);
  EXPECT_EQ(body.registers.size(), 5U);
  const Instruction& load = body.instructions[0];
  EXPECT_EQ(load.space(), Space::shared);
  EXPECT_EQ(load.results[1].kind, Operand::Kind::sink);
  EXPECT_EQ(load.sources[0].offset, -8);
  EXPECT_EQ(body.locations[load.location].line, 9U);
  EXPECT_EQ(body.locations[body.locations[load.location].inlined_at].line, 5U);
  EXPECT_EQ(body.labels[body.instructions[1].targets[0]], 1U);
  EXPECT_EQ(body.instructions[2].opcode, Opcode::not_);
  EXPECT_EQ(body.instructions[3].sources[1].value, 8);
  EXPECT_EQ(body.labels[body.instructions[4].targets[0]], 0U);
}

TEST(Parser, NestedListsFillRows) {
  const Module module =
      parse(".global .u8 a[][3] = {{1}, {2 * 3 + 1, -1 & 15, (1 << 6) / 2}}; .const .v2 .u8 v[2] = {{4}, {5, 6}};");
  const auto bytes = [](auto... values) { return std::vector{std::byte(values)...}; };
  EXPECT_EQ(module.variables[0].initial, bytes(1, 0, 0, 7, 15, 32));
  EXPECT_EQ(module.variables[0].size, 6U);
  EXPECT_EQ(module.variables[1].initial, bytes(4, 0, 5, 6));
}

TEST(Parser, ErrorsCarryTheirPlace) {
  const auto in_kernel = [](const std::string& line) {
    return error_in(header + ".entry k() {\n.reg .b32 %r<2>;\n" + line + "\n}");
  };
  EXPECT_EQ(error_in("hello"), "a.ptx:1:1: expected `.version`, found `hello`");
  EXPECT_EQ(error_in(header + ".entry k() {"), "a.ptx:4:12: this `{` is never closed");
  EXPECT_EQ(error_in(header + ".global .u8 a[1] = {1, 2};"), "a.ptx:4:13: `a` has more initial values than elements");
  EXPECT_EQ(in_kernel("  mov.u32 %r2, 1;"), "a.ptx:6:11: `%r2` is not declared, or is not supported");
  EXPECT_EQ(error_in(header + ".global .u8 a[2][1] = {{1, 2}};"),
            "a.ptx:4:24: this list has more values than its row has elements");
  EXPECT_EQ(error_in(header + ".global .u8 a[2] = {{1}};"), "a.ptx:4:21: this list is nested too deeply");
  EXPECT_EQ(in_kernel("mov.u32 %r0, 1/0;"), "a.ptx:6:15: division by zero");
  EXPECT_EQ(in_kernel(".reg .v2 .b32 v; mov.u32 %r0, v.z;"), "a.ptx:6:31: `v.z` is not declared, or is not supported");
  EXPECT_EQ(in_kernel("bra AWAY;"), "a.ptx:6:5: the label `AWAY` is not defined");
  EXPECT_EQ(in_kernel("@%r0 ret;"), "a.ptx:6:2: `%r0` is not a predicate register");
  EXPECT_EQ(in_kernel("mov.u32 %r0, 0x;"), "a.ptx:6:14: `0x` is not a number");
  EXPECT_EQ(in_kernel("mov.u32 %r0, 1"), "a.ptx:7:1: expected `;`, found `}`");
}

TEST(Parser, DamagedTextGivesAnErrorWithAPlaceOrNone) {
  std::mt19937 random(1);
  for (int round = 0; round < 3000; ++round) {
    std::string text = sample;
    const size_t at = random() % text.size();
    text.replace(at, random() % 4, text.substr(random() % text.size(), random() % 8));
    EXPECT_THAT(error_in(round % 10 == 0 ? text.substr(0, at) : text),
                ::testing::AnyOf("", ::testing::ContainsRegex("^a.ptx:[0-9]+:[0-9]+: ")));
  }
}

TEST(Parser, AnUnknownDirectiveSpoilsOnlyItsFunction) {
  const Module module = parse(".entry a() .future 1, 2 .maxntid 3 { ret; } .entry b() { ret; }");
  EXPECT_THAT([&] { parse_body(module, module.functions[0]); },
              ::testing::ThrowsMessage<Error>(::testing::StrEq("a.ptx:4:12: `.future` is not supported")));
  EXPECT_EQ(parse_body(module, module.functions[1]).instructions.size(), 1U);
}

bool is_wait_loop(const std::string& loop) {
  const Module module =
      parse(".entry k() { .reg .pred %p<3>; .reg .b32 %r<4>; .reg .b64 %a; AGAIN: " + loop + " OUT: ret; }");
  const Code code = build_control_flow(parse_body(module, module.functions[0]), true);
  return std::ranges::count(isa::find_wait_loops(code), isa::WaitPart::latch) == 1;
}

TEST(WaitLoops, EndOnlyWhenMemoryChangesAndChangeNoneThemselves) {
  const std::string test = "ld.volatile.u32 %r0, [%a]; setp.ne.u32 %p0, %r0, %r1; @%p0 bra OUT;";
  const std::string early = "mov.u32 %r2, %clock; setp.lt.u32 %p1, %r2, 99; @%p1 bra AGAIN;";
  EXPECT_TRUE(is_wait_loop("bra AGAIN;"));
  EXPECT_TRUE(is_wait_loop(test + "bra AGAIN;"));
  EXPECT_TRUE(is_wait_loop(test + early + "nanosleep.u32 %r2; bra AGAIN;"));
  EXPECT_TRUE(is_wait_loop("atom.cas.b32 %r0, [%a], 0, 1; setp.ne.u32 %p0, %r0, 0; @%p0 bra AGAIN;"));

  EXPECT_FALSE(is_wait_loop(early));
  EXPECT_FALSE(is_wait_loop(early + test + "bra AGAIN;"));
  EXPECT_FALSE(is_wait_loop("add.u32 %r1, %r1, 1;" + test + "bra AGAIN;"));
  EXPECT_FALSE(is_wait_loop("add.u64 %a, %a, 4;" + test + "bra AGAIN;"));
  EXPECT_FALSE(is_wait_loop(test + "st.u32 [%a], 1; bra AGAIN;"));
  EXPECT_FALSE(is_wait_loop(test + "atom.add.u32 %r3, [%a], 1; bra AGAIN;"));
  EXPECT_FALSE(is_wait_loop(test + "bar.sync 0; bra AGAIN;"));
}

TEST(Verifier, NamesThePassAndPrintsTheCode) {
  const Module module = parse(".entry k() { .reg .pred %p; .reg .b32 %r; L: ld.global.u32 %r, [8]; @!%p bra L; }");
  const Code sound = build_control_flow(parse_body(module, module.functions[0]), true);
  verify(sound, "nothing");
  const std::pair<void (*)(Code&), const char*> damages[] = {
      {[](Code& code) { code.body.instructions[1].results[0].index = 9; }, "no such register"},
      {[](Code& code) { code.body.instructions[1].opcode = Opcode::exit; }, "its only control instruction"},
      {[](Code& code) { code.body.instructions[2].guard.predicate = 1; }, "a guard is no predicate"},
      {[](Code& code) { code.body.instructions[2].targets = {1}; }, "does not go forward"},
      {[](Code& code) { code.blocks[1].is_header = false; }, "not nested"},
      {[](Code& code) { --code.blocks[1].first; }, "does not follow"}};
  for (const auto& [damage, message] : damages) {
    Code code = sound;
    damage(code);
    EXPECT_THAT(
        [&] { verify(code, "damage"); },
        ::testing::ThrowsMessage<std::logic_error>(::testing::AllOf(
            ::testing::StartsWith("after damage"), ::testing::HasSubstr(message), ::testing::HasSubstr("B2: latch"))));
  }
  EXPECT_EQ(print(sound.body.instructions[1]), "%1 = ld.global.u32 [8]");
}

TEST(Linker, JoinsVisibleNamesAndKeepsInternalOnesApart) {
  const Module module = parse_module(
      {{"a.ptx", header + ".extern .func f(); .weak .func w() {} .global .u32 own; .extern .global .u32 v;"},
       {"b.ptx",
        header + ".visible .func f() {} .visible .func w() {} .global .u32 own; .visible .global .u32 v = 3;"}});
  const auto index = [&](size_t unit, const char* name) { return module.units[unit].symbols.at(name).index; };
  EXPECT_EQ(module.functions[index(0, "f")].unit, 1U);
  EXPECT_EQ(module.functions[index(0, "w")].unit, 1U);
  EXPECT_EQ(module.variables[index(0, "v")].initial[0], std::byte{3});
  EXPECT_NE(index(0, "own"), index(1, "own"));
  EXPECT_THROW(parse(".visible .func f() {} .visible .func f() {}"), Error);
}

TEST(BlockOrder, OnlyEdgesToTheHeadOfAnOpenLoopGoBack) {
  std::mt19937 random(2);
  for (int round = 0; round < 500; ++round) {
    std::vector<std::vector<uint32_t>> successors(2 + random() % 20);
    for (auto& targets : successors)
      targets = {uint32_t(1 + random() % (successors.size() - 1)), uint32_t(1 + random() % (successors.size() - 1))};
    const std::vector<OrderedNode> order = order_blocks(successors);
    const auto place = [&](uint32_t node, bool end) {
      return size_t(
          std::ranges::find_if(order, [&](OrderedNode at) { return at.node == node && at.closes_loop == end; }) -
          order.begin());
    };
    for (size_t at = 0; at < order.size(); ++at) {
      for (const uint32_t target : order[at].closes_loop ? std::vector<uint32_t>{} : successors[order[at].node]) {
        ASSERT_LT(place(target, false), order.size());
        if (place(target, false) > at) continue;
        ASSERT_THAT(place(target, true), ::testing::AllOf(::testing::Gt(at), ::testing::Lt(order.size())));
      }
    }
  }
}

}  // namespace
}  // namespace drywarp::ptx
