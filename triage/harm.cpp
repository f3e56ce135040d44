#include "triage/harm.h"

#include <algorithm>
#include <map>

namespace opsieve {
namespace {

// A wrong answer goes unnoticed, so a gross one is worse than a crash, and far worse than an error.
double wrongness(const Finding& finding) {
  const Verdict& verdict = finding.example.verdict;
  switch (verdict.symptom()) {
    case Kind::Memory: return 1;
    case Kind::Crash:
    case Kind::Hang: return 0.9;
    case Kind::Meta: return 0.4;
    case Kind::Error: return verdict.invalid ? 0.05 : 0.25;
    case Kind::Compile: return 0.25;
    default: break;
  }
  const ErrorSize& error = verdict.tally.error;
  if (error.relative == 0 || verdict.manner == "the wrong sign of zero") return 0.02;
  // A large relative error in a result near 0 counts for little.
  const double size = std::max(error.scaled, error.relative / 100);
  // So does one that a rounding gives where terms cancel.
  const std::string mistake = finding.diagnosis ? finding.diagnosis->mistake() : "";
  return std::clamp(1 + std::log10(size) / 3, 0.05, mistake == "steps" ? 0.2 : 1.0);
}

// About how much rarer a call is in a real program for having the trait.
double share_of_calls(const Trait& trait) {
  static const std::map<std::string, double> by_value{
      {"large", 0.3}, {"limit", 0.2}, {"beyond the dtype", 0.2}, {"inf", 0.2},       {"nan", 0.2},
      {"empty", 0.4}, {"0-dim", 0.6}, {"sparse", 0.3},           {"transposed", 0.8}};
  static const std::map<std::string, double> by_facet{
      {"values", 0.05}, {"layout", 0.6}, {"call", 0.7}, {kGradientFacet, 1}};
  if (by_value.contains(trait.value)) return by_value.at(trait.value);
  return by_facet.contains(trait.facet) ? by_facet.at(trait.facet) : 0.85;
}

}  // namespace

double harm_of(const Finding& finding) {
  const Confirmed& example = finding.example;
  const CaseTraits classified(example.c);
  double values = finding.kind == Kind::Range || finding.kind == Kind::Special ? 0.3 : 1;
  double rest = is_complex(dtype_of(example.c))         ? 0.4
                : dtype_of(example.c) == DType::Float32 ? 1
                                                        : 0.8;
  for (size_t i = 0; const Trait& trait : classified.table.all()) {
    if (!classified.traits[i++] || trait.sort != Trait::Sort::Unusual) continue;
    if (trait.facet == "values") values = std::min(values, share_of_calls(trait));
    if (trait.facet != "values") rest *= share_of_calls(trait);
  }
  const bool needs_extreme_argument =
      example.verdict.symptom() == Kind::Value && !is_ordinary(example.verdict.kind, example.c);
  if (needs_extreme_argument) values = std::min(values, 0.3);
  return wrongness(finding) * values * rest * (example.flaky || !finding.trigger.learned ? 0.5 : 1);
}

}  // namespace opsieve
