#include "formats.h"

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <string>

#include "files.h"
#include "text.h"

namespace corank::cli {
namespace {

using namespace std::string_view_literals;

struct Format {
  std::string_view description;
  std::string_view extensions;  // Each between spaces.
  std::string_view signature = {};
  std::size_t signature_at = 0;
};

constexpr Format formats[] = {
    {"a .npz or other ZIP archive", " .npz .zip .pt .pth .xlsx .ods ", "PK\3\4"},
    {"a Parquet file", " .parquet .pq ", "PAR1"},
    {"an Arrow or Feather file", " .arrow .arrows .feather ", "ARROW1"},
    {"an Avro file", " .avro ", "Obj\1"},
    {"an ORC file", " .orc "},
    {"an HDF5 file", " .h5 .hdf5 ", "\x89HDF\r\n"},
    {"a netCDF file", " .nc ", "CDF\1"},
    {"a netCDF file", "", "CDF\2"},
    {"a MATLAB file", " .mat ", "MATLAB "},
    {"a FITS file", " .fits ", "SIMPLE  ="},
    {"an SQLite database", " .sqlite ", "SQLite format 3"},
    {"a safetensors file", " .safetensors ", "\0\0\0\0{\""sv, 4},
    {"a pickle", " .pkl .pickle .joblib "},
    {"an Excel or other OLE file", " .xls ", "\xd0\xcf\x11\xe0"},
    {"a tar archive", " .tar ", "ustar", 257},
    {"compressed with gzip", " .gz .tgz ", "\x1f\x8b\x08\0"sv},
    {"compressed with gzip", "", "\x1f\x8b\x08\x08"},
    {"compressed with bzip2", " .bz2 ", "1AY&SY", 4},
    {"compressed with xz", " .xz ", "\xfd\x37zXZ"},
    {"compressed with zstd", " .zst ", "\x28\xb5\x2f\xfd"},
    {"compressed with LZ4", " .lz4 ", "\x04\x22\x4d\x18"},
    {"a CSV file", " .csv .tsv "},
    {"a JSON file", " .json .jsonl .ndjson "},
};

// Lines of UTF-8, or of ASCII with a few letters of an 8-bit encoding.
bool is_text(std::string_view start) {
  const auto is_control = [](unsigned char letter) { return letter < ' ' && std::isspace(letter) == 0; };
  if (std::ranges::any_of(start, is_control) || start.find_first_of("\r\n") == start.npos) return false;
  std::size_t strays = 0;
  for (std::string_view rest = start; !rest.empty();) {
    const std::size_t length = utf8_length(rest);
    strays += length == 0 ? 1 : 0;
    rest.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return strays <= start.size() / 8;
}

bool is_utf16_text(std::string_view start) {
  return (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff")) && start.find("\0\n\0"sv) != start.npos &&
         start.find("\0\0\0"sv) == start.npos;
}

bool are_records_lines(std::string_view text, std::size_t record_bytes) {
  for (; !text.empty(); text.remove_prefix(record_bytes)) {
    if (text.find('\n') != record_bytes - 1) return false;
  }
  return true;
}

}  // namespace

std::optional<std::string_view> format_by_name(std::string_view path) {
  std::string extension = ' ' + std::filesystem::path(path).extension().native() + ' ';
  for (char& letter : extension) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  for (const Format& format : formats) {
    if (format.extensions.find(extension) != std::string_view::npos) return format.description;
  }
  return std::nullopt;
}

std::optional<std::string_view> format_by_content(std::span<const std::byte> file,
                                                  std::optional<std::size_t> record_bytes) {
  constexpr std::size_t examined_bytes = 1 << 20;
  const std::string_view start = as_text(file).substr(0, examined_bytes);
  for (const Format& format : formats) {
    if (!format.signature.empty() && start.size() > format.signature_at &&
        start.substr(format.signature_at).starts_with(format.signature)) {
      return format.description;
    }
  }
  if (!is_text(start) && !is_utf16_text(start)) return std::nullopt;
  if (record_bytes && start.size() >= *record_bytes &&
      are_records_lines(start.substr(0, start.size() / *record_bytes * *record_bytes), *record_bytes)) {
    return std::nullopt;
  }
  return "CSV or other text";
}

}  // namespace corank::cli
