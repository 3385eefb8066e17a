#include "host_peers.h"

#include <algorithm>
#include <execution>

namespace host_peers {

template <class T>
void algorithms<T>::fill_random(T* first, T* last, std::uint64_t seed) {
  std::for_each(std::execution::par, first, last, [=](T& item) {
    // SplitMix64.
    std::uint64_t bits = ((seed << 40) + (&item - first)) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    item = static_cast<T>(bits ^ bits >> 31);
  });
}

template <class T>
bool algorithms<T>::equal(const T* first, const T* last, const T* other) {
  return std::equal(std::execution::par, first, last, other);
}

template <class T>
void algorithms<T>::stable_sort(T* first, T* last) {
  std::stable_sort(std::execution::par, first, last);
}

template struct algorithms<std::uint32_t>;
template struct algorithms<std::uint64_t>;

}  // namespace host_peers
