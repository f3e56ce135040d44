// The mistakes that are tried on a failure. Each function gives an empty list those that make sense
// for its case.
#pragma once

#include <fmt/core.h>

#include "diagnosis/diagnosis.h"
#include "diagnosis/observation.h"

namespace opsieve {

struct Explanation : Diagnosis {
  // Whether the mistake gives what the device gave, for the case or for one with other values.
  std::function<bool(const Observation&)> fits;
  // For one that does not fix every bit: a last test, given all the cases of the same shapes.
  std::function<bool(std::span<const Observation>)> is_confirmed;
  // Further cases that it must fit, which tell it from a mistake that is much like it.
  std::vector<Case> probes;
  bool may_fit_by_chance = false;  // one wrong element, or the same wrong value again
};
using Explanations = std::vector<Explanation>;

inline const Diagnosis kNarrowSteps{"steps: 16 bits", "an intermediate is rounded to 16 bits"};

// The device computes rightly, but on the case as `edit` leaves it.
inline Explanation as_if(Diagnosis diagnosis, std::function<void(Case&)> edit) {
  return {std::move(diagnosis), [edit = std::move(edit)](const Observation& seen) {
            Prediction prediction{seen.c};
            edit(prediction.c);
            return predicts(prediction, seen);
          }};
}

inline std::string what_gives(std::string_view mistake) {
  return fmt::format("the result is what {} would give", mistake);
}

// memory.cpp
void explain_by_layouts(const Observation& seen, Explanations& into);
void explain_by_unwritten_elements(const Observation& seen, Explanations& into);
// Each in the file of that name.
void explain_by_scalars(const Observation& seen, Explanations& into);
void explain_by_special_values(const Observation& seen, Explanations& into);
void explain_by_formats(const Observation& seen, Explanations& into);
void explain_by_quotients(const Observation& seen, Explanations& into);
// another_call.cpp
void explain_by_arguments(const Observation& seen, Explanations& into);
void explain_by_another_operator(const Observation& seen, Explanations& into);
void explain_by_a_factor(const Observation& seen, Explanations& into);
// summing.cpp
void explain_by_accumulators(const Observation& seen, Explanations& into);
void explain_by_dropped_terms(const Observation& seen, Explanations& into);
// intermediates.cpp
void explain_by_narrow_steps(const Observation& seen, Explanations& into);
void explain_by_range(const Observation& seen, Explanations& into);

}  // namespace opsieve
