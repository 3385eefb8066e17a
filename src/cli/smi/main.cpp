// Answers the questions that scripts put to nvidia-smi, about the virtual cards.
#include "fields.h"

#include "support/error.h"
#include "support/file.h"
#include "support/words.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <map>

namespace drywarp::smi {
namespace {

constexpr const char* usage =
    "drywarp's nvidia-smi describes the virtual GPU. It takes no option, -L, --version, --help-query-gpu, or\n"
    "  --query-gpu=FIELDS|--query-compute-apps=FIELDS --format=csv[,noheader][,nounits] [-i CARDS]";

std::vector<std::string> split(const std::string& list) {
  std::vector<std::string> items(1);
  for (const char letter : list) {
    if (letter == ',') items.emplace_back();
    if (letter != ',' && letter != ' ') items.back() += letter;
  }
  return items;
}

// All cards, or those that `chosen` names by index, UUID or bus address.
std::vector<Fields> find_cards(const std::string* chosen) {
  if (__cudaDrywarpCards == nullptr) throw Error("there is no virtual GPU here; try `drywarp run nvidia-smi`");
  std::vector<nvml::Card> installed;
  __cudaDrywarpCards(installed);
  if (installed.empty()) throw Error("the virtual GPU does not start");
  std::vector<Fields> all, cards;
  for (size_t index = 0; index < installed.size(); ++index) all.emplace_back(installed, index);
  if (chosen == nullptr) return all;
  for (const std::string& name : split(*chosen)) {
    const auto card = std::ranges::find_if(all, [&](const Fields& each) {
      return name == each["index"].text || name == each["uuid"].text || name == each["pci.bus_id"].text;
    });
    if (card == all.end()) throw Error(fmt::format("there is no card '{}'; see drywarp's --gpus", name));
    cards.push_back(*card);
  }
  return cards;
}

// A name from a device file stays one cell, and no formula.
std::string cell(const std::string& text) {
  std::string safe = csv_text(text);
  if (safe.find_first_of(",\"") == safe.npos) return safe;
  for (size_t at = 0; (at = safe.find('"', at)) != safe.npos; at += 2) safe.insert(at, 1, '"');
  return '"' + safe + '"';
}

class Table {
 public:
  explicit Table(const std::string* format) : format_(split(format != nullptr ? *format : "")) {
    if (!has("csv")) throw Error("a query needs --format=csv");
  }

  std::string header(const std::vector<Field>& fields) const {
    if (has("noheader")) return "";
    return line(fields, [](const Field& field) {
      return field.unit.empty() ? field.name : fmt::format("{} [{}]", field.name, field.unit);
    });
  }

  std::string row(const std::vector<Field>& fields) const {
    return line(fields, [&](const Field& field) {
      return field.unit.empty() || has("nounits") || field.text == not_available ? field.text
                                                                                 : field.text + ' ' + field.unit;
    });
  }

 private:
  template <class Text>
  static std::string line(const std::vector<Field>& fields, Text text_of) {
    std::string text;
    for (const Field& field : fields) text.append(text.empty() ? "" : ", ").append(cell(text_of(field)));
    return text + '\n';
  }

  bool has(const char* word) const { return std::ranges::count(format_, word) != 0; }

  std::vector<std::string> format_;
};

std::string query_cards(const std::vector<Fields>& cards, const std::string& names, const Table& table) {
  std::string text;
  for (const Fields& card : cards) {
    std::vector<Field> fields;
    for (const std::string& name : split(names)) fields.push_back(card[name]);
    text += (&card == cards.data() ? table.header(fields) : "") + table.row(fields);
  }
  return text;
}

// Each process has its own virtual cards, so none runs on these.
std::string query_processes(const std::string& names, const Table& table) {
  std::vector<Field> fields;
  for (const std::string& name : split(names))
    fields.push_back(name.starts_with("used_") ? Field{"used_gpu_memory", "", "MiB"} : Field{name});
  return table.header(fields);
}

std::string answer(const std::vector<std::string>& words) {
  const std::string cuda = fmt::format("{}.{}", nvml::cuda_version / 1000, nvml::cuda_version % 1000 / 10);
  std::map<std::string, std::string> options;
  for (size_t at = 0; at < words.size(); ++at) {
    const size_t equals = words[at].find('=');
    const std::string name = words[at] == "-i" ? "--id" : words[at].substr(0, equals);
    if (name == "-h" || name == "--help") return std::string(usage) + '\n';
    if (name == "--help-query-gpu") return find_cards(nullptr)[0].names() + '\n';
    if (name == "--version") {
      return fmt::format(
          "NVIDIA-SMI version  : {0}\nNVML version        : {0}\nDRIVER version      : {0}\n"
          "CUDA Version        : {1}\n",
          nvml::driver_version, cuda);
    }
    const bool takes_value =
        name == "--query-gpu" || name == "--query-compute-apps" || name == "--format" || name == "--id";
    if (name == "-L" || name == "--list-gpus") {
      options["-L"];
    } else if (takes_value && (equals != std::string::npos || at + 1 < words.size())) {
      options[name] = equals != std::string::npos ? words[at].substr(equals + 1) : words[++at];
    } else {
      throw Error(fmt::format("cannot answer '{}'\n  help: {}", words[at], usage));
    }
  }
  const auto option = [&](const char* name) { return options.contains(name) ? &options[name] : nullptr; };
  const std::vector<Fields> cards = find_cards(option("--id"));
  if (const std::string* names = option("--query-gpu")) return query_cards(cards, *names, Table(option("--format")));
  if (const std::string* names = option("--query-compute-apps"))
    return query_processes(*names, Table(option("--format")));
  const bool is_list = options.contains("-L");
  std::string text =
      is_list ? ""
              : fmt::format("NVIDIA-SMI {0}   Driver Version: {0}   CUDA Version: {1}   (drywarp's virtual GPU)\n",
                            nvml::driver_version, cuda);
  for (const Fields& card : cards) {
    text += is_list ? fmt::format("GPU {}: {} (UUID: {})\n", card["index"].text, card["name"].text, card["uuid"].text)
                    : fmt::format("{:>3}  {}  {}  0MiB / {}MiB\n", card["index"].text, card["name"].text,
                                  card["pci.bus_id"].text, card["memory.total"].text);
  }
  return text;
}

}  // namespace
}  // namespace drywarp::smi

int main(int count, char** words) {
  try {
    return drywarp::write_all(STDOUT_FILENO, drywarp::smi::answer({words + 1, words + count})) ? 0 : 2;
  } catch (const std::exception& error) {
    drywarp::write_all(STDERR_FILENO, "nvidia-smi: " + drywarp::printable_lines(error.what()));
    return 2;
  }
}
