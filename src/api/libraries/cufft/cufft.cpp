// cuFFT's entry points: plans, their layouts, and their execution on one device.
#include "plan.h"

#include <bit>
#include <map>

namespace drywarp::replacement {
namespace {

const char* status_name(int status) {
  switch (status) {
    case CUFFT_INVALID_PLAN: return "CUFFT_INVALID_PLAN";
    case CUFFT_ALLOC_FAILED: return "CUFFT_ALLOC_FAILED";
    case CUFFT_INVALID_TYPE: return "CUFFT_INVALID_TYPE";
    case CUFFT_INVALID_VALUE: return "CUFFT_INVALID_VALUE";
    case CUFFT_EXEC_FAILED: return "CUFFT_EXEC_FAILED";
    case CUFFT_INVALID_SIZE: return "CUFFT_INVALID_SIZE";
    case CUFFT_INVALID_DEVICE: return "CUFFT_INVALID_DEVICE";
    case CUFFT_NO_WORKSPACE: return "CUFFT_NO_WORKSPACE";
    case CUFFT_NOT_SUPPORTED: return "CUFFT_NOT_SUPPORTED";
    default: return "CUFFT_INTERNAL_ERROR";
  }
}

}  // namespace

const Statuses statuses{CUFFT_NOT_SUPPORTED, CUFFT_INTERNAL_ERROR, CUFFT_INVALID_VALUE,
                        CUFFT_ALLOC_FAILED,  CUFFT_EXEC_FAILED,    status_name};

}  // namespace drywarp::replacement

using namespace drywarp::cufft;
using namespace drywarp::replacement;
using drywarp::numeric::real_part_of;
using drywarp::numeric::size_of;
using drywarp::numeric::use_workspace;

namespace {

// The arguments of cufftPlanMany, in either width.
template <class Int>
struct Request {
  struct Layout {
    const Int* embed = nullptr;
    Int stride = 1;
    Int distance = 0;
  };

