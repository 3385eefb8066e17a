#include "routine.h"

#include <utility>

#include "numeric/lapack.h"

namespace drywarp::cublas {
namespace {

void require_leading_of(const char* matrix, int64_t leading, int64_t rows) {
  require_leading(std::array{'l', 'd', char(std::tolower(*matrix)), '\0'}.data(), leading, rows);
}

// Never merged into one run, so that its edges can move.
Shape columns_of(int64_t rows, int64_t columns, int64_t leading) {
  return {size_t(rows), {{{size_t(columns), size_t(leading)}}}};
}

}  // namespace

Array vector(const char* name, Pointer pointer, int64_t count, int64_t increment) {
  // Some of OpenBLAS's kernels read one element too many, where the device may have no page.
  const size_t step = std::abs(increment);
  return {name, pointer, Shape::strided(count, step), step + 4};
}

Array matrix(const char* name, Pointer pointer, int64_t rows, int64_t columns, int64_t leading, char trans) {
  if (trans != 'N') std::swap(rows, columns);
  require_leading_of(name, leading, rows);
  return {name, pointer, Shape::matrix(rows, columns, leading)};
}

Array triangle(const char* name, Pointer pointer, int64_t order, int64_t leading, char uplo, char diag) {
  require_leading_of(name, leading, order);
  return {name, pointer, triangle_of(order, leading, uplo, diag)};
}

Array band(const char* name, Pointer pointer, int64_t rows, int64_t columns, int64_t below, int64_t above,
           int64_t leading) {
  require_leading_of(name, leading, below + above + 1);
  Shape shape = columns_of(rows == 0 ? 0 : below + above + 1, columns, leading);
  shape.first = {above, -1};
  shape.last = {above + rows, -1};
  return {name, pointer, shape};
}

Array half_band(const char* name, Pointer pointer, int64_t order, int64_t width, int64_t leading, char uplo,
                char diag) {
  require_at_least("k", width, 0);
  Array array = band(name, pointer, order, order, uplo == 'L' ? width : 0, uplo == 'U' ? width : 0, leading);
  if (diag == 'U' && uplo == 'U') array.shape.run = width;
  if (diag == 'U' && uplo == 'L') array.shape.first = {1, 0};
  return array;
}

Array packed(const char* name, Pointer pointer, int64_t order, char uplo, char diag) {
  if (diag == 'N') return {name, pointer, Shape::array(order * (order + 1) / 2)};
  // Column j starts at j (j + 1) / 2 of an upper triangle, and at j (2 order - j + 1) / 2 of a lower one.
  Shape shape = columns_of(order * (order + 1) / 2, order, 0);
  shape.first = uplo == 'U' ? Shape::Edge{0, 1, 1} : Shape::Edge{1, order, -1};
  shape.last = uplo == 'U' ? Shape::Edge{0, 2, 1} : Shape::Edge{order, order - 1, -1};
  return {name, pointer, shape};
}

void Routine::run(DeviceAccess& device) const {
  const Number given_alpha = alpha.read(device), given_beta = beta.read(device);
  const bool skips = at_zero_alpha == AtZeroAlpha::skips ? given_alpha == 0.0 : !reads_inputs();
  const bool has_product = !skips && products != 0;
  const Number kept = !is_in_place ? given_beta : has_product ? 1 : 0;
  if (!has_product && kept == 1.0) return;
  for (int64_t batch = 0; batch < batches; ++batch) {
    Terms terms{type, given_alpha, kept};
    Staging staging(device, type);
    for (size_t index = 0; has_product && index < in.size(); ++index) {
      const auto& [name, pointer, shape, margin] = in[index];
      terms.in[index] = rounds_to_tf32 ? staging.read_as_tf32(name, pointer, shape, batch)
                                       : staging.use(name, pointer, shape, Use::read, batch, margin);
    }
    terms.out =
        staging.use(out.name, out.pointer, out.shape, kept == 0.0 ? Use::write : Use::update, batch, out.margin);
    // Some of OpenBLAS's kernels take a factor of NaN for 0 or 1.
    const bool is_special = given_alpha == 0.0 || std::isnan(std::norm(given_alpha));
    if (!has_product || is_special || std::isnan(std::norm(kept)))
      scale(type, terms.out, out.shape, std::exchange(terms.beta, 1));
    if (has_product) is_special ? compute_then_scale(terms) : compute(terms);
    for (size_t index = 0; real_diagonal_step != 0 && index < out.shape.run; ++index)
      store(type, terms.out, index * real_diagonal_step, load(type, terms.out, index * real_diagonal_step).real());
    staging.write_back();
  }
  if (has_product) count_products(device, in[0].pointer.type, products * double(batches));
}

bool Routine::reads_inputs() const {
  return products != 0 && (!alpha.is(0) || (at_zero_alpha == AtZeroAlpha::reads && !beta.is(1)));
}

void Routine::compute_then_scale(const Terms& terms) const {
  Elements room(type, int64_t(length_of(out.shape) + 2 * out.margin));
  void* const product = is_in_place ? terms.out : element_at(type, room.data(), int64_t(out.margin));
  compute({type, 1, 1, terms.in, product});
  multiply(type, product, out.shape, terms.alpha);
  if (is_in_place) return;
  out.shape.for_each_run([&](size_t begin, size_t end) {
    for (size_t index = begin; index < end; ++index)
      store(type, terms.out, index, load(type, terms.out, index) + load(type, product, index));
  });
}

}  // namespace drywarp::cublas
