// What a device's own code did in one call. `fuzz` steers by it.
#pragma once

#include <cstdint>
#include <vector>

namespace opsieve {

// Two numbers that a kernel compared, the first time that they compared so at that place.
struct TracedComparison {
  uint32_t site = 0;  // a hash of the place, and of how the comparison before it came out
  bool is_float = false;
  double left = 0;
  double right = 0;

  // Less, equal or greater: 0, 1 or 2.
  uint32_t outcome() const { return left < right ? 0 : left == right ? 1 : 2; }
};

struct Coverage {
  // Hashes of the edges that instrumented code took, or of the kernels that a framework launched.
  std::vector<uint32_t> edges;
  std::vector<TracedComparison> comparisons;
};

}  // namespace opsieve
