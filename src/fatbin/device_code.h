// The device code behind one call of __cudaRegisterFatBinary.
#pragma once

#include "fatbin/container.h"
#include "fatbin/cubin.h"

#include <string>
#include <vector>

namespace drywarp::fatbin {

// Construction reads only headers; the other members do their work anew on each call. All throw Error on damage.
// The views point into the program's own memory, so nothing may be asked once the code has been unregistered.
class DeviceCode {
 public:
  // From the argument of __cudaRegisterFatBinary.
  static DeviceCode from_wrapper(const void* wrapper);

  explicit DeviceCode(Container whole, std::vector<Container> objects = {})
      : whole_(std::move(whole)), objects_(std::move(objects)) {}

  bool is_relocatable() const { return !objects_.empty(); }

  // The texts to link: one, or under -rdc=true one for each object. NVIDIA's device runtime is left out.
  // Where there is only machine code, the Error names the compiler flag to add.
  std::vector<std::string> ptx(unsigned card_arch) const;
  std::vector<const Image*> ptx_images(unsigned card_arch) const;

  // Each kernel's resources on the card: from its cubin, or else by running ptxas, whose result is cached on disk.
  // With no ptxas that can do it, from the cubin of the nearest architecture; with no such cubin, empty.
  ResourceTable resources(unsigned card_arch) const;
  // The last of those alone, which is cheap.
  ResourceTable embedded_resources(unsigned card_arch) const;

 private:
  Container whole_;
  std::vector<Container> objects_;  // What was linked into `whole_`, under -rdc=true.
};

// Whether it is NVIDIA's libcudadevrt, whose functions the virtual GPU provides itself.
bool is_device_runtime(const Container& container);

// Says that a container has no PTX, and which flags would give it some.
std::string describe_missing_ptx(const Container& container);

}  // namespace drywarp::fatbin
