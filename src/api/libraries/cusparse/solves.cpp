// The generic API's triangular solves. As on a card, the analysis copies the matrix, and its buffer must live on.
#include "triangle.h"

namespace drywarp::cusparse {
namespace {

struct Analysis {
  std::shared_ptr<std::optional<Triangle>> triangle;  // which changes in a stream's order
  Type type{};
  const void* buffer = nullptr;
};

Handles<Analysis> analyses("the solve's descriptor", CUSPARSE_STATUS_INVALID_VALUE);

// The dense operands may be absent until the last step.
struct TriangularSolve {
  template <class In, class Out>
  TriangularSolve(cusparseHandle_t handle, cusparseOperation_t of_a, cusparseOperation_t of_b, const void* given_alpha,
                  cusparseConstSpMatDescr_t matrix, In in, Out out, Type type, int algorithm, const void* descriptor)
      : state(handle_of(handle)),
        operation(of_a),
        a(object_of(matrix)),
        analysis(analyses[descriptor]),
        alpha(given_alpha) {
    constexpr bool is_vector = std::is_same_v<In, cusparseConstDnVecDescr_t>;
    require_operation(of_a, type);
    require_operation(of_b, type);
    require_value_type(type);
    require_valid(algorithm == 0, "the algorithm is unknown");
    require_valid(a.rows == a.columns, "the matrix is not square");
    if (in != nullptr || !is_vector) b = object_of(in).after(of_b);
    if (out != nullptr) x = object_of(out);
    for (const std::optional<Dense>& dense : {b, x}) {
      require_valid(!dense || (dense->rows == a.rows && dense->columns == b.value_or(*dense).columns),
                    "the sizes do not agree");
      require_supported(!dense || dense->values.type == type, "the types do not go together");
    }
    require_supported(a.values.type == type && type == arithmetic_for(type), "the types do not go together");
    require_supported(a.format == CUSPARSE_FORMAT_CSR || a.format == CUSPARSE_FORMAT_COO ||
                          (is_vector && a.format == CUSPARSE_FORMAT_SLICED_ELLPACK),
                      "the matrix has another format");
    require_supported(of_b != CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE, "B cannot be conjugated");
  }

  void analyse(const void* buffer) const {
    require_valid(buffer != nullptr || a.rows == 0, "`externalBuffer` is null");
    analysis = {std::make_shared<std::optional<Triangle>>(), a.values.type, buffer};
    enqueue(state.stream, [result = analysis, matrix = a, how = operation](DeviceAccess& device) {
      use_buffer(device, result.buffer);
      result.triangle->emplace(device, matrix, how);
    });
  }

  void solve() const {
    if (!b || !x) fail(CUSPARSE_STATUS_INVALID_VALUE, "a dense operand is null");
    const Scalar factor = state.scalar("alpha", alpha, a.values.type);
    with_triangle(state, analysis, [factor, in = *b, out = *x](DeviceAccess& device, Triangle& triangle) {
      triangle.solve(device, factor.read(device), in, out);
    });
  }

  static void with_triangle(const Handle& handle, const Analysis& made,
                            std::function<void(DeviceAccess&, Triangle&)> work) {
    require(made.triangle != nullptr, CUSPARSE_STATUS_NOT_INITIALIZED, "the analysis has not been made");
    enqueue(handle.stream, [made, work = std::move(work)](DeviceAccess& device) {
      if (made.buffer != nullptr) device.reach({"externalBuffer", made.buffer, Shape::array(1), Use::read});
      std::optional<Triangle>& triangle = *made.triangle;
      if (!triangle) device.fault("runs before its analysis");
      work(device, *triangle);
    });
  }

  const Handle& state;
  cusparseOperation_t operation;
  const Sparse& a;
  Analysis& analysis;
  const void* alpha;
  std::optional<Dense> b, x;
};

Status update_triangle(const char* function, cusparseHandle_t handle, const void* descriptor, const void* values,
                       int part) {
  return call(function, [&] {
    const Handle& state = handle_of(handle);
    const Analysis& analysis = analyses[descriptor];
    require_valid(unsigned(part) <= CUSPARSE_SPSV_UPDATE_DIAGONAL, "`updatePart` is unknown");
    TriangularSolve::with_triangle(
        state, analysis, [part, given = Pointer(values, analysis.type)](DeviceAccess& device, Triangle& triangle) {
          part == CUSPARSE_SPSV_UPDATE_GENERAL ? triangle.read_values(device, given)
                                               : triangle.read_diagonal(device, given);
        });
  });
}

}  // namespace
}  // namespace drywarp::cusparse

using namespace drywarp::cusparse;

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of declarations.
#define SPSV_STEP(name, action, ...)                                                                              \
  cusparseStatus_t cusparseSpSV_##name(cusparseHandle_t handle, cusparseOperation_t operation, const void* alpha, \
                                       cusparseConstSpMatDescr_t a, cusparseConstDnVecDescr_t x,                  \
                                       cusparseDnVecDescr_t y, cudaDataType type, cusparseSpSVAlg_t algorithm,    \
                                       cusparseSpSVDescr_t descriptor __VA_OPT__(, ) __VA_ARGS__) {               \
    return call(__func__, [&] {                                                                                   \
      const TriangularSolve solve(handle, operation, CUSPARSE_OPERATION_NON_TRANSPOSE, alpha, a, x, y, type,      \
                                  algorithm, descriptor);                                                         \
      action;                                                                                                     \
    });                                                                                                           \
  }
#define SPSM_STEP(name, action, ...)                                                                                \
  cusparseStatus_t cusparseSpSM_##name(cusparseHandle_t handle, cusparseOperation_t of_a, cusparseOperation_t of_b, \
                                       const void* alpha, cusparseConstSpMatDescr_t a, cusparseConstDnMatDescr_t b, \
                                       cusparseDnMatDescr_t c, cudaDataType type, cusparseSpSMAlg_t algorithm,      \
                                       cusparseSpSMDescr_t descriptor __VA_OPT__(, ) __VA_ARGS__) {                 \
    return call(__func__, [&] {                                                                                     \
      const TriangularSolve solve(handle, of_a, of_b, alpha, a, b, c, type, algorithm, descriptor);                 \
      action;                                                                                                       \
    });                                                                                                             \
  }
#define SOLVE_FUNCTIONS(name, STEP)                                                                     \
  STEP(bufferSize, ask_for_buffer(size), size_t* size)                                                  \
  STEP(analysis, solve.analyse(buffer), void* buffer)                                                   \
  STEP(solve, solve.solve())                                                                            \
  cusparseStatus_t name##_createDescr(name##Descr_t* descriptor) {                                      \
    return call(__func__, [&] { analyses.create(descriptor); });                                        \
  }                                                                                                     \
  cusparseStatus_t name##_destroyDescr(name##Descr_t descriptor) {                                      \
    return call(__func__, [&] {                                                                         \
      if (descriptor != nullptr) analyses.destroy(descriptor);                                          \
    });                                                                                                 \
  }                                                                                                     \
  cusparseStatus_t name##_updateMatrix(cusparseHandle_t handle, name##Descr_t descriptor, void* values, \
                                       name##Update_t part) {                                           \
    return update_triangle(__func__, handle, descriptor, values, part);                                 \
  }
// NOLINTEND(bugprone-macro-parentheses)

SOLVE_FUNCTIONS(cusparseSpSV, SPSV_STEP)
SOLVE_FUNCTIONS(cusparseSpSM, SPSM_STEP)
