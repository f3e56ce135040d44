#include "triage/audited.h"

#include <fmt/core.h>

namespace opsieve {

std::string Origin::place() const {
  return file.empty() ? "no Python line" : fmt::format("{}:{}", file, line);
}

std::string Origin::moment() const {
  return fmt::format("step {}, {}{}{}", step, phase, rank ? fmt::format(", rank {}", *rank) : "",
                     worker ? fmt::format(", DataLoader worker {}", *worker) : "");
}

std::string Origin::module_text() const {
  return module.empty() ? module_type : fmt::format("{} ({})", module, module_type);
}

std::string Origin::text() const {
  return fmt::format("{} ({}) at {}{}", aten, moment(), place(),
                     module_type.empty() ? "" : " in " + module_text());
}

int64_t OverloadCounts::skipped() const {
  int64_t count = 0;
  for (const auto& [why, calls] : not_judged) count += calls;
  return count - without_oracle();
}

int64_t OverloadCounts::without_oracle() const {
  int64_t count = 0;
  for (const auto& [why, calls] : not_judged) count += why.starts_with(kNoOracle) ? calls : 0;
  return count;
}

OverloadCounts& OverloadCounts::operator+=(const OverloadCounts& other) {
  judged += other.judged;
  failed += other.failed;
  vacuous += other.vacuous;
  sampled += other.sampled;
  for (const auto& [why, calls] : other.not_judged) not_judged[why] += calls;
  return *this;
}

OverloadCounts Audited::total() const {
  OverloadCounts sum;
  for (const auto& [overload, counts] : by_overload) sum += counts;
  return sum;
}

}  // namespace opsieve
