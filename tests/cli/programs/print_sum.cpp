// A host-only main for squares.cu.
#include <cstdio>

extern "C" int sum_of_squares(int count);

int main() { std::printf("%d\n", sum_of_squares(100)); }