  int rank;
  const Int* lengths;
  Layout in;
  Layout out;
  cufftType type;
  Int batch;
  std::optional<std::array<cudaDataType, 3>> data_types;  // of input, output and execution, in place of `type`
};

std::mutex plans_mutex;
std::map<cufftHandle, Plan> plans;

cufftHandle add_plan(Plan plan) {
  const std::scoped_lock lock(plans_mutex);
  const cufftHandle handle = plans.empty() ? 1 : plans.rbegin()->first + 1;
  plans.emplace(handle, std::move(plan));
  return handle;
}

size_t checked_product(size_t a, size_t b) {
  size_t product = 0;
  require(!__builtin_mul_overflow(a, b, &product) && product >> 48 == 0, CUFFT_INVALID_SIZE, "the data is too large");
  return product;
}

PerAxis steps_within(const PerAxis& extents, size_t stride) {
  PerAxis steps{0, 0, 0, stride};
  for (size_t axis = 3; axis > 0; --axis) steps[axis - 1] = checked_product(steps[axis], extents[axis]);
  return steps;
}

template <class Int>
Side side_of(const typename Request<Int>::Layout& layout, int rank, Element element, PerAxis counts) {
  if (layout.embed == nullptr) return {element, counts, steps_within(counts, 1)};
  require(layout.stride > 0 && layout.distance > 0, CUFFT_INVALID_VALUE, "a stride or a distance is not positive");
  PerAxis extents = counts;
  // The outermost extent has no part in any address.
  for (int axis = 1; axis < rank; ++axis) {
    require(layout.embed[axis] >= 0, CUFFT_INVALID_VALUE, "an embedding size is negative");
    extents[4 - rank + axis] = size_t(layout.embed[axis]);
  }
  Side side{element, counts, steps_within(extents, size_t(layout.stride))};
  side.steps[0] = size_t(layout.distance);
  checked_product(side.steps[0], counts[0]);
  return side;
}

cufftType type_between(cudaDataType in, cudaDataType out, cudaDataType execution) {
  const cudaDataType real = real_part_of(execution);
  const bool is_double = real == CUDA_R_64F;
  require((is_double || real == CUDA_R_32F || real == CUDA_R_16F || real == CUDA_R_16BF) && real_part_of(in) == real &&
              real_part_of(out) == real && (in != real || out != real),
          CUFFT_INVALID_TYPE, "the three types do not go together");
  if (in == real) return is_double ? CUFFT_D2Z : CUFFT_R2C;
  if (out == real) return is_double ? CUFFT_Z2D : CUFFT_C2R;
  return is_double ? CUFFT_Z2Z : CUFFT_C2C;
}

template <class Int>
Problem problem_for(const Request<Int>& request) {
  const cufftType type = request.data_types ? std::apply(type_between, *request.data_types) : request.type;
  const bool is_double = type == CUFFT_Z2Z || type == CUFFT_D2Z || type == CUFFT_Z2D;
  require(is_double || type == CUFFT_C2C || type == CUFFT_R2C || type == CUFFT_C2R, CUFFT_INVALID_TYPE,
          "`type` is none of cufftType");
  require(request.rank >= 1 && request.rank <= 3, CUFFT_INVALID_VALUE, "`rank` is not 1, 2 or 3");
  require_on_host(request.lengths, "n");
  require(request.batch > 0, CUFFT_INVALID_SIZE, "`batch` is not positive");
  PerAxis lengths{size_t(request.batch), 1, 1, 1};
  for (int axis = 0; axis < request.rank; ++axis) {
    require(request.lengths[axis] > 0, CUFFT_INVALID_SIZE, "a length is not positive");
    lengths[4 - request.rank + axis] = size_t(request.lengths[axis]);
  }
  checked_product(steps_within(lengths, 1)[0], lengths[0]);
  require((request.in.embed == nullptr) == (request.out.embed == nullptr), CUFFT_INVALID_VALUE,
          "only one of `inembed` and `onembed` is null");

  const auto element = [&](size_t side, bool is_real) -> Element {
    if (request.data_types) return {(*request.data_types)[side]};
    return {is_double ? (is_real ? CUDA_R_64F : CUDA_C_64F) : (is_real ? CUDA_R_32F : CUDA_C_32F)};
  };
  const Element in = element(0, type == CUFFT_R2C || type == CUFFT_D2Z),
                out = element(1, type == CUFFT_C2R || type == CUFFT_Z2D);
  require(size_of(real_part_of(in.type)) > 2 || std::has_single_bit(lengths[1] * lengths[2] * lengths[3]),
          CUFFT_NOT_SUPPORTED, "in half precision, each length must be a power of two");
  require_allocating(CUFFT_INTERNAL_ERROR);
  const PerAxis halved{lengths[0], lengths[1], lengths[2], lengths[3] / 2 + 1};
  const bool is_long = std::max({lengths[1], lengths[2], lengths[3]}) > 16384 ||
                       (in.type != out.type && lengths[3] > 8192 && !std::has_single_bit(lengths[3]));
  return {type,
          request.rank,
          side_of<Int>(request.in, request.rank, in, out.is_real() ? halved : lengths),
          side_of<Int>(request.out, request.rank, out, in.is_real() ? halved : lengths),
          request.in.embed == nullptr,
          is_long ? lengths[0] * steps_within(lengths, 1)[0] * out.size() : 0,
          std::make_shared<Transform>(lengths)};
}

// The three things that can be done with a request.

template <class Int>
Status create(const char* function, cufftHandle* handle, const Request<Int>& request) {
  return call(function, [&] {
    on_host(handle, "plan") = 0;
    *handle = add_plan({problem_for(request)});
  });
}

template <class Int>
Status make(const char* function, cufftHandle handle, size_t* work_size, const Request<Int>& request) {
  return call(function, [&] {
    Plan& plan = plan_of(handle);
    require(!plan.problem, CUFFT_INVALID_PLAN, "`plan` has been made already");
    require_on_host(work_size, "workSize");
    Problem problem = problem_for(request);
    if (!plan.devices.empty()) require_divisible(problem, plan.devices.size());
    std::fill_n(work_size, std::max<size_t>(plan.devices.size(), 1), problem.work_size);
    plan.problem = std::move(problem);
  });
}

template <class Int>
Status estimate(const char* function, std::optional<cufftHandle> handle, size_t* work_size,
                const Request<Int>& request) {
  return call(function, [&] {
    if (handle) plan_of(*handle);
    require_on_host(work_size, "workSize");
    *work_size = problem_for(request).work_size;
  });
}

Status execute(const char* function, cufftHandle handle, std::optional<cufftType> type, void* from, void* to,
               int direction) {
  return call(function, [&] {
    const Plan& plan = plan_of(handle);
    require(plan.devices.empty(), CUFFT_INVALID_PLAN, "`plan` is for several devices");
    const Problem problem = problem_of(plan).prepared(function, type, from, to, direction);
    require(plan.allocates || plan.work_area != nullptr || problem.work_size == 0, CUFFT_NO_WORKSPACE,
            "the plan allocates no work area, and has been given none");
    enqueue(plan.stream,
            [problem, direction, area = plan.work_area, threads = services().threads()](DeviceAccess& device) {
              if (area != nullptr) use_workspace(device, "workArea", area, problem.work_size);
              problem.transform->run(device, problem.in, problem.out, direction == CUFFT_INVERSE, threads);
            });
  });
}

Plan& plan_with(cufftHandle handle, cufftProperty property) {
  Plan& plan = plan_of(handle);
  require(property != NVFFT_PLAN_PROPERTY_INT64_MAX_NUM_HOST_THREADS, CUFFT_NOT_SUPPORTED, "no plan has this property");
  require(property == NVFFT_PLAN_PROPERTY_INT64_PATIENT_JIT, CUFFT_INVALID_VALUE, "the property is unknown");
  return plan;
}

}  // namespace

