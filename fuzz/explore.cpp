#include "fuzz/explore.h"

#include <algorithm>
#include <set>

#include "diagnosis/variations.h"
#include "fuzz/corpus_variations.h"
#include "ops/geometry/loop_nest.h"

namespace opsieve {

void explore(Search& search, Triage& triage, const std::vector<const Operator*>& ops,
             const Scope& scope, uint64_t seed) {
  // Variations are costly on a device that compiles, and so is shrinking those of a large case.
  constexpr int64_t kMany = 400;
  constexpr int64_t kFew = 16;
  constexpr int64_t kMostOfASmallCase = 1024;
  std::vector<Case> cheap;
  std::vector<Case> costly;
  std::vector<Case> elsewhere;
  for (const Finding& finding : triage.findings()) {
    const Case& c = finding.example.c;
    if (!finding.is_new() || c.is_program() || !c.before.empty() || finding.kind == Kind::Hang)
      continue;
    (scope.repeats > 1 || elements_of(c) > kMostOfASmallCase ? costly : cheap).push_back(c);
    if (!finding.diagnosis || scope.repeats > 1) continue;
    for (const Case& other : with_other_operators(c)) {
      if (std::ranges::count(ops, &find_operator(other.op)) > 0) elsewhere.push_back(other);
    }
  }
  const auto run = [&](std::vector<Case> cases, int64_t each) {
    if (cases.empty()) return;
    const int64_t count = each * std::ssize(cases);
    CorpusVariations source(std::move(cases), scope, seed, count, {});
    Run uncounted;
    search.run(source, triage, uncounted);
  };
  run(std::move(cheap), kMany);
  run(std::move(costly), kFew);
  run(std::move(elsewhere), 1);
}

void keep_causes_of_files(Run& run) {
  std::set<std::string> unseen;
  for (const Cause& cause : run.causes()) {
    if (!std::ranges::all_of(cause.findings, &Finding::only_generated)) continue;
    for (const Finding* finding : cause.findings) {
      unseen.insert(finding->id);
      run.left_by_exploring += finding->is_new();
    }
  }
  std::erase_if(run.findings, [&](const Finding& f) { return unseen.contains(f.id); });
}

}  // namespace opsieve
