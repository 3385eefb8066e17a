// The fields of nvidia-smi --query-gpu.
#pragma once

#include "../../api/nvml/cards.h"

#include <span>

namespace drywarp::smi {

inline constexpr const char* not_available = "[N/A]";

struct Field {
  std::string name;
  std::string text;
  std::string unit;
};

class Fields {
 public:
  Fields(std::span<const nvml::Card> cards, size_t index);

  // By any of its names. Throws an Error for one that NVIDIA's nvidia-smi does not know either.
  Field operator[](std::string name) const;
  // Of those that have a value.
  std::string names() const;

 private:
  std::vector<Field> fields_;
};

}  // namespace drywarp::smi
