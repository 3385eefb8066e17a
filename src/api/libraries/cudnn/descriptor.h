// A descriptor of the graph API: a kind, and attributes by their numbers.
#pragma once

#include "tensor.h"

#include <cstring>
#include <map>

namespace drywarp::cudnn {

struct Descriptor {
  struct Attribute {
    cudnnBackendAttributeType_t type;
    std::vector<std::byte> bytes;
    std::vector<std::shared_ptr<const Descriptor>> parts;  // copies, as they were when it was set
  };

  bool has(cudnnBackendAttributeName_t name) const { return attributes.contains(name); }

  // These fail if the attribute has not been set.
  const Attribute& operator[](cudnnBackendAttributeName_t name) const {
    if (!has(name)) fail(CUDNN_STATUS_BAD_PARAM, "attribute " + std::to_string(name) + " has not been set");
    return attributes.at(name);
  }

  const Descriptor& part(cudnnBackendAttributeName_t name) const {
    require_valid(!(*this)[name].parts.empty(), "an attribute is no descriptor");
    return *(*this)[name].parts[0];
  }

  template <class Value>
  std::vector<Value> list(cudnnBackendAttributeName_t name) const {
    const std::vector<std::byte>& bytes = (*this)[name].bytes;
    require(!bytes.empty() && bytes.size() % sizeof(Value) == 0, CUDNN_STATUS_BAD_PARAM_ATTRIBUTE_TYPE,
            "an attribute has another type");
    std::vector<Value> values(bytes.size() / sizeof(Value));
    std::memcpy(static_cast<void*>(values.data()), bytes.data(), bytes.size());
    return values;
  }

  template <class Value>
  Value value(cudnnBackendAttributeName_t name) const {
    return list<Value>(name)[0];
  }
  bool flag(cudnnBackendAttributeName_t name) const { return has(name) && value<uint8_t>(name) != 0; }
  // Of either precision.
  double number(cudnnBackendAttributeName_t name, double otherwise) const {
    return !has(name) ? otherwise : (*this)[name].type == CUDNN_TYPE_FLOAT ? value<float>(name) : value<double>(name);
  }

  cudnnBackendDescriptorType_t kind{};
  bool is_final = false;
  std::map<cudnnBackendAttributeName_t, Attribute> attributes;
};

// Fails unless the operation's attributes go together, and it is one that can run.
void validate_operation(const Descriptor& operation);
// The work of a finalized graph, on the arrays of a variant pack.
Work work_of(const Descriptor& graph, const Descriptor& pack);

}  // namespace drywarp::cudnn
