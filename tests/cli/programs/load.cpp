// Opens, uses and closes each library that the arguments name. It has no CUDA of its own.
#include <dlfcn.h>

#include <cstdio>

int main(int count, char** arguments) {
  for (int index = 1; index < count; ++index) {
    void* library = dlopen(arguments[index], RTLD_NOW);
    if (library == nullptr) return 3;
    std::printf("%d\n", reinterpret_cast<int (*)(int)>(dlsym(library, "sum_of_squares"))(100));
    dlclose(library);
  }
}
