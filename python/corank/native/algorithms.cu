// One file, so that the algorithms share the sort's kernels. Those depend only on a type's size and on whether it is a
// float: the rest of its order is an argument.

#include "algorithms.h"

#include <corank/detail/streamed/resources.cuh>
#include <corank/merge.cuh>
#include <corank/search.cuh>
#include <corank/select.cuh>
#include <corank/unique.cuh>

#include "median.cuh"
#include "rows.cuh"

namespace corank::python {
namespace {

using detail::count_t;

// Calls use(order) on the caller's device, with the order of the type.
template <class Use>
void with_order(const Caller& caller, NumberType type, bool descending, Use use) {
  const detail::device_scope scope(detail::call("call", on(nullptr)), caller.device());
  with_bits(type.bytes, [&](auto zero) {
    using Bits = decltype(zero);
    if constexpr (sizeof(Bits) > 1) {
      if (type.is_float()) {
        const std::uint64_t infinity = type.kind == Kind::BrainFloat ? detail::infinity_of<__nv_bfloat16>
                                       : type.bytes == 2             ? detail::infinity_of<__half>
                                       : type.bytes == 4             ? detail::infinity_of<float>
                                                                     : detail::infinity_of<double>;
        return use(detail::make_order<detail::number_order<Bits, true>>(true, descending, infinity));
      }
    }
    use(detail::make_order<detail::number_order<Bits, false>>(type.kind == Kind::Signed, descending));
  });
}

// Runs `work(execution)` on the caller's stream, with the caller's memory.
template <class Work>
void run(Caller& caller, Work work) {
  const std::size_t bytes = scratch_size(work);
  work(on_stream_of(caller).with_scratch(bytes > 0 ? caller.scratch(bytes) : nullptr, bytes));
}

template <class Work>
void run(Caller& caller, const char* name, Work work) {
  run(caller, [&](const execution& where) {
    detail::call call(name, where);
    work(call);
  });
}

template <class Order>
const typename Order::bits* keys_of(Caller& caller, const Array& array, Axis axis, NumberType type, Order) {
  return static_cast<const typename Order::bits*>(as_rows(caller, array, axis, type));
}

Shape with_length(Shape shape, Axis axis, count_t length) {
  if (!axis) return Shape{length};
  shape[*axis] = length;
  return shape;
}

template <class Index>
void sort_rows(Caller& caller, const char* name, const Array& x, Axis axis, bool descending) {
  constexpr bool gives_keys = std::is_same_v<Index, detail::no_value>;
  with_order(caller, x.type, descending, [&](auto order) {
    using Order = decltype(order);
    const detail::equal_rows rows = rows_of(x.shape, axis);
    const auto* const keys = keys_of(caller, x, axis, x.type, order);
    const Result result(caller, with_length(x.shape, axis, rows.length), axis, gives_keys ? x.type : index_type);
    detail::arrays<typename Order::bits, Index> out{};
    if constexpr (gives_keys) {
      out.keys = result.data<typename Order::bits>();
    } else {
      out.values = result.data<Index>();
    }
    run(caller, name, [&](detail::call& call) {
      const detail::number_copy_sorter<Order, Index> sorter(call, rows, gives_keys);
      if (call.begin()) sorter.run(call, keys, out, order);
    });
    result.finish();
  });
}

// Searches go by codes, so that the index holds them ready.
template <class Order>
struct CodeAt {
  using result_type = typename Order::code;
  __device__ result_type operator()(count_t index) const { return order(keys[index]); }

  const typename Order::bits* keys;
  Order order;
};

template <class Order>
detail::computed_range<CodeAt<Order>> codes_of(const typename Order::bits* keys, Order order) {
  return {{keys, order}};
}

template <class Order>
struct IsMember {
  __device__ bool operator()(count_t bound, typename Order::code needle) const {
    const bool is_nan = Order::is_float && needle == Order::last;
    return (bound < count && codes[bound] == needle && !is_nan) != invert;
  }

