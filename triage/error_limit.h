// How wrong a failure is, so that a known issue excuses nothing grosser than its own example.
#pragma once

#include "triage/confirm.h"

namespace opsieve {

// Relative errors, as in Tally::error: 0 stands for a near miss, and 1 for any error at all.
struct ErrorLimit {
  double worst = 0;
  // On uniform random values in the same call. A defect may be gross on a few values, as where
  // terms cancel, and must not excuse a kernel that is off on most.
  double typical = 0;
};

// For the entry that has this failure as its example: errors of about the same size.
ErrorLimit limit_like(Tester& tester, const Confirmed& example);

// The median, on uniform random values in the same call.
double typical_error(Tester& tester, const Case& c);

// Shrinking may slip from a gross error to a slight one that is within the limit. If it may have,
// this is the error that a second shrinking must keep.
std::optional<double> error_to_keep(const Verdict& whole, const Verdict& minimal,
                                    const ErrorLimit& limit);

// An ordinary example may still need a very small or very large value, such as 1e-7. Whether the
// case has one on the same side, at least as far from 1 as the cube root of that.
bool is_as_extreme(const Case& c, const Case& example);

// Whether a wrong number has nothing to do with values that are huge, tiny, NaN, at the limit of
// their dtype or the like, among the operands, the arguments or the results.
bool is_ordinary(std::optional<Kind> kind, const Case& c);

}  // namespace opsieve
