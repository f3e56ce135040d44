#include "triage/finding.h"

#include <fmt/core.h>

#include <algorithm>

#include "properties/shrink/simplicity.h"

namespace opsieve {

std::string Finding::headline() const {
  return fmt::format("{}; accepted: {}", example.verdict.observed, example.verdict.expected);
}

std::string make_id(const Finding& finding) {
  const CaseTraits classified(finding.example.c);
  const TraitSet needs = classified.traits & classified.table.of_sort(Trait::Sort::Unusual);
  std::string key = finding.example.c.op + ";" + std::ranges::min(finding.manners);
  for (const Condition& condition : finding.trigger.conditions) {
    if (condition.facet == "dtype") {
      const auto simplest = std::ranges::find_if(dtypes_by_simplicity(), [&](DType dtype) {
        return condition.holds(TraitSet().set(static_cast<size_t>(dtype)));
      });
      key += *simplest == DType::Float32 || *simplest == DType::Float64
                 ? ""
                 : ";" + dtype_group(*simplest);
    } else if (!condition.any && (needs & condition.mask).any()) {
      key += fmt::format(
          ";{}={}", condition.facet,
          join(classified.table.values(classified.table.coarse(condition.alternatives.front())),
               "+"));
    }
  }
  for (const Names& step : finding.trigger.steps) key += ";" + step_text(step);
  // Sizes count by powers of 16: below 16, below 256, and so on.
  const auto elements = static_cast<uint64_t>(classified.steps.empty() ? classified.elements : 0);
  key += fmt::format(";{}", (std::bit_width(elements | 1) - 1) / 4);
  if (!finding.example.c.before.empty()) key += ";after";
  return fmt::format("{}-{}-{:04x}", finding.example.c.op, name(finding.kind),
                     random_word(stable_hash(key), 0) & 0xFFFF);
}

}  // namespace opsieve
