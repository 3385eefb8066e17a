// The device code behind one call of __cudaRegisterFatBinary.
#pragma once

#include "fatbin/container.h"
#include "fatbin/cubin.h"
#include "support/error.h"

#include <string>
#include <vector>

namespace drywarp::fatbin {

// For sound code that a card could run, but that has no PTX for it.
class MissingPtx : public Error {
 public:
  using Error::Error;
};

// For code that the card itself would not take.
class NoImage : public Error {
 public:
  using Error::Error;
};

// Construction reads only headers; the other members do their work anew on each call. All throw Error on damage.
// The views point into the program's own memory, so nothing may be asked once the code has been unregistered.
class DeviceCode {
 public:
  // From the argument of __cudaRegisterFatBinary.
  static DeviceCode from_wrapper(const void* wrapper);

  explicit DeviceCode(Container whole, std::vector<Container> objects = {})
      : whole_(std::move(whole)), objects_(std::move(objects)) {}

  bool is_relocatable() const { return !objects_.empty(); }

  // Whether it has any PTX, and whether it has all that the card needs.
  bool has_ptx() const;
  bool runs_on(unsigned card_arch) const;
  bool has_machine_code_for(unsigned card_arch) const { return whole_.best_cubin(card_arch) != nullptr; }

  // The texts to link: one, or under -rdc=true one for each object. NVIDIA's device runtime is left out.
  // Where none fits the card, a MissingPtx or a NoImage names the compiler flag to add.
  std::vector<std::string> ptx(unsigned card_arch) const;
  std::vector<const Image*> ptx_images(unsigned card_arch) const;

  // Each kernel's resources on the card: from its cubin, or else by running ptxas, whose result is cached on disk.
  // With no ptxas that can do it, from the cubin of the nearest architecture; with no such cubin, empty.
  ResourceTable resources(unsigned card_arch) const;
  // The last of those alone, which is cheap.
  ResourceTable embedded_resources(unsigned card_arch) const;

 private:
  std::vector<const Container*> containers_to_link() const;

  Container whole_;
  std::vector<Container> objects_;  // What was linked into `whole_`, under -rdc=true.
};

// Whether it is NVIDIA's libcudadevrt, whose functions the virtual GPU provides itself.
bool is_device_runtime(const Container& container);

// Says that a container has no PTX, and which flags would give it some.
std::string describe_missing_ptx(const Container& container);

}  // namespace drywarp::fatbin
