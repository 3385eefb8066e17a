// Entry points for groups, collectives, sends and receives.
#include <cstring>

#include "communicator.h"
#include "reduction.h"

namespace drywarp::nccl {
namespace {

void require_type(ncclDataType_t type) {
  require(unsigned(type) < ncclNumTypes, ncclInvalidArgument, "`datatype` is unknown");
}

// An average of floats is a sum of terms with a factor, as on a card.
std::optional<Factor> factor_for(Communicator& communicator, const Request& request) {
  if (request.operation == ncclAvg && !is_integer(request.type)) {
    Factor factor{request.type};
    set_number(request.type, factor.value, 1.0 / communicator.meeting.size());
    return factor;
  }
  if (unsigned(request.operation) < ncclNumOps) return std::nullopt;
  const std::scoped_lock lock(communicator.mutex);
  const auto entry = communicator.factors.find(request.operation);
  require(entry != communicator.factors.end() && entry->second.type == request.type, ncclInvalidArgument,
          "`op` is unknown, or was made for another type");
  return entry->second;
}

Status issue(const char* function, Request request, const void* from, void* to, ncclComm_t handle,
             cudaStream_t stream) {
  return Group::run(function, [&](Group& group) {
    const CommunicatorPtr communicator = communicator_of(handle);
    communicator->require_ready();
    require_type(request.type);
    require(request.root >= 0 && request.root < communicator->meeting.size(), ncclInvalidArgument,
            "the root or the peer is no rank of the communicator");
    require(request.count < size_t{1} << 48, ncclInvalidArgument, "the count is beyond any memory");
    const std::optional<Factor> factor = factor_for(*communicator, request);
    if (request.count == 0) return;
    // Each rank numbers its own.
    request.operation = std::min(request.operation, ncclNumOps);
    services().call_site(request.site.size() - 1).copy(request.site.data(), request.site.size() - 1);
    auto entry = std::ranges::find(group.jobs, communicator, [](const auto& each) { return each.first; });
    if (entry == group.jobs.end()) entry = group.jobs.insert(entry, {communicator, {}});
    entry->second.operations.push_back({function, request, from, to, stream, factor});
  });
}

}  // namespace
}  // namespace drywarp::nccl

using namespace drywarp::nccl;

ncclResult_t ncclGroupStart() {
  ++Group::current().depth;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  return Group::run(__func__, [](Group& group) {
    require(group.depth > 0, ncclInvalidUsage, "no group has been started");
    --group.depth;
  });
}

ncclResult_t ncclRedOpCreatePreMulSum(ncclRedOp_t* op, void* scalar, ncclDataType_t type,
                                      ncclScalarResidence_t residence, ncclComm_t comm) {
  return call(__func__, [&] {
    const CommunicatorPtr communicator = communicator_of(comm);
    require_type(type);
    Factor factor{type, residence == ncclScalarDevice ? scalar : nullptr};
    if (factor.on_device == nullptr)
      std::memcpy(factor.value.data(), &on_host(static_cast<char*>(scalar), "scalar"), size_of(type));
    const std::scoped_lock lock(communicator->mutex);
    auto& factors = communicator->factors;
    on_host(op, "op") = factors.empty() ? ncclNumOps : ncclRedOp_t(factors.rbegin()->first + 1);
    factors[*op] = factor;
  });
}

ncclResult_t ncclRedOpDestroy(ncclRedOp_t op, ncclComm_t comm) {
  return call(__func__, [&] {
    const CommunicatorPtr communicator = communicator_of(comm);
    const std::scoped_lock lock(communicator->mutex);
    require(communicator->factors.erase(op) != 0, ncclInvalidArgument, "`op` was not made for this communicator");
  });
}

ncclResult_t ncclBcast(void* buffer, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
                       cudaStream_t stream) {
  return issue(__func__, {Kind::broadcast, type, count, root}, buffer, buffer, comm, stream);
}

ncclResult_t ncclSend(const void* from, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  return issue(__func__, {Kind::send, type, count, peer}, from, nullptr, comm, stream);
}

ncclResult_t ncclRecv(void* to, size_t count, ncclDataType_t type, int peer, ncclComm_t comm, cudaStream_t stream) {
  return issue(__func__, {Kind::receive, type, count, peer}, nullptr, to, comm, stream);
}

ncclResult_t ncclAllReduce(const void* from, void* to, size_t count, ncclDataType_t type, ncclRedOp_t op,
                           ncclComm_t comm, cudaStream_t stream) {
  return issue(__func__, {Kind::all_reduce, type, count, 0, op}, from, to, comm, stream);
}

ncclResult_t ncclReduce(const void* from, void* to, size_t count, ncclDataType_t type, ncclRedOp_t op, int root,
                        ncclComm_t comm, cudaStream_t stream) {
  return issue(__func__, {Kind::reduce, type, count, root, op}, from, to, comm, stream);
}

ncclResult_t ncclReduceScatter(const void* from, void* to, size_t count, ncclDataType_t type, ncclRedOp_t op,
                               ncclComm_t comm, cudaStream_t stream) {
  return issue(__func__, {Kind::reduce_scatter, type, count, 0, op}, from, to, comm, stream);
}

ncclResult_t ncclBroadcast(const void* from, void* to, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
                           cudaStream_t stream) {
  return issue(__func__, {Kind::broadcast, type, count, root}, from, to, comm, stream);
}

ncclResult_t ncclAllGather(const void* from, void* to, size_t count, ncclDataType_t type, ncclComm_t comm,
                           cudaStream_t stream) {
  return issue(__func__, {Kind::all_gather, type, count}, from, to, comm, stream);
}

ncclResult_t ncclAlltoAll(const void* from, void* to, size_t count, ncclDataType_t type, ncclComm_t comm,
                          cudaStream_t stream) {
  return issue(__func__, {Kind::all_to_all, type, count}, from, to, comm, stream);
}

ncclResult_t ncclGather(const void* from, void* to, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
                        cudaStream_t stream) {
  return issue(__func__, {Kind::gather, type, count, root}, from, to, comm, stream);
}

ncclResult_t ncclScatter(const void* from, void* to, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
                         cudaStream_t stream) {
  return issue(__func__, {Kind::scatter, type, count, root}, from, to, comm, stream);
}
