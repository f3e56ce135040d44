#include "diagnosis/diagnosis.h"

#include <algorithm>

#include "core/stopwatch.h"
#include "diagnosis/explanations.h"
#include "diagnosis/variations.h"
#include "ops/geometry/loop_nest.h"

namespace opsieve {
namespace {

constexpr double kMostWorkToExplain = 1 << 20;
// So many explanations are tried that one or two near misses may fit one of them by chance.
constexpr int64_t kFewestNearMisses = 3;

using Explainer = void (*)(const Observation&, Explanations&);

// Where two fit, the first is named. Those that fix every bit come before those that do not.
constexpr std::array<Explainer, 13> kExplainers{
    explain_by_layouts,      explain_by_scalars,          explain_by_special_values,
    explain_by_arguments,    explain_by_another_operator, explain_by_narrower_formats,
    explain_by_quotients,    explain_by_dropped_terms,    explain_by_unwritten_elements,
    explain_by_accumulators, explain_by_a_factor,         explain_by_narrow_steps,
    explain_by_range};

Explanations explanations_for(const Observation& seen, Explainer explain) {
  Explanations all;
  if (seen.verdict.tally.first || explain == explain_by_layouts) explain(seen, all);
  return all;
}

bool is_near_miss(const Verdict& verdict) {
  return verdict.tally.first && verdict.tally.error.relative == 0;
}

// The variations of one failure. They run when an explanation first gets that far.
class Evidence {
 public:
  explicit Evidence(const Observation& first) : first_(first) {}

  bool supports(const Explanation& explanation, Explainer explain) {
    return explanation.fits(first_) && holds_for_other_values(explanation) &&
           (!explanation.is_confirmed || explanation.is_confirmed(same_shapes_)) &&
           holds_for_other_lengths(explanation, explain);
  }

 private:
  // Beside a gross mistake, a kernel may have a slight one.
  bool is_beside_the_point(const Observation& seen) const {
    return is_near_miss(seen.verdict) && !is_near_miss(first_.verdict);
  }

  void run(const std::vector<Case>& cases, std::vector<Observation>& into) const {
    for (const Case& c : cases) {
      if (std::optional<Observation> seen = observe(*first_.tester, c)) into.push_back(*seen);
    }
  }

  // The mistake must also give the results that pass.
  bool holds_for_other_values(const Explanation& explanation) {
    if (same_shapes_.empty()) {
      same_shapes_.push_back(first_);
      run(with_other_values(first_.c), same_shapes_);
    }
    int64_t explained = first_.verdict.tally.wrong;
    for (const Observation& seen : std::span(same_shapes_).subspan(1)) {
      if (explanation.fits(seen)) {
        explained += seen.verdict.tally.wrong;
      } else if (!is_beside_the_point(seen)) {
        return false;
      }
    }
    return !is_near_miss(first_.verdict) || explained >= kFewestNearMisses ||
           explanation.is_confirmed;
  }

  // At another size a kernel may take another path, so one that passes says nothing. One that fails
  // must do so by the same mistake, though its tail may have another length. A long sum has too
  // many orders to try.
  bool holds_for_other_lengths(const Explanation& explanation, Explainer explain) {
    if (explain == explain_by_accumulators || explanation.is_confirmed) return true;
    if (!other_lengths_) {
      std::vector<Case> cases = with_other_lengths(first_.c);
      // Each would be compiled.
      if (first_.tester->repeats() > 1 && cases.size() > 2) cases.resize(2);
      run(cases, other_lengths_.emplace());
    }
    return std::ranges::all_of(*other_lengths_, [&](const Observation& seen) {
      if (!seen.verdict.failed() || is_beside_the_point(seen) || explanation.fits(seen))
        return true;
      return std::ranges::any_of(explanations_for(seen, explain), [&](const Explanation& other) {
        return other.name == explanation.name && other.fits(seen);
      });
    });
  }

  const Observation& first_;
  std::vector<Observation> same_shapes_;
  std::optional<std::vector<Observation>> other_lengths_;
};

}  // namespace

std::optional<Diagnosis> diagnose(Tester& tester, const Failure& failure, double seconds,
                                  const Names& only) {
  const Stopwatch clock;
  const Case& c = failure.c;
  const Verdict& verdict = failure.verdict;
  if (c.is_program() || !c.before.empty() || verdict.retired ||
      (!verdict.tally.first && verdict.kind != Kind::Memory) || find_operator(c.op).hints.random ||
      volume(loop_lengths(c)) > kMostWorkToExplain)
    return std::nullopt;
  const std::optional<Observation> first = observe(tester, c);
  if (!first || !same_failure(verdict, first->verdict)) return std::nullopt;
  Evidence evidence(*first);
  for (const Explainer explain : kExplainers) {
    for (const Explanation& explanation : explanations_for(*first, explain)) {
      if (clock.seconds() > seconds) return std::nullopt;
      if (!only.empty() && std::ranges::count(only, explanation.name) == 0) continue;
      if (evidence.supports(explanation, explain)) return explanation;
    }
  }
  return std::nullopt;
}

}  // namespace opsieve
