// Edits of a case that keep it well formed, and mostly valid. Each changes one thing and keeps the
// rest, so that a search can add a rare condition to a case that has two already.
#pragma once

#include "core/coverage.h"
#include "ops/operator.h"
#include "properties/generate/scope.h"

namespace opsieve {

// Larger cases are slower, and seldom show more.
inline constexpr int64_t kUsualElements = 40;

struct Mutation {
  Draw& draw;
  const Scope& scope;
};

// From the generators, and mostly small.
Case fresh_case(const Mutation& m, const Operator& op, int64_t usual_elements = kUsualElements);

// When no edit fits, these give a fresh case.
Case mutate(const Mutation& m, const Case& c);
// Changes values alone, and by little: for climbing toward a bound.
Case mutate_values(const Mutation& m, const Case& c);
// Aims to make a comparison that the case's kernel made come out another way.
Case mutate_toward(const Mutation& m, const Case& c, const TracedComparison& comparison);
// Takes a tensor or the arguments from `other`, which may be of another operator.
Case cross(const Mutation& m, const Case& c, const Case& other);

}  // namespace opsieve
