// Computes cuBLASLt's product.
#include "problem.h"

#include <list>
#include <numbers>

#include "../product.h"
#include "microscaling.h"
#include "numeric/lapack.h"

namespace drywarp::cublas {
namespace {

// The approximation by tanh, as on a card, and its derivative.
template <class Real>
std::array<Real, 2> gelu(Real x) {
  constexpr auto cubic = Real(0.044715), root = Real(std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  const Real t = 1 - 2 / (1 + std::exp(2 * root * (x + cubic * x * x * x)));
  return {x * (1 + t) / 2, (1 + t + x * (1 - t * t) * root * (1 + 3 * cubic * x * x)) / 2};
}

struct Arguments {
  Scalar alpha, beta;
  Pointer alphas;  // null unless there is one for each row
  const void *a, *b, *c, *d;
  bool rounds_to_tf32;
};

// One item of a batch.
class ProductRun {
 public:
  ProductRun(DeviceAccess& device, const Problem& problem, const Arguments& given, int64_t batch)
      : device_(device),
        problem_(problem),
        matmul_(problem.matmul),
        given_(given),
        batch_(batch),
        type_(arithmetic_for(matmul_.scale)),
        staging_(device, type_),
        m_(problem.d.rows),
        n_(problem.d.columns),
        k_(problem.a.columns),
        leading_(problem.d.layout.leading) {}

  // Returns the largest magnitude in D, if that is wanted.
  double run() {
    const View &a = problem_.a, &b = problem_.b, &d = problem_.d;
    const Number alpha = given_.alpha.read(device_), beta = given_.beta.read(device_);
    const bool has_product = k_ != 0 && given_.a != nullptr && given_.b != nullptr;
    const void* const left = has_product ? read_factor(a, given_.a, matmul_.a_scale, matmul_.a_scale_mode) : nullptr;
    const void* const right = has_product ? read_factor(b, given_.b, matmul_.b_scale, matmul_.b_scale_mode) : nullptr;
    const bool is_planar = d.layout.plane_offset != 0;
    out_ = is_planar || problem_.has_microscaled_output()
               ? room_for(d)
               : staging_.use("D", d.pointer(given_.d), d.shape(), Use::write, batch_);
    if (beta != 0.0) start_with_c(beta);
    if (beta == 0.0 && !has_product) scale(type_, out_, d.shape(), 0);
    if (has_product) {
      // A card multiplies even by zero, and passes a NaN on. OpenBLAS would not read the factors.
      const bool is_lost = alpha == 0.0 && !(is_finite(type_, left, a.shape()) && is_finite(type_, right, b.shape()));
      blas(type_, "?gemm", a.blas_trans(), b.blas_trans(), m_, n_, k_,
           is_lost ? std::numeric_limits<float>::min() : alpha, left, a.layout.leading, right, b.layout.leading,
           Number(beta != 0.0), out_, leading_);
      count_products(device_, given_.rounds_to_tf32 || problem_.is_microscaled() ? CUDA_R_16F : a.layout.type,
                     double(m_) * double(n_) * double(k_));
    }
    if (type_ == CUDA_R_32F) finish<float>(left, right);
    if (type_ == CUDA_R_64F) finish<double>(left, right);
    if (is_planar) transfer_planes(d, given_.d, out_, Use::write);
    if (problem_.has_microscaled_output())
      Microscaled{d, given_.d, matmul_.d_out_scale, batch_}.write(device_, static_cast<const float*>(out_));
    staging_.write_back();
    return largest_;
  }

 private:
  void* room_for(const View& view) { return rooms_.emplace_back(type_, int64_t(length_of(view.shape()))).data(); }

  // Between the two planes and complex numbers in single precision. The batch's stride counts real ones.
  void transfer_planes(const View& view, const void* address, void* numbers, Use use) {
    const Type part = real_part_of(view.layout.type);
    for (const int plane : {0, 1}) {
      const Pointer start(static_cast<const char*>(address) + plane * view.layout.plane_offset, part,
                          view.layout.stride);
      void* const values = reach(device_, view.name, start, view.shape(), use, batch_);
      view.shape().for_each_run([&](size_t begin, size_t end) {
        for (size_t index = begin; index < end; ++index) {
          float& number = static_cast<float*>(numbers)[2 * index + plane];
          use == Use::read ? void(number = float(load(part, values, index).real()))
                           : store(part, values, index, number);
        }
      });
    }
  }

  void* read(const View& view, const void* address) {
    if (view.layout.plane_offset == 0)
      return staging_.use(view.name, view.pointer(address), view.shape(), Use::read, batch_);
    void* const numbers = room_for(view);
    transfer_planes(view, address, numbers, Use::read);
    return numbers;
  }

  // Only numbers of 8 bits have scales, so those apply to a copy.
  const void* read_factor(const View& view, const void* address, const float* scales, int32_t mode) {
    if (given_.rounds_to_tf32) return staging_.read_as_tf32(view.name, view.pointer(address), view.shape(), batch_);
    if (problem_.is_microscaled()) {
      auto* const scaled = static_cast<float*>(room_for(view));
      return Microscaled{view, address, scales, batch_}.read(device_, scaled), scaled;
    }
    void* const values = read(view, address);
    if (&view == &problem_.a) scale_rows(view, values, given_.alphas);
    if (scales == nullptr) return values;
    const bool has_blocks = mode >= CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F;
    const int64_t width = has_blocks ? 128 : k_, blocks = (k_ + width - 1) / width, lines = view.lines();
    const int64_t padded = (blocks + 3) / 4 * 4;
    const bool is_square = mode == CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F;
    const Shape shape = mode == CUBLASLT_MATMUL_MATRIX_SCALE_SCALAR_32F ? Shape{}
                        : is_square ? Shape::matrix(blocks, (lines + 127) / 128, padded)
                                    : Shape::array(lines * blocks);
    const float* const factors = device_.read(view.name + std::string("'s scale"), scales, shape);
    for (int64_t line = 0; line < lines; ++line) {
      for (int64_t block = 0; block < blocks; ++block) {
        const int64_t index = mode == CUBLASLT_MATMUL_MATRIX_SCALE_SCALAR_32F ? 0
                              : is_square                                     ? line / 128 * padded + block
                                                                              : block * lines + line;
        multiply(type_, element_at(type_, values, line * view.layout.leading + block * width),
                 Shape::array(std::min(width, k_ - block * width)), factors[index]);
      }
    }
    return values;
  }

  void scale_rows(const View& view, void* values, const Pointer& vector) {
    if (vector.address == nullptr) return;
    const void* const factors = reach(device_, "alpha", vector, Shape::array(m_), Use::read, batch_);
    for (int64_t row = 0; row < m_; ++row) {
      multiply(type_, element_at(type_, values, int64_t(view.offset(row, 0))),
               Shape::strided(view.columns, view.offset(0, 1)), load(vector.type, factors, row));
    }
  }

  void start_with_c(Number beta) {
    const void* const added = read(problem_.c, given_.c);
    if (added != out_) copy_matrix(type_, m_, n_, added, problem_.c.layout.leading, out_, leading_);
    scale(type_, out_, problem_.d.shape(),
          matmul_.c_scale != nullptr ? beta * double(*device_.read("C's scale", matmul_.c_scale)) : beta);
  }

  template <class Real>
  Real* use_bias(int64_t count, Use use) {
    const Pointer bias(matmul_.bias, problem_.bias_type(), matmul_.bias_stride);
    return static_cast<Real*>(staging_.use("bias", bias, Shape::array(count), use, batch_));
  }

  // Calls `visit(value, row, column)` for each element of D.
  template <class Real, class Visit>
  void for_each(const Visit& visit) {
    for (int64_t column = 0; column < n_; ++column) {
      for (int64_t row = 0; row < m_; ++row) visit(static_cast<Real*>(out_)[column * leading_ + row], row, column);
    }
  }

  // The gradient of a bias: the sums of a matrix's rows, which lie side by side.
  template <class Real>
  void sum_rows(const void* values, int64_t rows, int64_t columns, int64_t leading) {
    Real* const sums = use_bias<Real>(rows, Use::write);
    std::fill_n(sums, rows, 0);
    for (int64_t column = 0; column < columns && values != nullptr; ++column) {
      for (int64_t row = 0; row < rows; ++row) sums[row] += static_cast<const Real*>(values)[column * leading + row];
    }
  }

  template <class Real>
  void apply_mask() {
    const bool reads = problem_.has(CUBLASLT_EPILOGUE_DRELU);
    const int64_t leading = matmul_.auxiliary_leading / 8;
    auto* const mask =
        static_cast<uint8_t*>(reach(device_, "auxiliary", {matmul_.auxiliary, CUDA_R_8U, matmul_.auxiliary_stride / 8},
                                    Shape::matrix((m_ + 7) / 8, n_, leading), reads ? Use::read : Use::write, batch_));
    for_each<Real>([&](Real& value, int64_t row, int64_t column) {
      uint8_t& bits = mask[column * leading + row / 8];
      if (reads && (bits >> row % 8 & 1) == 0) value = 0;
      if (!reads) bits = uint8_t((bits & ~(1U << row % 8)) | unsigned(value >= 0) << row % 8);
    });
  }

  template <class Real>
  void apply_auxiliary() {
    const bool reads = problem_.has(CUBLASLT_EPILOGUE_DGELU);
    const int64_t leading = matmul_.auxiliary_leading;
    auto* const inputs = static_cast<Real*>(
        staging_.use("auxiliary", {matmul_.auxiliary, problem_.c.layout.type, matmul_.auxiliary_stride},
                     Shape::matrix(m_, n_, leading), reads ? Use::read : Use::write, batch_));
    for_each<Real>([&](Real& value, int64_t row, int64_t column) {
      Real& input = inputs[column * leading + row];
      reads ? value *= gelu(input)[1] : input = value;
    });
  }

  template <class Real>
  void finish(const void* left, const void* right) {
    if (problem_.has(CUBLASLT_EPILOGUE_BIAS))
      for_each<Real>([bias = use_bias<Real>(m_, Use::read)](Real& value, int64_t row, int64_t) { value += bias[row]; });
    if (problem_.has_auxiliary()) problem_.has_mask() ? apply_mask<Real>() : apply_auxiliary<Real>();
    if (problem_.has(CUBLASLT_EPILOGUE_RELU))
      for_each<Real>([](Real& value, int64_t, int64_t) { value = std::max<Real>(value, 0); });
    if (problem_.has(CUBLASLT_EPILOGUE_GELU))
      for_each<Real>([](Real& value, int64_t, int64_t) { value = gelu(value)[0]; });
    if (problem_.sums_output()) sum_rows<Real>(out_, m_, n_, leading_);
    if (problem_.has(CUBLASLT_EPILOGUE_BGRADA)) sum_rows<Real>(left, m_, k_, problem_.a.layout.leading);
    if (problem_.has(CUBLASLT_EPILOGUE_BGRADB)) sum_rows<Real>(right, n_, k_, problem_.b.layout.leading);
    if (matmul_.d_maximum != nullptr)
      for_each<Real>([&](Real value, int64_t, int64_t) {
        largest_ = std::isnan(value) ? value : std::max<double>(largest_, std::abs(value));
      });
    if (matmul_.d_scale != nullptr)
      multiply(type_, out_, problem_.d.shape(), *device_.read("D's scale", matmul_.d_scale));
  }

  DeviceAccess& device_;
  const Problem& problem_;
  const Matmul& matmul_;
  const Arguments& given_;
  int64_t batch_;
  Type type_;
  Staging staging_;
  std::list<Elements> rooms_;
  int64_t m_, n_, k_, leading_;
  void* out_ = nullptr;
  double largest_ = 0;
};

Arguments arguments_of(const Problem& problem, const void* alpha, const void* beta, std::array<const void*, 4> arrays) {
  const Matmul& matmul = problem.matmul;
  const bool has_vector = matmul.pointer_mode > CUBLASLT_POINTER_MODE_DEVICE;
  const auto scalar = [&](const char* name, const void* address) {
    return Scalar(name, {address, matmul.scale}, matmul.pointer_mode == CUBLASLT_POINTER_MODE_DEVICE);
  };
  if (problem.is_transposed) std::swap(arrays[0], arrays[1]);
  return {has_vector ? 1 : scalar("alpha", alpha),
          scalar("beta", beta),
          {has_vector ? alpha : nullptr, matmul.scale, matmul.alpha_stride},
          arrays[0],
          arrays[1],
          arrays[2],
          arrays[3],
          uses_tf32(matmul.compute, problem.a.layout.type) && problem.d.rows > 1 && problem.d.columns > 1};
}

void require_aligned(const Problem& problem, const Arguments& given, const cublasLtMatmulAlgo_t* algorithm) {
  const uintptr_t needed = has_eight_bits(problem.a.layout.type) || problem.is_microscaled() ? 16
                           : algorithm != nullptr
                               ? std::min(descriptor_at<Algorithm>(algorithm).alignment, problem.best_alignment())
                               : 1;
  for (const void* address : {given.a, given.b, given.c, given.d}) {
    require(problem.d.pointer(address).is_table || needed == 0 || reinterpret_cast<uintptr_t>(address) % needed == 0,
            CUBLAS_STATUS_NOT_SUPPORTED,
            "a matrix is not aligned as the algorithm needs; give its alignment in the preference");
  }
}

}  // namespace
}  // namespace drywarp::cublas

using namespace drywarp::cublas;

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t matmul, const void* alpha, const void* a,
                              cublasLtMatrixLayout_t a_layout, const void* b, cublasLtMatrixLayout_t b_layout,
                              const void* beta, const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t* algorithm, void* workspace,
                              size_t size, cudaStream_t stream) {
  return call(__func__, [&] {
    const Problem problem(handle, matmul, a_layout, b_layout, c_layout, d_layout);
    const Arguments given = arguments_of(problem, alpha, beta, {a, b, c, d});
    require(!problem.d.shape().empty(), CUBLAS_STATUS_EXECUTION_FAILED, "D is empty");
    require_valid(d != nullptr && (c != nullptr || given.beta.is(0)), "C or D is null");
    require_valid((a != nullptr && b != nullptr) || given.alpha.is(0) || problem.a.columns == 0, "A or B is null");
    require_valid(size == 0 || reinterpret_cast<uintptr_t>(workspace) % 256 == 0,
                  "`workspace` is not aligned to 256 bytes");
    problem.require_epilogue_arrays();
    require_aligned(problem, given, algorithm);
    require_openblas();
    drywarp::replacement::enqueue(stream, [=](DeviceAccess& device) {
      if (workspace != nullptr) use_workspace(device, "workspace", workspace, size);
      double largest = 0;
      for (int64_t batch = 0; batch < problem.d.layout.batches; ++batch)
        largest = std::max(ProductRun(device, problem, given, batch).run(), largest);
      if (problem.matmul.d_maximum != nullptr) *device.write("D's maximum", problem.matmul.d_maximum) = float(largest);
    });
  });
}