  detail::computed_range<CodeAt<Order>> codes;
  count_t count;
  bool invert;
};

template <bool Indexed, class Order>
void find_unique(Caller& caller, detail::call& call, const typename Order::bits* keys, const Array& x, Order order,
                 const bool (&extras)[3]) {
  using Bits = typename Order::bits;
  const detail::by_code<Order> compare{order};
  detail::unique_finder<const Bits*, detail::by_code<Order>, Indexed> finder(call, size_of(x.shape));
  const auto total = call.reserve<count_t>(1);
  if (!call.begin()) return;
  finder.count(call, keys, compare, call[total]);
  count_t found = 0;
  // A copy to pageable memory returns when it is done.
  caller.wait([&] { call.copy(&found, call[total], 1); });

  std::vector<Result> results{{caller, {found}, {}, x.type}};
  const auto extra = [&](bool wanted, const Shape& shape) {
    return wanted ? results.emplace_back(caller, shape, Axis{}, index_type).data<count_t>() : nullptr;
  };
  finder.write(
      call, compare,
      detail::unique_outputs<Bits*, count_t*, count_t*, count_t*>{
          results[0].data<Bits>(), extra(extras[0], {found}), extra(extras[1], x.shape), extra(extras[2], {found})});
  for (const Result& result : results) result.finish();
}

}  // namespace

void sort(Caller& caller, const Array& x, Axis axis, bool descending) {
  sort_rows<detail::no_value>(caller, "sort", x, axis, descending);
}

void argsort(Caller& caller, const Array& x, Axis axis, bool descending) {
  sort_rows<std::uint64_t>(caller, "argsort", x, axis, descending);
}

void topk(Caller& caller, const Array& x, std::int64_t k, Axis axis, bool largest) {
  with_order(caller, x.type, largest, [&](auto order) {
    using Order = decltype(order);
    const auto* const keys = keys_of(caller, x, axis, x.type, order);
    const Result values(caller, with_length(x.shape, axis, k), axis, x.type);
    const Result indices(caller, with_length(x.shape, axis, k), axis, index_type);
    run(caller, "topk", [&](detail::call& call) {
      detail::top_k<false>(call, keys, rows_of(x.shape, axis), k, values.data<typename Order::bits>(),
                           indices.data<count_t>(), detail::by_code<Order>{order});
    });
    values.finish();
    indices.finish();
  });
}

void median(Caller& caller, const Array& x, Axis axis) {
  with_order(caller, x.type, false, [&](auto order) {
    const auto* const keys = keys_of(caller, x, axis, x.type, order);
    Shape shape = axis ? x.shape : Shape{};
    if (axis) shape.erase(shape.begin() + *axis);
    const NumberType type = x.type.is_float() ? x.type : double_type;
    const Result result(caller, shape, {}, type);
    run(caller, "median", [&](detail::call& call) {
      find_medians(call, keys, rows_of(x.shape, axis), order, {result.data<void>(), type, x.type});
    });
    result.finish();
  });
}

void merge(Caller& caller, const Array& a, const Array& b) {
  const NumberType type = common_type(a.type, b.type);
  with_order(caller, type, false, [&](auto order) {
    using Order = decltype(order);
    const auto* const first = keys_of(caller, a, {}, type, order);
    const auto* const second = keys_of(caller, b, {}, type, order);
    const Result result(caller, {a.shape[0] + b.shape[0]}, {}, type);
    run(caller, [&](const execution& where) {
      corank::merge(where, first, first + a.shape[0], second, second + b.shape[0], result.data<typename Order::bits>(),
                    detail::by_code<Order>{order});
    });
    result.finish();
  });
}

void searchsorted(Caller& caller, const Array& a, const Array& v, bool right) {
  const NumberType type = common_type(a.type, v.type);
  with_order(caller, type, false, [&](auto order) {
    const auto haystack = codes_of(keys_of(caller, a, {}, type, order), order);
    const auto needles = codes_of(keys_of(caller, v, {}, type, order), order);
    const Result result(caller, v.shape, {}, index_type);
    run(caller, "searchsorted", [&](detail::call& call) {
      const detail::searcher<typename decltype(order)::code> searcher(call, a.shape[0], size_of(v.shape));
      if (!call.begin()) return;
      const auto search = [&](auto before) {
        searcher.run(call, haystack, needles, result.data<count_t>(), before, detail::the_bound{});
      };
      right ? search(detail::before_bound<true, less>{}) : search(detail::before_bound<false, less>{});
    });
    result.finish();
  });
}

void isin(Caller& caller, const Array& element, const Array& test_elements, bool invert) {
  const NumberType type = common_type(element.type, test_elements.type);
  with_order(caller, type, false, [&](auto order) {
    using Order = decltype(order);
    const auto needles = codes_of(keys_of(caller, element, {}, type, order), order);
    const auto* const members = keys_of(caller, test_elements, {}, type, order);
    const count_t count = size_of(test_elements.shape);
    const Result result(caller, element.shape, {}, bool_type);
    run(caller, "isin", [&](detail::call& call) {
      const detail::sorted_copy<const typename Order::bits*, detail::by_code<Order>, detail::no_value, true> copy(
          call, {1, count});
      const detail::searcher<typename Order::code> searcher(call, count, size_of(element.shape));
      if (!call.begin()) return;
      const auto haystack = codes_of(copy.run(call, members, {order}).keys, order);
      searcher.run(call, haystack, needles, result.data<bool>(), detail::before_bound<false, less>{},
                   IsMember<Order>{haystack, count, invert});
    });
    result.finish();
  });
}

void unique(Caller& caller, const Array& x, bool return_index, bool return_inverse, bool return_counts) {
  with_order(caller, x.type, false, [&](auto order) {
    const auto* const keys = keys_of(caller, x, {}, x.type, order);
    const bool extras[] = {return_index, return_inverse, return_counts};
    run(caller, "unique", [&](detail::call& call) {
      if (return_index || return_inverse) return find_unique<true>(caller, call, keys, x, order, extras);
      find_unique<false>(caller, call, keys, x, order, extras);
    });
  });
}

}  // namespace corank::python
