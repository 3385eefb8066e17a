// Transforms whose data lies on several devices. It is gathered on the host, transformed there, and dealt out again.
#include "plan.h"

#include <bit>

namespace drywarp::cufft {
namespace {

using namespace replacement;

// An array of `outer` by `lines` items of so many bytes, whose lines are dealt out evenly.
struct Division {
  size_t outer, lines, bytes;

  size_t first_line(size_t part, size_t parts) const { return part * (lines / parts) + std::min(part, lines % parts); }
  size_t width(size_t part, size_t parts) const {
    return (first_line(part + 1, parts) - first_line(part, parts)) * bytes;
  }
};

const Side& complex_side(const Problem& problem) { return problem.in.element.is_real() ? problem.out : problem.in; }

// A batch is divided by its items. A single transform is divided along its first axis, or its second once shuffled. A
// card shuffles a single line in an order of its own, which programs may treat only element by element.
Division division_of(const Problem& problem, int format) {
  const Side& side = complex_side(problem);
  const size_t size = side.element.size(), first = 4 - problem.rank;
  const auto bytes_after = [&](size_t axis) { return side.steps[axis] * size; };
  if (side.counts[0] > 1) {
    const Side& own = format == CUFFT_XT_FORMAT_INPUT    ? problem.in
                      : format == CUFFT_XT_FORMAT_OUTPUT ? problem.out
                                                         : side;
    return {1, own.counts[0], own.steps[0] * own.element.size()};
  }
  if (format != CUFFT_XT_FORMAT_INPLACE_SHUFFLED || problem.rank == 1)
    return {1, side.counts[first], bytes_after(first)};
  return {side.counts[first], side.counts[first + 1], bytes_after(first + 1)};
}

struct Spread {
  cudaLibXtDesc head;  // first, so that the handle is its address
  std::unique_ptr<cudaXtDesc> parts;
};

Handles<Spread> spreads("descriptor", CUFFT_INVALID_VALUE);

void wait_for(const cudaXtDesc& parts) {
  for (const int device : std::span(parts.GPUs, parts.nGPUs))
    require(services().synchronize_device(device), CUFFT_EXEC_FAILED);
}

// Between the devices and the whole array on the host.
void transfer(const Problem& problem, const cudaLibXtDesc& data, void* whole, cudaMemcpyKind direction) {
  const cudaXtDesc& parts = *spreads[&data].parts;
  const Division division = division_of(problem, data.subFormat);
  wait_for(parts);
  for (size_t part = 0; part < size_t(parts.nGPUs); ++part) {
    const size_t width = division.width(part, parts.nGPUs), pitch = division.lines * division.bytes;
    void* const start = static_cast<std::byte*>(whole) + division.first_line(part, parts.nGPUs) * division.bytes;
    const RowCopy copy = direction == cudaMemcpyHostToDevice
                             ? RowCopy{parts.data[part], width, start, pitch, width, division.outer, direction}
                             : RowCopy{start, pitch, parts.data[part], width, width, division.outer, direction};
    require(services().copy(copy, nullptr, true), CUFFT_INTERNAL_ERROR);
  }
}

std::vector<std::byte> room_for(const Problem& problem, int format) {
  const Division division = division_of(problem, format);
  return std::vector<std::byte>(division.outer * division.lines * division.bytes);
}

const Problem& shared_problem(cufftHandle handle) {
  require(!plan_of(handle).devices.empty(), CUFFT_INVALID_PLAN, "cufftXtSetGPUs has not been called for `plan`");
  return problem_of(plan_of(handle));
}

Status execute_shared(const char* function, cufftHandle handle, std::optional<cufftType> type, cudaLibXtDesc* input,
                      cudaLibXtDesc* output, int direction) {
  return call(function, [&] {
    const Problem& planned = shared_problem(handle);
    const int format = spreads[input].head.subFormat;
    std::vector<std::byte> from = room_for(planned, format), other;
    if (output != input) other = room_for(planned, spreads[output].head.subFormat);
    void* const to = output == input ? from.data() : other.data();
    const Problem problem = planned.prepared(function, type, from.data(), to, direction);
    require(services().synchronize(plan_of(handle).stream), CUFFT_EXEC_FAILED);
    transfer(problem, *input, from.data(), cudaMemcpyDeviceToHost);
    problem.transform->compute(problem.in, problem.out, direction == CUFFT_INVERSE, services().threads());
    enqueue(plan_of(handle).stream,
            [problem](DeviceAccess& device) { problem.transform->count(device, problem.in, problem.out); });
    if (problem.in.counts[0] == 1)
      output->subFormat =
          format == CUFFT_XT_FORMAT_INPLACE ? CUFFT_XT_FORMAT_INPLACE_SHUFFLED : CUFFT_XT_FORMAT_INPLACE;
    transfer(problem, *output, to, cudaMemcpyHostToDevice);
  });
}

}  // namespace

void require_divisible(const Problem& problem, size_t devices) {
  const PerAxis& lengths = problem.in.element.is_real() ? problem.in.counts : problem.out.counts;
  require(problem.has_basic_layout, CUFFT_INVALID_VALUE, "several devices take no strides or embedding");
  if (lengths[0] > 1) return;
  const bool fits = problem.rank == 1
                        ? std::has_single_bit(lengths[3]) && lengths[3] >= 64 && std::has_single_bit(devices)
                        : std::min(lengths[4 - problem.rank], lengths[5 - problem.rank]) >= 32;
  require(fits, CUFFT_INVALID_SIZE,
          "the transform is too small for several devices, or is a line that is no power of two");
}

}  // namespace drywarp::cufft

