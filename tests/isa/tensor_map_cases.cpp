#include "tensor_map_cases.h"

#include <algorithm>
#include <functional>
#include <random>

namespace drywarp::probes {
namespace {

// By CUtensorMapDataType.
constexpr std::array<uint32_t, 13> element_sizes{1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4};
constexpr std::array<uint32_t, 13> types_in_ptx{0, 1, 2, 3, 4, 5, 6, 7, 9, 10, 8, 11, 12};
constexpr uint32_t u32 = 2, first_floating_type = 6;

// The copy's operands are %s, %map, %c0 to %c4, %o0 to %o2 and `barrier`. It gives up on a barrier after a while.
std::string kernel_around(const std::string& copy, const std::string& attributes = "",
                          const std::string& by_warp = "") {
  return R"(.version 8.8
.target sm_90a
.address_size 64
.visible .entry k(.param .align 64 .b8 map[128], .param .u64 memory, .param .align 4 .b8 p[40]) )" +
         attributes + R"( {
.shared .align 1024 .b8 tile[16384]; .shared .align 128 .b8 own_map[128]; .shared .align 8 .b64 barrier;
.reg .pred %p, %q; .reg .b16 %o<3>; .reg .b32 %c<5>, %s, %at, %r<4>, %bytes; .reg .b64 %map, %memory, %image, %d<2>;
ld.param.u64 %memory, [memory]; mov.u64 %map, map; cvta.param.u64 %map, %map;
ld.param.u32 %c0, [p]; ld.param.u32 %c1, [p+4]; ld.param.u32 %c2, [p+8]; ld.param.u32 %c3, [p+12];
ld.param.u32 %c4, [p+16]; ld.param.u16 %o0, [p+20]; ld.param.u16 %o1, [p+24]; ld.param.u16 %o2, [p+28];
ld.param.u32 %s, [p+32]; ld.param.u32 %bytes, [p+36];
mov.u32 %r0, %tid.x; mov.u32 %r1, %ctaid.x; mov.u32 %at, tile; add.u32 %s, %s, %at; mad.lo.u32 %at, %r0, 128, %at;
mad.lo.u32 %r1, %r1, 128, %r0; mad.wide.u32 %image, %r1, 128, %memory; setp.eq.u32 %p, %r0, 0; setp.lt.u32 %q, %r0, 32;
@!%q bra filled; )" +
         by_warp + R"(
filled: mov.u32 %r0, 0;
in: cvt.u64.u32 %d0, %r0; add.u64 %d0, %d0, %image; ld.global.u64 %d1, [%d0+65536]; add.u32 %r1, %at, %r0;
st.shared.u64 [%r1], %d1; add.u32 %r0, %r0, 8; setp.lt.u32 %q, %r0, 128; @%q bra in;
@%p mbarrier.init.shared.b64 [barrier], 1; fence.proxy.async; barrier.cluster.arrive; barrier.cluster.wait;
@!%p bra copied;
mbarrier.arrive.expect_tx.shared.b64 _, [barrier], %bytes; mov.u32 %r0, %ctaid.x; setp.eq.u32 %q, %r0, 0;
)" + copy +
         R"(
cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; mov.u32 %r0, 0;
test: mbarrier.test_wait.parity.shared.b64 %q, [barrier], 0; add.u32 %r0, %r0, 1; selp.u32 %r1, 1, 0, %q;
setp.lt.and.u32 %q, %r0, 5000, !%q; @%q bra test;
ld.volatile.shared.u64 %d0, [barrier]; st.global.u32 [%memory+98304], %r1; st.global.u64 [%memory+98312], %d0;
copied: barrier.cluster.arrive; barrier.cluster.wait; mov.u32 %r0, 0;
out: cvt.u64.u32 %d0, %r0; add.u64 %d0, %d0, %image; add.u32 %r1, %at, %r0; ld.shared.u64 %d1, [%r1];
st.global.u64 [%d0+65536], %d1; add.u32 %r0, %r0, 8; setp.lt.u32 %q, %r0, 128; @%q bra out;
ret;
})";
}

