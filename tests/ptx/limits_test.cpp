// PTX that asks for too much is refused within a cap on memory, and PTX that is merely large is read.
#include "../limits.h"

#include "ptx/analysis/liveness.h"
#include "ptx/passes/inliner.h"
#include "ptx/syntax/parser.h"

namespace drywarp::ptx {
namespace {

Module module_of(std::string text) {
  std::vector<Source> sources;
  sources.push_back({"a.ptx", std::move(text.insert(0, ".version 9.0\n.target sm_90\n.address_size 64\n"))});
  return parse_module(std::move(sources));
}

// As far as a launch takes the last function before it decodes the instructions.
void analyse(const std::string& text) {
  const Module module = module_of(text);
  const Liveness liveness(
      build_control_flow(Inliner(module).body_of(module.functions.at(module.functions.size() - 1)), true));
}

std::string in_kernel(const std::string& body) {
  return ".entry k() { .reg .pred %p; .reg .b32 %r<4294967295>; " + body + " }";
}

TEST(Limits, RefuseWhatAsksForTooMuch) {
  const MemoryCap cap(1024);
  const std::pair<std::string, const char*> inputs[] = {
      {in_kernel(repeated("{", 100'000) + repeated("}", 100'000)), "nested more than 256 deep"},
      {in_kernel("mov.u32 %r0, " + repeated("(", 100'000)), "nested too deeply"},
      {in_kernel(".reg .b32 %q<4294967296>;"), "a number of registers of at most"},
      {in_kernel(".local .b8 a[16777217];"), "does not fit in a frame"},
      {in_kernel("ld.u8 %r0, [%r1+9223372036854775807];"), "an offset must be"},
      {in_kernel(repeated("L#: mov.u32 %r0, 1;", 20'000) + repeated("@%p bra L#;", 20'000)), "nested thousands deep"},
      {in_kernel(repeated("@%p bra L#; add.u32 %r0, %r0, %r#; L#:", 10'000)), "live registers"},
      {in_kernel("T: .branchtargets L" + repeated(",L", 5000) + "; L:" + repeated("brx.idx %r0, T;", 5000)),
       "2^24 targets"},
      {".func (" + repeated(".reg .b32 r#,", 1000) + ".reg .b32 r) f() {" + repeated("ret;", 1000) + "}", "2^18 times"},
      {".global .u8 a" + repeated("[1]", 65) + ";", "at most 64 axes"},
      {".global .u64 a[1048576][1048576];", "an array bound of at most"},
      {repeated(".global .u8 a#[2][33554432] = {{1}};", 1000), "more than 256 MiB"},
      {".func f(" + repeated(".param .b8 p#,", 10'000) + ".param .b8 p) {}" +
           repeated(".func g#; .alias g#, f;", 10'000),
       "more than 256 MiB"},
  };
  for (const auto& input : inputs) EXPECT_THAT([&] { analyse(input.first); }, refuses_with(input.second));
}

TEST(Limits, EmptyFunctionsCannotMultiplyByInlining) {
  const MemoryCap cap(1024);
  std::string text = ".func f0() {}";
  for (int level = 1; level <= 30; ++level) {
    text += ".func f" + std::to_string(level) + "() {" + repeated("call f" + std::to_string(level - 1) + ";", 10) + "}";
  }
  const Module module = module_of(text);
  EXPECT_LT(Inliner(module).body_of(module.functions.back()).labels.size(), size_t{1} << 22);
}

TEST(Limits, AMessageQuotesLittleAndNothingThatATerminalObeys) {
  EXPECT_THAT([] { module_of("\"\x1b[2J" + repeated("x", 100'000) + "\""); },
              testing::ThrowsMessage<Error>(
                  testing::AllOf(testing::Not(testing::HasSubstr("\x1b")),
                                 testing::Truly([](std::string_view text) { return text.size() < 2000; }))));
}

TEST(Limits, AVersionIsANumber) {
  EXPECT_THAT([] { parse_module({{"a.ptx", ".version 0d7FF8000000000000"}}); }, refuses_with("malformed version"));
}

// Any step that was quadratic in one of these counts would outlast the test's time limit.
TEST(Limits, AModuleOfAHundredMegabytesIsRead) {
  const MemoryCap cap(2048);
  constexpr size_t count = 300'000;
  const std::string step = "  add.s32 %r1, %r2, 12345; // " + repeated("-", 40) + "\n";
  std::string text = ".global .u8 table[] = {" + repeated("255, ", 10 * count) + "1};\n";
  text += repeated(".weak .global .u64 v# = table;\n", count) + repeated(".visible .global .u64 v# = v#;\n", count);
  text += repeated(".entry k#(.param .u64 p) { .reg .b32 %r<3>;\n" + step + "ret; }\n", count);
  text += in_kernel(repeated("L#: @%p bra L#;" + step, count));
  ASSERT_GT(text.size(), 100'000'000U);

  const Module module = module_of(std::move(text));
  EXPECT_EQ(module.variables[0].size, 10 * count + 1);
  EXPECT_EQ(module.variables[count].relocations.at(0).target.index, count);
  size_t instructions = 0;
  for (const Function& function : module.functions) instructions += parse_body(module, function).instructions.size();
  EXPECT_EQ(instructions, 4 * count);
}

}  // namespace
}  // namespace drywarp::ptx
