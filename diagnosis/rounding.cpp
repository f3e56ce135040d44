// Mistakes in how single numbers are held: in too few bits, or without their special values.
#include <algorithm>

#include "diagnosis/explanations.h"
#include "diagnosis/variations.h"
#include "ops/answers.h"
#include "ops/signature.h"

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

Number number_like(const Number& x, Wide value) {
  const bool stays_integer = x.is_integral() && std::abs(value) < 0x1p63L;
  if (stays_integer) return {x.kind, static_cast<int64_t>(value)};
  return {std::max(x.kind, Category::Float), 0, static_cast<double>(value), x.im};
}

constexpr int kAllOperands = -1;
constexpr int kNoOperand = -2;

void edit_operands(Case& c, int which, const std::function<Wide(Wide, DType)>& edit) {
  for (int i = 0; Tensor * tensor : operands_of(c)) {
    if (which == i++ || which == kAllOperands)
      edit_values(*tensor, [&](auto& x, DType own) { return number_like(x, edit(x.wide(), own)); });
  }
}

// Calls `visit` with each Python number, and with the value of each 0-dim tensor beside a larger
// one.
void each_scalar(Case& c, const std::function<void(const std::string&, Number&)>& visit) {
  const bool has_larger = std::ranges::any_of(c.input_tensors(), &Tensor::rank);
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    if (auto* number = std::get_if<Number>(&c.inputs[i])) visit(input_name(i), *number);
    if (Tensor* t = c.tensor(i); t != nullptr && t->rank() == 0 && has_larger && is_data(c, i)) {
      edit_values(*t, [&](Number x, DType) {
        visit(input_name(i), x);
        return x;
      });
    }
  }
  for (auto& [arg, value] : c.args.items) {
    auto* number = std::get_if<Number>(&value);
    if (number != nullptr &&
        (!number->is_integral() || find_operator(c.op).param(arg)->kind->is_operand))
      visit(arg, *number);
  }
}

// How an operator goes on from a quotient.
using Finish = Wide (*)(Wide a, Wide b, Wide quotient, DType dtype);
constexpr std::array<Finish, 5> kFinishes{
    [](Wide, Wide, Wide q, DType) { return q; },
    [](Wide, Wide, Wide q, DType) { return std::floor(q); },
    [](Wide, Wide, Wide q, DType) { return std::trunc(q); },
    [](Wide a, Wide b, Wide q, DType in) { return a - round_to(b * std::floor(q), in); },
    [](Wide a, Wide b, Wide q, DType in) { return a - round_to(b * std::trunc(q), in); }};

bool fits_quotient(const Observation& seen, DType in, bool by_reciprocal, Finish finish) {
  const Staged staged = stage(seen.c);
  const Context context{seen.c, seen.plan, staged};
  BroadcastReader dividends(context, 0, context.shape());
  BroadcastReader divisors(context, 1, context.shape());
  std::vector<std::array<Wide, 2>> operands(numel(context.shape()));
  for (auto& pair : operands) pair = {dividends.next().value.wide(), divisors.next().value.wide()};
  return predicts({seen.c}, seen, [&](const PredictedElement& x) {
    const auto [a, b] = operands[x.index];
    const Wide quotient = round_to(by_reciprocal ? a * round_to(1 / b, in) : a / b, in);
    const Wide own = finish(a, b, quotient, in);
    const bool is_this_operator = !(std::abs(finish(a, b, a / b, DType::Float64) - x.bound.truth) >
                                    std::abs(x.bound.truth) / 64);
    return x.is_inside() ||
           (is_this_operator && x.got == (is_integral(x.dtype) ? own : round_to(own, x.dtype)));
  });
}

}  // namespace

