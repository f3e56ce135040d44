#include "ops/program/expected.h"

namespace opsieve {
namespace {

void answer_integer(const Enclosure& bound, Accepted& accepted) {
  constexpr Wide kMostOpen = 4;
  accepted.any = !(bound.hi - bound.lo < kMostOpen);
  if (accepted.any) return;
  for (auto value = static_cast<int64_t>(bound.lo);; ++value) {
    accepted.add_integer(value);
    if (value >= static_cast<int64_t>(bound.hi)) return;
  }
}

}  // namespace

void answer_as_expected(const Context& context, Answers& answers) {
  for (int output = 0; const EnclosedTensor& expected : context.expected) {
    const DType dtype = expected.dtype;
    const bool is_quick = dtype == context.plan.common && !is_float8(dtype) &&
                          output < std::ssize(context.plan.results);
    for (int64_t i = 0; i < std::ssize(expected.elements); ++i) {
      const Enclosure& bound = expected.elements[i];
      if (is_quick && answers.accept_quickly(i, bound, output)) continue;
      Accepted& accepted = answers.begin();
      if (is_integral(dtype)) {
        const Wide truth = std::isfinite(bound.truth) ? bound.truth : 0;
        accepted.add_cast(Number::of_int(static_cast<int64_t>(truth)), dtype);
        answer_integer(bound, accepted);
      } else {
        accepted.add_enclosure(bound, working_dtype(dtype), dtype);
        accepted.exact = bound.truth;
      }
      answers.end(i, output);
    }
    ++output;
  }
}

}  // namespace opsieve