std::string registers(const std::string& name, unsigned count) {
  std::string list = "{";
  for (unsigned index = 0; index < count; ++index) list += (index > 0 ? ", " : "") + name + std::to_string(index);
  return list + "}";
}

std::string load(unsigned rank, bool is_im2col, bool multicasts = false) {
  return "cp.async.bulk.tensor." + std::to_string(rank) + "d.shared::cluster.global" + (is_im2col ? ".im2col" : "") +
         ".mbarrier::complete_tx::bytes" + (multicasts ? ".multicast::cluster" : "") + " [%s], [%map, " +
         registers("%c", rank) + "], [barrier]" + (is_im2col ? ", " + registers("%o", rank - 2) : "") +
         (multicasts ? ", 3;" : ";");
}

std::string store(unsigned rank, bool is_im2col, const std::string& reduction = "") {
  return (reduction.empty() ? "cp" : "cp.reduce") + (".async.bulk.tensor." + std::to_string(rank)) +
         "d.global.shared::cta" + reduction + (is_im2col ? ".im2col_no_offs" : "") + ".bulk_group [%map, " +
         registers("%c", rank) + "], [%s];";
}

// As Triton does it: from zeros, field by field.
std::string build_on_device(const MapArguments& map) {
  std::string text = "mov.u32 %r1, own_map; mad.lo.u32 %r1, %r0, 4, %r1; st.shared.u32 [%r1], 0; bar.warp.sync -1;";
  const auto replace = [&](const std::string& field, const std::string& values) {
    text += "@%p tensormap.replace.tile." + field +
            (values.ends_with("%d0") ? ".shared::cta.b1024.b64" : ".shared::cta.b1024.b32") + " [own_map], " + values +
            ";\n";
  };
  text += "add.u64 %d0, %memory, " + std::to_string(map.offset) + ";";
  replace("global_address", "%d0");
  replace("rank", std::to_string(map.rank - 1));
  for (unsigned axis = 0; axis < map.rank; ++axis) {
    const std::string ordinal = std::to_string(axis) + ", ";
    replace("box_dim", ordinal + std::to_string(map.box[axis]));
    replace("global_dim", ordinal + std::to_string(map.sizes[axis]));
    replace("element_stride", ordinal + std::to_string(map.steps[axis]));
    text += "mov.u64 %d0, " + std::to_string(map.strides[axis]) + ";";
    if (axis + 1 < map.rank) replace("global_stride", ordinal + "%d0");
  }
  replace("elemtype", std::to_string(types_in_ptx[map.type]));
  replace("interleave_layout", std::to_string(map.interleave));
  replace("swizzle_mode", std::to_string(map.swizzle));
  replace("fill_mode", std::to_string(map.fill));
  return text + R"(bar.warp.sync -1; add.u64 %map, %memory, 98432;
tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%map], [own_map], 128;
fence.proxy.tensormap::generic.acquire.gpu [%map], 128;)";
}

class Maker {
 public:
  explicit Maker(unsigned seed) : random_(seed) {}

  uint32_t below(uint64_t limit) { return uint32_t(random_() % limit); }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

