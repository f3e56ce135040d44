// What ATen's forward kernels save for the backward pass, such as a norm's mean and rstd. A
// backward operator is judged on the values that it is given, so an operator of its own judges
// those.
#pragma once

#include "ops/answers.h"

namespace opsieve {

// The results are vectors in working precision, whatever shape and dtype a device gives them.
struct Saved {
  Names results;
  std::string call;  // a pattern, as in source.h, of ATen's call. It returns these after one more.
  Names without;     // operands and arguments of the forward operator that they do not depend on
  Args fixed;        // and those that have one value
  int64_t (*count)(const Case& forward) = nullptr;  // of the elements of each
  // It gets the forward call's context, and may read the operands before the first of `without`.
  Formula formula;
  void (*refit)(Case&) = nullptr;
  const char* (*refusal)(const Case&) = nullptr;  // why the kernel does not take the call
};

// The operator that `forward.saves` names.
Operator saved_by(const Operator& forward, const Saved& saved);

// For Saved::formula. The device may have stored the value in the input's dtype.
void answer_saved(const Context& forward, Answers& answers, int64_t index, const Enclosure& bound,
                  int output = 0);

// A call of another operator, with those of the operands and arguments that it has a name for.
Case with_same_operands(const Operator& other, const Case& c);

}  // namespace opsieve
