// libdrywarp_stand_in.so, which is loaded in the place of each of NVIDIA's libraries that has no replacement. It holds
// what frameworks call as they start, before they know whether they will use the library. All else gets a stub.

namespace {

constexpr int toolkit_version = 13000;

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int cuptiGetVersion(int* version) {
  if (version != nullptr) *version = toolkit_version * 10;
  return 0;
}

int nvshmemid_init_status() { return 0; }  // not initialized
}
#pragma GCC visibility pop
