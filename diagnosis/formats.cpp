// Tensors pass through a narrower format, or are rounded the wrong way.
#include <algorithm>

#include "diagnosis/explanations.h"
#include "diagnosis/variations.h"

namespace opsieve {
namespace {

// A format with fewer bits than a dtype.
struct Narrower {
  std::string name;
  std::function<Wide(Wide)> round;
  std::optional<DType> dtype;
};

Wide truncated(Wide x, DType dtype) {
  const double nearest = round_to(x, dtype);
  return std::abs(nearest) > std::abs(x) ? next_value(nearest, dtype, nearest < 0) : nearest;
}

// To 11 significant bits, by one of the C library's roundings to an integer.
Narrower tf32(Wide (*to_integer)(Wide)) {
  return {"TF32", [=](Wide x) {
            if (x == 0 || !std::isfinite(x)) return x;
            const int shift = 10 - std::max(std::ilogb(x), -126);
            return std::ldexp(to_integer(std::ldexp(x, shift)), -shift);
          }};
}

std::vector<Narrower> formats_below(DType dtype) {
  std::vector<Narrower> formats;
  for (const DType to : {DType::Float64, DType::Float32, DType::Float16, DType::BFloat16}) {
    const bool loses = is_integral(dtype) ? float_limits(to).digits < info(dtype).bits
                                          : to != dtype && size_of(to) <= size_of(dtype);
    if (!loses) continue;
    formats.push_back({name(to), [=](Wide x) { return round_to(x, to); }, to});
    if (!is_integral(dtype))
      formats.push_back({name(to), [=](Wide x) { return truncated(x, to); }, to});
  }
  if (dtype == DType::Float32)
    formats.insert(formats.end(), {tf32(rintl), tf32(truncl), tf32(roundl)});
  for (const DType to : {DType::Int32, DType::Int16, DType::Int8}) {
    if (is_integral(dtype) && size_of(to) < size_of(dtype))
      formats.push_back({name(to), [=](Wide x) { return wrap_to(static_cast<int64_t>(x), to); }});
  }
  return formats;
}

}  // namespace

void explain_by_formats(const Observation& seen, Explanations& into) {
  Case c = seen.c;
  const SmallVector<Tensor*> operands = operands_of(c);
  const DType result = seen.outputs[seen.verdict.tally.first->output].dtype;
  if (category(result) == Category::Float) {
    const Diagnosis truncation{"truncation", "a cast truncates where it should round",
                               what_gives("rounding toward zero to " + name(result))};
    into.push_back({truncation, [](const Observation& x) {
                      return predicts({x.c}, x, [](const PredictedElement& y) {
                        if (is_integral(y.dtype) || !std::isfinite(y.bound.truth))
                          return y.is_inside();
                        const Wide slack = ulp(y.bound.truth, y.dtype) / 64;
                        return truncated(y.bound.truth - slack, y.dtype) <= y.got &&
                               y.got <= truncated(y.bound.truth + slack, y.dtype);
                      });
                    }});
    into.push_back(as_if(truncation, [=](Case& edited) {
      edit_operands(edited, kAllOperands, [=](Wide x, DType) { return truncated(x, result); });
    }));
  }
  for (Explanation& each : into) each.may_fit_by_chance = true;
  if (operands.empty() || is_complex(operands[0]->dtype)) return;
  // TF32 has the digits of float16, but more range.
  const Case smaller = with_scaled_values(c, 0x1p-18, 0x1p-18, 0);
  for (const Narrower& format : formats_below(operands[0]->dtype)) {
    const auto add = [&](int which, bool result_too, const char* what) {
      const auto fits = [=](const Observation& x) {
        Prediction narrowed{x.c};
        edit_operands(narrowed.c, which, [&](Wide y, DType) { return format.round(y); });
        if (!result_too) return predicts(narrowed, x);
        return predicts(narrowed, x, [&](const PredictedElement& y) {
          if (!std::isfinite(y.bound.truth) || y.dtype == DType::Bool) return y.is_inside();
          const auto stored = [&](Wide end) {
            return is_integral(y.dtype) ? format.round(end) : round_to(format.round(end), y.dtype);
          };
          return stored(y.got) == y.got && stored(y.bound.lo) <= y.got &&
                 y.got <= stored(y.bound.hi);
        });
      };
      into.push_back({{"narrowed: " + format.name, "values pass through " + format.name,
                       what_gives(fmt::format("casting {} to {}", what, format.name))},
                      fits,
                      nullptr,
                      {smaller},
                      true});
    };
    add(kAllOperands, false, "the operands");
    for (int i = 0; operands.size() > 1 && i < std::min<int>(std::ssize(operands), 3); ++i)
      add(i, false, std::array{"the first operand", "the second operand", "the third operand"}[i]);
    add(kNoOperand, true, "the true value");
    add(kAllOperands, true, "the operands and the result");
  }
}

}  // namespace opsieve
