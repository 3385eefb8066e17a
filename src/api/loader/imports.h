// Lets an object load although it imports functions of NVIDIA's libraries that drywarp lacks: those of a library with a
// stand-in, and those of a newer release than a replacement was built for. Each gets a stub that names it when called.
// Since the names come from the object, no list of them can go out of date.
#pragma once

#include "libraries.h"
#include "mapped_object.h"

#include <map>
#include <set>
#include <unordered_set>
#include <vector>

namespace drywarp::loader {

class Imports {
 public:
  // Of the paths of drywarp's libraries.
  explicit Imports(std::string replacement_prefix) : replacement_prefix_(std::move(replacement_prefix)) {}

  // For each object, once it is mapped and before it is relocated.
  void add(const MappedObject& object);
  void remove(const link_map& object) { importers_.erase(&object); }

 private:
  struct Importer {
    Pages pages;                                            // of its symbols
    std::vector<std::pair<Elf64_Sym*, Elf64_Sym>> stubbed;  // each with its original
    const char* names = nullptr;
  };
  using LibrariesByVersion = std::map<Elf64_Half, const NvidiaLibrary*>;

  void learn_definitions(const MappedObject& object);
  LibrariesByVersion read_versions(const MappedObject& object) const;
  void waive_versions(const MappedObject& object) const;

  std::string replacement_prefix_;
  std::unordered_set<std::string> defined_;  // the names like NVIDIA's that some object exports
  std::set<const NvidiaLibrary*> needed_;
  std::map<const link_map*, Importer> importers_;
};

}  // namespace drywarp::loader
