#include "inputs.h"

#include <algorithm>
#include <atomic>
#include <thread>

#include "failure.h"
#include "formats.h"

namespace corank::cli {
namespace {

// The first record that precedes the one before it. `passed(records)` is told of the progress.
template <class Passed>
std::optional<std::size_t> first_out_of_order(std::span<const std::byte> run, std::size_t record_bytes, const Key& key,
                                              Passed passed) {
  const std::size_t count = run.size() / record_bytes;
  const std::size_t batch = std::max<std::size_t>((4 << 20) / record_bytes, 1);
  std::atomic<std::size_t> next = 0;
  std::atomic<std::size_t> found = count;
  const auto search = [&] {
    for (std::size_t first = next.fetch_add(batch); first < found; first = next.fetch_add(batch)) {
      const std::size_t last = std::min(first + batch, count);
      std::size_t at = std::max<std::size_t>(first, 1);
      while (at < last && !key(&run[at * record_bytes], &run[(at - 1) * record_bytes])) ++at;
      for (std::size_t known = found; at < last && at < known;) found.compare_exchange_weak(known, at);
      passed(last - first);
    }
  };
  {
    std::vector<std::jthread> others;
    while (others.size() + 1 < std::min<std::size_t>(count / batch, std::thread::hardware_concurrency())) {
      others.emplace_back(search);
    }
    search();
  }
  return found < count ? std::optional(found.load()) : std::nullopt;
}

}  // namespace

void Inputs::File::read_as_raw(const Options& options) {
  const std::string name = in_quotes(source.path());
  if (source.path().ends_with(".npy")) {
    throw Failure(name + " does not begin as a .npy file does; it is damaged or truncated");
  }
  // The keys may be meant as a table's column names, so the format is judged before they are.
  const auto refuse = [&](std::optional<std::string_view> format) {
    if (!format || options.raw) return;
    throw Failure(name + " is " + std::string(*format) + ", which corank cannot read",
                  "save the array with numpy.save; only if the file really holds nothing but records, add --raw");
  };
  refuse(format_by_name(source.path()));
  std::optional<std::size_t> record_bytes = options.record_bytes;
  if (!record_bytes && options.keys.size() == 1) record_bytes = string_key_bytes(options.keys.front());
  refuse(format_by_content(records, record_bytes));
  if (options.keys.empty()) {
    throw UsageError(name + " is not a .npy file, so the type of its keys is unknown", "name it, as in --type u32");
  }
  layout = raw_layout(options.keys, options.record_bytes);
  stored_record_bytes = layout.record_bytes;
  if (records.size() % layout.record_bytes != 0) {
    throw Failure(name + " is truncated, or of another type: its " + std::to_string(records.size()) +
                  " bytes are no whole number of " + std::to_string(layout.record_bytes) + "-byte records");
  }
}

Inputs::File::File(const std::string& path, const Options& options, const std::string& folder)
    : source(path, folder), records(source.bytes()) {
  if (!is_npy(records)) {
    read_as_raw(options);
    return;
  }
  const std::string name = in_quotes(path);
  if (options.record_bytes) throw UsageError(name + " states the size of its records", "leave out --record-size");
  NpyHeader header;
  try {
    header = read_npy_header(records);
  } catch (const Failure& failure) {
    throw Failure("cannot read " + name + ": " + failure.what(), failure.help());
  }
  npy = std::move(header.type);
  layout = std::move(header.layout);
  stored_record_bytes = layout.record_bytes;
  by_columns = header.by_columns;
  header_bytes = header.bytes;
  records = records.subspan(header.bytes);
  const std::size_t whole = records.size() / layout.record_bytes;
  if (whole < header.records) {
    throw Failure(name + " is truncated: it holds " + std::to_string(whole) + " of " + std::to_string(header.records) +
                  " records");
  }
  if (const std::size_t extra = records.size() - header.records * layout.record_bytes; extra > 0) {
    throw Failure(name + " has " + std::to_string(extra) + " bytes after its array");
  }
}

void Inputs::File::convert_to(const Layout& wanted, const std::string& folder) {
  const std::size_t size = layout.record_bytes;
  const std::size_t count = records.size() / size;
  const std::size_t cell_bytes = by_columns ? size / *npy->columns : size;
  converted = temporary_file(folder, count * wanted.record_bytes);
  std::vector<std::byte> record(size);
  for (std::size_t row = 0; row < count; ++row) {
    for (std::size_t at = 0; at < size; at += cell_bytes) {
      std::copy_n(&records[at * count + row * cell_bytes], cell_bytes, &record[at]);
    }
    convert_record(record.data(), layout, &converted.bytes()[row * wanted.record_bytes], wanted);
  }
  records = converted.bytes();
  layout = wanted;
}

Inputs::Inputs(const Options& options, const std::string& folder) {
  for (const std::string& path : options.inputs) {
    const File& file = files_.emplace_back(path, options, folder);
    if (files_.size() == 1) {
      npy_ = file.npy;
      layout_ = file.layout;
    } else if (file.npy.has_value() != npy_.has_value() || !are_alike(file.layout, layout_)) {
      throw Failure(in_quotes(path) + " and " + in_quotes(options.inputs.front()) + " hold records of different types");
    } else if (npy_ && file.layout != layout_) {
      npy_ = widened(*npy_, file.layout);
      layout_ = layout_of(*npy_);
    }
  }
  if (const auto format = format_by_name(options.output); format && !options.raw) {
    throw UsageError("the name " + in_quotes(options.output) + " says that the output is " + std::string(*format) +
                         ", which corank cannot write",
                     "end it in .npy or .bin");
  }
  if (npy_ && npy_->columns > 1 && options.keys.empty()) {
    throw UsageError(in_quotes(options.inputs.front()) + " is a matrix",
                     "to order its rows, name the columns that decide, as in --key 0,1");
  }
  key_ = key_of(npy_ ? named_fields(layout_, options.keys) : layout_.fields, options.descending);
}

std::vector<Run> Inputs::runs() const {
  std::vector<Run> all;
  all.reserve(files_.size());
  for (const File& file : files_) all.push_back({file.records.data(), file.records.size()});
  return all;
}

std::size_t Inputs::bytes() const {
  std::size_t total = 0;
  for (const File& file : files_) total += file.records.size() / file.layout.record_bytes * layout_.record_bytes;
  return total;
}

std::string Inputs::header_for(const std::string& output) const {
  const std::size_t records = bytes() / layout().record_bytes;
  if (npy_) return npy_header(*npy_, records);
  if (!output.ends_with(".npy")) return {};
  const Field& first = layout().fields.front();
  const bool is_all_key = first.bytes() == layout().record_bytes;
  return npy_header({in_quotes(is_all_key ? numpy_code(first) : "|V" + std::to_string(layout().record_bytes))},
                    records);
}

void Inputs::unify_layouts(const std::string& folder) {
  for (File& file : files_) {
    if (file.by_columns || file.layout != layout_) file.convert_to(layout_, folder);
  }
}

void Inputs::require_sorted(ProgressBar& bar) const {
  const std::size_t size = layout().record_bytes;
  const auto total = static_cast<double>(bytes());
  std::atomic<std::size_t> done = 0;
  for (const File& file : files_) {
    const std::optional<std::size_t> at = first_out_of_order(file.records, size, key_, [&](std::size_t records) {
      bar.show(static_cast<double>(done += records * size) / total);
    });
    if (!at) continue;
    const std::string place =
        file.by_columns ? "" : ", at byte " + std::to_string(file.header_bytes + *at * file.stored_record_bytes);
    throw Failure(in_quotes(file.source.path()) + " is not sorted: record " + std::to_string(*at) +
                      " (counting from 0" + place + ") belongs before the one that precedes it",
                  "sort it first with corank sort, or check the options for the key");
  }
  bar.show(1);
}

void Inputs::require_unchanged() const {
  for (const File& file : files_) file.source.require_unchanged();
}

}  // namespace corank::cli
