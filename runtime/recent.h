// A small cache of things that are slow to make, such as a library's plans.
#pragma once

#include <algorithm>
#include <cstddef>
#include <list>
#include <utility>

namespace abreast::runtime {

/// Keeps the values of the keys that were asked for last. It has no lock of its own.
template <class Key, class Value, std::size_t Capacity>
class Recent {
 public:
  template <class Make>
  const Value& find_or_make(const Key& key, const Make& make) {
    const auto found = std::ranges::find(entries_, key, &Entry::first);
    if (found != entries_.end()) {
      entries_.splice(entries_.begin(), entries_, found);
    } else {
      entries_.emplace_front(key, make());
      if (entries_.size() > Capacity) entries_.pop_back();
    }
    return entries_.front().second;
  }

 private:
  using Entry = std::pair<Key, Value>;
  std::list<Entry> entries_;
};

}  // namespace abreast::runtime
