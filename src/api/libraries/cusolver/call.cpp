#include "call.h"

namespace drywarp::cusolver {
namespace {

bool is_of_blas(Type type) { return is_known(type) && type == arithmetic_for(type); }

}  // namespace

void Call::expect(bool condition, const char* reason, int position, int generic_position) const {
  if (condition) return;
  // The two routines that take tables give the position itself.
  const int sign = a.pointer.is_table ? 1 : -1;
  if (position != 0) set_info(sign * (is_generic && generic_position != 0 ? generic_position : position));
  fail(status_if_invalid, reason);
}

void Call::expect_size(const char* name, Size size, int position, int generic_position) const {
  if (size < 0) expect(false, ("`" + std::string(name) + "` is negative").c_str(), position, generic_position);
  if (size > INT32_MAX) refuse("a size that needs more than 32 bits");
}

void Call::expect_leading(const char* name, Size leading, Size rows, int position, int generic_position) const {
  if (leading > INT32_MAX) refuse("a leading dimension that needs more than 32 bits");
  if (leading >= std::max<Size>(rows, 1)) return;
  const std::string reason = "`" + std::string(name) + "` is " + std::to_string(leading) + ", and must be at least " +
                             std::to_string(std::max<Size>(rows, 1));
  expect(false, reason.c_str(), position, generic_position);
}

char Call::fill(int position, int generic_position) const {
  expect(unsigned(uplo) <= CUBLAS_FILL_MODE_UPPER, "`uplo` is neither lower nor upper", position, generic_position);
  return "LU"[uplo];
}

char Call::job(int position, int generic_position) const {
  expect(unsigned(jobz) <= CUSOLVER_EIG_MODE_VECTOR, "`jobz` is unknown", position, generic_position);
  return "NV"[jobz];
}

char Call::left_or_right(int position) const {
  expect(unsigned(side) <= CUBLAS_SIDE_RIGHT, "`side` is neither left nor right", position);
  return "LR"[side];
}

void Call::expect_types(std::initializer_list<const Array*> same, std::initializer_list<const Array*> reals) const {
  bool fit = is_of_blas(type()) && compute.value_or(type()) == type();
  for (const Array* array : same) fit = fit && array->pointer.type == type();
  for (const Array* array : reals) fit = fit && array->pointer.type == real();
  expect(fit, "the types do not go together", 0);
}

void Call::set_info(int value) const {
  if (info != nullptr)
    enqueue(stream, [=, place = info](DeviceAccess& device) { *device.write("info", place) = value; });
}

void Call::forbid_capture(int status) const {
  if (services().is_being_captured(stream)) require(services().synchronize(stream), status);
}

void Call::run(bool is_empty, double products, Body body, bool waits) const {
  if (is_empty || batches == 0) return set_info(0);
  require_openblas();
  const size_t bytes = workspace_size * (is_generic ? 1 : size_of(type()));
  Work all = [=, body = std::move(body), type = type(), workspace = work, results = info, count = batches,
              step = has_one_info ? 0 : 1](DeviceAccess& device) {
    if (workspace != nullptr) use_workspace(device, "the workspace", workspace, bytes);
    for (Size batch = 0; batch < count; ++batch) {
      const int result = body(device, batch);
      if (results != nullptr) *device.write("info", results + batch * step) = result;
    }
    count_products(device, type, products * double(count));
  };
  waits ? enqueue_and_wait(stream, std::move(all)) : enqueue(stream, std::move(all));
}

Status enter(const char* function, const void* handle, void (*routine)(Call&), Call& arguments) {
  return call(function, [&] {
    arguments.stream = handle_of(handle).stream;
    routine(arguments);
  });
}

Status answer_query(const char* function, const void* handle, std::span<const Type> types, int* elements,
                    std::array<size_t*, 2> bytes) {
  return call(function, [&] {
    handle_of(handle);
    for (const Type type : types)
      require(is_of_blas(type) && real_part_of(type) == real_part_of(types[0]), CUSOLVER_STATUS_INVALID_VALUE,
              "the types do not go together");
    if (bytes[0] == nullptr) return void(on_host(elements, "lwork") = workspace_size);
    on_host(bytes[0], "the workspace's size") = workspace_size;
    if (bytes[1] != nullptr) on_host(bytes[1], "the host workspace's size") = 0;
  });
}

}  // namespace drywarp::cusolver