  CopyCase copy(bool is_im2col, bool stores, uint32_t interleave = 0, std::optional<uint32_t> type = {}) {
    CopyCase made;
    MapArguments& map = made.map;
    map = {.is_im2col = is_im2col, .type = type ? *type : below(13), .interleave = interleave};
    map.rank = is_im2col || interleave != 0 ? 3 + below(3) : 1 + below(5);
    map.swizzle = interleave == 2 ? 1 : below(4);
    map.promotion = below(4);
    map.fill = map.type >= first_floating_type ? below(2) : 0;
    map.offset = 32 * uint64_t{below(8)};
    const uint32_t size = interleave != 0 ? 8 << interleave : element_sizes[map.type],
                   per_chunk = std::max(16 / size, 1U);
    const uint32_t chunks = map.swizzle == 0 ? 1 + below(8)
                            : below(4) != 0  ? 1U << map.swizzle
                                             : 1 + below(1 << map.swizzle);
    map.sizes[0] = 1 + below(uint64_t{10} * per_chunk);
    map.box[0] = interleave != 0 ? 16 / element_sizes[map.type] * (1 + below(2)) : chunks * per_chunk;
    if (interleave != 0) map.steps[0] = 1 + below(2);
    made.parameters.coordinates[0] = (int32_t(below(4)) - (stores || is_im2col ? 0 : 1)) * int32_t(per_chunk);
    uint64_t stride = (map.sizes[0] * size + 31) / 32 * 32 + uint64_t{32} * below(2);
    const uint32_t room = std::array{1U, 40U, 7U, 4U, 3U}[map.rank - 1];
    uint32_t rows = 1;
    for (unsigned axis = 1; axis < map.rank; ++axis) {
      map.strides[axis - 1] = stride;
      stride *= map.sizes[axis] = 1 + below(room);
      map.box[axis] = 1 + below(room);
      map.steps[axis] = below(4) == 0 ? 2 + below(2) : 1;
      made.parameters.coordinates[axis] = int32_t(below(map.sizes[axis])) - (stores ? 0 : int32_t(below(2)));
      if (interleave == 0 || axis + 2 != map.rank) rows *= (map.box[axis] + map.steps[axis] - 1) / map.steps[axis];
    }
    if (is_im2col) rows = make_im2col(made, stores);
    made.parameters.shared_offset = 128 * below(9);
    made.parameters.bytes = stores ? 0
                                   : rows * size *
                                         (interleave == 0 ? map.box[0]
                                          : is_im2col     ? 1
                                                          : map.box[0] / map.steps[0]);
    made.kernel = kernel_around((stores ? store(map.rank, is_im2col) : load(map.rank, is_im2col)));
    return made;
  }

  void change_one(MapArguments& map) {
    const unsigned axis = below(std::clamp(map.rank, 1U, 5U));
    const int32_t corner = one_of({16, 128, 32768, 2, 3}) * one_of({1, -1}) - int32_t(below(2));
    switch (below(13)) {
      case 0: map.type = below(18); break;
      case 1: map.rank = below(7); break;
      case 2: map.interleave = below(4); break;
      case 3: map.swizzle = below(9); break;
      case 4: map.promotion = below(6); break;
      case 5: map.fill = below(3); break;
      case 6: map.offset = one_of<uint64_t>({1, 8, 16, 48, 1ULL << 40, 1ULL << 56, 1ULL << 57}); break;
      case 7: map.sizes[axis] = one_of<uint64_t>({0, 1, 1ULL << 31, 1ULL << 32, (1ULL << 32) + 1}); break;
      case 8: map.strides[axis] = one_of<uint64_t>({0, 8, 16, 48, (1ULL << 40) - 32, 1ULL << 40}); break;
      case 9:
      case 10: map.box[axis] = one_of<uint32_t>({0, 1, 4, 24, 64, 128, 228, 256, 257, 1024, 1025}); break;
      case 11: map.steps[axis] = one_of<uint32_t>({0, 2, 8, 9}); break;
      default: (below(2) == 0 ? map.lower : map.upper)[below(3)] = corner;
    }
  }