using namespace drywarp::cufft;
using namespace drywarp::replacement;

cufftResult cufftXtSetGPUs(cufftHandle handle, int count, int* devices) {
  return call(__func__, [&] {
    Plan& plan = plan_of(handle);
    require(!plan.problem, CUFFT_INVALID_PLAN, "`plan` has been made already");
    require(count >= 2 && count <= 16, CUFFT_INVALID_VALUE, "`nGPUs` is not from 2 to 16");
    const std::span chosen(&on_host(devices, "whichGPUs"), count);
    for (const int device : chosen)
      require(device >= 0 && device < services().device_count(), CUFFT_INVALID_DEVICE,
              "`whichGPUs` has a device that does not exist");
    plan.devices.assign(chosen.begin(), chosen.end());
  });
}

cufftResult cufftXtMalloc(cufftHandle handle, cudaLibXtDesc** descriptor, cufftXtSubFormat format) {
  return call(__func__, [&] {
    const Problem& problem = shared_problem(handle);
    const std::vector<int>& devices = plan_of(handle).devices;
    require(unsigned(format) <= CUFFT_XT_FORMAT_1D_INPUT_SHUFFLED, CUFFT_INVALID_VALUE, "`format` is unknown");
    require(problem.in.counts[0] > 1 || format >= CUFFT_XT_FORMAT_INPLACE, CUFFT_INVALID_VALUE,
            "a single transform must be in place");
    require_on_host(descriptor, "descriptor");
    auto parts =
        std::make_unique<cudaXtDesc>(cudaXtDesc{.version = CUDA_XT_DESCRIPTOR_VERSION, .nGPUs = int(devices.size())});
    for (size_t part = 0; part < devices.size(); ++part) {
      for (const int each : {int(format), format < CUFFT_XT_FORMAT_INPLACE ? int(format) : format ^ 1}) {
        const Division division = division_of(problem, each);
        parts->size[part] = std::max(parts->size[part], division.outer * division.width(part, devices.size()));
      }
      parts->GPUs[part] = devices[part];
      require(services().allocate(devices[part], std::max<size_t>(parts->size[part], 1), parts->data[part]),
              CUFFT_ALLOC_FAILED);
    }
    const cudaLibXtDesc head{CUDA_XT_DESCRIPTOR_VERSION, parts.get(), LIB_FORMAT_CUFFT, format};
    spreads.create(descriptor, {head, std::move(parts)});
  });
}

cufftResult cufftXtFree(cudaLibXtDesc* descriptor) {
  return call(__func__, [&] {
    const cudaXtDesc& parts = *spreads[descriptor].parts;
    wait_for(parts);
    for (void* const part : std::span(parts.data, parts.nGPUs)) services().release(part);
    spreads.destroy(descriptor);
  });
}

cufftResult cufftXtMemcpy(cufftHandle handle, void* to, void* from, cufftXtCopyType direction) {
  return call(__func__, [&] {
    const Problem& problem = shared_problem(handle);
    require(unsigned(direction) < CUFFT_COPY_UNDEFINED, CUFFT_INVALID_VALUE, "`type` is unknown");
    if (direction == CUFFT_COPY_HOST_TO_DEVICE)
      return transfer(problem, spreads[to].head, from, cudaMemcpyHostToDevice);
    if (direction == CUFFT_COPY_DEVICE_TO_HOST)
      return transfer(problem, spreads[from].head, to, cudaMemcpyDeviceToHost);
    std::vector<std::byte> whole = room_for(problem, spreads[from].head.subFormat);
    whole.resize(std::max(whole.size(), room_for(problem, spreads[to].head.subFormat).size()));
    transfer(problem, spreads[from].head, whole.data(), cudaMemcpyDeviceToHost);
    if (spreads[to].head.subFormat == CUFFT_XT_FORMAT_INPLACE_SHUFFLED)
      spreads[to].head.subFormat = CUFFT_XT_FORMAT_INPLACE;
    transfer(problem, spreads[to].head, whole.data(), cudaMemcpyHostToDevice);
  });
}

// The work is done in the host's memory.
cufftResult cufftXtSetWorkArea(cufftHandle handle, void** /*areas*/) {
  return call(__func__, [&] { plan_of(handle); });
}

#define EXECUTE_SHARED(suffix, type, direction, ...)                                         \
  cufftResult cufftXtExecDescriptor##suffix(cufftHandle plan, cudaLibXtDesc* in,             \
                                            cudaLibXtDesc* out __VA_OPT__(, ) __VA_ARGS__) { \
    return execute_shared(__func__, plan, type, in, out, direction);                         \
  }

EXECUTE_SHARED(, std::nullopt, direction, int direction)
EXECUTE_SHARED(C2C, CUFFT_C2C, direction, int direction)
EXECUTE_SHARED(Z2Z, CUFFT_Z2Z, direction, int direction)
EXECUTE_SHARED(R2C, CUFFT_R2C, CUFFT_FORWARD)
EXECUTE_SHARED(D2Z, CUFFT_D2Z, CUFFT_FORWARD)
EXECUTE_SHARED(C2R, CUFFT_C2R, CUFFT_INVERSE)
EXECUTE_SHARED(Z2D, CUFFT_Z2D, CUFFT_INVERSE)