Plan& drywarp::cufft::plan_of(cufftHandle handle) {
  const std::scoped_lock lock(plans_mutex);
  const auto entry = plans.find(handle);
  require(entry != plans.end(), CUFFT_INVALID_PLAN, "`plan` was never created, or has been destroyed");
  return entry->second;
}

const Problem& drywarp::cufft::problem_of(const Plan& plan) {
  if (!plan.problem) fail(CUFFT_INVALID_PLAN, "`plan` has been created but not made");
  return *plan.problem;
}

Problem Problem::prepared(const char* function, std::optional<cufftType> expected, void* from, void* to,
                          int direction) const {
  require(direction == CUFFT_FORWARD || !in.element.is_real(), CUFFT_INVALID_VALUE,
          "a plan for real input goes only forward");
  require(direction == CUFFT_INVERSE || !out.element.is_real(), CUFFT_INVALID_VALUE,
          "a plan for real output goes only backward");
  require(direction == CUFFT_FORWARD || direction == CUFFT_INVERSE, CUFFT_INVALID_VALUE,
          "`direction` is neither CUFFT_FORWARD nor CUFFT_INVERSE");
  const size_t alignment = std::max(in.element.size(), out.element.size());
  require((reinterpret_cast<uintptr_t>(from) | reinterpret_cast<uintptr_t>(to)) % alignment == 0, CUFFT_INVALID_VALUE,
          "`idata` and `odata` must be aligned as complex numbers are");
  require(to != nullptr, CUFFT_EXEC_FAILED, "`odata` is null");
  if (expected && expected != type) {
    const std::string reason = "`plan` is of another type, and the library does what the plan says";
    services().report_misuse(std::string(function) + ": " + reason);
    services().call_failed(function, "a wrong result", {cudaSuccess, reason});
  }
  Problem problem = *this;
  problem.in.start = from;
  problem.out.start = to;
  for (Side* side : {&problem.in, &problem.out}) {
    if (!side->element.is_real() || !has_basic_layout || from != to) continue;
    side->steps = steps_within({0, side->counts[1], side->counts[2], side->counts[3] / 2 * 2 + 2}, 1);
  }
  return problem;
}

