// The input files as runs of records of one type.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "files.h"
#include "gpu.h"
#include "layout.h"
#include "npy.h"
#include "options.h"
#include "progress_bar.h"

namespace corank::cli {

class Inputs {
 public:
  // Refuses files that are damaged, or that differ in more than byte order.
  explicit Inputs(const Options& options);

  // The first file's, which the output gets too.
  const Layout& layout() const { return files_.front().layout; }
  const Key& key() const { return key_; }
  std::vector<Run> runs() const;
  std::size_t bytes() const;

  // What precedes the records in an output of this name.
  std::string header_for(const std::string& output) const;

  // Replaces the runs whose byte order is not the first's by converted copies in that folder.
  void unify_byte_order(const std::string& folder);

  // Names the first record that is out of order.
  void require_sorted(ProgressBar& bar) const;
  void require_unchanged() const;

 private:
  struct File {
    File(const std::string& path, const Options& options);

    InputFile source;
    std::optional<NpyType> npy;
    Layout layout;
    std::span<const std::byte> records;
    Mapping converted;
  };

  std::vector<File> files_;
  Key key_{};
};

}  // namespace corank::cli
