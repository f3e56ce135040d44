#include "search/costly_refusals.h"

#include <bit>

namespace opsieve {

void CostlyRefusals::learn(const Case& c, const Verdict& verdict) {
  if (verdict.invalid && verdict.retired && verdict.status == Verdict::Status::Pass)
    met_[c.op].try_emplace(find_operator(c.op).plan(c).invalid, 1);
}

bool CostlyRefusals::skips(const Case& c) {
  const auto reasons = met_.find(c.op);
  if (reasons == met_.end()) return false;
  const auto met = reasons->second.find(find_operator(c.op).plan(c).invalid);
  if (met == reasons->second.end()) return false;
  const uint64_t count = ++met->second;
  return !std::has_single_bit(count) || std::countr_zero(count) % 2 != 0;
}

}  // namespace opsieve
