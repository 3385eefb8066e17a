// The older routines that report a zero pivot: incomplete LU and Cholesky without fill, and solves with blocks.
#include "older.h"
#include "triangle.h"

namespace drywarp::cusparse {
namespace {

struct Boost {
  Scalar threshold, value;
};

struct PivotInfo {
  std::shared_ptr<int> position = std::make_shared<int>(-1);  // which changes in a stream's order
  std::optional<Boost> boost;
};

Handles<PivotInfo> pivot_infos("info", CUSPARSE_STATUS_INVALID_VALUE);

// `work` gives the first row whose pivot is absent or zero.
void find_pivot(const Handle& handle, const Sparse& matrix, const void* info, cusparseSolvePolicy_t policy,
                const void* buffer, std::function<std::optional<int64_t>(DeviceAccess&)> work) {
  require_valid(unsigned(policy) <= CUSPARSE_SOLVE_POLICY_USE_LEVEL, "the policy is unknown");
  enqueue(handle.stream, [=, position = pivot_infos[info].position, work = std::move(work)](DeviceAccess& device) {
    use_buffer(device, buffer);
    const std::optional<int64_t> row = work(device);
    *position = row ? int(*row / matrix.block.height + matrix.base) : -1;
  });
}

void zero_pivot(const Handle& handle, const void* info, int* result) {
  const auto position = pivot_infos[info].position;
  deliver(handle.stream, "position", result, handle.scalars_on_device(), [=](DeviceAccess&) { return *position; });
  require(services().synchronize(handle.stream), CUSPARSE_STATUS_EXECUTION_FAILED);
  // An answer, and no mistake of the program's.
  if (*position != -1) answer(CUSPARSE_STATUS_ZERO_PIVOT);
}

void set_boost(const Handle& handle, const void* info, int is_on, Pointer threshold, Pointer value) {
  const bool is_on_device = handle.scalars_on_device();
  pivot_infos[info].boost =
      is_on != 0 ? std::optional(Boost{{"tol", threshold, is_on_device}, {"boost_val", value, is_on_device}})
                 : std::nullopt;
}

// Row by row, in place. `places` finds the current row's entry in a column.
template <class Value>
class IncompleteFactors {
 public:
  IncompleteFactors(const Rows& rows, Value* values)
      : rows_(rows), values_(values), places_(rows.count(), -1), pivots_(rows.count()) {}

  // Both return whether the row's pivot will do.
  bool lu_row(int64_t row, double threshold, Value boost) {
    mark(row, true);
    for (const auto& [column, entry] : rows_[row]) {
      if (column >= row) break;
      const Value factor = values_[entry] /= pivots_[column];
      for (const auto& [right, above] : rows_[column]) {
        if (right > column && places_[right] >= 0) values_[places_[right]] -= factor * values_[above];
      }
    }
    const int64_t diagonal = places_[row];
    mark(row, false);
    if (diagonal < 0) return false;
    if (std::abs(values_[diagonal]) <= threshold) values_[diagonal] = boost;
    return (pivots_[row] = values_[diagonal]) != Value{};
  }

  bool cholesky_row(int64_t row) {
    mark(row, true);
    bool is_positive = false;
    for (const auto& [column, entry] : rows_[row]) {
      if (column > row) break;
      Value sum = values_[entry];
      for (const auto& [inner, other] : rows_[column]) {
        if (inner < column && places_[inner] >= 0) sum -= values_[places_[inner]] * conjugate_if(true, values_[other]);
      }
      is_positive = column == row && std::real(sum) > 0;
      values_[entry] = column == row ? pivots_[row] = std::sqrt(std::real(sum)) : sum / pivots_[column];
    }
    mark(row, false);
    return is_positive;
  }

 private:
  void mark(int64_t row, bool is_current) {
    for (const auto& [column, entry] : rows_[row]) places_[column] = is_current ? entry : -1;
  }

