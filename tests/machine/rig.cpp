#include "rig.h"

#include <fmt/core.h>

#include <stdexcept>

#include "jit/compiler.h"

namespace drywarp::testing {
namespace {

class BaselineCompiler : public ForwardingCompiler {
  Code compile(const machine::Routine& routine, machine::Geometry geometry,
               const machine::BlockChoice& blocks) override {
    Code code = compile_baseline(routine, geometry, blocks);
    return code ? std::move(code) : ForwardingCompiler::compile(routine, geometry, blocks);  // on a host without AVX2
  }
};

std::unique_ptr<machine::Compiler> compiler_for(Engine engine) {
  return engine == Engine::baseline ? std::make_unique<BaselineCompiler>() : jit::make_compiler(DRYWARP_LIBRARY_FOLDER);
}

Settings::Engine setting_for(Engine engine) {
  if (engine == Engine::automatic) return Settings::Engine::automatic;
  return engine == Engine::interpreter ? Settings::Engine::interpreter : Settings::Engine::jit;
}

}  // namespace

std::string name_of(Engine engine) { return std::array{"automatic", "interpreter", "baseline", "jit"}[size_t(engine)]; }

std::string kernel_with(std::string_view body, std::string_view declarations) {
  return fmt::format(R"(.version 8.8
.target sm_90
.address_size 64
{}
.visible .entry k(.param .u64 out, .param .u64 in) {{
  .reg .pred %p<100>; .reg .b16 %h<100>; .reg .b32 %r<100>, %t, %i; .reg .f32 %f<100>;
  .reg .b64 %rd<100>, %out, %in, %mine; .reg .f64 %fd<100>;
  ld.param.u64 %out, [out];
  ld.param.u64 %in, [in];
  {{
    .reg .b32 row, threads;
    mad.lo.u32 row, %tid.z, %ntid.y, %tid.y;
    mad.lo.u32 %t, row, %ntid.x, %tid.x;
    mul.lo.u32 row, %ntid.x, %ntid.y;
    mul.lo.u32 threads, row, %ntid.z;
    mad.lo.u32 %i, %ctaid.x, threads, %t;
  }}
  mad.wide.u32 %mine, %i, 4, %out;
{}
}}
)",
                     declarations, body);
}

ForwardingCompiler::ForwardingCompiler() : jit_(jit::make_compiler(DRYWARP_LIBRARY_FOLDER)) {}

machine::Policy usual_policy(std::optional<uint64_t> seed) {
  return machine::Policy::choose({.seed = seed}).without({machine::Liberty::timed_sleeps});
}

Rig::Rig(Engine engine, std::unique_ptr<machine::Compiler> compiler, const machine::Policy& policy, unsigned threads)
    : policy_(policy),
      machine_(Settings{.threads = threads, .engine = setting_for(engine)}, policy, std::move(compiler)) {
  policy_.verifies = true;
}

Rig::Rig(Engine engine, const machine::Policy& policy, unsigned threads)
    : Rig(engine, compiler_for(engine), policy, threads) {}

Rig::Rig(Engine engine, unsigned threads, std::optional<uint64_t> seed) : Rig(engine, usual_policy(seed), threads) {}

machine::Address Rig::allocate_bytes(size_t size) {
  size = ptx::align_up(std::max<size_t>(size, 1), machine::Program::segment_alignment);
  if (next_ + size > end_) {
    next_ = machine_.memory().map_device(0, size).value();
    end_ = next_ + ptx::align_up(size, machine::AddressSpace::page_size);
  }
  return (next_ += size) - size;
}

std::future<Rig::Result> Rig::submit(std::string ptx, const Shape& shape, const std::vector<uint64_t>& arguments) {
  using machine::Segment;
  machine::Program& program = *programs_.emplace_back(std::make_unique<machine::Program>(
      std::vector<ptx::Source>{{"test.ptx", std::move(ptx)}}, externals_, machine::ProgramOptions{.policy = policy_}));
  const auto place = [&](Segment segment) {
    return program.size_of(segment) == 0 ? 0 : allocate_bytes(program.size_of(segment));
  };
  const machine::SegmentAddresses segments{place(Segment::global), place(Segment::constant), place(Segment::managed)};
  for (const Segment segment : {Segment::global, Segment::constant, Segment::managed}) {
    const size_t size = program.size_of(segment);
    if (size > 0) program.initialize(segment, {machine_.memory().backing(segments[segment], size), size}, segments);
  }

  const std::span bytes = std::as_bytes(std::span(arguments));
  const auto result = std::make_shared<std::promise<Result>>();
  std::future<Result> future = result->get_future();
  machine_.submit({.kernel = &program.prepare(*program.find_kernel("k")),
                   .segments = segments,
                   .parameters = {bytes.begin(), bytes.end()},
                   .grid = shape.grid,
                   .block = shape.block,
                   .cluster = shape.cluster,
                   .dynamic_shared = shape.dynamic_shared,
                   .max_resident_blocks = shape.max_resident_blocks,
                   .owner = programs_.back(),
                   .finished = [result](Result failure) { result->set_value(std::move(failure)); }});
  return future;
}

std::vector<uint32_t> Rig::words(std::string ptx, const Shape& shape, machine::Address input) {
  const auto out = allocate<uint32_t>(shape.grid.volume() * shape.block.volume());
  if (const Result failure = run(std::move(ptx), shape, {out.address, input}))
    throw std::runtime_error(failure->message);
  return out.values();
}

}  // namespace drywarp::testing
