// What a defect needs in order to show.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "properties/tester.h"
#include "triage/traits.h"

namespace opsieve {

// Holds when a case has all the traits of one of the alternatives.
struct Condition {
  std::string facet;
  TraitSet mask;  // the facet's traits
  std::vector<TraitSet> alternatives;
  bool any = false;  // it says that the facet does not matter, even in a minimal case

  bool holds(const TraitSet& traits) const;
  // Of a condition on the dtype: whether it holds for one of the same dtype_group.
  bool holds_for_dtype_group(const TraitSet& traits) const;
  void allow(const TraitSet& traits);
};

// A case as triggers see it.
struct CaseTraits {
  explicit CaseTraits(const Case& c) : CaseTraits(c, find_operator(c.op).plan(c)) {}
  CaseTraits(const Case& c, const Plan& forward);

  const Traits& table;
  TraitSet traits;
  int64_t elements;
  bool is_gradient;
  std::vector<Names> steps;  // of a program: each one's operator, then those of its operands
};

struct Trigger {
  std::string op;
  std::vector<Condition> conditions;  // in the order of the facets
  std::optional<int64_t> elements;    // of the smallest failing case
  std::vector<Names> steps;           // as in CaseTraits
  Names notes;                        // what else matters, for the reader alone
  bool learned = true;                // if not, it only says in which dtype the failure was seen

  // Whether a case has all that the defect needs. With `or_similar`, a dtype of the same group will
  // do, and so will tiny values for huge ones.
  bool matches(const CaseTraits& classified, bool or_similar = false) const;
  // Whether a minimal case needs that and no more. One that also needs, say, a transposed view
  // shows another defect, or shrinking would have removed the view.
  bool explains(const CaseTraits& minimal) const;

  // Adds the condition if there is none on this facet.
  Condition& on(const std::string& facet);
  // "float16 or bfloat16; rounding_mode floor; 2 or more elements; any layout"
  std::string text() const;
  // Each alternative as its values with " + " between.
  Names alternatives(const Condition& condition) const;
};

// "copy_(slice, clone)", and back. Throws InputError.
std::string step_text(const Names& step);
Names parse_step(std::string_view text);

// Varies a failing case to learn what matters. Each variation gets up to `runs` chances to fail.
// What there is no time to vary is taken to matter.
Trigger learn_trigger(Tester& tester, const Failure& failure, int runs, double seconds);

// Dtypes that kernels treat alike: the floats of 8 bits, of 16 and of more, and the integers.
std::string dtype_group(DType dtype);

}  // namespace opsieve