  const Rows& rows_;
  Value* values_;
  std::vector<int64_t> places_;
  std::vector<Value> pivots_;
};

enum class Step : uint8_t { analysis, lu, cholesky };

void factor(const Handle& handle, const Sparse& matrix, const void* info, cusparseSolvePolicy_t policy,
            const void* buffer, Step step) {
  find_pivot(handle, matrix, info, policy, buffer, [=, boost = pivot_infos[info].boost](DeviceAccess& device) {
    const Structure structure(device, matrix);
    const Rows rows(structure, matrix.rows);
    if (step == Step::analysis) return rows.first_without_diagonal();
    void* const values = reach(device, "the values", matrix.values, Shape::array(structure.entries()), Use::update);
    const double threshold = boost ? boost->threshold.read(device).real() : -1;
    const Number replacement = boost ? boost->value.read(device) : 0;
    std::optional<int64_t> first;
    with_type(matrix.values.type, [&]<class Value>(Value) {
      IncompleteFactors factors(rows, static_cast<Value*>(values));
      for (int64_t row = 0; row < matrix.rows; ++row) {
        const bool is_sound =
            step == Step::lu ? factors.lu_row(row, threshold, narrow<Value>(replacement)) : factors.cholesky_row(row);
        if (!is_sound && !first) first = row;
      }
    });
    count_products(device, matrix.values.type, double(structure.entries()));
    return first;
  });
}

using Direction = cusparseDirection_t;
using Operation = cusparseOperation_t;
using Policy = cusparseSolvePolicy_t;
using Kind = cusparseMatDescr_t;

void factor_csr(const Handle& handle, int m, int entries, Kind kind, Pointer values, const int* offsets,
                const int* columns, const void* info, Policy policy, void* buffer, Step step) {
  factor(handle, csr_matrix(m, m, entries, kind, values, offsets, columns), info, policy, buffer, step);
}

void factor_bsr(const Handle& handle, Direction direction, int m, int entries, Kind kind, Pointer values,
                const int* offsets, const int* columns, int side, const void* info, Policy policy, void* buffer,
                Step step) {
  factor(handle, in_blocks(csr_matrix(m, m, entries, kind, values, offsets, columns), direction, side, side), info,
         policy, buffer, step);
}

// Analyses if there are no right-hand sides.
void solve_blocks(const Handle& handle, const Sparse& matrix, Operation operation, const void* info, Policy policy,
                  void* buffer, Pointer alpha = {}, std::optional<std::array<Dense, 2>> sides = {}) {
  require_operation(operation, CUDA_C_32F);
  const Scalar factor = sides ? handle.scalar("alpha", alpha.address, alpha.type) : 1;
  find_pivot(handle, matrix, info, policy, buffer, [=](DeviceAccess& device) {
    const Triangle triangle(device, matrix, operation);
    if (sides) triangle.solve(device, factor.read(device), (*sides)[0], (*sides)[1]);
    return sides ? triangle.first_zero() : triangle.first_gap();
  });
}

void bsrsm_analysis(const Handle& handle, Direction direction, Operation of_a, Operation /*of_b*/, int m, int /*n*/,
                    int entries, Kind kind, Pointer values, const int* offsets, const int* columns, int side,
                    const void* info, Policy policy, void* buffer) {
  solve_blocks(handle, in_blocks(csr_matrix(m, m, entries, kind, values, offsets, columns), direction, side, side),
               of_a, info, policy, buffer);
}

void bsrsm(const Handle& handle, Direction direction, Operation of_a, Operation of_b, int m, int n, int entries,
           Pointer alpha, Kind kind, Pointer values, const int* offsets, const int* columns, int side, const void* info,
           Pointer b, int ldb, Pointer x, int ldx, Policy policy, void* buffer) {
  const Sparse matrix = in_blocks(csr_matrix(m, m, entries, kind, values, offsets, columns), direction, side, side);
  require_operation(of_b, CUDA_R_32F);
  const cusparseOrder_t order = of_b == CUSPARSE_OPERATION_NON_TRANSPOSE ? CUSPARSE_ORDER_COL : CUSPARSE_ORDER_ROW;
  solve_blocks(handle, matrix, of_a, info, policy, buffer, alpha,
               {{checked({matrix.rows, n, ldb, b, order}), checked({matrix.rows, n, ldx, x, order})}});
}

void bsrsv_analysis(const Handle& handle, Direction direction, Operation of_a, int m, int entries, Kind kind,
                    Pointer values, const int* offsets, const int* columns, int side, const void* info, Policy policy,
                    void* buffer) {
  bsrsm_analysis(handle, direction, of_a, {}, m, 1, entries, kind, values, offsets, columns, side, info, policy,
                 buffer);
}

void bsrsv(const Handle& handle, Direction direction, Operation of_a, int m, int entries, Pointer alpha, Kind kind,
           Pointer values, const int* offsets, const int* columns, int side, const void* info, Pointer b, Pointer x,
           Policy policy, void* buffer) {
  bsrsm(handle, direction, of_a, {}, m, 1, entries, alpha, kind, values, offsets, columns, side, info, b, m * side, x,
        m * side, policy, buffer);
}

}  // namespace
}  // namespace drywarp::cusparse

using namespace drywarp::cusparse;

#define INFO_FUNCTIONS(Name, name)                                  \
  cusparseStatus_t cusparseCreate##Name##Info(name##Info_t* info) { \
    return call(__func__, [&] { pivot_infos.create(info); });       \
  }                                                                 \
  cusparseStatus_t cusparseDestroy##Name##Info(name##Info_t info) { \
    return call(__func__, [&] {                                     \
      if (info != nullptr) pivot_infos.destroy(info);               \
    });                                                             \
  }                                                                 \
  ENTRY(X##name##_zeroPivot, 3, zero_pivot)
#define FACTOR_FUNCTIONS(Name, name, count, routine, step)     \
  INFO_FUNCTIONS(Name, name)                                   \
  SDCZ(ENTRY, name##_analysis, count, routine, Step::analysis) \
  SDCZ(ENTRY, name, count, routine, Step::step)

// clang-format off
FACTOR_FUNCTIONS(Csrilu02, csrilu02, 10, factor_csr, lu)
FACTOR_FUNCTIONS(Csric02, csric02, 10, factor_csr, cholesky)
FACTOR_FUNCTIONS(Bsrilu02, bsrilu02, 12, factor_bsr, lu)
FACTOR_FUNCTIONS(Bsric02, bsric02, 12, factor_bsr, cholesky)
SDCZ(SIZE_QUERY, csrilu02_bufferSize, 9)
SDCZ(SIZE_QUERY, csric02_bufferSize, 9)
SDCZ(SIZE_QUERY, bsrilu02_bufferSize, 11)
SDCZ(SIZE_QUERY, bsric02_bufferSize, 11)
SDCZ(ENTRY, csrilu02_numericBoost, 5, set_boost)
SDCZ(ENTRY, bsrilu02_numericBoost, 5, set_boost)
INFO_FUNCTIONS(Bsrsv2, bsrsv2)
INFO_FUNCTIONS(Bsrsm2, bsrsm2)
SDCZ(SIZE_QUERY, bsrsv2_bufferSize, 12)
SDCZ(SIZE_QUERY, bsrsm2_bufferSize, 14)
SDCZ(ENTRY, bsrsv2_analysis, 13, bsrsv_analysis)
SDCZ(ENTRY, bsrsm2_analysis, 15, bsrsm_analysis)
SDCZ(ENTRY, bsrsv2_solve, 16, bsrsv)
SDCZ(ENTRY, bsrsm2_solve, 20, bsrsm)
// clang-format on
