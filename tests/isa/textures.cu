// Samples textures and surfaces of every geometry, format and mode, and prints a digest for each.
// answers/textures.txt is what an H200 printed. With an argument, every texel, coordinate and result goes to that file
// too.
#include "images.cuh"

using namespace images;

namespace {

template <class T>
__global__ void sample(cudaTextureObject_t texture, Fetch fetch, const float4* points, T* results) {
  const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  const auto [x, y, z, w] = points[index];
  T& result = results[index];
  switch (fetch) {
    case Fetch::linear: result = tex1Dfetch<T>(texture, int(x)); break;
    case Fetch::d1: result = tex1D<T>(texture, x); break;
    case Fetch::pitched:
    case Fetch::d2: result = tex2D<T>(texture, x, y); break;
    case Fetch::d3: result = tex3D<T>(texture, x, y, z); break;
    case Fetch::layered1: result = tex1DLayered<T>(texture, x, int(w)); break;
    case Fetch::layered2: result = tex2DLayered<T>(texture, x, y, int(w)); break;
    case Fetch::cube: result = texCubemap<T>(texture, x, y, z); break;
    case Fetch::layered_cube: result = texCubemapLayered<T>(texture, x, y, z, int(w)); break;
    case Fetch::gather:
      result = index % 2 == 0 ? tex2Dgather<T>(texture, x, y, 0) : tex2Dgather<T>(texture, x, y, 1);
      break;
    case Fetch::level1: result = tex1DLod<T>(texture, x, w); break;
    case Fetch::level2: result = tex2DLod<T>(texture, x, y, w); break;
    case Fetch::level3: result = tex3DLod<T>(texture, x, y, z, w); break;
  }
}

// Each thread reads one element, and then overwrites one that is its own or lies outside.
template <class T, cudaSurfaceBoundaryMode Mode>
__global__ void read_and_write(cudaSurfaceObject_t surface, Fetch fetch, bool writes, T* values) {
  const int x = (int(threadIdx.x) - 2) * int(sizeof(T)), y = int(threadIdx.y) - 1, z = int(blockIdx.x);
  T& value = values[(blockIdx.x * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x];
  if (writes) {
    if (fetch == Fetch::d1 && y == 0 && z == 0) surf1Dwrite(value, surface, x, Mode);
    if (fetch == Fetch::d2 && z == 0) surf2Dwrite(value, surface, x, y, Mode);
    if (fetch == Fetch::d3) surf3Dwrite(value, surface, x, y, z, Mode);
    if (fetch == Fetch::layered1 && y == 0) surf1DLayeredwrite(value, surface, x, z, Mode);
    if (fetch == Fetch::layered2) surf2DLayeredwrite(value, surface, x, y, z, Mode);
    if (fetch == Fetch::cube) surfCubemapwrite(value, surface, x, y, z, Mode);
  } else {
    if (fetch == Fetch::d1) value = surf1Dread<T>(surface, x, Mode);
    if (fetch == Fetch::d2) value = surf2Dread<T>(surface, x, y, Mode);
    if (fetch == Fetch::d3) value = surf3Dread<T>(surface, x, y, z, Mode);
    if (fetch == Fetch::layered1) value = surf1DLayeredread<T>(surface, x, z, Mode);
    if (fetch == Fetch::layered2) value = surf2DLayeredread<T>(surface, x, y, z, Mode);
    if (fetch == Fetch::cube) value = surfCubemapread<T>(surface, x, y, z, Mode);
  }
}

float4* points = nullptr;
float4* results = nullptr;

void test_texture(const Geometry& geometry, const Format& format, const std::string& mode) {
  const auto has = [&](char letter) { return mode.find(letter) != std::string::npos; };
  const Resource resource(geometry, format);
  const cudaTextureDesc sampling = sampling_for(geometry, format, mode);
  const std::string name = std::string(geometry.name) + ' ' + format.name + ' ' + mode;
  cudaTextureObject_t texture = 0;
  if (const cudaError_t status = cudaCreateTextureObject(&texture, &resource.description, &sampling, nullptr)) {
    std::printf("%s %s\n", cudaGetErrorName(status), name.c_str());
    return;
  }
  make_points(geometry, has('n'), has('x'), points);
  if (format.gives_floats()) {
    sample<<<samples / 128, 128>>>(texture, geometry.fetch, points, results);
  } else {
    sample<<<samples / 128, 128>>>(texture, geometry.fetch, points, reinterpret_cast<uint4*>(results));
  }
  CHECK(cudaDeviceSynchronize());
  report(name, results, samples * sizeof(float4));
  CHECK(cudaDestroyTextureObject(texture));
}

template <class T>
void test_surface(Geometry geometry, const Format& format) {
  geometry.flags |= cudaArraySurfaceLoadStore;
  const Resource resource(geometry, format);
  cudaSurfaceObject_t surface = 0;
  CHECK(cudaCreateSurfaceObject(&surface, &resource.description));
  const std::string name = std::string("surface ") + geometry.name + ' ' + format.name;
  const dim3 grid(geometry.extent.depth + 1), block(16, 10);
  T* values = reinterpret_cast<T*>(results);
  const size_t size = grid.x * block.x * block.y * sizeof(T);
  read_and_write<T, cudaBoundaryModeZero><<<grid, block>>>(surface, geometry.fetch, false, values);
  CHECK(cudaDeviceSynchronize());
  report(name + " read zero", values, size);
  read_and_write<T, cudaBoundaryModeClamp><<<grid, block>>>(surface, geometry.fetch, false, values);
  CHECK(cudaDeviceSynchronize());
  report(name + " read clamp", values, size);
  std::generate_n(reinterpret_cast<uint8_t*>(values), size, [] { return uint8_t(random_bits()); });
  read_and_write<T, cudaBoundaryModeZero><<<grid, block>>>(surface, geometry.fetch, true, values);
  std::vector<uint8_t> texels(count_of(geometry.extent) * format.size());
  copy_array(resource.description.res.array.array, texels, cudaMemcpyDeviceToHost);
  report(name + " write", texels.data(), texels.size());
  CHECK(cudaDestroySurfaceObject(surface));
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 1) dump = std::fopen(argv[1], "wb");
  CHECK(cudaMallocHost(&points, samples * sizeof(float4)));
  CHECK(cudaMallocHost(&results, samples * sizeof(float4)));

  constexpr auto floating = cudaChannelFormatKindFloat, is_signed = cudaChannelFormatKindSigned,
                 is_unsigned = cudaChannelFormatKindUnsigned;
  const Format weights{"weights", floating, 32, 4, false, Content::one_hot};
  const Format floats{"f32x4", floating, 32, 4, false, Content::numbers};
  const Format bytes{"unorm8x4", is_unsigned, 8, 4, true};
  const Format formats[] = {floats,
                            bytes,
                            {"f32 bits", floating, 32, 1},
                            {"f16 bits", floating, 16, 2},
                            {"f16x4", floating, 16, 4, false, Content::numbers},
                            {"snorm8x2", is_signed, 8, 2, true},
                            {"unorm16", is_unsigned, 16, 1, true},
                            {"snorm16x4", is_signed, 16, 4, true},
                            {"s8", is_signed, 8, 1},
                            {"u16x2", is_unsigned, 16, 2},
                            {"s32x4", is_signed, 32, 4},
                            {"unorm32", is_unsigned, 32, 1, true}};

  const Geometry linear{"linear", Fetch::linear, {37, 0, 0}}, pitched{"pitched", Fetch::pitched, {11, 6, 0}};
  const Geometry d1{"1d", Fetch::d1, {10, 0, 0}}, d2{"2d", Fetch::d2, {10, 6, 0}}, d3{"3d", Fetch::d3, {10, 6, 4}};
  const Geometry long1{"long 1d", Fetch::d1, {30001, 0, 0}}, large2{"large 2d", Fetch::d2, {250, 64, 0}};
  const Geometry layered1{"layered 1d", Fetch::layered1, {10, 0, 3}, cudaArrayLayered};
  const Geometry layered2{"layered 2d", Fetch::layered2, {10, 6, 3}, cudaArrayLayered};
  const Geometry cube{"cube", Fetch::cube, {8, 8, 6}, cudaArrayCubemap};
  const Geometry layered_cube{"layered cube", Fetch::layered_cube, {6, 6, 12}, cudaArrayCubemap | cudaArrayLayered};
  const Geometry gather{"gather", Fetch::gather, {10, 6, 0}, cudaArrayTextureGather};
  const Geometry level1{"mipmap 1d", Fetch::level1, {16, 0, 0}, 0, 3},
      level2{"mipmap 2d", Fetch::level2, {20, 12, 0}, 0, 4};
  const Geometry level3{"mipmap 3d", Fetch::level3, {8, 8, 8}, 0, 3};

  for (const Format& format : formats) {
    test_texture(linear, format, "c");
    for (const char* mode : {"c", "b", "cl", "bl"}) test_texture(d2, format, mode);
    for (const Geometry& geometry : {d1, d3}) test_texture(geometry, format, "cl");
    test_texture(gather, format, "c");
  }
  for (const char* mode : {"w", "c", "m", "b", "wn", "cn", "mn", "bn"}) {
    for (const Geometry& geometry : {linear, pitched, d1, d2, d3}) test_texture(geometry, floats, mode);
    for (const Geometry& geometry : {d1, d2, d3}) test_texture(geometry, weights, mode + std::string("l"));
  }
  for (const Geometry& geometry : {pitched, long1, large2, layered1, layered2, cube, layered_cube, gather}) {
    for (const char* mode : {"c", "wn"}) test_texture(geometry, floats, mode);
    for (const char* mode : {"cl", "wnl", "cnl"}) test_texture(geometry, weights, mode);
  }
  for (const Geometry& geometry : {level1, level2, level3}) {
    for (const char* mode : {"c", "cn", "cnl", "cnL", "wnlL"}) {
      test_texture(geometry, weights, mode);
      // A sum of sixteen floats may differ from a card's in its last bit.
      if (geometry.fetch != Fetch::level3 || std::strcmp(mode, "wnlL") != 0) test_texture(geometry, floats, mode);
    }
  }
  test_texture(level2, bytes, "cnlL");

  for (const char* mode : {"cna", "cnLa"}) test_texture(level2, weights, mode);
  for (const char* mode : {"cx", "bx", "wnx", "mnx", "clx", "wnlx"}) test_texture(d2, floats, mode);
  for (const Geometry& geometry : {layered1, layered2, cube, pitched, d3}) test_texture(geometry, floats, "bl");
  for (const size_t width : {5000, 8193, 16384, 16385, 40000, 100000})
    test_texture({"wide", Fetch::d1, {width, 0, 0}}, weights, "cnl" + std::to_string(width));
  test_texture({"tall", Fetch::d2, {3, 40000, 0}}, weights, "cnl");
  test_texture({"deep", Fetch::d3, {3, 3, 3000}}, weights, "cnl");
  test_texture(d2, {"normalized f32", floating, 32, 1, true}, "c");
  test_texture(d2, {"normalized f16", floating, 16, 1, true}, "c");

  test_texture(linear, floats, "cl");
  test_texture(linear, {"s8", is_signed, 8, 1}, "cl");
  for (const bool normalized : {false, true})
    test_texture(d2,
                 {normalized ? "unorm kind, normalized" : "unorm kind", cudaChannelFormatKindUnsignedNormalized8X4, 8,
                  4, normalized},
                 "c");

  for (const Geometry& geometry : {d1, d2, d3, layered1, layered2, cube}) {
    test_surface<unsigned char>(geometry, {"u8", is_unsigned, 8, 1});
    test_surface<ushort2>(geometry, {"u16x2", is_unsigned, 16, 2});
    test_surface<uint4>(geometry, {"u32x4", is_unsigned, 32, 4});
  }
  test_surface<unsigned>(d2, {"u8 as u32", is_unsigned, 8, 1});
  if (dump != nullptr) std::fclose(dump);
}
