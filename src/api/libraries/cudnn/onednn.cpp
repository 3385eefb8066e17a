// The few functions and constants of oneDNN's C interface that are needed are spelt out, so the build does not need it.
#include "onednn.h"

#include <dlfcn.h>

#include <list>

namespace drywarp::cudnn {
namespace {

constexpr int cpu_engine = 1, ordered_stream = 1, f32 = 3, any_format = 1, direct = 1;
constexpr int forward_training = 64, forward_inference = 96;
// For x, w and y: the queries of their layouts and their places among the arguments, and those of their gradients.
constexpr std::array layout_queries{129, 131, 133}, gradient_layout_queries{130, 132, 134};
constexpr std::array argument_places{1, 33, 17}, gradient_places{129, 161, 145};

using Dimensions = std::array<int64_t, 12>;

struct BoundMemory {
  int place;
  void* memory;
};

void* onednn() {
  static void* const library = [] {
    void* const own = dlopen(DRYWARP_ONEDNN, RTLD_LAZY | RTLD_LOCAL);
    return own != nullptr ? own : dlopen("libdnnl.so.3", RTLD_LAZY | RTLD_LOCAL);
  }();
  return library;
}

template <class Result = int, class... Argument>
Result dnnl(const char* name, Argument... arguments) {
  return reinterpret_cast<Result (*)(Argument...)>(dlsym(onednn(), name))(arguments...);
}

struct Unavailable {};

Dimensions dimensions_of(const Sizes& sizes, int64_t less = 0) {
  Dimensions dimensions{};
  std::ranges::transform(sizes, dimensions.begin(), [&](int64_t size) { return size - less; });
  return dimensions;
}

// One pass, with the objects of oneDNN that it has made.
class OneDnnPass {
 public:
  explicit OneDnnPass(const Convolution& convolution) : convolution_(convolution) {
    engine_ = make("dnnl_engine", "dnnl_engine_create", cpu_engine, size_t{0});
    stream_ = make("dnnl_stream", "dnnl_stream_create", engine_, ordered_stream);
  }
  OneDnnPass(const OneDnnPass&) = delete;
  OneDnnPass& operator=(const OneDnnPass&) = delete;
  ~OneDnnPass() {
    for (const auto& [kind, object] : made_) dnnl((kind + "_destroy").c_str(), object);
  }

  void run(const std::array<void*, 3>& arrays, std::array<Sizes, 3> strides) {
    std::array<Sizes, 3> sizes;
    for (size_t index = 0; index < 3; ++index) sizes[index] = convolution_.tensors[index].sizes;
    // The groups are an axis of the filter.
    if (const int64_t groups = convolution_.groups(); groups > 1) {
      sizes[1][0] /= groups;
      strides[1].insert(strides[1].begin(), strides[1][0] * sizes[1][0]);
      sizes[1].insert(sizes[1].begin(), groups);
    }
    void* const description = describe(sizes);
    const auto result = size_t(convolution_.pass);
    std::array<void*, 3> given{};
    std::array<BoundMemory, 3> bound{};
    for (size_t index = 0; index < 3; ++index) {
      const bool is_gradient = convolution_.pass != Pass::forward && (index == result || index == 2);
      void* const own = make("dnnl_memory_desc", "dnnl_memory_desc_create_with_strides", int(sizes[index].size()),
                             dimensions_of(sizes[index]).data(), f32, dimensions_of(strides[index]).data());
      void* const best = dnnl<void*>("dnnl_primitive_desc_query_md", description,
                                     (is_gradient ? gradient_layout_queries : layout_queries)[index], 0);
      given[index] = make("dnnl_memory", "dnnl_memory_create", own, engine_, arrays[index]);
      const bool suits = dnnl("dnnl_memory_desc_equal", own, best) != 0;
      bound[index] = {
          (is_gradient ? gradient_places : argument_places)[index],
          suits ? given[index] : make("dnnl_memory", "dnnl_memory_create", best, engine_, room(index, best))};
      if (index != result) reorder(given[index], bound[index].memory);
    }
    execute(description, bound);
    reorder(bound[result].memory, given[result]);
    dnnl("dnnl_stream_wait", stream_);
  }

