// A host library with as much static thread-local storage as a memory allocator has.

[[gnu::tls_model("initial-exec")]] thread_local int sums[1024];

extern "C" int sum_of_squares(int count) {
  for (int value = 1; value <= count; ++value) sums[value] = sums[value - 1] + value * value;
  return sums[count];
}
