#include "machine/program/tiering.h"

#include <fmt/core.h>
#include <pthread.h>

#include <system_error>
#include <thread>
#include <utility>

#include "support/error.h"
#include "support/report.h"

namespace drywarp::machine {
namespace {

// Making baseline code, in interpreted steps that take as long. The whole routine is analysed, and what has run is
// emitted.
constexpr uint64_t baseline_cost_per_routine = 3'000;
constexpr uint64_t baseline_cost_per_instruction = 30;
constexpr uint64_t baseline_cost_per_reached = 100;
// A launch waits for it, so it comes only when interpreting has cost this many times as much.
constexpr uint64_t patience_for_baseline = 3;

// Optimizing, in interpreted steps that take as long. Fitted to 60 kernels, and right within a factor of 2 for nine in
// ten of them.
constexpr double cost_of_loading = 200'000;
constexpr double cost_per_routine = 200'000;
constexpr double cost_per_instruction = 15'000;
constexpr double cost_per_loop = 350'000;

// Where nothing tells what will follow, optimizing begins when running has cost this share of that. A program that ends
// just then is still well ahead of the interpreter if it has baseline code, so that can afford to be early.
constexpr double share_in_interpreter = 1;
constexpr double share_in_baseline = 0.45;
// A core that has nothing else to do may start at this share.
constexpr double share_for_spare_core = 0.2;
// Before this share, too little has run to tell what the launch will cost, or which blocks it needs.
constexpr double share_for_outlook = 0.03;

// Known work is worth compiling for from this share on, since more may follow.
constexpr double share_for_known_work = 0.85;
// With two threads or fewer, compiling halves the speed. It waits while more than this share of known work is left.
constexpr double share_to_drain = 0.25;

// A way out to the interpreter costs as much to compile as this many instructions.
constexpr uint32_t least_gap = 24;

// Those that have run, unless the rest are too few to be worth the risk that they run later.
bool leaves_out_blocks(const Routine& routine) {
  constexpr size_t least_saving = 32;
  const size_t saving = routine.steps().size() - routine.reached_size();
  return saving > std::max(least_saving, routine.steps().size() / 5);
}

double cost_of_compiling(const Routine& routine, bool in_part) {
  const auto loops = std::ranges::count_if(routine.code().blocks, [&](const ptx::BasicBlock& block) {
    return block.is_latch && (!in_part || routine.has_reached(block.end - 1));
  });
  return cost_per_routine + cost_per_loop * double(loops) +
         cost_per_instruction * double(in_part ? routine.reached_size() : routine.steps().size());
}

BlockChoice choose_blocks(const Routine& routine) {
  const std::vector<ptx::BasicBlock>& blocks = routine.code().blocks;
  BlockChoice chosen(blocks.size(), true);
  for (size_t first = 1, end = 1; first < blocks.size(); first = ++end) {
    while (end < blocks.size() && !routine.has_reached(blocks[end].end - 1)) ++end;
    if (end > first && blocks[end - 1].end - blocks[first].first >= least_gap)
      std::fill(chosen.begin() + ptrdiff_t(first), chosen.begin() + ptrdiff_t(end), false);
  }
  return chosen;
}

void add_version(Tier& tier, Stage stage, std::unique_ptr<CompiledRoutine> code) {
  tier.stage = stage;
  tier.code.store(tier.versions.emplace_back(std::move(code)).get(), std::memory_order_release);
}

void publish(Tier& tier, std::unique_ptr<CompiledRoutine> code) {
  tier.settled = code == nullptr || code->is_whole;
  tier.steps = tier.steps_before_launch = 0;
  if (code) add_version(tier, Stage::optimized, std::move(code));
}

}  // namespace

Tiering::Tiering(const Settings& settings, const Policy& policy, std::unique_ptr<Compiler> compiler,
                 std::function<void()> cores_changed)
    : engine_(settings.engine),
      threads_(settings.threads),
      must_repeat_(policy.repeats),
      compiler_(std::move(compiler)),
      cores_changed_(std::move(cores_changed)) {}

Tiering::~Tiering() {
  std::unique_lock lock(mutex_);
  compiled_.wait(lock, [this] { return compiling_threads_ == 0; });
}

const CompiledRoutine* Tiering::compile_now(Routine& routine, Geometry geometry) {
  if (!compiler_) throw Error("this machine has no compiler; use --engine interpreter");
  Tier& tier = routine.tier(geometry);
  const std::scoped_lock lock(tier.mutex);
  if (tier.versions.empty()) {
    auto cached = compiler_->find_cached(routine, geometry, Compiler::Extent::whole);
    publish(tier, cached ? std::move(cached) : compiler_->compile(routine, geometry, {}));
  }
  return tier.versions.back().get();
}

void Tiering::sample(Routine& routine, Geometry geometry, Stage spender, const Outlook& outlook) {
  if (engine_ != Settings::Engine::automatic || !compiler_) return;
  Tier& tier = routine.tier(geometry);
  // While one thread compiles, the others go on interpreting.
  const std::unique_lock lock(tier.mutex, std::try_to_lock);
  if (!lock) return;
  if (!tier.was_begun_before) {
    tier.was_begun_before = compiler_->was_begun(routine, geometry);
    for (const auto extent : {Compiler::Extent::whole, Compiler::Extent::part}) {
      if (auto cached = compiler_->find_cached(routine, geometry, extent)) return publish(tier, std::move(cached));
    }
  }
  if (spender == Stage::interpreter && tier.stage != Stage::optimized) consider_baseline(routine, geometry);
  // Warps that are still in baseline code say nothing of what optimized code lacks.
  if (!tier.settled && (spender == Stage::interpreter || tier.stage != Stage::optimized))
    consider_optimizing(routine, geometry, outlook);
}

void Tiering::consider_baseline(Routine& routine, Geometry geometry) {
  Tier& tier = routine.tier(geometry);
  const uint32_t reached = routine.reached_size();
  tier.interpreted += sample_period;
  const uint64_t cost = baseline_cost_per_routine + baseline_cost_per_instruction * routine.steps().size() +
                        baseline_cost_per_reached * reached;
  if (reached <= tier.baseline_size || tier.interpreted < patience_for_baseline * cost) return;
  tier.interpreted = 0;
  tier.baseline_size = UINT32_MAX;
  try {
    auto code = compiler_->compile_baseline(routine, geometry,
                                            leaves_out_blocks(routine) ? choose_blocks(routine) : BlockChoice{});
    if (!code) return;
    if (!code->is_whole) tier.baseline_size = reached;
    add_version(tier, Stage::baseline, std::move(code));
  } catch (const std::exception& error) {
    warn(error);
  }
}

void Tiering::consider_optimizing(Routine& routine, Geometry geometry, const Outlook& outlook) {
  Tier& tier = routine.tier(geometry);
  // A launch's first sample may stand for steps of earlier ones.
  tier.steps += sample_period;
  if (std::exchange(tier.launch, outlook.launch) != outlook.launch) tier.steps_before_launch = tier.steps;
  const auto in_launch = double(tier.steps - tier.steps_before_launch);

  const bool in_part = tier.stage != Stage::optimized && leaves_out_blocks(routine);
  const double cost = (has_compiled_ ? 0 : cost_of_loading) + cost_of_compiling(routine, in_part);
  // An earlier run that ended before its code was ready left nothing in the cache. This one waits, so later ones gain.
  // On a single core, slow code that went on would only take the compiler's time.
  const bool waits = must_repeat_ || !outlook.owner || *tier.was_begun_before || cores_ == 1;
  const auto busy_threads = double(std::min<uint64_t>(threads_, outlook.clusters));
  const bool has_spare_core = !waits && busy_threads < cores_;
  const double growth = in_launch > share_for_outlook * cost ? double(outlook.clusters) / double(outlook.started) : 1;
  const double expected = (double(tier.steps_before_launch) + in_launch * growth) * (1 + outlook.backlog);
  const auto spent = double(tier.steps);
  // One thread compiles in the time in which all of them interpret.
  const bool is_foreseen = spent > share_for_outlook * cost && expected > share_for_known_work * busy_threads * cost;
  const bool may_end_soon = busy_threads <= 2 && expected - spent > share_to_drain * cost;
  const double share = tier.stage == Stage::baseline ? share_in_baseline : share_in_interpreter;
  const bool is_due = has_spare_core ? spent >= share_for_spare_core * cost : spent >= share * cost && !may_end_soon;
  if (!is_due && !is_foreseen) return;

  BlockChoice blocks = in_part ? choose_blocks(routine) : BlockChoice{};
  if (waits) return publish(tier, try_to_compile(routine, geometry, blocks));
  tier.settled = compile_in_background(routine, geometry, std::move(blocks), outlook.owner);
}

void Tiering::warn(const std::exception& error) {
  if (!warned_.test_and_set()) report_warning(fmt::format("{}\n  The kernel still runs, but slower.", error.what()));
}

std::unique_ptr<CompiledRoutine> Tiering::try_to_compile(const Routine& routine, Geometry geometry,
                                                         const BlockChoice& blocks) {
  has_compiled_ = true;
  try {
    return compiler_->compile(routine, geometry, blocks);
  } catch (const std::exception& error) {
    warn(error);
    return nullptr;
  }
}

// Where no thread is to be had, the routine's next sample asks again, so the hottest one tends to come first.
bool Tiering::compile_in_background(Routine& routine, Geometry geometry, BlockChoice blocks,
                                    std::shared_ptr<void> owner) {
  const auto work = [this, &routine, geometry](const BlockChoice& chosen, std::shared_ptr<void>&& keeper) {
    pthread_setname_np(pthread_self(), "drywarp-jit");
    auto code = try_to_compile(routine, geometry, chosen);
    {
      Tier& tier = routine.tier(geometry);
      const std::scoped_lock lock(tier.mutex);
      publish(tier, std::move(code));
    }
    keeper.reset();
    const std::scoped_lock lock(mutex_);
    --compiling_threads_;
    cores_changed_();
    compiled_.notify_all();
  };
  const std::scoped_lock lock(mutex_);
  if (compiling_threads_ >= std::max(cores_ / 2, 2U)) return false;
  try {
    std::thread(work, std::move(blocks), std::move(owner)).detach();
  } catch (const std::system_error&) {
    return false;
  }
  ++compiling_threads_;
  cores_changed_();
  return true;
}

}  // namespace drywarp::machine
