#include "routine.h"

#include <cstring>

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
  Shape shape = columns_of(order, order, leading);
  if (uplo == 'U') shape.last = {diag == 'U' ? 0 : 1, 1};
  if (uplo == 'L') shape.first = {diag == 'U' ? 1 : 0, 1};
  return {name, pointer, shape};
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
  Terms terms{type, alpha.read(device), beta.read(device)};
  const bool has_product = terms.alpha != 0.0 && products != 0;
  if (is_in_place) terms.beta = has_product ? 1 : 0;
  if (!has_product && terms.beta == 1.0) return;
  for (int64_t batch = 0; batch < batches; ++batch) {
    Staging staging(device, type);
    for (size_t index = 0; has_product && index < in.size(); ++index)
      terms.in[index] =
          staging.use(in[index].name, in[index].pointer, in[index].shape, Use::read, batch, in[index].margin);
    terms.out =
        staging.use(out.name, out.pointer, out.shape, terms.beta == 0.0 ? Use::write : Use::update, batch, out.margin);
    has_product ? compute(terms) : scale(type, terms.out, out.shape, terms.beta);
    staging.write_back();
  }
  if (has_product) count_products(device, in[0].pointer.type, products * double(batches));
}

void enqueue(cudaStream_t stream, Routine routine) {
  if (routine.out.shape.empty() || routine.batches == 0) return;
  require_valid(routine.tested == Routine::Tested::none || routine.out.pointer.address != nullptr,
                "the output is null");
  for (const Array& array : routine.in) {
    const bool is_needed = routine.tested == Routine::Tested::all && routine.products != 0 && !routine.alpha.is(0);
    require_valid(!is_needed || array.pointer.address != nullptr, "an input is null");
  }
  require_openblas();
  replacement::enqueue(stream, [routine = std::move(routine)](DeviceAccess& device) { routine.run(device); });
}

void copy_matrix(Type type, int64_t rows, int64_t columns, const void* from, int64_t from_leading, void* to,
                 int64_t to_leading) {
  for (int64_t column = 0; column < columns; ++column) {
    std::memmove(element_at(type, to, column * to_leading), element_at(type, from, column * from_leading),
                 rows * size_of(type));
  }
}

void* element_at(Type type, const void* array, int64_t index) {
  return static_cast<std::byte*>(const_cast<void*>(array)) + index * int64_t(size_of(type));
}

}  // namespace drywarp::cublas
