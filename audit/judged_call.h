// The judge's verdict on a call that a script made.
#pragma once

#include "audit/effort.h"
#include "audit/excerpt.h"
#include "oracles/profile.h"
#include "oracles/verdict.h"

namespace opsieve {

struct JudgedCall {
  // The call must have an operator.
  JudgedCall(const ObservedCall& call, const Profile& profile, const Effort& effort);

  // As the script made it: with its strides, the memory that its operands share, and its values.
  Case whole_case() const;
  // The part that was judged, if it was only a part.
  std::optional<Case> judged_part() const;
  // Whole, but with ones for all elements that the wrong one does not depend on. Nothing if that
  // leaves more than so many.
  std::optional<Case> with_sources_only(int64_t most) const;

  // In which it is computed.
  DType dtype() const { return plan_.common; }

  const ObservedCall& call;
  // Of the whole call, whatever part was judged. It is Unsupported if there is no oracle for it.
  Verdict verdict;
  // The operator that failed is another than the call's if it is a saved result that is wrong.
  std::string op;
  std::optional<NonFinite> nonfinite;

 private:
  std::vector<Shape> find_suspects();
  void judge_results();
  void restate_for_whole_call();
  void judge_saved();
  void check_inputs();

  const Profile& profile_;
  Effort effort_;
  Plan plan_;
  std::vector<View> results_;  // those of the operator
  std::vector<View> saved_;    // and the rest
  ResultTypes types_;
  std::optional<Excerpt> excerpt_;
};

}  // namespace opsieve
