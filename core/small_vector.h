// A vector that holds its first few items in place, and so seldom allocates. Moving one moves those
// items, so pointers to them do not last.
#pragma once

#include <algorithm>
#include <boost/container/small_vector.hpp>

namespace opsieve {

template <typename T, size_t kInPlace = 4>
using SmallVector = boost::container::small_vector<T, kInPlace>;

// As std::erase_if.
template <typename T, size_t kInPlace, typename Predicate>
size_t erase_if(SmallVector<T, kInPlace>& items, Predicate holds) {
  const size_t before = items.size();
  items.erase(std::remove_if(items.begin(), items.end(), holds), items.end());
  return before - items.size();
}

}  // namespace opsieve
