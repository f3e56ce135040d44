#pragma once

#include "core/outcome.h"
#include "oracles/profile.h"
#include "oracles/verdict.h"

namespace opsieve {

// What is known about a call beside its case.
struct Circumstances {
  bool flushes = false;    // the kernel may flush subnormals, whatever the profile
  bool real_data = false;  // the values come from a user's program, and not from a search
  bool searching = false;  // as in Accuracy
  bool any_subgradient = false;
  Sampling sampling;
  bool explains = false;  // it is worth looking for Verdict::stores
};

// Decides whether the outcome is one that a correct device may give for the case.
Verdict judge(const Case& c, const Staged& staged, const Outcome& outcome, const Profile& profile,
              Circumstances circumstances = {});
// The same for one who has the case's plan_outputs() already.
Verdict judge(const Case& c, const Plan& plan, const Staged& staged, const Outcome& outcome,
              const Profile& profile, Circumstances circumstances);

// The profile, and the options that allow less precision, as they apply to the case, which is
// computed in `common`.
Accuracy accuracy_for(const Case& c, DType common, const Profile& profile);

// "float32[2, 3]"
std::string type_text(DType dtype, const Shape& shape);
// "mean[1, 0]"
std::string element_name(const Case& c, int output, const Shape& shape, int64_t index);

}  // namespace opsieve
