// About what a case costs to run and judge, in elements. Guidance spends its time by it.
#pragma once

#include "ops/geometry/loop_nest.h"

namespace opsieve {

inline constexpr double kCostOfACall = 500;

inline double running_cost(const Case& c) {
  double elements = volume(loop_lengths(c)) / 4;  // a term of a sum is cheaper than a result
  for (const Tensor* t : c.tensors())
    elements = std::max(elements, static_cast<double>(t->stored()));
  for (const ResultType& result : find_operator(c.op).plan(c).results)
    elements = std::max(elements, volume(result.shape));
  return kCostOfACall + elements;
}

}  // namespace opsieve
