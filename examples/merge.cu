// Merging two sorted arrays, from one thread to corank::merge. Each rung is checked against std::merge.
//
//     nvcc examples/merge.cu -o merge && ./merge [A_COUNT B_COUNT]

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "../include/corank/merge.cuh"
#include "corank_example.cuh"

constexpr int threads_per_block = 1024;
constexpr int items_per_thread = 8;
constexpr int items_per_block = threads_per_block * items_per_thread;
constexpr int max_count = 1'000'000'000;  // Keeps every rank within an int.

using split = corank::split<int>;

// How many items of a and of b the first `rank` items of their merge hold. Ties go to a, so the merge is stable.
// corank::co_rank is this search for any iterator and comparator.
__host__ __device__ split co_rank(int rank, const int* a, int a_count, const int* b, int b_count) {
  int low = rank > b_count ? rank - b_count : 0;
  int high = rank < a_count ? rank : a_count;
  while (low < high) {
    const int middle = low + (high - low) / 2;
    if (a[middle] <= b[rank - 1 - middle]) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return {low, rank - low};
}

// Writes the first `count` items of the merge.
__device__ void merge_sequentially(const int* a, int a_count, const int* b, int b_count, int* out, int count) {
  for (int i = 0, j = 0; i + j < count;) {
    if (j == b_count || (i < a_count && a[i] <= b[j])) {
      out[i + j] = a[i];
      ++i;
    } else {
      out[i + j] = b[j];
      ++j;
    }
  }
}

// One thread's part: finds where `rank` cuts the inputs, and merges on from there, up to `end` at most.
__device__ void merge_from(int rank, int end, const int* a, int a_count, const int* b, int b_count, int* out) {
  const split cut = co_rank(rank, a, a_count, b, b_count);
  merge_sequentially(a + cut.a, a_count - cut.a, b + cut.b, b_count - cut.b, out + rank,
                     min(items_per_thread, end - rank));
}

__device__ void load(int* shared, const int* global, int count) {
  for (int i = threadIdx.x; i < count; i += blockDim.x) shared[i] = global[i];
}

// Rung 1: one thread does it all.
__global__ void merge_sequential(const int* a, int a_count, const int* b, int b_count, int* out) {
  merge_sequentially(a, a_count, b, b_count, out, a_count + b_count);
}

// Rung 2: equal shares of the output, but every thread searches global memory, and no access is coalesced.
__global__ void merge_basic(const int* a, int a_count, const int* b, int b_count, int* out) {
  const int rank = (blockIdx.x * blockDim.x + threadIdx.x) * items_per_thread;
  const int total = a_count + b_count;
  merge_from(min(rank, total), total, a, a_count, b, b_count, out);
}

// Rung 3: one search of global memory a block; the threads search shared memory. Not knowing where a step will end,
// the block loads enough of each input to fill the step alone, and so uses only half of what it loads.
__global__ void merge_tiled(const int* a, int a_count, const int* b, int b_count, int* out) {
  constexpr int step = items_per_block / 2;  // Two tiles of a whole share would exceed 48 KB.
  __shared__ int a_tile[step];
  __shared__ int b_tile[step];
  __shared__ split start;

  const int first = blockIdx.x * items_per_block;
  const int last = min(first + items_per_block, a_count + b_count);
  if (threadIdx.x == 0) start = co_rank(first, a, a_count, b, b_count);
  __syncthreads();

  split cut = start;
  for (int rank = first; rank < last; rank += step) {
    const int count = min(step, last - rank);
    const int a_loaded = min(count, a_count - cut.a);
    const int b_loaded = min(count, b_count - cut.b);
    load(a_tile, a + cut.a, a_loaded);
    load(b_tile, b + cut.b, b_loaded);
    __syncthreads();

    // Each thread's items lie in one of the block's steps.
    const int own = first + threadIdx.x * items_per_thread - rank;
    if (own >= 0 && own < count) merge_from(own, count, a_tile, a_loaded, b_tile, b_loaded, out + rank);
    const split used = co_rank(count, a_tile, a_loaded, b_tile, b_loaded);
    cut = {cut.a + used.a, cut.b + used.b};
    __syncthreads();
  }
}

// Rung 4: searching for both ends of the share tells the block exactly which items it will consume.
__global__ void merge_tiled_exact(const int* a, int a_count, const int* b, int b_count, int* out) {
  __shared__ int tile[items_per_block];
  __shared__ split ends[2];

  const int first = blockIdx.x * items_per_block;
  const int count = min(items_per_block, a_count + b_count - first);
  if (threadIdx.x < 2) ends[threadIdx.x] = co_rank(first + threadIdx.x * count, a, a_count, b, b_count);
  __syncthreads();

  const int from_a = ends[1].a - ends[0].a;
  const int from_b = count - from_a;
  load(tile, a + ends[0].a, from_a);
  load(tile + from_a, b + ends[0].b, from_b);
  __syncthreads();

  const int own = threadIdx.x * items_per_thread;
  if (own < count) merge_from(own, count, tile, from_a, tile + from_a, from_b, out + first);
}

std::vector<int> sorted_random(int count, int limit, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<int> items(count);
  for (int& item : items) item = static_cast<int>(random() % limit);
  std::sort(items.begin(), items.end());
  return items;
}

int parse_count(const char* text) {
  const char* const end = text + std::strlen(text);
  int count = 0;
  const auto [rest, status] = std::from_chars(text, end, count);
  if (status != std::errc() || rest != end || count < 0 || count > max_count) {
    throw std::invalid_argument("'" + std::string(text) + "' is not a count from 0 to " + std::to_string(max_count));
  }
  return count;
}

bool show_known_co_ranks() {
  const int a[] = {1, 7, 8, 9, 10};
  const int b[] = {7, 10, 10, 12};
  bool all_right = true;
  std::printf("A = (1,7,8,9,10), B = (7,10,10,12)\n");
  for (const split known : {split{5, 3}, split{5, 1}}) {
    const int rank = known.a + known.b;
    const split cut = co_rank(rank, a, 5, b, 4);
    const bool right = cut == known && corank::co_rank(rank, a, 5, b, 4) == known;
    std::printf("  co-rank of %d is (%d,%d)   %s\n", rank, cut.a, cut.b, right ? "ok" : "WRONG");
    all_right &= right;
  }
  return all_right;
}

bool climb_ladder(int a_count, int b_count) {
  const int total = a_count + b_count;
  const std::vector<int> host_a = sorted_random(a_count, total + 1, 1);
  const std::vector<int> host_b = sorted_random(b_count, total + 1, 2);
  std::vector<int> expected(total);
  std::merge(host_a.begin(), host_a.end(), host_b.begin(), host_b.end(), expected.begin());
  const device_array<int> device_a(host_a);
  const device_array<int> device_b(host_b);
  const int* a = device_a.begin();
  const int* b = device_b.begin();

  bool all_right = true;
  const auto rung = [&](const char* name, auto merge_into) {
    const device_array<int> out(std::vector<int>(total, -1));
    merge_into(out.begin());
    check(cudaGetLastError());
    const std::vector<int> result = out.to_host();
    const auto [got, wanted] = std::mismatch(result.begin(), result.end(), expected.begin());
    if (got == result.end()) {
      std::printf("  %-21s   ok, equal to std::merge\n", name);
    } else {
      std::printf("  %-21s   WRONG: item %td is %d, not %d\n", name, got - result.begin(), *got, *wanted);
      all_right = false;
    }
  };

  std::printf("Merging %d with %d items\n", a_count, b_count);
  const int blocks = std::max(1, (total + items_per_block - 1) / items_per_block);
  rung("sequential", [&](int* out) { merge_sequential<<<1, 1>>>(a, a_count, b, b_count, out); });
  rung("basic", [&](int* out) { merge_basic<<<blocks, threads_per_block>>>(a, a_count, b, b_count, out); });
  rung("tiled", [&](int* out) { merge_tiled<<<blocks, threads_per_block>>>(a, a_count, b, b_count, out); });
  rung("tiled, exact loads",
       [&](int* out) { merge_tiled_exact<<<blocks, threads_per_block>>>(a, a_count, b, b_count, out); });
  rung("corank::merge", [&](int* out) { corank::merge(corank::on(nullptr), a, a + a_count, b, b + b_count, out); });
  return all_right;
}

int main(int argc, char** argv) {
  try {
    if (argc != 1 && argc != 3) throw std::invalid_argument("expected two counts or none");
    const int a_count = argc == 3 ? parse_count(argv[1]) : 10'283;
    const int b_count = argc == 3 ? parse_count(argv[2]) : 131'131;
    const bool co_ranks_right = show_known_co_ranks();
    return climb_ladder(a_count, b_count) && co_ranks_right ? EXIT_SUCCESS : EXIT_FAILURE;
  } catch (const std::invalid_argument& problem) {
    std::fprintf(stderr, "merge: %s\nusage: merge [A_COUNT B_COUNT]\n", problem.what());
    return 2;
  } catch (const std::exception& problem) {
    std::fprintf(stderr, "merge: %s\n", problem.what());
    return EXIT_FAILURE;
  }
}
