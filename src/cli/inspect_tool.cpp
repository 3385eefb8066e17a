#include "inspect_tool.h"

#include "compile/compiler.h"

#include "inspect/analysis.h"
#include "support/error.h"
#include "support/words.h"

#include <fmt/core.h>

namespace drywarp::cli {
namespace {

namespace fs = std::filesystem;

class InspectTool final : public Tool {
 public:
  std::vector<Option> options() override {
    return {
        {"kernel", "NAME", "Show only these kernels; NAME may have wildcards, or be regex:PATTERN",
         [this](const std::string& pattern) { kernels_.push_back(pattern); }},
        {"ptx", "", "Print the PTX beside its source lines", [this](const std::string&) { shows_ptx_ = true; }},
        {"sass", "", "Print the machine code likewise; needs nvdisasm",
         [this](const std::string&) { shows_sass_ = true; }},
        {"block", "N", "Give the occupancy for blocks of N threads (default: 256, or the launch bound)",
         [this](const std::string& text) { block_ = int(parse_whole_number("--block", text, 1, 1024)); }},
        {"dynamic-shared", "N", "Give it with N bytes of dynamic shared memory (default: 0)",
         [this](const std::string& text) {
           dynamic_shared_ = parse_whole_number("--dynamic-shared", text, 0, 1 << 24);
         }},
        {"extract", "FOLDER", "Write the PTX and cubins there, or the stages of SOURCE.cu (default: SOURCE.stages)",
         [this](const std::string& path) { folder_ = path; }},
        report_option(json_, "Write the report as JSON"),
        report_option(html_, "Write it as a page, with source, IR, PTX and machine code side by side"),
    };
  }

  void begin(const Settings& settings) override {
    question_.emplace(inspect::Question{runtime::load_device_description(settings.device), KernelChoice(kernels_),
                                        block_, dynamic_shared_, shows_ptx_ || html_, shows_sass_ || html_});
  }

  bool runs_program() const override { return false; }

  void read(const std::string& file, const CompileOptions& compile) override {
    fs::path path = file;
    std::optional<inspect::Pipeline> pipeline;
    if (path.extension() == ".cu") {
      const fs::path folder = folder_.value_or(path.stem().native() + ".stages");
      pipeline.emplace(compile_in_stages(path, compile, question_->card.architecture(), folder));
      if (const fs::path llvm = pipeline->file_of("llvm"); !llvm.empty()) question_->llvm = read_file(llvm);
      path = pipeline->file_of(pipeline->build.executable.empty() ? "object" : "link");
    }
    const MappedFile readable(path);
    try {
      report_.emplace(analyze(input_.emplace(path), *question_));
    } catch (const Error& reason) {
      throw Error("cannot inspect '" + file + "': " + reason.what());
    }
    question_->kernels.require_matches(report_->functions, "of '" + file + "'");
    if (folder_ && !pipeline) extract_images();
    report_->pipeline = std::move(pipeline);
  }

  bool report() override {
    const bool is_output_taken = json_.path() == "/dev/stdout" || html_.path() == "/dev/stdout";
    write_whole(is_output_taken ? "/dev/stderr" : "/dev/stdout",
                printable_lines(as_text(*report_, shows_ptx_, shows_sass_)));
    json_.deliver([&] { return as_json(*report_); });
    html_.deliver([&] { return as_page(*report_); });
    return false;
  }

 private:
  void extract_images() {
    std::vector<const fatbin::Image*> images;
    std::vector<std::string> names;
    for (const inspect::Part& part : input_->parts()) {
      for (const fatbin::Image& image : part.container.images) {
        images.push_back(&image);
        names.push_back(input_->file_name_of(image));
      }
    }
    const OutputFolder folder(*folder_, names);
    for (size_t index = 0; index < images.size(); ++index) folder.write(names[index], images[index]->contents());
    report_->notes.push_back(fmt::format("wrote {} to {}", counted(double(images.size()), "image"), folder_->native()));
  }

  std::vector<std::string> kernels_;
  bool shows_ptx_ = false;
  bool shows_sass_ = false;
  std::optional<int> block_;
  uint64_t dynamic_shared_ = 0;
  std::optional<fs::path> folder_;
  ReportFile json_{"json", ReportFormat::json};
  ReportFile html_{"html", ReportFormat::html};
  std::optional<inspect::Question> question_;
  std::optional<inspect::Input> input_;
  std::optional<inspect::Report> report_;
};

}  // namespace

std::unique_ptr<Tool> make_inspect_tool() { return std::make_unique<InspectTool>(); }

}  // namespace drywarp::cli
