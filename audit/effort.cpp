#include "audit/effort.h"

#include "ops/geometry/loop_nest.h"

namespace opsieve {

Effort Efforts::next(const ObservedCall& call) {
  constexpr int64_t kThoroughElements = 1 << 16;
  constexpr int64_t kQuickElements = 1 << 12;
  // Until a few seconds have gone to that, calls of a middle size are judged whole too.
  constexpr int64_t kMostOnSmall = 1 << 23;
  const uint64_t seed = random_word(0, calls_++);
  if (elements_ > 0) return {{kTermsOfAnElement * static_cast<double>(elements_), seed}, true};
  const int64_t size = call.c ? elements_of(*call.c) : 0;
  const bool is_small = size <= kThoroughElements && spent_on_small_ < kMostOnSmall;
  if (is_small) spent_on_small_ += size;
  if (is_small || call.is_first) return {{kTermsOfAnElement * kThoroughElements, seed}, true};
  // A sample of most of a result would save little.
  const bool is_whole = call.c && size <= 4 * kQuickElements &&
                        find_operator(call.c->op).family != Family::Contraction;
  return {{kTermsOfAnElement * (is_whole ? kThoroughElements : kQuickElements), seed, 1}, false};
}

}  // namespace opsieve
