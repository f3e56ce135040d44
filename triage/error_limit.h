// How wrong a failure is, so that a known issue excuses nothing grosser than its own example.
#pragma once

#include "triage/confirm.h"

namespace opsieve {

// A defect may be gross on a few values, as where terms cancel. It must not excuse a kernel that is
// off on most values, or on a whole range of them. So the last two limit the median error of the
// same call on other values.
struct ErrorLimit {
  double worst = 0;    // the relative error
  double typical = 0;  // the same on uniform random values
  double nearby = 0;   // the scaled error on values near those that failed
};

// For the entry that has this failure as its example: errors of about the same size.
ErrorLimit limit_like(Tester& tester, const Confirmed& example);

// Runs the call on other values, and holds it to `typical` and `nearby`.
bool is_seldom_gross(Tester& tester, const Failure& failure, const ErrorLimit& limit);

// Shrinking may slip from a gross error to a slight one that is within the limit. If it may have,
// this is the error that a second shrinking must keep.
std::optional<ErrorSize> error_to_keep(const Verdict& whole, const Verdict& minimal,
                                       const ErrorLimit& limit);

// Whether a wrong number has nothing to do with values that are huge, tiny, NaN, at the limit of
// their dtype or the like, among the operands, the arguments or the results.
bool is_ordinary(std::optional<Kind> kind, const Case& c);

}  // namespace opsieve
