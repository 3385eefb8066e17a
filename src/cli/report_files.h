// The files that a command writes at the user's request. None may cost the user anything but an earlier report.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>

namespace drywarp::cli {

enum class ReportFormat : uint8_t { json, sarif, trace, html, text };

// A report that an option may have asked for.
class ReportFile {
 public:
  ReportFile(std::string option, ReportFormat format) : option_(std::move(option)), format_(format) {}

  explicit operator bool() const { return !path_.empty(); }
  const std::filesystem::path& path() const { return path_; }
  const std::string& option() const { return option_; }

  // Throws an Error unless the report could be written there, so that a long run does not end in vain.
  void choose(const std::string& path);
  // Throws an Error where it would take the place of this file, which need not exist yet.
  // The message is the objection and the file's name.
  void require_apart_from(const std::filesystem::path& file, std::string_view objection) const;
  // Does nothing unless it was chosen. One that cannot be written fails the command, and keeps no other back.
  void deliver(const std::function<std::string()>& make) const;

 private:
  void require_replaceable() const;

  std::string option_;  // without its dashes
  ReportFormat format_;
  std::filesystem::path path_;
};

// Takes "/dev/stdout" and "/dev/stderr" too. A file is replaced whole or not at all, and pipes and devices are written
// to directly. Throws Error.
void write_whole(const std::filesystem::path& path, std::string_view bytes);

// A folder for files whose names drywarp chooses. It keeps a list of them there, and replaces no others.
class OutputFolder {
 public:
  // Throws an Error, before anything is written, where one of `names` is taken.
  OutputFolder(std::filesystem::path path, std::span<const std::string> names);

  std::filesystem::path write(const std::string& name, std::string_view bytes) const;

 private:
  std::filesystem::path path_;
};

}  // namespace drywarp::cli
