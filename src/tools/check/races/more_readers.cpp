#include "check/races/more_readers.h"

#include <algorithm>

namespace drywarp::check {

void MoreReaders::add(uint64_t word, Record reader, Record known_to_all) {
  constexpr uint32_t most = 1 << 18;
  const std::scoped_lock lock(mutex_);
  if (!words_) words_ = std::make_unique<decltype(words_)::element_type>();
  if (size_ >= next_sweep_) {
    for (auto& [each, readers] : *words_)
      size_ -= uint32_t(std::erase_if(readers, [&](Record old) { return old < known_to_all; }));
    std::erase_if(*words_, [](const auto& entry) { return entry.second.empty(); });
    if (size_ >= most) {  // the latest matter most
      words_->clear();
      size_ = 0;
    }
    next_sweep_ = 2 * size_ + allowance;
  }
  (*words_)[word].push_back(reader);
  ++size_;
}

std::vector<Record> MoreReaders::of(uint64_t word, bool forgets) {
  if (empty()) return {};
  const std::scoped_lock lock(mutex_);
  const auto entry = words_->find(word);
  if (entry == words_->end()) return {};
  if (!forgets) return entry->second;
  size_ -= uint32_t(entry->second.size());
  return std::move(words_->extract(entry).mapped());
}

void MoreReaders::clear() {
  if (empty()) return;
  const std::scoped_lock lock(mutex_);
  words_->clear();
  size_ = 0;
}

}  // namespace drywarp::check