 private:
  // Gives the number of pixels.
  uint32_t make_im2col(CopyCase& made, bool stores) {
    MapArguments& map = made.map;
    const unsigned first = map.interleave != 0 ? 0 : 1;
    for (unsigned index = 0; index + 2 < map.rank; ++index) {
      const auto size = int32_t(map.sizes[first + index]);
      map.lower[index] = stores ? int32_t(below(2)) * (size / 3) : size / 3 - int32_t(below(3));
      map.upper[index] = stores ? -int32_t(below(2)) * (size / 3) : int32_t(below(2)) - size / 3;
      made.parameters.coordinates[first + index] =
          map.lower[index] + int32_t(below(size + map.upper[index] - map.lower[index]));
      made.parameters.offsets[index] = below(3);
    }
    made.parameters.coordinates[map.rank - 1] = int32_t(below(map.sizes[map.rank - 1]));
    if (map.interleave != 0) {
      map.box[0] = (8 << map.interleave) / element_sizes[map.type] * (1 + below(4) / 3);
      made.parameters.coordinates[map.rank - 2] = int32_t(below(map.sizes[map.rank - 2]));
    }
    return map.box[1] = 1 + below(40);
  }

  std::mt19937_64 random_;
};

// 8 rows of 8 words from a tensor of 16 by 16.
CopyCase plain_copy(const std::string& name, const std::string& copy) {
  return {name,
          {.type = u32, .sizes = {16, 16, 4}, .strides = {64, 1024}, .box = {8, 8, 1}},
          {.bytes = 256},
          kernel_around(copy)};
}

void add_misuses(std::vector<CopyCase>& cases) {
  const auto add = [&](const std::string& name, const std::string& copy) -> CopyCase& {
    return cases.emplace_back(plain_copy(name, copy));
  };
  const auto add_im2col = [&](const std::string& name, const std::string& copy) -> CopyCase& {
    CopyCase& added = add(name, copy);
    added.map.is_im2col = true;
    added.map.rank = 3;
    return added;
  };
  const std::string plain = load(2, false);
  add("shared memory aligned to 64 bytes", plain).parameters.shared_offset = 64;
  add("a load from an unaligned column", plain).parameters.coordinates = {1};
  add("a store to an unaligned column", store(2, false)).parameters.coordinates = {2};
  add("a store before the first row", store(2, false)).parameters.coordinates = {0, -1};
  add("a store before the first column", store(2, false)).parameters.coordinates = {-4};
  add("coordinates far out", plain).parameters.coordinates = {INT32_MIN, INT32_MAX};
  add("too few coordinates", load(1, false));
  add("too many coordinates", load(3, false));
  add("a map of zeros", plain).map_filler = 0;
  add("a map of ones", plain).map_filler = 0xff;
  add("a map at a null pointer", "mov.u64 %map, 0;" + plain);
  add("an unaligned map", "add.u64 %map, %memory, 16;" + plain);
  add("a map in shared memory", "mov.u64 %map, own_map; cvta.shared.u64 %map, %map;" + plain);
  add("a tensor that is not allocated", plain).map.offset = 1ULL << 36;
  add("a replaced address", plain).moved_by = 4096;
  add("im2col with a tiled map", load(3, true)).map.rank = 3;
  add_im2col("tiles with an im2col map", load(3, false));
  add_im2col("a pixel before the bounding box", load(3, true)).parameters.coordinates = {0, -1};
  add_im2col("a pixel after the bounding box", load(3, true)).parameters.coordinates = {0, 16};
  add_im2col("an image before the first", load(3, true)).parameters.coordinates = {-4, 12, -1};
  add_im2col("a store with a bounding box that sticks out", store(3, true)).map.lower = {-1};
  add_im2col("a store with a bounding box that sticks out", store(3, true)).map.upper = {1};
  add("a step along the rows", plain).map.steps = {2, 1};
  CopyCase& stepping_store = add("a step along the rows", store(2, false));
  stepping_store.map.steps = {2, 1};
  stepping_store.parameters.bytes = 0;
}

}  // namespace

std::vector<uint8_t> initial_memory() {
  std::vector<uint8_t> bytes(global_size + 2 * shared_size + 256);
  std::mt19937_64 random(1);
  for (uint8_t& byte : bytes) byte = uint8_t(random());
  // Subnormals, infinities and NaNs, of every type.
  for (size_t at = 0; at < bytes.size(); at += 4) {
    if (random() % 4 != 0) continue;
    bytes[at + 3] = bytes[at + 3] % 2 == 0 ? bytes[at + 3] & 0x80 : bytes[at + 3] | 0x7f;
  }
  return bytes;
}

