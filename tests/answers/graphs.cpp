// The rules for building, instantiating and updating graphs.
#include "objects.h"

namespace questions {
namespace {

using Parameters = cudaGraphNodeParams;

std::vector<std::pair<std::string, Parameters>> every_kind(cudaGraph_t owner) {
  return {{"empty", empty_node()},
          {"kernel", kernel_node()},
          {"copy", copy_node()},
          {"pinned_copy", copy_node(device(), pinned())},
          {"managed_copy", copy_node(device(), managed())},
          {"pageable_copy", copy_node(device(), pageable())},
          {"fill", fill_node()},
          {"host", host_node()},
          {"child", child_node(Added(kernel_node()).owner)},
          {"record", record_node()},
          {"wait", wait_node()},
          {"allocation", allocation_node()},
          {"conditional", owner != nullptr ? conditional_node(owner) : empty_node()}};
}

Parameters array_copy_node() {
  Parameters node = copy_node(nullptr, device(), 4, 1);
  node.memcpy.copyParams.dstArray = array();
  return node;
}

// The status, the result, and whether a node is named.
void instantiated(const std::string& what, cudaGraph_t owner, unsigned long long flags = 0) {
  cudaGraphInstantiateParams parameters{flags};
  const int status = cudaGraphInstantiateWithParams(keep(cudaGraphExec_t{}), owner, &parameters);
  say(what + '=' + std::to_string(status) + '/' + std::to_string(parameters.result_out) +
      (parameters.errNode_out != nullptr ? "/node" : ""));
}

void updated(const std::string& what, cudaGraphExec_t executable, cudaGraph_t wanted) {
  cudaGraphExecUpdateResultInfo info{};
  const int status = cudaGraphExecUpdate(executable, wanted, &info);
  say(what + '=' + std::to_string(status) + '/' + std::to_string(info.result) +
      (info.errorNode != nullptr ? "/node" : "") + (info.errorFromNode != nullptr ? "/from" : ""));
}

// By an update of the whole graph, and then by setting the one node.
void replaced(const std::string& what, const Parameters& before, Parameters after) {
  const Added added(before);
  updated(what, added.instantiate(), Added(after).owner);
  say("set", cudaGraphExecNodeSetParams(added.instantiate(), added.node, &after));
}

QUESTION(graph_edges) {
  for (const auto& [name, from, to] : {std::tuple{"kernels", kernel_node(), kernel_node()},
                                       {"from_fill", fill_node(), kernel_node()},
                                       {"to_fill", kernel_node(), fill_node()}}) {
    for (const cudaGraphEdgeData edge : {cudaGraphEdgeData{0, 0, 1},
                                         {1, 0, 0},
                                         {1, 0, 1},
                                         {2, 0, 0},
                                         {2, 0, 1},
                                         {3, 0, 1},
                                         {0, 1, 0},
                                         {0, 0, 2},
                                         {0, 0, 0, {1}}}) {
      const Added first(from), second(to, first.owner);
      say(name + std::to_string(edge.from_port) + std::to_string(edge.to_port) + std::to_string(edge.type),
          cudaGraphAddDependencies(first.owner, &first.node, &second.node, &edge, 1));
    }
  }
  const Added first(kernel_node()), second(kernel_node(), first.owner), third(kernel_node(), first.owner);
  const cudaGraphEdgeData early{cudaGraphKernelNodePortProgrammatic, 0, cudaGraphDependencyTypeProgrammatic};
  say("add", cudaGraphAddDependencies(first.owner, &first.node, &second.node, &early, 1));
  say("lossy_dependencies",
      cudaGraphNodeGetDependencies(second.node, keep(cudaGraphNode_t{}), nullptr, keep<size_t>(1)));
  say("lossy_dependents",
      cudaGraphNodeGetDependentNodes(first.node, keep(cudaGraphNode_t{}), nullptr, keep<size_t>(1)));
  say("remove_other_data", cudaGraphRemoveDependencies(first.owner, &first.node, &second.node, nullptr, 1));
  say("add_other_data", cudaGraphAddDependencies(first.owner, &first.node, &second.node, nullptr, 1));
  say("remove", cudaGraphRemoveDependencies(first.owner, &first.node, &second.node, &early, 1));
  say("to_itself", cudaGraphAddDependencies(first.owner, &first.node, &first.node, nullptr, 1));
  const std::array from{second.node, second.node}, to{third.node, third.node};
  say("twice_in_one_call", cudaGraphAddDependencies(first.owner, from.data(), to.data(), nullptr, 2));
  size_t count = 0;
  cudaGraphNodeGetDependencies(third.node, nullptr, nullptr, &count);
  say("left_behind", long(count));
}

QUESTION(graph_with_a_cycle) {
  const Added first(kernel_node()), second(kernel_node(), first.owner, {first.node});
  say("close", cudaGraphAddDependencies(first.owner, &second.node, &first.node, nullptr, 1));
  instantiated("instantiate", first.owner);
}

QUESTION(graph_node_parameters) {
  const auto spoiled = [](std::string_view what, Parameters node, const std::function<void(Parameters&)>& spoil) {
    spoil(node);
    say(what, Added(node).status);
  };
  spoiled("reserved0", host_node(), [](Parameters& node) { node.reserved0[1] = 1; });
  spoiled("past_member", host_node(), [](Parameters& node) { node.reserved1[20] = 1; });
  spoiled("reserved2", host_node(), [](Parameters& node) { node.reserved2 = 1; });
  spoiled("copy_flags", copy_node(), [](Parameters& node) { node.memcpy.flags = 1; });
  spoiled("copy_reserved", copy_node(), [](Parameters& node) { node.memcpy.reserved[0] = 1; });
  spoiled("copy_no_height", copy_node(), [](Parameters& node) { node.memcpy.copyParams.extent.height = 0; });
  spoiled("fill_misaligned", fill_node(device() + 2, 4, 1, 4), [](Parameters&) {});
  spoiled("fill_odd_pitch", fill_node(device(), 4, 2, 4), [](Parameters& node) { node.memset.pitch = 18; });
  spoiled("fill_element_8", fill_node(device(), 4, 1, 8), [](Parameters&) {});
  spoiled("fill_pinned", fill_node(pinned()), [](Parameters&) {});
  spoiled("fill_pageable", fill_node(pageable()), [](Parameters&) {});
  spoiled("kernel_no_grid", kernel_node(put, 0), [](Parameters&) {});
  spoiled("kernel_large_block", kernel_node(), [](Parameters& node) { node.kernel.blockDim.x = 2048; });
  spoiled("kernel_much_shared", kernel_node(), [](Parameters& node) { node.kernel.sharedMemBytes = 100000; });
  spoiled("kernel_no_arguments", kernel_node(), [](Parameters& node) { node.kernel.kernelParams = nullptr; });
  spoiled("kernel_odd_clusters", kernel_node(put_in_pairs, 3), [](Parameters&) {});
  spoiled("child_ownership", child_node(),
          [](Parameters& node) { node.graph.ownership = cudaGraphChildGraphNodeOwnership(2); });
  spoiled("allocation_empty", allocation_node(), [](Parameters& node) { node.alloc.bytesize = 0; });
  spoiled("allocation_vast", allocation_node(), [](Parameters& node) { node.alloc.bytesize = size_t{1} << 42; });
  spoiled("allocation_shared", allocation_node(),
          [](Parameters& node) { node.alloc.poolProps.handleTypes = cudaMemHandleTypePosixFileDescriptor; });
  for (const int flags : {0, 1, 2, 3}) {
    spoiled("allocation_access_" + std::to_string(flags), allocation_node(), [&](Parameters& node) {
      node.alloc.accessDescs = keep(cudaMemAccessDesc{on_device, cudaMemAccessFlags(flags)});
      node.alloc.accessDescCount = 1;
    });
  }
  spoiled("free_of_ordinary", free_node(device()), [](Parameters&) {});
  const Added allocation(allocation_node());
  say("set_allocation", cudaGraphNodeSetParams(allocation.node, keep(allocation_node())));
  say("set_empty", cudaGraphNodeSetParams(Added(empty_node()).node, keep(empty_node())));
  say("set_child", cudaGraphNodeSetParams(Added(child_node()).node, keep(child_node())));
  say("set_other_type", cudaGraphNodeSetParams(Added(host_node()).node, keep(fill_node())));
}

QUESTION(graph_copies_read_back) {
  const auto read_back = [](const std::string& what, cudaGraphNode_t node, const void* start) {
    cudaMemcpy3DParms copy{};
    CUDA_MEMCPY3D driver{};
    cudaGraphMemcpyNodeGetParams(node, &copy);
    cuGraphMemcpyNodeGetParams(node, &driver);
    std::string answer = what + '=' + std::to_string(copy.kind);
    for (const size_t value : {copy.srcPtr.pitch, copy.srcPtr.xsize, copy.srcPtr.ysize, copy.srcPos.x, copy.dstPos.x,
                               copy.extent.width, size_t(copy.srcPtr.ptr == start), size_t{driver.srcMemoryType},
                               size_t{driver.dstMemoryType}, driver.srcPitch, driver.WidthInBytes})
      answer += ',' + std::to_string(value);
    say(answer);
  };
  for (const auto kind : {to_device, cudaMemcpyDefault})
    read_back("linear_" + std::to_string(kind),
              result_of(cudaGraphAddMemcpyNode1D, graph(), nullptr, 0, device(), pinned() + 8, 64, kind), pinned() + 8);
  read_back("rows", Added(copy_node(device(), pinned(), 64, 2)).node, pinned());
  read_back("array", Added(array_copy_node()).node, device());
  read_back("symbol", result_of(cudaGraphAddMemcpyNodeToSymbol, graph(), nullptr, 0, symbol, pinned(), 8, 4, to_device),
            pinned());
  cudaGraph_t captured = nullptr;
  cudaStreamBeginCapture(stream(), cudaStreamCaptureModeRelaxed);
  cudaMemcpyAsync(device(), pinned(), 64, to_device, stream());
  cudaMemcpy2DAsync(device(), 128, pinned(), 256, 64, 2, to_device, stream());
  cudaMemsetAsync(device(), 0x101, 64, stream());
  cudaStreamEndCapture(stream(), &captured);
  read_back("captured", nodes_of(captured).at(0), pinned());
  read_back("captured_rows", nodes_of(captured).at(1), pinned());
  cudaMemsetParams fill{};
  cudaGraphMemsetNodeGetParams(nodes_of(captured).at(2), &fill);
  for (const size_t value : {size_t{fill.value}, size_t{fill.elementSize}, fill.width, fill.pitch})
    say("fill", long(value));
}

QUESTION(graph_allocations) {
  const Added made(allocation_node()), work(kernel_node(), made.owner, {made.node}), spare(empty_node(), made.owner);
  void* const block = made.parameters.alloc.dptr;
  say("destroy_allocation", cudaGraphDestroyNode(made.node));
  say("destroy_lone_node", cudaGraphDestroyNode(spare.node));
  say("remove_edge", cudaGraphRemoveDependencies(made.owner, &made.node, &work.node, nullptr, 1));
  say("destroy_node", cudaGraphDestroyNode(work.node));
  say("as_child", Added(child_node(made.owner)).status);
  say("free_inside", Added(free_node(static_cast<char*>(block) + 4), made.owner, {made.node}).status);
  say("free", Added(free_node(block), made.owner, {made.node}).status);
  say("free_again", Added(free_node(block), made.owner, {made.node}).status);
  say("free_elsewhere", Added(free_node(block)).status);
  cudaGraphExec_t executable = made.instantiate();
  instantiated("second", made.owner);
  say("add_while_instantiated", Added(empty_node(), made.owner).status);
  cudaGraphExecDestroy(executable);
  instantiated("after_the_first_is_gone", made.owner);

  const Added unordered(allocation_node());
  say("free_not_after", Added(free_node(unordered.parameters.alloc.dptr), unordered.owner).status);
  instantiated("instantiate", unordered.owner);

  const Added kept(allocation_node());
  void* const lasting = kept.parameters.alloc.dptr;
  say("type_before_launch", result_of(cudaPointerGetAttributes, lasting).type);
  say("copy_before_launch", cudaMemcpy(pinned(), lasting, 4, to_host));
  executable = kept.instantiate(cudaGraphInstantiateFlagAutoFreeOnLaunch);
  say("launches", cudaGraphLaunch(executable, stream()) + cudaGraphLaunch(executable, stream()));
  cudaGraphExecDestroy(executable);
  cudaGraphDestroy(kept.owner);
  say("copy_after_destruction", cudaMemcpy(pinned(), lasting, 4, to_host));
  say("free_after_destruction", cudaFree(lasting));
}

QUESTION_ALONE(graph_memory_sizes, "") {
  cudaGraph_t captured = nullptr;
  cudaStreamBeginCapture(stream(), cudaStreamCaptureModeGlobal);
  // Together they exceed the card's memory.
  for (int round = 0; round < 100; ++round)
    cudaFreeAsync(result_of(cudaMallocAsync, (size_t{1} << 30) + 100, stream()), stream());
  say("end", cudaStreamEndCapture(stream(), &captured));
  say("launch", cudaGraphLaunch(result_of(cudaGraphInstantiate, captured, 0), stream()));
  for (int attribute = cudaGraphMemAttrUsedMemCurrent; attribute <= cudaGraphMemAttrReservedMemHigh; ++attribute) {
    long bytes = 0;
    cudaDeviceGetGraphMemAttribute(0, cudaGraphMemAttributeType(attribute), &bytes);
    say("MiB", bytes >> 20);
  }
}

QUESTION(graph_children) {
  const Added parent(child_node());
  cudaGraph_t inner = nullptr;
  cudaGraphChildGraphNodeGetGraph(parent.node, &inner);
  say("allocation_within", Added(allocation_node(), inner).status);
  say("conditional_within", Added(conditional_node(inner), inner).status);
  say("destroy_embedded", cudaGraphDestroy(inner));
  Parameters moved = child_node(Added(allocation_node()).owner);
  moved.graph.ownership = cudaGraphChildGraphOwnershipMove;
  say("move", Added(moved).status);
  instantiated("instantiate_moved", moved.graph.graph);
  instantiated("instantiate_embedded", inner);
  say("destroy_moved", cudaGraphDestroy(moved.graph.graph));
}

QUESTION(graph_conditionals) {
  for (size_t kind = 0; kind < every_kind(nullptr).size(); ++kind) {
    cudaGraph_t owner = graph();
    cudaGraph_t body = Added(conditional_node(owner), owner).parameters.conditional.phGraph_out[0];
    const auto [name, node] = every_kind(kind + 1 == every_kind(nullptr).size() ? owner : nullptr)[kind];
    say(name, Added(node, body).status);
    instantiated("instantiate", owner);
  }
  cudaGraph_t owner = graph();
  const Parameters condition = conditional_node(owner);
  say("handle_of_another_graph", Added(conditional_node(graph())).status);
  const Added first(condition, owner);
  say("handle_used_twice", Added(condition, owner).status);
  say("set", cudaGraphNodeSetParams(first.node, keep(condition)));
  cudaGraph_t body = first.parameters.conditional.phGraph_out[0];
  instantiated("body_alone", body);
  say("clone_body", cudaGraphClone(keep(cudaGraph_t{}), body));
  say("clone", cudaGraphClone(keep(cudaGraph_t{}), owner));
  say("destroy_node", cudaGraphDestroyNode(first.node));
  instantiated("without_the_node", owner);
}

QUESTION(graph_for_the_device) {
  constexpr auto flag = cudaGraphInstantiateFlagDeviceLaunch;
  for (const auto& [name, node] : every_kind(nullptr))
    instantiated(name, Added(node, Added(kernel_node()).owner).owner, flag);
  instantiated("array_copy", Added(array_copy_node()).owner, flag);
  instantiated("nothing", graph(), flag);
  instantiated("with_auto_free", Added(kernel_node()).owner, flag | cudaGraphInstantiateFlagAutoFreeOnLaunch);
  instantiated("upload", Added(kernel_node()).owner, cudaGraphInstantiateFlagUpload);
  instantiated("unknown_flag", Added(kernel_node()).owner, 64);
}

QUESTION(graph_update_of_copies) {
  const std::array<std::pair<std::string, char*>, 6> places{{{"device", other_device()},
                                                             {"pinned", pinned()},
                                                             {"managed", managed()},
                                                             {"pageable", pageable()},
                                                             {"registered", registered()},
                                                             {"pooled", pooled()}}};
  for (const auto& [before, first] : places) {
    for (const auto& [after, second] : places) {
      const std::string change = std::string(before).append("_to_").append(after);
      replaced("copy_" + change, copy_node(device(), first), copy_node(device(), second + 64));
      if (before != "pageable" && after != "pageable")
        replaced("fill_" + change, fill_node(first), fill_node(second + 64));
    }
  }
  replaced("copy_device_to_mapped", copy_node(), copy_node(as<void*>(mapping())));
  replaced("copy_pooled_to_mapped", copy_node(pooled()), copy_node(as<void*>(mapping())));
  replaced("copy_rows_moved", copy_node(device(), pinned(), 64, 2), copy_node(other_device(), pinned(), 64, 2));
  replaced("copy_rows_same", copy_node(device(), pinned(), 64, 2), copy_node(device(), pinned(), 64, 2));
  replaced("copy_rows_wider", copy_node(device(), pinned(), 64, 2), copy_node(device(), pinned(), 128, 2));
  replaced("copy_rows_dense", copy_node(device(), pinned(), 512, 2), copy_node(device(), pinned(), 512, 3));
  replaced("copy_rows_to_one", copy_node(device(), pinned(), 64, 2), copy_node(device(), pinned(), 64, 1));
  replaced("copy_array_same", array_copy_node(), array_copy_node());
  replaced("copy_array_to_memory", array_copy_node(), copy_node());
  replaced("fill_rows_moved", fill_node(device(), 64, 2), fill_node(other_device(), 64, 2));
  replaced("fill_rows_wider", fill_node(device(), 64, 2), fill_node(device(), 128, 2));
  replaced("fill_rows_to_one", fill_node(device(), 64, 2), fill_node());
  replaced("fill_longer", fill_node(), fill_node(device(), 4096));
  replaced("fill_shorter", fill_node(), fill_node(device(), 3));
  replaced("fill_odd", fill_node(), fill_node(device() + 1, 1001));
  replaced("fill_elements", fill_node(), fill_node(device(), 16, 1, 4));
}

QUESTION(graph_update_of_kernels) {
  replaced("function", kernel_node(), kernel_node(put_two));
  replaced("grid", kernel_node(), kernel_node(put, 8));
  replaced("to_clusters", kernel_node(), kernel_node(put_in_pairs));
  replaced("from_clusters", kernel_node(put_in_pairs), kernel_node(put, 3));
  replaced("to_printf", kernel_node(), kernel_node(print_nothing));
  replaced("to_large_frame", kernel_node(), kernel_node(large_frame));
  replaced("type", kernel_node(), fill_node());
  replaced("empty", empty_node(), empty_node());
  replaced("child", child_node(Added(kernel_node()).owner), child_node(Added(kernel_node(put_two)).owner));
  replaced("child_of_other_shape", child_node(Added(kernel_node()).owner), child_node());
  for (const auto& [name, id, value] :
       {std::tuple{"priority", cudaLaunchAttributePriority, cudaLaunchAttributeValue{.priority = -1}},
        {"cooperative", cudaLaunchAttributeCooperative, {.cooperative = 1}},
        {"cluster", cudaLaunchAttributeClusterDimension, {.clusterDim = {2, 1, 1}}},
        {"domain", cudaLaunchAttributeMemSyncDomain, {.memSyncDomain = cudaLaunchMemSyncDomainRemote}}}) {
    const Added plain(kernel_node()), changed(kernel_node());
    cudaGraphKernelNodeSetAttribute(changed.node, id, &value);
    updated(name, plain.instantiate(), changed.owner);
    updated("back", changed.instantiate(), plain.owner);
    updated("with_node_priority", plain.instantiate(cudaGraphInstantiateFlagUseNodePriority), changed.owner);
  }
  const Added switched(kernel_node());
  cudaGraphExec_t executable = switched.instantiate();
  cudaGraphNodeSetEnabled(executable, switched.node, 0);
  const Added other(kernel_node());
  updated("disabled", executable, other.owner);
  unsigned enabled = 7;
  say("get_enabled", cudaGraphNodeGetEnabled(executable, switched.node, &enabled));
  say("enabled", enabled);
  say("node_of_the_update", cudaGraphNodeSetEnabled(executable, other.node, 1));
  say("node_added_later", cudaGraphNodeSetEnabled(executable, Added(kernel_node(), switched.owner).node, 1));
}

QUESTION(graph_update_of_shapes) {
  // Each entry lists a node's dependencies. Nodes are kernels, but for one fill.
  const auto build = [](const std::vector<std::vector<size_t>>& shape, size_t fill = 9) {
    cudaGraph_t owner = graph();
    for (const auto& before : shape) {
      std::vector<cudaGraphNode_t> after(before.size());
      std::ranges::transform(before, after.begin(), [&](size_t index) { return nodes_of(owner).at(index); });
      const Added added(nodes_of(owner).size() == fill ? fill_node() : kernel_node(), owner, after);
    }
    return owner;
  };
  const auto compared = [](const std::string& what, cudaGraph_t before, cudaGraph_t after) {
    updated(what, result_of(cudaGraphInstantiate, before, 0), after);
  };
  compared("more_nodes", build({{}}), build({{}, {}}));
  compared("more_exits", build({{}, {0}}), build({{}, {}}));
  compared("fewer_exits", build({{}, {}}), build({{}, {0}}));
  compared("more_edges", build({{}, {0}, {1}}), build({{}, {0}, {1, 0}}));
  compared("edges_swapped", build({{}, {}, {0, 1}}), build({{}, {}, {1, 0}}));
  compared("edges_swapped_with_types", build({{}, {}, {0, 1}}, 0), build({{}, {}, {1, 0}}, 0));
  compared("created_in_other_order", build({{}, {}, {0, 1}}, 0), build({{}, {}, {1, 0}}, 1));
  compared("chains_interleaved", build({{}, {0}, {}, {2}}), build({{}, {}, {0}, {1}}));
  compared("exits_in_other_order", build({{}, {}}, 0), build({{}, {}}, 1));
  compared("other_dependency", build({{}, {0}, {0}, {1, 2}}), build({{}, {0}, {1}, {0, 2}}));
  const Added first(kernel_node()), second(kernel_node(), first.owner);
  const cudaGraphEdgeData early{cudaGraphKernelNodePortProgrammatic, 0, cudaGraphDependencyTypeProgrammatic};
  cudaGraphAddDependencies(first.owner, &first.node, &second.node, &early, 1);
  compared("edge_data", build({{}, {0}}), first.owner);

  const Added allocation(allocation_node()), another(allocation_node());
  cudaGraphExec_t executable = allocation.instantiate();
  updated("allocation_itself", executable, allocation.owner);
  updated("allocation", executable, another.owner);
  instantiated("the_first_again", allocation.owner);
  instantiated("the_second", another.owner);
  const auto conditional = [](cudaGraphConditionalNodeType type) {
    cudaGraph_t owner = graph();
    return Added(conditional_node(owner, type), owner).owner;
  };
  compared("conditional", conditional(cudaGraphCondTypeIf), conditional(cudaGraphCondTypeIf));
  compared("conditional_type", conditional(cudaGraphCondTypeIf), conditional(cudaGraphCondTypeWhile));
}

}  // namespace
}  // namespace questions
