#include "diagnosis/diagnosis.h"

#include <algorithm>
#include <set>

#include "core/stopwatch.h"
#include "diagnosis/explanations.h"
#include "diagnosis/variations.h"
#include "ops/geometry/loop_nest.h"

namespace opsieve {
namespace {

constexpr double kMostWorkToExplain = 1 << 20;
constexpr int64_t kFewestToRuleOutChance = 3;  // wrong elements

using Explainer = void (*)(const Observation&, Explanations&);

// Where two fit, the first is named. Those that fix every bit come before those that do not.
constexpr std::array<Explainer, 13> kExplainers{explain_by_layouts,
                                                explain_by_scalars,
                                                explain_by_arguments,
                                                explain_by_another_operator,
                                                explain_by_quotients,
                                                explain_by_special_values,
                                                explain_by_formats,
                                                explain_by_dropped_terms,
                                                explain_by_unwritten_elements,
                                                explain_by_accumulators,
                                                explain_by_a_factor,
                                                explain_by_narrow_steps,
                                                explain_by_range};

Explanations explanations_for(const Observation& seen, Explainer explain) {
  Explanations all;
  if (seen.verdict.tally.first || explain == explain_by_layouts) explain(seen, all);
  return all;
}

bool is_near_miss(const Verdict& verdict) {
  return verdict.tally.first && verdict.tally.error.relative == 0;
}

// With the true value in place of the first wrong element.
Observation corrected(Observation seen) {
  const WrongElement& wrong = *seen.verdict.tally.first;
  Output& output = seen.outputs[wrong.output];
  store(cast(wrong.accepted.truth, output.dtype), output.dtype,
        &output.bytes[wrong.index * size_of(output.dtype)]);
  return seen;
}

// The variations of one failure. They run when an explanation first gets that far.
class Evidence {
 public:
  explicit Evidence(const Observation& first) : first_(first) {}

  bool supports(const Explanation& explanation, Explainer explain) {
    wrong_elements_ = 0;
    wrong_values_.clear();
    if (!fits(explanation, first_)) return false;
    // One that also fits the right answer has only a wider bound.
    if (!explanation.is_confirmed && explain != explain_by_layouts &&
        explanation.fits(corrected(first_)))
      return false;
    if (same_shapes_.empty()) {
      same_shapes_ = run(with_other_values(first_.c));
      same_shapes_.insert(same_shapes_.begin(), first_);
    }
    if (!fits_all(explanation, std::span(same_shapes_).subspan(1))) return false;
    if (explanation.is_confirmed) return explanation.is_confirmed(same_shapes_);
    const bool may_be_chance = explanation.may_fit_by_chance || is_near_miss(first_.verdict);
    return holds_for_other_lengths(explanation, explain) &&
           (!may_be_chance ||
            (wrong_elements_ >= kFewestToRuleOutChance && wrong_values_.size() > 1)) &&
           fits_all(explanation, run(explanation.probes));
  }

 private:
  // Beside a gross mistake, a kernel may have a slight one.
  bool is_beside_the_point(const Observation& seen) const {
    return is_near_miss(seen.verdict) && !is_near_miss(first_.verdict);
  }

  std::vector<Observation> run(const std::vector<Case>& cases) const {
    std::vector<Observation> all;
    for (const Case& c : cases) {
      if (std::optional<Observation> seen = observe(*first_.tester, c)) all.push_back(*seen);
    }
    return all;
  }

  bool fits(const Explanation& explanation, const Observation& seen) {
    if (!explanation.fits(seen)) return false;
    const Tally& tally = seen.verdict.tally;
    wrong_elements_ += tally.wrong;
    if (tally.first && tally.first->got.is_finite()) wrong_values_.insert(tally.first->got.wide());
    return true;
  }

  // The mistake must also give the results that pass.
  bool fits_all(const Explanation& explanation, std::span<const Observation> all) {
    return std::ranges::all_of(
        all, [&](const Observation& x) { return fits(explanation, x) || is_beside_the_point(x); });
  }

  // At another size a kernel may take another path, so one that passes says nothing. One that fails
  // must do so by the same mistake, though its tail may have another length. A long sum has too
  // many orders to try them all.
  bool holds_for_other_lengths(const Explanation& explanation, Explainer explain) {
    if (!other_lengths_) {
      std::vector<Case> cases = with_other_lengths(first_.c);
      // Each would be compiled.
      if (first_.tester->repeats() > 1 && cases.size() > 2) cases.resize(2);
      other_lengths_ = run(cases);
    }
    return std::ranges::all_of(*other_lengths_, [&](const Observation& seen) {
      const auto fits_as_well = [&](const Explanation& other) {
        return other.name == explanation.name && fits(other, seen);
      };
      return !seen.verdict.failed() || fits(explanation, seen) ||
             explanation.mistake() == "accumulator" || is_beside_the_point(seen) ||
             std::ranges::any_of(explanations_for(seen, explain), fits_as_well);
    });
  }

  const Observation& first_;
  std::vector<Observation> same_shapes_;
  std::optional<std::vector<Observation>> other_lengths_;
  // That the explanation which is being tried has given.
  int64_t wrong_elements_ = 0;
  std::set<Wide> wrong_values_;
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
      if (!only.empty() && std::ranges::count(only, lower(explanation.name), lower) == 0) continue;
      if (evidence.supports(explanation, explain)) return explanation;
    }
  }
  return std::nullopt;
}

}  // namespace opsieve
