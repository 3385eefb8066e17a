// The forms of tex, tld4, txq, suq, sust and sured that only inline assembly reaches. answers/texture_forms.txt is what
// an H100 printed. With an argument, every texel, coordinate and result goes to that file too.
#include <map>

#include "images.cuh"

using namespace images;

namespace {

constexpr unsigned threads = 256;
float4* points = nullptr;
uint4* results = nullptr;

// An instruction finds its object in o, and the point in x, y, z and w, or as integers in i, j, k and l. p, q and r are
// offsets from -8 to 7, and P and Q from -40 to 39. f is a depth. a to d start as the result, and end as it.
constexpr const char* prologue = R"(.version 8.8
.target sm_90
.address_size 64
.visible .entry form(.param .u64 object, .param .u64 points, .param .u64 results) {
.reg .b32 t, a, b, c, d, x, y, z, w, i, j, k, l, p, q, r, P, Q, f;
.reg .b16 h<4>;
.reg .b64 o, D, from, to;
.reg .pred is;
mov.u32 t, %tid.x; ld.param.u64 o, [object];
ld.param.u64 from, [points]; mad.wide.u32 from, t, 16, from; ld.v4.b32 {x, y, z, w}, [from];
ld.param.u64 to, [results]; mad.wide.u32 to, t, 16, to; ld.v4.b32 {a, b, c, d}, [to]; mov.b64 D, {a, b};
cvt.rmi.s32.f32 i, x; cvt.rmi.s32.f32 j, y; cvt.rmi.s32.f32 k, z; cvt.rzi.s32.f32 l, w;
rem.u32 p, t, 16; sub.s32 p, p, 8; div.u32 q, t, 16; sub.s32 q, q, 8; rem.u32 r, t, 13; sub.s32 r, r, 6;
rem.u32 P, t, 80; sub.s32 P, P, 40; rem.u32 Q, t, 79; sub.s32 Q, 39, Q;
rem.u32 f, t, 9; cvt.rn.f32.u32 f, f; fma.rn.f32 f, f, 0.25, -0.75;
)";

void launch(const std::string& text, uint64_t object) {
  static std::map<std::string, cudaLibrary_t> libraries;
  cudaLibrary_t& library = libraries[text];
  const std::string module = prologue + text + "\nst.v4.b32 [to], {a, b, c, d};\n}";
  cudaKernel_t kernel = nullptr;
  void* arguments[] = {&object, &points, &results};
  if (library == nullptr) cudaLibraryLoadData(&library, module.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0);
  if (library != nullptr && cudaLibraryGetKernel(&kernel, library, "form") == cudaSuccess)
    cudaLaunchKernel(kernel, 1, threads, arguments, 0, nullptr);
  if (const cudaError_t status = cudaGetLastError()) std::printf("%s ", cudaGetErrorName(status));
  CHECK(cudaDeviceSynchronize());
}

std::string name_of(const Geometry& geometry, const Format& format, const std::string& mode, const char* text) {
  return std::string(geometry.name) + ", " + format.name + ", " + mode + ": " + text;
}

// A query's answer is printed as it is.
void test_texture(const Geometry& geometry, const Format& format, const std::string& mode, const char* text) {
  const Resource resource(geometry, format);
  const cudaTextureDesc sampling = sampling_for(geometry, format, mode);
  cudaTextureObject_t texture = 0;
  CHECK(cudaCreateTextureObject(&texture, &resource.description, &sampling, nullptr));
  make_points(geometry, sampling.normalizedCoords != 0 && std::strstr(text, ".s32 {") == nullptr, false, points);
  std::fill_n(results, threads, uint4{});
  launch(text, texture);
  if (std::strncmp(text, "txq.", 4) == 0) std::printf("%x %x %x %x ", results->x, results->y, results->z, results->w);
  report(name_of(geometry, format, mode, text), results, threads * sizeof(uint4));
  CHECK(cudaDestroyTextureObject(texture));
}

// Each thread has a place of its own, and some lie outside. `step` is between their x, in the instruction's units.
void test_surface(Geometry geometry, const Format& format, int step, const char* text) {
  geometry.flags |= cudaArraySurfaceLoadStore;
  const Resource resource(geometry, format);
  cudaSurfaceObject_t surface = 0;
  CHECK(cudaCreateSurfaceObject(&surface, &resource.description));
  const unsigned width = geometry.extent.height == 0 ? threads : 16, height = geometry.extent.depth == 0 ? 16 : 4;
  for (unsigned thread = 0; thread < threads; ++thread) {
    const unsigned layer = thread / width / height;
    points[thread] = {float((int(thread % width) - 1) * step), float(thread / width % height), float(layer)};
    const auto value = [&] {
      const float edges[] = {NAN, INFINITY, -INFINITY, -0.0F, 1e-40F, 65519, 65520, 1e-6F, 0.5F, -0.5F, 1, -1};
      const unsigned kind = random_bits() % 4;
      const float real = kind == 0 ? edges[random_bits() % std::size(edges)] : random_float(-1.2F, 1.2F);
      uint32_t bits = 0;
      std::memcpy(&bits, &real, sizeof bits);
      return kind == 1 || !format.gives_floats() ? uint32_t(int32_t(random_bits()) >> random_bits() % 32) : bits;
    };
    results[thread] = {value(), value(), value(), value()};
  }
  record("values", results, threads * sizeof(uint4));
  launch(text, surface);
  std::vector<uint8_t> texels(count_of(geometry.extent) * format.size());
  copy_array(resource.description.res.array.array, texels, cudaMemcpyDeviceToHost);
  if (std::strncmp(text, "suq.", 4) == 0) std::printf("%x %x %x %x ", results->x, results->y, results->z, results->w);
  report(name_of(geometry, format, "surface", text), texels.data(), texels.size());
  CHECK(cudaDestroySurfaceObject(surface));
}

constexpr auto floating = cudaChannelFormatKindFloat, is_signed = cudaChannelFormatKindSigned,
               is_unsigned = cudaChannelFormatKindUnsigned;
const Format floats{"f32x4", floating, 32, 4, false, Content::numbers}, singles{"f32", floating, 32, 1};
const Format halves{"f16x4", floating, 16, 4}, fractions{"unorm8x4", is_unsigned, 8, 4, true};
const Format signed_fractions{"snorm16x2", is_signed, 16, 2, true};
const Format bytes{"u8x4", is_unsigned, 8, 4}, shorts{"s16x2", is_signed, 16, 2};
const Format words{"u32", is_unsigned, 32, 1}, signed_words{"s32", is_signed, 32, 1};

const Geometry linear{"linear", Fetch::linear, {37, 0, 0}}, pitched{"pitched", Fetch::pitched, {11, 6, 0}};
const Geometry d1{"1d", Fetch::d1, {250, 0, 0}}, d2{"2d", Fetch::d2, {14, 15, 0}}, d3{"3d", Fetch::d3, {14, 3, 4}};
const Geometry layered1{"layered 1d", Fetch::layered1, {10, 0, 3}, cudaArrayLayered};
const Geometry layered2{"layered 2d", Fetch::layered2, {14, 3, 3}, cudaArrayLayered};
const Geometry cube{"cube", Fetch::cube, {8, 8, 6}, cudaArrayCubemap};
const Geometry cubes{"layered cube", Fetch::layered_cube, {6, 6, 12}, cudaArrayCubemap | cudaArrayLayered};
const Geometry mipmap{"mipmap", Fetch::level2, {20, 12, 0}, 0, 4};
const Geometry cube_mipmap{"cube mipmap", Fetch::cube, {16, 16, 6}, cudaArrayCubemap, 4};

void test_offsets() {
  for (const char* mode : {"c", "b", "wn", "mn", "cl", "bl", "wnl"}) {
    test_texture(d1, floats, mode, "tex.1d.v4.f32.f32 {a, b, c, d}, [o, {x}], {p};");
    test_texture(d2, floats, mode, "tex.2d.v4.f32.f32 {a, b, c, d}, [o, {x, y}], {p, q};");
    test_texture(d2, floats, mode, "tex.2d.v4.f32.s32 {a, b, c, d}, [o, {i, j}], {p, q};");
    test_texture(d2, floats, mode, "tld4.g.2d.v4.f32.f32 {a, b, c, d}, [o, {x, y}], {p, q};");
    test_texture(d3, floats, mode, "tex.3d.v4.f32.f32 {a, b, c, d}, [o, {x, y, z, z}], {p, q, r, r};");
  }
  test_texture(linear, floats, "c", "tex.1d.v4.f32.s32 {a, b, c, d}, [o, {i}], {p};");
  test_texture(d1, floats, "wn", "tex.1d.v4.f32.f32 {a, b, c, d}, [o, {x}], {P};");
  test_texture(d2, floats, "wn", "tex.2d.v4.f32.f32 {a, b, c, d}, [o, {x, y}], {P, Q};");
  test_texture(d2, floats, "wn", "tld4.r.2d.v4.f32.f32 {a, b, c, d}, [o, {x, y}], {P, Q};");
  test_texture(layered1, floats, "cl", "tex.a1d.v4.f32.f32 {a, b, c, d}, [o, {l, x}], {p};");
  test_texture(layered2, floats, "cl", "tex.a2d.v4.f32.f32 {a, b, c, d}, [o, {l, x, y, y}], {p, q};");
  test_texture(layered2, floats, "wn", "tld4.a.a2d.v4.f32.f32 {a, b, c, d}, [o, {l, x, y, y}], {p, q};");
  test_texture(mipmap, floats, "wnlL", "tex.level.2d.v4.f32.f32 {a, b, c, d}, [o, {x, y}], w, {p, q};");
  test_texture(mipmap, floats, "wn",
               "tex.grad.2d.v4.f32.f32 {a, b, c, d}, [o, {x, y}], {0.1, 0.0}, {0.0, 0.01}, {p, q};");
}

void test_other_lookups() {
  test_texture(d2, floats, "c", "tex.2d.v4.f32.f32 {a, b, c, d}, [o, {x, y, z, w}];");
  test_texture(d1, floats, "c", "tex.1d.v4.f32.f32 {a, b, c, d}, [o, x];");
  for (const char* mode : {"cn", "bn", "wnlL", "cnLa"})
    test_texture(mipmap, floats, mode, "tex.level.2d.v4.f32.s32 {a, b, c, d}, [o, {i, j}], l;");
  for (const char* mode : {"c", "wn"}) {
    test_texture(cube, floats, mode, "tld4.b.cube.v4.f32.f32 {a, b, c, d}, [o, {x, y, z, z}];");
    test_texture(cubes, floats, mode, "tld4.r.acube.v4.f32.f32 {a, b, c, d}, [o, {l, x, y, z}];");
  }
  test_texture(cube, floats, "cl",
               "tex.grad.cube.v4.f32.f32 {a, b, c, d}, [o, {x, y, z, z}], {f, w, w, w}, {w, f, f, f};");
  test_texture(
      cube_mipmap, floats, "cn",
      "tex.grad.cube.v4.f32.f32 {a, b, c, d}, [o, {1.0, 0.1, 0.2, 0.0}], {0.0, f, 0.0, 0.0}, {0.0, 0.0, 0.01, 0.0};");
  for (const Format& format : {floats, fractions}) {
    for (const char* mode : {"c", "bl"}) {
      test_texture(d2, format, mode, "tex.2d.v4.f32.f32 {a, b, c, d}, [o, {x, y}], f;");
      test_texture(d2, format, mode, "tld4.r.2d.v4.f32.f32 {a, b, c, d}, [o, {x, y}], {p, q}, f;");
    }
  }
  test_texture(d1, singles, "c", "tex.1d.v4.f32.f32 {a, b, c, d}, [o, {x}], f;");
  for (const Format& format : {floats, singles, halves, fractions, signed_fractions, bytes, shorts, words}) {
    for (const char* mode : {"b", "cl"}) {
      if (mode[1] != 0 && !format.gives_floats()) continue;
      test_texture(d2, format, mode, "tex.2d.v2.f16x2.f32 {a, b}, [o, {x, y}];");
      test_texture(d2, format, mode,
                   "tex.2d.v4.f16.f32 {h0, h1, h2, h3}|is, [o, {x, y}]; mov.b32 a, {h0, h1}; mov.b32 b, {h2, h3}; "
                   "selp.b32 c, 1, 0, is;");
      test_texture(d2, format, mode, "tex.2d.v4.f32.f32 {a, b, c, d}, [o, {x, y}];");
    }
  }
}

void test_queries() {
  for (const Geometry& geometry : {linear, pitched, d1, d2, d3, layered1, layered2, cube, cubes, mipmap}) {
    test_texture(geometry, floats, "c", "txq.width.b32 a, [o]; txq.height.b32 b, [o]; txq.depth.b32 c, [o];");
    test_texture(geometry, floats, "c",
                 "txq.level.width.b32 a, [o], 1; txq.level.height.b32 b, [o], 3; txq.level.depth.b32 c, [o], 1; "
                 "txq.level.width.b32 d, [o], 7;");
    if (geometry.fetch > Fetch::pitched && geometry.levels == 0)
      test_surface(geometry, words, 1, "suq.width.b32 a, [o]; suq.height.b32 b, [o]; suq.depth.b32 c, [o];");
  }
  for (const Geometry& geometry : {linear, d2, layered1, Geometry{"3d mipmap", Fetch::level3, {8, 6, 4}, 0, 3},
                                   Geometry{"layered mipmap", Fetch::layered2, {8, 6, 4}, cudaArrayLayered, 3}})
    test_texture(geometry, floats, "c", "txq.level.height.b32 a, [o], l; txq.level.depth.b32 b, [o], l;");
  test_texture(d2, floats, "c",
               "istypep.texref is, o; selp.b32 a, 1, 2, is; istypep.surfref is, o; selp.b32 b, 1, 2, is;");
  test_texture(mipmap, floats, "c", "txq.level.width.b32 a, [o], p; txq.level.depth.b32 b, [o], p;");
}

void test_stores() {
  const Format normalized[] = {{"unorm8x4", cudaChannelFormatKindUnsignedNormalized8X4, 8, 4, true},
                               {"snorm8x4", cudaChannelFormatKindSignedNormalized8X4, 8, 4, true},
                               {"unorm16x4", cudaChannelFormatKindUnsignedNormalized16X4, 16, 4, true},
                               {"snorm16x4", cudaChannelFormatKindSignedNormalized16X4, 16, 4, true}};
  for (const Format& format :
       {floats, singles, halves, bytes, shorts, words, normalized[0], normalized[1], normalized[2], normalized[3]})
    test_surface(d2, format, 1, "sust.p.2d.v4.b32.zero [o, {i, j}], {a, b, c, d};");
  for (const Format& format : {floats, bytes}) {
    test_surface(d1, format, 1, "sust.p.1d.b32.zero [o, {i}], {a};");
    test_surface(d3, format, 1, "sust.p.3d.v2.b32.zero [o, {i, j, k, k}], {a, b};");
  }
  test_surface(d2, shorts, 1, "sust.p.2d.v2.b32.clamp [o, {i, j}], {70000, -5};");
}

void test_reductions() {
  const Format pairs{"u32x2", is_unsigned, 32, 2}, signed_pairs{"s32x2", is_signed, 32, 2};
  for (const Format& format : {words, signed_words, bytes}) {
    test_surface(d1, format, 4, "sured.b.add.1d.u32.clamp [o, {i}], a;");
    test_surface(d2, format, 4, "sured.b.min.2d.s32.zero [o, {i, j}], a;");
    test_surface(d3, format, 4, "sured.b.max.3d.u32.clamp [o, {i, j, k, k}], a;");
    test_surface(d2, format, 4, "sured.b.and.2d.b32.zero [o, {i, j}], a;");
    test_surface(d2, format, 1, "sured.p.or.2d.b32.clamp [o, {i, j}], a;");
    test_surface(d2, format, 1, "sured.p.add.2d.b32.zero [o, {i, j}], a;");
    test_surface(d2, format, 1, "sured.p.min.2d.b32.zero [o, {i, j}], a;");
  }
  for (const Format& format : {pairs, signed_pairs}) {
    test_surface(d2, format, 8, "sured.b.add.2d.u64.zero [o, {i, j}], D;");
    test_surface(d2, format, 8, "sured.b.min.2d.s64.zero [o, {i, j}], D;");
    test_surface(d2, format, 1, "sured.p.max.2d.b64.zero [o, {i, j}], D;");
    test_surface(d2, format, 1, "sured.p.add.2d.b32.zero [o, {i, j}], a;");
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 1) dump = std::fopen(argv[1], "wb");
  CHECK(cudaMallocHost(&points, samples * sizeof(float4)));
  CHECK(cudaMallocHost(&results, threads * sizeof(uint4)));
  test_offsets();
  test_other_lookups();
  test_queries();
  test_stores();
  test_reductions();
  if (dump != nullptr) std::fclose(dump);
}
