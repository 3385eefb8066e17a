// Allocation, copies, symbols, host memory and pools.
#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>

#include "check.cuh"

__device__ int table[4] = {1, 2, 3, 4};
__device__ int* third_entry = &table[2];
__constant__ int factor = 5;
__managed__ int tally = 7;

static __global__ void use_symbols(int* result) {
  *result = *third_entry * factor;
  ++table[0];
  tally *= 2;
}

static __global__ void allocate_squares(int** arrays) {
  arrays[threadIdx.x] = new int[threadIdx.x + 1];
  arrays[threadIdx.x][threadIdx.x] = threadIdx.x * threadIdx.x;
}

static __global__ void sum_and_free(int** arrays, int* sum) {
  atomicAdd(sum, arrays[threadIdx.x][threadIdx.x]);
  delete[] arrays[threadIdx.x];
}

static __global__ void try_to_allocate(size_t size, void** result) {
  *result = malloc(size);
  free(*result);
}

static __global__ void allocate_aligned(void** result) {
  result[0] = malloc(1);
  result[1] = __nv_aligned_device_malloc(8, 1024);
}

static cudaPointerAttributes attributes_of(const void* pointer) {
  cudaPointerAttributes attributes{};
  OK(cudaPointerGetAttributes(&attributes, pointer));
  return attributes;
}

CASE(allocation_layout_and_errors) {
  char* first = device_array<char>(1);
  char* second = device_array<char>(513);
  char* third = device_array<char>(1);
  CHECK_EQUAL(size_t(first) % 512, 0);
  CHECK_EQUAL(second - first, 512);
  CHECK_EQUAL(third - second, 1024);
  CHECK_EQUAL(size_t(device_array<char>(3 << 20)) % (2 << 20), 0);

  void* pointer = first;
  OK(cudaMalloc(&pointer, 0));
  CHECK(pointer == nullptr);
  pointer = first;
  FAILS(cudaMalloc(&pointer, size_t{1} << 50), cudaErrorMemoryAllocation);
  CHECK(pointer == nullptr);
  FAILS(cudaMalloc(&pointer, SIZE_MAX), cudaErrorMemoryAllocation);
  FAILS(cudaMalloc(nullptr, 4), cudaErrorInvalidValue);
  FAILS(cudaFree(second + 1), cudaErrorInvalidValue);
  FAILS(cudaFree(pinned_array()), cudaErrorInvalidValue);
  FAILS(cudaFreeHost(second), cudaErrorInvalidValue);
  OK(cudaFree(second));
  FAILS(cudaFree(second), cudaErrorInvalidValue);
}

CASE(allocations_never_overlap) {
  std::mt19937 random(1);
  std::vector<std::pair<char*, size_t>> blocks(40);
  for (int round = 0; round < 400; ++round) {
    const int slot = random() % blocks.size();
    auto& [block, size] = blocks[slot];
    if (block != nullptr) CHECK(fetch(block) == slot && fetch(block + size - 1) == slot);
    OK(cudaFree(block));
    size = 1 + random() % (2 << random() % 21);
    OK(cudaMalloc(&block, size));
    OK(cudaMemset(block, slot, size));
  }
}

CASE(a_vast_allocation_is_barely_touched) {
  constexpr size_t size = size_t{30} << 30;
  size_t available = 0, total = 0;
  char* vast = nullptr;
  OK(cudaMalloc(&vast, size));
  OK(cudaMemGetInfo(&available, &total));
  CHECK(available <= total - size);
  OK(cudaMemset(vast + (5 << 20), 1, 4 << 20));
  OK(cudaMemset(vast + 1, 0, size / 8));
  CHECK_EQUAL(fetch(vast + (7 << 20)), 0);
  OK(cudaMemset(vast + size - 4, 0, 4));
  append_digit(reinterpret_cast<int*>(vast + size - 4), 3);
  CHECK_EQUAL(fetch(vast + size - 4), 3);
  void* too_much = nullptr;
  FAILS(cudaMalloc(&too_much, total - size / 2), cudaErrorMemoryAllocation);
}

