#include "options.h"

#include <getopt.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <climits>
#include <cmath>
#include <cstdio>
#include <string_view>

#include "failure.h"
#include "files.h"
#include "layout.h"

namespace corank::cli {
namespace {

constexpr const char* help_text =
    R"(Sorts or merges files of numbers or fixed-size records on the GPU, however large they are.

usage: corank sort IN -o OUT [OPTIONS]
       corank merge IN... -o OUT [OPTIONS]

Files are NumPy's .npy or raw binary. Records with equal keys keep their order. OUT appears whole or not at all.
The name - stands for standard input or output.

  -o, --output FILE        where the result goes; it may be an input
  -t, --type TYPE          the type of a raw file's keys: u8 u16 u32 u64, i8 i16 i32 i64, f16 f32 f64, or bytesN for
                           a string of N bytes; with the ending be, big-endian
  -k, --key KEY[,KEY...]   in a raw file TYPE@OFFSET, in a .npy file a field's name or a column's number;
                           later keys decide ties
  -s, --record-size BYTES  the size of a raw file's records, where they hold more than the key
      --raw                take files as raw even if they look like text, archives or another known format
  -r, --reverse            descending order
  -m, --memory SIZE        the most to use of each GPU's memory, such as 512M or 8G; default: what is free
  -d, --devices LIST       the GPUs to use, such as 0,2 or all; default: 0
  -T, --temp FOLDER        where temporary files go; default: beside OUT, or in $TMPDIR for -o -
      --progress           show the progress bar even if standard error is no terminal
  -q, --quiet              show none
  -h, --help
      --version

examples:
  corank sort values.npy -o sorted.npy
  corank sort events.bin -o sorted.bin --record-size 24 --key u64@8
  corank merge part-*.bin -o all.bin --type f32
  drywarp run corank sort values.npy -o sorted.npy      # without a GPU
)";

constexpr option long_options[] = {
    {"output", required_argument, nullptr, 'o'}, {"type", required_argument, nullptr, 't'},
    {"key", required_argument, nullptr, 'k'},    {"record-size", required_argument, nullptr, 's'},
    {"raw", no_argument, nullptr, 'R'},          {"reverse", no_argument, nullptr, 'r'},
    {"memory", required_argument, nullptr, 'm'}, {"devices", required_argument, nullptr, 'd'},
    {"temp", required_argument, nullptr, 'T'},   {"progress", no_argument, nullptr, 'P'},
    {"quiet", no_argument, nullptr, 'q'},        {"help", no_argument, nullptr, 'h'},
    {"version", no_argument, nullptr, 'V'},      {},
};

void append_list(std::vector<std::string>& items, std::string_view list) {
  for (std::size_t at = 0; at <= list.size(); at += items.back().size() + 1) {
    items.emplace_back(list.substr(at, list.find(',', at) - at));
  }
}

std::size_t parse_size(const std::string& text) {
  double number = 0;
  const char* const end = text.data() + text.size();
  std::string_view unit(std::from_chars(text.data(), end, number).ptr, end);
  const std::size_t prefix = unit.empty() ? unit.npos : std::string_view("KMGT").find(std::toupper(unit[0] & 0x7f));
  if (prefix != unit.npos) {
    number = std::ldexp(number, 10 * static_cast<int>(prefix + 1));
    unit.remove_prefix(unit.substr(1) == "iB" ? 2 : 1);
  }
  if ((!unit.empty() && unit != "B") || !(number >= 1 && number < 0x1p63)) {
    throw UsageError(in_quotes(text) + " is not a size", "write it like 512M or 1.5G");
  }
  return static_cast<std::size_t>(number);
}

std::size_t parse_record_size(std::string_view text) {
  const std::size_t bytes = parse_number(text).value_or(0);
  if (bytes == 0 || bytes > most_record_bytes) {
    throw UsageError("--record-size takes a number of bytes from 1 to 2^30, not " + in_quotes(text));
  }
  return bytes;
}

std::vector<int> parse_devices(std::string_view text) {
  std::vector<std::string> names;
  if (text != "all") append_list(names, text);
  std::vector<int> devices;
  for (const std::string& name : names) {
    const std::size_t device = parse_number(name).value_or(SIZE_MAX);
    if (device > INT_MAX) throw UsageError("--devices takes numbers such as 0,2 or all, not " + in_quotes(text));
    devices.push_back(static_cast<int>(device));
  }
  return devices;
}

void take_arguments(Options& options, std::vector<std::string> words) {
  if (words.empty()) throw UsageError("no command was given; it is sort or merge");
  if (words[0] != "sort" && words[0] != "merge") {
    throw UsageError("there is no command " + in_quotes(words[0]) + "; it is sort or merge");
  }
  options.merges = words[0] == "merge";
  options.inputs.assign(words.begin() + 1, words.end());
  if (options.inputs.empty()) throw UsageError("no input was given");
  if (!options.merges && options.inputs.size() > 1) {
    throw UsageError("sort takes one input", "sort each, and join them with corank merge");
  }
  if (std::ranges::count(options.inputs, standard_stream) > 1) throw UsageError("standard input can be read only once");
  if (options.output.empty()) throw UsageError("no output was given", "add -o FILE");
}

}  // namespace

std::optional<Options> parse_options(int argc, char** argv) {
  Options options;
  std::vector<std::string> words;
  for (int word = 1, letter = 0; (letter = getopt_long(argc, argv, "-:o:t:k:s:rm:d:T:qh", long_options, nullptr)) != -1;
       word = optind) {
    switch (letter) {
      case 1: words.emplace_back(optarg); break;
      case 'o': options.output = optarg; break;
      case 't':
      case 'k': append_list(options.keys, optarg); break;
      case 's': options.record_bytes = parse_record_size(optarg); break;
      case 'R': options.raw = true; break;
      case 'r': options.descending = true; break;
      case 'm': options.device_bytes = parse_size(optarg); break;
      case 'd': options.devices = parse_devices(optarg); break;
      case 'T': options.temporary_folder = optarg; break;
      case 'P': options.progress = true; break;
      case 'q': options.progress = false; break;
      case 'h': std::fputs(help_text, stdout); return std::nullopt;
      case 'V': std::puts("corank " CORANK_VERSION); return std::nullopt;
      case ':': throw UsageError(in_quotes(argv[word]) + " needs a value");
      default: throw UsageError("there is no option " + in_quotes(argv[word]));
    }
  }
  words.insert(words.end(), argv + optind, argv + argc);
  take_arguments(options, std::move(words));
  return options;
}

}  // namespace corank::cli
