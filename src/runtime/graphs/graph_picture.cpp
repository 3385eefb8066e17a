#include "runtime/graphs/graph_picture.h"

#include <fmt/format.h>

#include "runtime/modules/function.h"
#include "support/demangle.h"

namespace drywarp::runtime {
namespace {

struct Label {
  std::string operator()(const KernelLaunch& launch) const {
    const auto text = [](isa::Dim3 extent) { return fmt::format("({},{},{})", extent.x, extent.y, extent.z); };
    return fmt::format("{}<<<{}, {}>>>", function_name(launch.function->name()), text(launch.shape.grid),
                       text(launch.shape.block));
  }
  std::string operator()(const Copy& copy) const { return fmt::format("copy {} bytes", copy.extent.bytes()); }
  std::string operator()(const Fill& fill) const { return fmt::format("memset {} bytes", fill.extent.bytes()); }
  std::string operator()(const AllocateMemory& memory) const {
    return fmt::format("allocate {} bytes", memory.buffer->size());
  }
  std::string operator()(const FreeMemory&) const { return "free"; }
  std::string operator()(const Marker&) const { return "empty"; }
  std::string operator()(const HostCall&) const { return "host function"; }
  std::string operator()(const LibraryWork& work) const { return std::string(work.name); }
  std::string operator()(const ChildGraph&) const { return "child graph"; }
  std::string operator()(const RecordEvent&) const { return "record event"; }
  std::string operator()(const WaitForEvent&) const { return "wait for event"; }
  std::string operator()(const Conditional&) const { return "conditional"; }
};

// A node's name is its path of indices, which makes it unique and the picture repeatable.
void draw_nodes(const Graph& graph, const std::string& prefix, std::string& text) {
  for (const auto& node : graph.nodes()) {
    const std::string name = fmt::format("{}{}", prefix, node->index());
    text += fmt::format("{} [label={:?}];\n", name, std::visit(Label{}, node->operation));
    for (const Edge& edge : node->dependencies())
      text += fmt::format("{}{} -> {};\n", prefix, edge.node->index(), name);
    for (size_t number = 0; const auto& inner : graphs_within(node->operation)) {
      const std::string inner_prefix = fmt::format("{}_{}_", name, number++);
      text += fmt::format("subgraph cluster_{} {{\n", inner_prefix);
      draw_nodes(*inner, inner_prefix, text);
      text += "}\n";
      if (!inner->nodes().empty()) text += fmt::format("{} -> {}0 [style=dashed];\n", name, inner_prefix);
    }
  }
}

}  // namespace

std::string draw_graph(const Graph& graph) {
  std::string text = "digraph dot {\nnode [shape=box];\n";
  draw_nodes(graph, "n", text);
  return text + "}\n";
}

}  // namespace drywarp::runtime
