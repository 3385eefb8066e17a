// The report for scripts.
#include "inspect/report.h"
#include "pages/json.h"
#include "support/demangle.h"

namespace drywarp::inspect {
namespace {

using Json = nlohmann::ordered_json;

constexpr int report_version = 1;

template <class Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

Json json_of(const Occupancy& occupancy) {
  return {{"threads", occupancy.threads},
          {"blocks", occupancy.blocks},
          {"percent", occupancy.percent},
          {"limited_by", occupancy.limits}};
}

Json json_of(const Kernel& kernel) {
  Json parameters = Json::array(), by_block_size = Json::array();
  for (const auto& [type, offset, size] : kernel.parameters)
    parameters.push_back({{"type", type}, {"offset", offset}, {"size", size}});
  for (const Occupancy& each : kernel.by_block_size) by_block_size.push_back(json_of(each));
  return {{"name", function_name(kernel.symbol)},
          {"signature", demangle(kernel.symbol)},
          {"symbol", kernel.symbol},
          {"parameters", parameters},
          {"registers", or_null(kernel.registers)},
          {"registers_arch", kernel.registers ? Json(kernel.registers_arch) : Json()},
          {"shared_bytes", kernel.shared_bytes},
          {"local_bytes", kernel.local_bytes},
          {"constant_bytes", kernel.constant_bytes},
          {"max_threads", or_null(kernel.max_threads)},
          {"occupancy", kernel.occupancy ? json_of(*kernel.occupancy) : Json()},
          {"occupancy_by_block_size", by_block_size},
          {"runs", kernel.obstacle.empty()},
          {"unsupported", kernel.unsupported}};
}

Json json_of(const fatbin::Image& image, const Part& part, const Input& input) {
  Json json = {{"kind", kind_of(image)},
               {"arch", image.arch},
               {"arch_specific", image.is_arch_specific},
               {"compression", compression_of(image)},
               {"size", image.size},
               {"stored_size", image.stored.size()},
               {"relocatable", part.is_relocatable},
               {"extracted_as", input.file_name_of(image)}};
  if (image.kind == fatbin::Image::Kind::ptx) json["ptx_version"] = ptx_version_of(image);
  if (!part.member.empty()) json["member"] = part.member;
  return json;
}

}  // namespace

std::string as_json(const Report& report) {
  Json images = Json::array(), kernels = Json::array(), variables = Json::array();
  for (const Part& part : report.input.parts()) {
    for (const fatbin::Image& image : part.container.images) images.push_back(json_of(image, part, report.input));
  }
  for (const Kernel& kernel : report.kernels) kernels.push_back(json_of(kernel));
  for (const auto& [symbol, space, size] : report.variables)
    variables.push_back({{"name", demangle(symbol)}, {"symbol", symbol}, {"space", space}, {"size", size}});
  Json json = {{"version", report_version},
               {"file", report.input.path().native()},
               {"kind", report.input.kind_name()},
               {"card", report.card},
               {"runtime", report.runtime},
               {"libraries", report.libraries},
               {"images", images},
               {"kernels", kernels},
               {"variables", variables},
               {"runs", report.all_obstacles().empty()},
               {"obstacles", report.all_obstacles()},
               {"notes", report.notes}};
  if (report.pipeline) {
    json["compiler"] = report.pipeline->build.compiler.native();
    for (const Stage& stage : report.pipeline->stages) {
      json["stages"].push_back({{"name", stage.name},
                                {"tool", stage.tool},
                                {"file", stage.file.native()},
                                {"explanation", stage.explanation},
                                {"excerpt", stage.excerpt}});
    }
  }
  return pages::json_text(json, 2) + '\n';
}

}  // namespace drywarp::inspect