#define UNPARENTHESIZE(...) __VA_ARGS__

// The entry points that take the same description of a transform: two for each, and two more for those in `int`.
#define MAKE_FUNCTIONS(make_name, size_name, parameters, ...)          \
  cufftResult make_name(cufftHandle plan, UNPARENTHESIZE parameters) { \
    return make(__func__, plan, work_size, __VA_ARGS__);               \
  }                                                                    \
  cufftResult size_name(cufftHandle plan, UNPARENTHESIZE parameters) { \
    return estimate(__func__, plan, work_size, __VA_ARGS__);           \
  }

#define PLAN_FUNCTIONS(suffix, parameters, ...)                                                               \
  MAKE_FUNCTIONS(cufftMakePlan##suffix, cufftGetSize##suffix, (UNPARENTHESIZE parameters, size_t* work_size), \
                 Request<int>{__VA_ARGS__})                                                                   \
  cufftResult cufftPlan##suffix(cufftHandle* plan, UNPARENTHESIZE parameters) {                               \
    return create(__func__, plan, Request<int>{__VA_ARGS__});                                                 \
  }                                                                                                           \
  cufftResult cufftEstimate##suffix(UNPARENTHESIZE parameters, size_t* work_size) {                           \
    return estimate(__func__, std::nullopt, work_size, Request<int>{__VA_ARGS__});                            \
  }

using Long = long long;

// clang-format off
PLAN_FUNCTIONS(1d, (int x, cufftType type, int batch), 1, &x, {}, {}, type, batch)
PLAN_FUNCTIONS(2d, (int x, int y, cufftType type), 2, std::array{x, y}.data(), {}, {}, type, 1)
PLAN_FUNCTIONS(3d, (int x, int y, int z, cufftType type), 3, std::array{x, y, z}.data(), {}, {}, type, 1)
PLAN_FUNCTIONS(Many,
               (int rank, int* n, int* inembed, int istride, int idist, int* onembed, int ostride, int odist,
                cufftType type, int batch),
               rank, n, {inembed, istride, idist}, {onembed, ostride, odist}, type, batch)
MAKE_FUNCTIONS(cufftMakePlanMany64, cufftGetSizeMany64,
               (int rank, Long* n, Long* inembed, Long istride, Long idist, Long* onembed, Long ostride, Long odist,
                cufftType type, Long batch, size_t* work_size),
               Request<Long>{rank, n, {inembed, istride, idist}, {onembed, ostride, odist}, type, batch})
MAKE_FUNCTIONS(cufftXtMakePlanMany, cufftXtGetSizeMany,
               (int rank, Long* n, Long* inembed, Long istride, Long idist, cudaDataType in, Long* onembed,
                Long ostride, Long odist, cudaDataType out, Long batch, size_t* work_size, cudaDataType execution),
               Request<Long>{rank, n, {inembed, istride, idist}, {onembed, ostride, odist}, {}, batch,
                             {{in, out, execution}}})
// clang-format on

cufftResult cufftCreate(cufftHandle* handle) {
  return call(__func__, [&] {
    require_on_host(handle, "handle");
    *handle = add_plan({});
  });
}

cufftResult cufftDestroy(cufftHandle plan) {
  return call(__func__, [&] {
    if (plan == CUFFT_PLAN_NULL) return;
    if (plan_of(plan).problem) wait_as_if_freeing();
    const std::scoped_lock lock(plans_mutex);
    plans.erase(plan);
  });
}

cufftResult cufftGetSize(cufftHandle plan, size_t* work_size) {
  return call(__func__, [&] {
    const Plan& state = plan_of(plan);
    on_host(work_size, "workSize") = 0;
    std::fill_n(work_size, std::max<size_t>(state.devices.size(), 1), problem_of(state).work_size);
  });
}

