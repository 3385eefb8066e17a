// Whatever liberties a run takes, and whichever tool watches it, a kernel without races gives the plain interpreter's
// results.
#include <gmock/gmock.h>

#include <cstdlib>
#include <sstream>

#include "grid_kernel.h"
#include "jit/plan/access_groups.h"
#include "jit/plan/scalar_loops.h"
#include "jit/plan/unmasked_clones.h"
#include "machine/execution/grid.h"
#include "random_kernel.h"
#include "support/process.h"

namespace drywarp::testing {
namespace {

constexpr uint64_t grid_kernel_count = 24;
constexpr unsigned host_threads = 2;

std::vector<uint32_t> output_of(Rig&& rig, const GridKernel& kernel) {
  const auto out = rig.allocate<uint32_t>(kernel.out_words);
  const auto in = rig.allocate<uint32_t>(GridKernel::in_words);
  for (uint32_t i = 0; i < in.data.size(); ++i) in.data[i] = i * i;
  const Rig::Result failure = rig.run(kernel.ptx, kernel.shape, {out.address, in.address});
  EXPECT_FALSE(failure) << failure->message << '\n' << kernel.ptx;
  return out.values();
}

std::vector<uint32_t> plain_output_of(const GridKernel& kernel) {
  return output_of(Rig(Engine::interpreter, machine::Policy::plain()), kernel);
}

TEST(Liberties, ChangeNoResult) {
  for (uint64_t seed = 0; seed < grid_kernel_count * effort(); ++seed) {
    const GridKernel kernel = grid_kernel(seed);
    const std::vector<uint32_t> expected = plain_output_of(kernel);
    for (const Engine engine : {Engine::interpreter, Engine::baseline, Engine::jit, Engine::automatic}) {
      ASSERT_TRUE(output_of(Rig(engine, host_threads), kernel) == expected)
          << name_of(engine) << ", seed " << seed << '\n'
          << kernel.ptx;
    }
    if (seed % 3 != 1 && __builtin_cpu_supports("avx2") != 0) {
      setenv("DRYWARP_JIT_PROCESSOR", "x86-64-v3", 1);
      const std::vector<uint32_t> narrower = output_of(Rig(Engine::jit, host_threads), kernel);
      unsetenv("DRYWARP_JIT_PROCESSOR");
      ASSERT_TRUE(narrower == expected) << "with AVX2, seed " << seed;
    }
    ASSERT_TRUE(output_of(Rig(Engine::baseline, 1, seed), kernel) == expected) << "shuffled, seed " << seed;
  }
}

TEST(Liberties, AreAllTakenByTheRandomKernels) {
  const machine::ExternalFunctions externals;
  const machine::AddressSpace memory(1);
  machine::Tiering tiering({}, usual_policy(), nullptr, {});
  std::map<std::string, int> takers;
  for (uint64_t seed = 0; seed < grid_kernel_count; ++seed) {
    const auto [ptx, shape, out_words] = grid_kernel(seed);
    machine::Program program({{"test.ptx", ptx}}, externals, {.policy = usual_policy()});
    const machine::Grid grid(
        {.kernel = &program.prepare(*program.find_kernel("k")), .grid = shape.grid, .block = shape.block}, 1, memory,
        tiering, host_threads);
    const machine::Routine& routine = grid.kernel().entry();
    const jit::Plan plan(routine, grid.geometry());
    const auto count = [&](const char* liberty, size_t limit, auto holds) {
      bool is_taken = false;
      for (uint32_t i = 0; i < limit; ++i) is_taken = is_taken || holds(i);
      takers[liberty] += is_taken ? 1 : 0;
    };
    const std::vector<machine::Step>& steps = routine.steps();
    const size_t blocks = routine.code().blocks.size();
    takers["regrouping"] += grid.grouping().block != shape.block ? 1 : 0;
    takers["transposition"] += grid.kernel().regrouping().is_transposed() ? 1 : 0;
    takers["block batches"] += grid.has_batches() ? 1 : 0;
    count("pauses", steps.size(), [&](uint32_t at) { return steps[at].rounds_in_turn != 0; });
    count("deferred atomics", steps.size(), [&](uint32_t at) {
      const isa::Operation& operation = steps[at].operation;
      return operation.definition != nullptr && operation.run != nullptr &&
             operation.run == operation.definition->deferred;
    });
    count("accesses after deferred atomics", steps.size(), [&](uint32_t at) { return steps[at].tests_for_deferred; });
    count("sweeps", blocks, [&](uint32_t block) { return plan.exit_at_barrier(block).has_value(); });
    count("unmasked clones", blocks, [&](uint32_t block) { return has_unmasked_clone(plan, block); });
    count("scalar loops", blocks, [&](uint32_t block) { return find_scalar_loop(plan, block).has_value(); });
    count("likely spaces", routine.code().body.registers.size(),
          [&](uint32_t reg) { return plan.likely_space(reg) == ptx::Space::local; });
  }
  EXPECT_THAT(takers, ::testing::Each(::testing::Pair(::testing::_, ::testing::Ge(2))));
}

TEST(Liberties, OfTheCodeAloneAreTakenByTheKernelsThatRace) {
  const machine::ExternalFunctions externals;
  int scalar_loops = 0, direct_calls = 0, loads_past_stores = 0;
  for (uint64_t seed = 0; seed < 22; ++seed) {
    machine::Program program({{"test.ptx", random_kernel(seed, 25)}}, externals, {.policy = usual_policy()});
    const machine::Routine& routine = program.prepare(*program.find_kernel("k")).entry();
    const jit::Plan plan(routine, machine::Geometry::of({64}));
    for (uint32_t block = 0; block < routine.code().blocks.size(); ++block)
      scalar_loops += find_scalar_loop(plan, block) ? 1 : 0;
    for (const jit::PlannedSideExit& side_exit : plan.side_exits())
      direct_calls += plan.entry_after_call(side_exit) ? 1 : 0;
    for (uint32_t at = 0; at < routine.steps().size(); ++at) {
      if (routine.code().body.instructions[at].opcode != ptx::Opcode::ld) continue;
      loads_past_stores += find_stores_between(plan, std::ranges::min(find_access_group(plan, at)), at).empty() ? 0 : 1;
    }
  }
  EXPECT_THAT((std::array{scalar_loops, direct_calls, loads_past_stores}), ::testing::Each(::testing::Ge(8)));
}

ProcessResult run_under(std::vector<std::string> command, const GridKernel& kernel) {
  command.insert(command.begin(), DRYWARP);
  command.emplace_back(RUN_PTX);
  const auto [grid, block] = std::pair(kernel.shape.grid, kernel.shape.block);
  for (const uint32_t number : {grid.x, grid.y, block.x, block.y, kernel.out_words, GridKernel::in_words})
    command.push_back(std::to_string(number));
  return run_process(command, {.input = kernel.ptx});
}

// Optimized code counts by itself, and logs its requests.
TEST(Tools, ProfileCountsAlikeInBothEngines) {
  for (uint64_t seed = 0; seed < 12 * effort(); ++seed) {
    const GridKernel kernel = grid_kernel(seed);
    const auto counts_of = [&](const char* engine) {
      const ProcessResult result = run_under({"profile", "--csv", "--engine", engine}, kernel);
      EXPECT_EQ(result.status, 0) << result.errors;
      std::vector<std::string> counts;
      std::istringstream lines(result.output + result.errors);
      for (std::string line; std::getline(lines, line);) {
        // Each row has the process's id before its name.
        if (line.ends_with("\"counted\"")) counts.push_back(line.substr(line.find("run_ptx")));
      }
      return counts;
    };
    const std::vector<std::string> expected = counts_of("interpreter");
    ASSERT_GT(expected.size(), 10);
    ASSERT_EQ(counts_of("jit"), expected) << "seed " << seed << '\n' << kernel.ptx;
  }
}

// `check` must also find nothing.
TEST(Tools, ChangeNoResult) {
  for (uint64_t seed = 0; seed < 8 * effort(); ++seed) {
    const GridKernel kernel = grid_kernel(seed);
    const std::vector<uint32_t> expected = plain_output_of(kernel);
    for (const char* tool : {"check", "profile"}) {
      const ProcessResult result = run_under({tool, "--engine", seed % 4 < 2 ? "jit" : "interpreter"}, kernel);
      ASSERT_EQ(result.status, 0) << tool << ", seed " << seed << '\n' << result.errors << kernel.ptx;
      ASSERT_TRUE(result.output.starts_with(
          std::string_view(reinterpret_cast<const char*>(expected.data()), std::span(expected).size_bytes())))
          << tool << ", seed " << seed << '\n'
          << kernel.ptx;
    }
  }
}

}  // namespace
}  // namespace drywarp::testing
