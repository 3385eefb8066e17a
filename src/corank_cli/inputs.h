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
  // Refuses files that are damaged, of another format, or unlike each other. Pipes are copied to that folder.
  Inputs(const Options& options, const std::string& folder);

  // The output's: the first file's, with each string as wide as in any.
  const Layout& layout() const { return layout_; }
  const Key& key() const { return key_; }
  std::vector<Run> runs() const;
  std::size_t bytes() const;

  // What precedes the records in an output of this name.
  std::string header_for(const std::string& output) const;

  // Replaces the runs of another layout, or in Fortran order, by converted copies in that folder.
  void unify_layouts(const std::string& folder);

  // Names the first record that is out of order.
  void require_sorted(ProgressBar& bar) const;
  void require_unchanged() const;

 private:
  struct File {
    File(const std::string& path, const Options& options, const std::string& folder);

    void read_as_raw(const Options& options);
    void convert_to(const Layout& wanted, const std::string& folder);

    InputFile source;
    std::optional<NpyType> npy;
    Layout layout;
    std::size_t stored_record_bytes = 0;  // Before any conversion.
    std::span<const std::byte> records;
    bool by_columns = false;
    std::size_t header_bytes = 0;
    Mapping converted;
  };

  std::vector<File> files_;
  std::optional<NpyType> npy_;
  Layout layout_;
  Key key_{};
};

}  // namespace corank::cli