void explain_by_scalars(const Observation& seen, Explanations& into) {
  Case c = seen.c;
  Names scalars;
  each_scalar(c, [&](const std::string& scalar, const Number&) { scalars.push_back(scalar); });
  if (scalars.size() > 1) scalars.emplace_back();  // all of them
  const auto add = [&](const Diagnosis& diagnosis, const std::function<Wide(Wide)>& round) {
    for (const std::string& chosen : scalars) {
      const std::string which = chosen.empty() ? "each scalar" : chosen;
      into.push_back(
          as_if({diagnosis.name, diagnosis.title, what_gives(which + " " + diagnosis.detail)},
                [=](Case& edited) {
                  each_scalar(edited, [&](const std::string& scalar, Number& x) {
                    if (chosen.empty() || scalar == chosen) x = number_like(x, round(x.wide()));
                  });
                }));
    }
  };
  if (scalars.empty() || data_tensors(c).empty()) return;
  const DType common = real_dtype(seen.plan.common);
  for (const DType own : std::set{common, data_tensors(c)[0]->dtype}) {
    if (category(own) != Category::Integer) continue;
    add({"scalar: wrapped", "a scalar is first cast to the tensor's integer dtype",
         "wrapped to " + name(own)},
        [=](Wide x) { return std::abs(x) < 0x1p63L ? wrap_to(static_cast<int64_t>(x), own) : x; });
  }
  for (const DType to : {DType::Float32, DType::Float16, DType::BFloat16}) {
    if (is_half(common) && to != common && to != DType::Float32) continue;
    const std::string format = is_half(to) ? "16 bits" : name(to);
    const std::string beside = is_half(to) && !is_half(common) ? " beside wider data" : "";
    add({"scalar: " + format + beside, "a scalar is rounded to " + format + beside,
         "rounded to " + name(to)},
        [=](Wide x) { return round_to(x, to); });
  }
  add({"scalar: truncated", "a scalar loses its fraction", "truncated to an integer"}, truncl);
}

void explain_by_special_values(const Observation& /*seen*/, Explanations& into) {
  const auto is_subnormal = [](Wide x, DType dtype) {
    return !is_integral(dtype) && std::abs(x) < float_limits(dtype).min_normal;
  };
  for (const int which : {kNoOperand, kAllOperands}) {
    const auto fits = [=](const Observation& seen) {
      Prediction flushed{seen.c};
      edit_operands(flushed.c, which,
                    [&](Wide x, DType own) { return is_subnormal(x, own) ? x * 0 : x; });
      // Where only the sign of a zero is wrong, any bound would seem to hold.
      if (seen.verdict.manner == "the wrong sign of zero" && flushed.c == seen.c) return false;
      return predicts(flushed, seen, [&](const PredictedElement& x) {
        return x.is_inside() || (x.got == 0 && is_subnormal(x.bound.truth, x.dtype));
      });
    };
    const char* const what = which == kNoOperand ? "results" : "operands and results";
    into.push_back({{"flush", "subnormals are flushed to zero",
                     what_gives(fmt::format("zeros in place of subnormal {}", what))},
                    fits});
  }
  into.push_back({{"saturation", "a result that overflows saturates",
                   "it is the greatest finite value where it should be infinite"},
                  [](const Observation& seen) {
                    return predicts({seen.c}, seen, [](const PredictedElement& x) {
                      return x.is_inside() || (!is_integral(x.dtype) && x.bound.truth / x.got > 1 &&
                                               std::abs(x.got) == float_limits(x.dtype).max);
                    });
                  }});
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

void explain_by_narrower_formats(const Observation& seen, Explanations& into) {
  Case c = seen.c;
  const std::vector<Tensor*> operands = operands_of(c);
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
  if (operands.empty() || is_complex(operands[0]->dtype)) return;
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
                      fits});
    };
    add(kAllOperands, false, "the operands");
    for (int i = 0; operands.size() > 1 && i < std::min<int>(std::ssize(operands), 3); ++i)
      add(i, false, std::array{"the first operand", "the second operand", "the third operand"}[i]);
    add(kNoOperand, true, "the true value");
    add(kAllOperands, true, "the operands and the result");
  }
}

void explain_by_quotients(const Observation& seen, Explanations& into) {
  const Operator& op = find_operator(seen.c.op);
  const DType common = seen.plan.common;
  if (!op.hints.quotients || op.family != Family::Elementwise || op.slots.size() != 2 ||
      seen.c.is_gradient() || is_complex(common))
    return;
  const DTypes formats = is_integral(common)
                             ? DTypes{DType::Float64, DType::Float32}
                             : DTypes{working_dtype(common), common, DType::Float64};
  for (const bool by_reciprocal : {false, true}) {
    for (const DType in : formats) {
      const Diagnosis diagnosis =
          by_reciprocal
              ? Diagnosis{"reciprocal", "it multiplies by a rounded reciprocal",
                          what_gives(fmt::format("a * (1 / b) in {}", name(in)))}
              : Diagnosis{"quotient", "the quotient is rounded before its whole part is taken",
                          what_gives(fmt::format("starting from a / b in {}", name(in)))};
      for (const Finish finish : kFinishes) {
        into.push_back({diagnosis, [=](const Observation& x) {
                          return fits_quotient(x, in, by_reciprocal, finish);
                        }});
      }
    }
  }
}

}  // namespace opsieve