 private:
  template <class... Argument>
  void* make(const char* kind, const char* function, Argument... arguments) {
    void* object = nullptr;
    if (dnnl(function, &object, arguments...) != 0) throw Unavailable{};
    return made_.emplace_front(kind, object).second;
  }

  // Kept from call to call, since fresh pages would cost more than the reordering.
  static void* room(size_t index, void* layout) {
    struct alignas(64) Line {
      std::array<std::byte, 64> bytes;
    };
    static thread_local std::array<std::vector<Line>, 3> rooms;
    rooms[index].resize(
        std::max(rooms[index].size(), dnnl<size_t>("dnnl_memory_desc_get_size", layout) / sizeof(Line) + 1));
    return rooms[index].data();
  }

  void* describe(const std::array<Sizes, 3>& sizes) {
    const auto free_layout = [&](const Sizes& own) {
      return make("dnnl_memory_desc", "dnnl_memory_desc_create_with_tag", int(own.size()), dimensions_of(own).data(),
                  f32, any_format);
    };
    void *x = free_layout(sizes[0]), *w = free_layout(sizes[1]), *y = free_layout(sizes[2]), *none = nullptr;
    const Geometry& geometry = convolution_.geometry;
    const std::array axes{dimensions_of(geometry.strides), dimensions_of(geometry.dilations, 1),
                          dimensions_of(geometry.before), dimensions_of(geometry.after)};
    const auto describe_pass = [&](const char* function, auto first, auto... last) {
      return std::apply(
          [&](auto... ahead) {
            return make("dnnl_primitive_desc", function, engine_, ahead..., axes[0].data(), axes[1].data(),
                        axes[2].data(), axes[3].data(), last...);
          },
          first);
    };
    const int purpose = convolution_.pass == Pass::forward ? forward_inference : forward_training;
    void* const forward = describe_pass("dnnl_convolution_forward_primitive_desc_create",
                                        std::tuple(purpose, direct, x, w, none, y), none);
    if (convolution_.pass == Pass::data)
      return describe_pass("dnnl_convolution_backward_data_primitive_desc_create", std::tuple(direct, x, w, y), forward,
                           none);
    if (convolution_.pass == Pass::filter)
      return describe_pass("dnnl_convolution_backward_weights_primitive_desc_create", std::tuple(direct, x, w, none, y),
                           forward, none);
    return forward;
  }

  void execute(void* description, std::span<const BoundMemory> bound) {
    if (dnnl("dnnl_primitive_execute", make("dnnl_primitive", "dnnl_primitive_create", description), stream_,
             int(bound.size()), bound.data()) != 0)
      throw Unavailable{};
  }

  void reorder(void* from, void* to) {
    if (from == to) return;
    void *source = nullptr, *target = nullptr;
    dnnl("dnnl_memory_get_memory_desc", from, &source);
    dnnl("dnnl_memory_get_memory_desc", to, &target);
    execute(
        make("dnnl_primitive_desc", "dnnl_reorder_primitive_desc_create", source, engine_, target, engine_, nullptr),
        std::array{BoundMemory{argument_places[0], from}, BoundMemory{argument_places[2], to}});
  }

  const Convolution& convolution_;
  std::list<std::pair<std::string, void*>> made_;  // the latest first
  void *engine_ = nullptr, *stream_ = nullptr;
};

}  // namespace

bool has_onednn() { return onednn() != nullptr; }

bool convolve_by_onednn(const Convolution& convolution, const std::array<void*, 3>& arrays,
                        const std::array<Sizes, 3>& strides) try {
  // It holds for this thread alone.
  if (dlsym(onednn(), "omp_set_num_threads") != nullptr) dnnl<void>("omp_set_num_threads", int(convolution.threads));
  OneDnnPass(convolution).run(arrays, strides);
  return true;
} catch (const Unavailable&) {
  return false;
}

}  // namespace drywarp::cudnn