cufftResult cufftSetStream(cufftHandle plan, cudaStream_t stream) {
  return call(__func__, [&] { plan_of(plan).stream = stream; });
}

cufftResult cufftSetWorkArea(cufftHandle plan, void* area) {
  return call(__func__, [&] { plan_of(plan).work_area = area; });
}

cufftResult cufftSetAutoAllocation(cufftHandle plan, int allocates) {
  return call(__func__, [&] { plan_of(plan).allocates = allocates != 0; });
}

cufftResult cufftXtSetWorkAreaPolicy(cufftHandle plan, cufftXtWorkAreaPolicy policy, size_t* /*work_size*/) {
  return call(__func__, [&] {
    std::optional<Problem>& problem = plan_of(plan).problem;
    require(policy != CUFFT_WORKAREA_USER && policy != CUFFT_WORKAREA_PERFORMANCE, CUFFT_INVALID_PLAN,
            "only the minimal policy exists");
    if (problem) problem->work_size = 0;
  });
}

cufftResult cufftSetPlanPropertyInt64(cufftHandle handle, cufftProperty property, const long long value) {
  return call(__func__, [&] {
    Plan& plan = plan_with(handle, property);
    require(!plan.problem, CUFFT_NOT_SUPPORTED, "`plan` has been made already");
    plan.is_patient = value != 0;
  });
}

cufftResult cufftGetPlanPropertyInt64(cufftHandle plan, cufftProperty property, long long* value) {
  return call(__func__, [&] { on_host(value, "returnPtrValue") = plan_with(plan, property).is_patient ? 1 : 0; });
}

cufftResult cufftResetPlanProperty(cufftHandle plan, cufftProperty property) {
  return cufftSetPlanPropertyInt64(plan, property, 0);
}

cufftResult cufftExecC2C(cufftHandle plan, cufftComplex* in, cufftComplex* out, int direction) {
  return execute(__func__, plan, CUFFT_C2C, in, out, direction);
}

cufftResult cufftExecR2C(cufftHandle plan, cufftReal* in, cufftComplex* out) {
  return execute(__func__, plan, CUFFT_R2C, in, out, CUFFT_FORWARD);
}

cufftResult cufftExecC2R(cufftHandle plan, cufftComplex* in, cufftReal* out) {
  return execute(__func__, plan, CUFFT_C2R, in, out, CUFFT_INVERSE);
}

cufftResult cufftExecZ2Z(cufftHandle plan, cufftDoubleComplex* in, cufftDoubleComplex* out, int direction) {
  return execute(__func__, plan, CUFFT_Z2Z, in, out, direction);
}

cufftResult cufftExecD2Z(cufftHandle plan, cufftDoubleReal* in, cufftDoubleComplex* out) {
  return execute(__func__, plan, CUFFT_D2Z, in, out, CUFFT_FORWARD);
}

cufftResult cufftExecZ2D(cufftHandle plan, cufftDoubleComplex* in, cufftDoubleReal* out) {
  return execute(__func__, plan, CUFFT_Z2D, in, out, CUFFT_INVERSE);
}

cufftResult cufftXtExec(cufftHandle plan, void* in, void* out, int direction) {
  return execute(__func__, plan, std::nullopt, in, out, direction);
}

cufftResult cufftGetVersion(int* version) {
  if (version != nullptr) *version = CUFFT_VERSION;
  return CUFFT_SUCCESS;
}

cufftResult cufftGetProperty(libraryPropertyType type, int* value) {
  return call(__func__, [&] {
    require(unsigned(type) <= PATCH_LEVEL, CUFFT_INVALID_TYPE, "`type` is none of libraryPropertyType");
    on_host(value, "value") = std::array{CUFFT_VER_MAJOR, CUFFT_VER_MINOR, CUFFT_VER_PATCH}[type];
  });
}
