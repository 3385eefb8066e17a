// Prints the merge of two short lists.
#include <corank/merge.cuh>

#include <cstdio>

__managed__ int odd_keys[] = {1, 3, 5}, even_keys[] = {2, 4}, merged_keys[5];

int main() {
  corank::merge(corank::on(nullptr), &odd_keys[0], odd_keys + 3, &even_keys[0], even_keys + 2, &merged_keys[0]);
  cudaDeviceSynchronize();
  for (const int key : merged_keys) std::printf("%d ", key);
  std::puts("");
}
