// Subnormals, infinities and NaNs are replaced by other numbers.

#include "diagnosis/explanations.h"
#include "diagnosis/variations.h"

namespace opsieve {

void explain_by_special_values(const Observation& seen, Explanations& into) {
  const auto is_subnormal = [](Wide x, DType dtype) {
    return !is_integral(dtype) && x != 0 && std::abs(x) < float_limits(dtype).min_normal;
  };
  // An intermediate that leaves the range gives 0 too, but not just below the least normal number.
  std::vector<Case> scaled;
  for (const double factor : {0x1p-8, 0.25, 0.6, 1.6, 4.0, 0x1p8})
    scaled.push_back(with_scaled_values(seen.c, factor, factor, 0));
  for (const auto& [operands, results] : {std::pair(false, true), {true, false}, {true, true}}) {
    const auto fits = [is_subnormal, operands = operands, results = results](const Observation& x) {
      Prediction flushed{x.c};
      edit_operands(flushed.c, operands ? kAllOperands : kNoOperand,
                    [&](Wide y, DType own) { return is_subnormal(y, own) ? y * 0 : y; });
      return predicts(flushed, x, [&](const PredictedElement& y) {
        if (!results || !is_subnormal(y.bound.truth, y.dtype)) return y.is_inside();
        return y.got == 0 || (y.is_inside() && !is_subnormal(y.got, y.dtype));
      });
    };
    const char* const what = !operands ? "results" : results ? "operands and results" : "operands";
    into.push_back({{"flush", "subnormals are flushed to zero",
                     what_gives(fmt::format("zeros in place of subnormal {}", what))},
                    fits,
                    nullptr,
                    scaled});
  }
  const auto saturates = [](const Observation& x) {
    return predicts({x.c}, x, [](const PredictedElement& y) {
      if (is_integral(y.dtype) || !std::isinf(round_to(y.bound.truth, y.dtype)))
        return y.is_inside();
      return y.got == std::copysign(float_limits(y.dtype).max, y.bound.truth);
    });
  };
  into.push_back({{"saturation", "a result that overflows saturates",
                   "it is the greatest finite value where it should be infinite"},
                  saturates});
  for (const double stand_in : {-HUGE_VAL, HUGE_VAL, 0.0}) {
    into.push_back(as_if({"nan", "a NaN among the inputs is passed over",
                          what_gives(fmt::format("{} in its place", stand_in))},
                         [=](Case& c) {
                           edit_operands(c, kAllOperands, [=](Wide x, DType) {
                             return std::isnan(x) ? stand_in : x;
                           });
                         }));
  }
}

}  // namespace opsieve
