#include "inputs.h"

#include <algorithm>
#include <atomic>
#include <thread>

#include "failure.h"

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

Inputs::File::File(const std::string& path, const Options& options) : source(path), records(source.bytes()) {
  const std::string name = in_quotes(path);
  if (!is_npy(records)) {
    if (path.ends_with(".npy")) throw Failure(name + " does not begin as a .npy file does; it is damaged or truncated");
    if (options.keys.empty()) {
      throw UsageError(name + " is not a .npy file, so the type of its keys is unknown", "name it, as in --type u32");
    }
    layout = raw_layout(options.keys, options.record_bytes);
    if (records.size() % layout.record_bytes != 0) {
      throw Failure(name + " is truncated, or of another type: its " + std::to_string(records.size()) +
                    " bytes are no whole number of " + std::to_string(layout.record_bytes) + "-byte records");
    }
    return;
  }
  if (options.record_bytes) throw UsageError(name + " states the size of its records", "leave out --record-size");
  NpyHeader header;
  try {
    header = read_npy_header(records);
  } catch (const Failure& failure) {
    throw Failure("cannot read " + name + ": " + failure.what(), failure.help());
  }
  npy = std::move(header.type);
  layout = std::move(header.layout);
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

Inputs::Inputs(const Options& options) {
  for (const std::string& path : options.inputs) {
    const File& file = files_.emplace_back(path, options);
    if (file.npy.has_value() != files_.front().npy.has_value() || !same_but_for_byte_order(file.layout, layout())) {
      throw Failure(in_quotes(path) + " and " + in_quotes(options.inputs.front()) + " hold records of different types");
    }
  }
  const std::optional<NpyType>& npy = files_.front().npy;
  if (npy && npy->columns > 1 && options.keys.empty()) {
    throw UsageError(in_quotes(options.inputs.front()) + " is a matrix",
                     "to order its rows, name the columns that decide, as in --key 0,1");
  }
  key_ = key_of(npy ? named_fields(layout(), options.keys) : layout().fields, options.descending);
}

std::vector<Run> Inputs::runs() const {
  std::vector<Run> all;
  all.reserve(files_.size());
  for (const File& file : files_) all.push_back({file.records.data(), file.records.size()});
  return all;
}

std::size_t Inputs::bytes() const {
  std::size_t total = 0;
  for (const File& file : files_) total += file.records.size();
  return total;
}

std::string Inputs::header_for(const std::string& output) const {
  const std::size_t records = bytes() / layout().record_bytes;
  if (const std::optional<NpyType>& npy = files_.front().npy) return npy_header(*npy, records);
  if (!output.ends_with(".npy")) return {};
  const Field& first = layout().fields.front();
  const bool is_all_key = first.bytes() == layout().record_bytes;
  return npy_header({in_quotes(is_all_key ? numpy_code(first) : "|V" + std::to_string(layout().record_bytes))},
                    records);
}

void Inputs::unify_byte_order(const std::string& folder) {
  for (File& file : files_) {
    if (file.layout.fields == layout().fields) continue;
    file.converted = temporary_file(folder, file.records.size());
    const std::span<std::byte> copy = file.converted.bytes();
    for (std::size_t at = 0; at < copy.size(); at += layout().record_bytes) {
      std::copy_n(&file.records[at], layout().record_bytes, &copy[at]);
      change_byte_order(&copy[at], file.layout, layout());
    }
    file.records = copy;
    file.layout = layout();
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
    const std::size_t byte = file.source.bytes().size() - file.records.size() + *at * size;
    throw Failure(in_quotes(file.source.path()) + " is not sorted: record " + std::to_string(*at) +
                      " (counting from 0, at byte " + std::to_string(byte) +
                      ") belongs before the one that precedes it",
                  "sort it first with corank sort, or check the options for the key");
  }
  bar.show(1);
}

void Inputs::require_unchanged() const {
  for (const File& file : files_) file.source.require_unchanged();
}

}  // namespace corank::cli