std::vector<CopyCase> copy_cases() {
  std::vector<CopyCase> cases;
  const auto add = [&](const std::string& name, unsigned count, const std::function<CopyCase(Maker&)>& make) {
    for (unsigned seed = 0; seed < count; ++seed) {
      Maker maker(seed + 1000 * unsigned(name.size()));
      cases.emplace_back(make(maker)).name = name;
    }
  };
  add("tiled loads", 200, [](Maker& maker) { return maker.copy(false, false); });
  add("tiled stores", 100, [](Maker& maker) { return maker.copy(false, true); });
  add("im2col loads", 100, [](Maker& maker) { return maker.copy(true, false); });
  add("im2col stores", 40, [](Maker& maker) { return maker.copy(true, true); });
  add("interleaved loads", 40, [](Maker& maker) { return maker.copy(false, false, 1 + maker.below(2)); });
  add("interleaved stores", 16, [](Maker& maker) { return maker.copy(false, true, 1 + maker.below(2)); });
  add("interleaved im2col loads", 40, [](Maker& maker) { return maker.copy(true, false, 1 + maker.below(2)); });
  add("multicast loads", 8, [](Maker& maker) {
    CopyCase made = maker.copy(false, false);
    made.kernel = kernel_around("@%q " + load(made.map.rank, false, true), ".reqnctapercluster 2");
    made.blocks = 2;
    return made;
  });
  add("maps built on the device", 24, [](Maker& maker) {
    CopyCase made = maker.copy(false, false);
    made.kernel = kernel_around(load(made.map.rank, false), "", build_on_device(made.map));
    return made;
  });
  for (const std::string reduction : {".add", ".min", ".max", ".inc", ".dec", ".and", ".or", ".xor"}) {
    const bool tries_all = reduction == ".add" || reduction == ".min" || reduction == ".and";
    for (uint32_t type = 0; type < element_sizes.size(); ++type) {
      if (!tries_all && type != u32 && type != u32 + 1 && type != u32 + 2) continue;
      CopyCase& added = cases.emplace_back(plain_copy("reductions by " + reduction, store(2, false, reduction)));
      added.map.type = type;
      added.map.sizes = {uint64_t{256} / element_sizes[type] - 1, 32};
      added.map.strides = {256};
      added.map.box = {256 / element_sizes[type], 32};
      added.parameters.bytes = 0;
    }
  }
  add("im2col reductions", 6, [](Maker& maker) {
    CopyCase made = maker.copy(true, true, 0, u32);
    made.kernel = kernel_around(store(made.map.rank, true, ".add"));
    return made;
  });
  add_misuses(cases);
  return cases;
}

std::vector<MapArguments> doubtful_arguments() {
  std::vector<MapArguments> all;
  Maker maker(1);
  while (all.size() < 4000) {
    const bool is_im2col = all.size() % 2 != 0;
    MapArguments& map = all.emplace_back(maker.copy(is_im2col, false, maker.one_of<uint32_t>({0, 0, 0, 1, 2})).map);
    for (unsigned changes = 1 + maker.below(2); changes > 0; --changes) maker.change_one(map);
  }
  // Around the most that a box may hold.
  for (const uint32_t step : {1, 2, 3}) {
    for (uint32_t rows = 225 * step; rows < 231 * step; ++rows) {
      const MapArguments& tiled = all.emplace_back(MapArguments{.type = u32,
                                                                .rank = 3,
                                                                .sizes = {16, 16, 16},
                                                                .strides = {64, 1024},
                                                                .box = {256, rows / step, step + rows % step},
                                                                .steps = {1, 1, step}});
      MapArguments im2col = tiled;
      im2col.is_im2col = true;
      im2col.box = {256, rows / step};
      all.push_back(im2col);
    }
  }
  return all;
}

}  // namespace drywarp::probes