CASE(copies_are_checked) {
  int host[200] = {}, other[200] = {};
  int* device = device_array(100);
  int* pinned = pinned_array(100);
  FAILS(cudaMemcpy(device, host, 401, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
  FAILS(cudaMemcpy(host, device + 1, 400, cudaMemcpyDeviceToHost), cudaErrorInvalidValue);
  FAILS(cudaMemcpy(device_array(200), pinned, 800, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
  FAILS(cudaMemcpy(nullptr, host, 4, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
  FAILS(cudaMemcpy(nullptr, device, 4, cudaMemcpyDeviceToHost), cudaErrorInvalidValue);
  FAILS(cudaMemcpy(device, host, 4, cudaMemcpyKind(9)), cudaErrorInvalidMemcpyDirection);
  OK(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyHostToDevice));
  FAILS(cudaMemset(device, 0, 401), cudaErrorInvalidValue);
  FAILS(cudaMemset(other, 0, 4), cudaErrorInvalidValue);
  OK(cudaMemset(nullptr, 0, 0));
  OK(cudaMemset(pinned, 0x101, 4));
  CHECK_EQUAL(*pinned, 0x01010101);
}

CASE(copy_directions_against_kinds_of_memory) {
  int pageable[2] = {};
  int* managed = nullptr;
  OK(cudaMallocManaged(&managed, 8));
  int* const places[] = {pageable, pinned_array(2), managed, device_array(2)};
  // For each direction, a group for each destination, and in it a letter for each source: y where it is accepted.
  const char* const accepted[] = {"yyyy yyyy yyyy yyyy ", "---- yyyy yyyy yyyy ", "-yyy -yyy -yyy -yyy ",
                                  "---- -yyy -yyy -yyy ", "yyyy yyyy yyyy yyyy "};
  for (int direction = 0; direction <= cudaMemcpyDefault; ++direction) {
    std::string outcome;
    for (int* to : places) {
      for (int* from : places)
        outcome += cudaMemcpy(to, from + 1, 4, cudaMemcpyKind(direction)) == cudaSuccess ? 'y' : '-';
      outcome += ' ';
    }
    CHECK_EQUAL(outcome, accepted[direction]);
  }
}

CASE(large_copies_and_memsets) {
  constexpr size_t count = 5'000'003;
  std::vector<int> host(count), back(count);
  std::iota(host.begin(), host.end(), 0);
  int* first = device_array(count);
  int* second = device_array(count);
  OK(cudaMemcpy(first, host.data(), 4 * count, cudaMemcpyHostToDevice));
  OK(cudaMemsetAsync(first + 5, 0xff, 4 * (count - 10)));
  OK(cudaMemcpyAsync(second, first, 4 * count, cudaMemcpyDeviceToDevice));
  OK(cudaMemcpy(back.data(), second, 4 * count, cudaMemcpyDeviceToHost));
  std::fill(host.begin() + 5, host.end() - 5, -1);
  CHECK(host == back);
}

CASE(pitched_copies) {
  char* rows = nullptr;
  size_t pitch = 0;
  OK(cudaMallocPitch(&rows, &pitch, 600, 3));
  CHECK_EQUAL(pitch, 1024);
  OK(cudaMemset2D(rows, pitch, '.', 600, 3));
  OK(cudaMemcpy2D(rows + pitch + 1, pitch, "ab-cd-", 3, 2, 2, cudaMemcpyHostToDevice));
  char text[13] = {};
  OK(cudaMemcpy2D(text, 4, rows, pitch, 4, 3, cudaMemcpyDeviceToHost));
  CHECK_EQUAL(text, ".....ab..cd.");
  FAILS(cudaMemcpy2D(text, 3, rows, pitch, 4, 3, cudaMemcpyDeviceToHost), cudaErrorInvalidPitchValue);
  OK(cudaMemcpy2D(text, 4, rows, 0, 4, 1, cudaMemcpyDeviceToHost));
  FAILS(cudaMemcpy2D(text, 3, rows, pitch, 4, 1, cudaMemcpyDeviceToHost), cudaErrorInvalidValue);
  FAILS(cudaMemcpy2D(text, 3, rows, pitch, 3, 4, cudaMemcpyDeviceToHost), cudaErrorInvalidValue);
  FAILS(cudaMemset2D(rows, 4, 0, 5, 2), cudaErrorInvalidValue);
}

CASE(three_dimensional_copies) {
  cudaPitchedPtr box{};
  OK(cudaMalloc3D(&box, {3, 2, 3}));
  CHECK(box.pitch == 512 && box.xsize == 3 && box.ysize == 2);
  OK(cudaMemset3D(box, '.', {3, 2, 3}));
  char letters[] = "abcd";
  cudaMemcpy3DParms copy{};
  copy.srcPtr = {letters, 2, 2, 1};
  copy.dstPtr = box;
  copy.dstPos = {1, 1, 1};
  copy.extent = {2, 1, 2};
  copy.kind = cudaMemcpyHostToDevice;
  OK(cudaMemcpy3D(&copy));
  copy.dstPos = {1, 1, 2};
  FAILS(cudaMemcpy3D(&copy), cudaErrorInvalidValue);

  char text[19] = {};
  copy = {nullptr, {}, box, nullptr, {}, {text, 3, 3, 2}, {3, 2, 3}, cudaMemcpyDeviceToHost};
  OK(cudaMemcpy3D(&copy));
  CHECK_EQUAL(text, "..........ab....cd");
  copy.dstPtr.pitch = 2;
  FAILS(cudaMemcpy3D(&copy), cudaErrorInvalidPitchValue);
  copy.dstPtr = {text, 3, 3, 1};
  FAILS(cudaMemcpy3D(&copy), cudaErrorInvalidPitchValue);
}

CASE(symbols) {
  CHECK_EQUAL(tally, 7);
  const int six = 6;
  int* result = device_array();
  OK(cudaMemcpyToSymbol(factor, &six, 4));
  use_symbols<<<1, 1>>>(result);
  CHECK_EQUAL(fetch(result), 18);
  CHECK_EQUAL(tally, 14);

  int value = 0;
  int* address = nullptr;
  size_t size = 0;
  OK(cudaMemcpyFromSymbol(&value, table, 4, 12));
  CHECK_EQUAL(value, 4);
  OK(cudaMemcpyFromSymbol(&value, tally, 4));
  CHECK_EQUAL(value, 14);
  OK(cudaMemcpyToSymbol(factor, &six, 0, 20));
  OK(cudaGetSymbolSize(&size, table));
  CHECK_EQUAL(size, 16);
  OK(cudaGetSymbolAddress(reinterpret_cast<void**>(&address), table));
  CHECK_EQUAL(fetch(address), 2);
  CHECK_EQUAL(attributes_of(address).type, cudaMemoryTypeDevice);
  FAILS(cudaFree(address), cudaErrorInvalidValue);
  FAILS(cudaMemcpyFromSymbol(&value, table, 4, 13), cudaErrorInvalidValue);
  FAILS(cudaMemcpyToSymbol(value, &six, 4), cudaErrorInvalidSymbol);
  FAILS(cudaMemcpyToSymbol("table", &six, 4), cudaErrorInvalidSymbol);
  FAILS(cudaMemcpyToSymbol(table, &six, 4, 0, cudaMemcpyDeviceToHost), cudaErrorInvalidMemcpyDirection);
}

CASE(a_reset_starts_afresh) {
  int* old = device_array();
  use_symbols<<<1, 1>>>(old);
  OK(cudaDeviceReset());
  FAILS(cudaFree(old), cudaErrorInvalidValue);
  int first_entry = 0;
  OK(cudaMemcpyFromSymbol(&first_entry, table, 4));
  CHECK_EQUAL(first_entry, 1);
  int* result = device_array();
  use_symbols<<<1, 1>>>(result);
  CHECK_EQUAL(fetch(result), 15);
}

CASE(kernels_reach_pinned_registered_and_managed_memory) {
  std::vector<int> heap(5000, 1);
  int* registered = heap.data() + 3;
  int* pinned = pinned_array();
  int* managed = nullptr;
  OK(cudaMallocManaged(&managed, 4));
  *pinned = *managed = 1;
  OK(cudaHostRegister(registered, 8000, cudaHostRegisterMapped));
  FAILS(cudaHostRegister(registered + 1, 4, 0), cudaErrorHostMemoryAlreadyRegistered);
  FAILS(cudaHostRegister(pinned, 4, 0), cudaErrorInvalidValue);
  for (int* host : {pinned, registered, managed}) {
    int* device = nullptr;
    FAILS(cudaHostGetDevicePointer(&device, host, 0), host == managed ? cudaErrorInvalidValue : cudaSuccess);
    CHECK(device == host || host == managed);
    append_digit(host, 2);
    OK(cudaDeviceSynchronize());
    CHECK_EQUAL(*host, 12);
    CHECK_EQUAL(attributes_of(host).type, host == managed ? cudaMemoryTypeManaged : cudaMemoryTypeHost);
    CHECK(attributes_of(host).hostPointer == host && attributes_of(host).devicePointer == host);
  }
  unsigned flags = 0;
  OK(cudaHostGetFlags(&flags, pinned));
  CHECK_EQUAL(flags, cudaHostAllocMapped);

  FAILS(cudaHostUnregister(registered + 1), cudaErrorInvalidValue);
  OK(cudaHostUnregister(registered));
  FAILS(cudaHostUnregister(registered), cudaErrorHostMemoryNotRegistered);
  FAILS(cudaHostGetDevicePointer(&pinned, registered, 0), cudaErrorInvalidValue);
  const cudaPointerAttributes plain = attributes_of(registered);
  CHECK_EQUAL(plain.type, cudaMemoryTypeUnregistered);
  CHECK_EQUAL(plain.device, cudaInvalidDeviceId);
  CHECK_EQUAL(plain.hostPointer, registered);
  FAILS(cudaMallocManaged(&managed, 4, 0), cudaErrorInvalidValue);
  OK(cudaMallocManaged(&managed, 0));
}

CASE(advice_is_remembered_by_page) {
  constexpr size_t half = 4 << 20;
  char* managed = nullptr;
  OK(cudaMallocManaged(&managed, 2 * half));
  const auto answer = [&](cudaMemRangeAttribute attribute, size_t size) {
    int value = 99;
    OK(cudaMemRangeGetAttribute(&value, 4, attribute, managed, size));
    return value;
  };
  const cudaMemLocation device{cudaMemLocationTypeDevice, 0}, host{cudaMemLocationTypeHost, 0};
  OK(cudaMemAdvise(managed, half, cudaMemAdviseSetReadMostly, device));
  OK(cudaMemAdvise(managed, 2 * half, cudaMemAdviseSetPreferredLocation, host));
  OK(cudaMemAdvise(managed, half, cudaMemAdviseSetAccessedBy, device));
  OK(cudaMemPrefetchAsync(managed, half, device, 0));
  OK(cudaDeviceSynchronize());
  CHECK_EQUAL(answer(cudaMemRangeAttributeReadMostly, half), 1);
  CHECK_EQUAL(answer(cudaMemRangeAttributeReadMostly, 2 * half), 0);
  CHECK_EQUAL(answer(cudaMemRangeAttributePreferredLocation, 2 * half), cudaCpuDeviceId);
  CHECK_EQUAL(answer(cudaMemRangeAttributeAccessedBy, half), 0);
  CHECK_EQUAL(answer(cudaMemRangeAttributeLastPrefetchLocation, half), 0);
  CHECK_EQUAL(answer(cudaMemRangeAttributeLastPrefetchLocation, 2 * half), cudaInvalidDeviceId);
  FAILS(cudaMemPrefetchAsync(device_array(), 4, device, 0), cudaErrorInvalidValue);
  OK(cudaStreamAttachMemAsync(new_stream(), managed));

  const cudaStream_t stream = new_stream();
  void* halves[] = {managed + half, managed};
  size_t sizes[] = {half, half}, firsts[] = {0, 1};
  cudaMemLocation places[] = {device, host};
  OK(cudaMemDiscardBatchAsync(halves, sizes, 2, 0, stream));
  OK(cudaMemDiscardAndPrefetchBatchAsync(halves, sizes, 2, places, firsts, 1, 0, stream));
  OK(cudaMemPrefetchBatchAsync(halves, sizes, 2, places, firsts, 2, 0, stream));
  OK(cudaDeviceSynchronize());
  CHECK_EQUAL(answer(cudaMemRangeAttributeLastPrefetchLocation, half), cudaCpuDeviceId);
  FAILS(cudaMemPrefetchBatchAsync(halves, sizes, 2, places, firsts + 1, 1, 0, stream), cudaErrorInvalidValue);
  FAILS(cudaMemDiscardBatchAsync(halves, sizes, 2, 0, nullptr), cudaErrorInvalidValue);
  unsigned flags = 0;
  OK(cudaHostGetFlags(&flags, managed));
  CHECK_EQUAL(flags, cudaHostAllocMapped);
}

CASE(stream_ordered_allocation) {
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {cudaMemLocationTypeDevice, 0};
  cudaMemPool_t pool = nullptr;
  OK(cudaMemPoolCreate(&pool, &properties));
  const auto attribute = [&](cudaMemPoolAttr which) {
    uint64_t value = 0;
    OK(cudaMemPoolGetAttribute(pool, which, &value));
    return value;
  };

  const cudaStream_t stream = new_stream();
  int* result = device_array();
  int *first = nullptr, *second = nullptr;
  OK(cudaMallocAsync(&first, 4096, pool, stream));
  CHECK_EQUAL(attribute(cudaMemPoolAttrUsedMemCurrent), 4096);
  OK(cudaMemsetAsync(first, 0, 4, stream));
  append_digit(first, 4, stream);
  OK(cudaMemcpyAsync(result, first, 4, cudaMemcpyDefault, stream));
  OK(cudaFreeAsync(first, stream));
  OK(cudaMallocAsync(&second, 4096, pool, stream));
  CHECK_EQUAL(second, first);
  OK(cudaFreeAsync(second, stream));
  OK(cudaStreamSynchronize(stream));
  CHECK_EQUAL(fetch(result), 4);
  CHECK_EQUAL(attribute(cudaMemPoolAttrUsedMemCurrent), 0);
  CHECK_EQUAL(attribute(cudaMemPoolAttrUsedMemHigh), 4096);
  CHECK_EQUAL(attribute(cudaMemPoolAttrReservedMemCurrent), 0);

  uint64_t keep_all = UINT64_MAX;
  OK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_all));
  OK(cudaMallocAsync(&first, 4096, pool, stream));
  OK(cudaStreamSynchronize(stream));
  OK(cudaFree(first));
  OK(cudaStreamSynchronize(stream));
  CHECK(attribute(cudaMemPoolAttrReservedMemCurrent) >= 4096);
  OK(cudaMemPoolTrimTo(pool, 0));
  CHECK_EQUAL(attribute(cudaMemPoolAttrReservedMemCurrent), 0);

  OK(cudaMallocAsync(&first, 4, pool, stream));
  OK(cudaMemPoolDestroy(pool));
  OK(cudaMemsetAsync(first, 0, 4, stream));
  OK(cudaFreeAsync(first, stream));
  OK(cudaFreeAsync(result, stream));
  OK(cudaStreamSynchronize(stream));
  OK(cudaDeviceGetDefaultMemPool(&pool, 0));
  FAILS(cudaMemPoolDestroy(pool), cudaErrorInvalidValue);
}

CASE(the_heap_of_kernels) {
  OK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 16 << 20));
  int** arrays = device_array<int*>(64);
  int* sum = device_array();
  allocate_squares<<<1, 64>>>(arrays);
  sum_and_free<<<1, 64>>>(arrays, sum);
  CHECK_EQUAL(fetch(sum), 63 * 64 * 127 / 6);

  void** result = device_array<void*>(2);
  for (const size_t mebibytes : {10, 10, 100}) {
    try_to_allocate<<<1, 1>>>(mebibytes << 20, result);
    CHECK_EQUAL(fetch(result) != nullptr, mebibytes == 10);
  }
  allocate_aligned<<<1, 1>>>(result);
  CHECK(fetch(result + 1) != nullptr && size_t(fetch(result + 1)) % 1024 == 0);
  FAILS(cudaMemcpy(sum, fetch(result + 1), 4, cudaMemcpyDefault), cudaErrorInvalidValue);
  FAILS(cudaFree(fetch(result)), cudaErrorInvalidValue);
  FAILS(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 32 << 20), cudaErrorInvalidValue);
}

CASE(a_context_and_its_stacks_take_memory) {
  const auto taken = [] {
    size_t available = 0, total = 0;
    OK(cudaMemGetInfo(&available, &total));
    return (total - available) >> 20;
  };
  const size_t at_first = taken();
  CHECK(at_first > 500 && at_first < 560);
  OK(cudaDeviceSetLimit(cudaLimitStackSize, 2048));
  CHECK_EQUAL(taken() - at_first, 264);
}
