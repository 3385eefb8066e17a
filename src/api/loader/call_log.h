// Connects the wrappers of libdrywarp_log.so to drywarp's functions. A run without --log-calls never loads that.
#pragma once

#include "mapped_object.h"

#include <map>
#include <string>

namespace drywarp::loader {

class CallLog {
 public:
  // For each of drywarp's libraries, once it is mapped. The log's comes first, if at all.
  void add(const MappedObject& library);

  bool is_on() const { return !functions_.empty(); }
  // What a program is to get for one of drywarp's functions, which has this address: its wrapper, if it has one.
  uintptr_t entry_for(std::string_view name, uintptr_t address) const;
  // Whether it has a wrapper of that name, and no library with the function is loaded.
  bool lacks(std::string_view name) const;

 private:
  struct Wrapped {
    uintptr_t wrapper = 0;
    uintptr_t* target = nullptr;
  };

  std::map<std::string, Wrapped, std::less<>> functions_;
};

}  // namespace drywarp::loader
