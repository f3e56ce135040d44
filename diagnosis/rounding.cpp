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
  for (const Param& param : find_operator(c.op).params) {
    const auto* given = std::get_if<Number>(&arg_of(c, param.name));
    if (given == nullptr || (given->is_integral() && !param.kind->is_operand)) continue;
    Number number = *given;
    visit(param.name, number);
    if (number != *given) c.args.set(param.name, number);
  }
  order_args(c);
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
    if (!std::isfinite(a + b) || b == 0) return x.is_inside();
    const Wide stored = is_integral(x.dtype) ? own : round_to(own, x.dtype);
    return is_this_operator && (x.got == stored || (std::isnan(x.got) && std::isnan(stored)));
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
  // Any format that is too narrow makes 0 of a tiny scalar. The bound allows 16-bit data a rounded
  // one.
  Case ordinary = c;
  each_scalar(ordinary, [](const std::string&, Number& x) {
    x = number_like(x, x.is_integral() ? x.wide() : 0.3);
  });
  const size_t first_rounding = into.size();
  for (const DType to : {DType::Float32, DType::Float16, DType::BFloat16}) {
    if (is_half(common) && to != common && to != DType::Float32) continue;
    const std::string format = is_half(to) ? "16 bits" : name(to);
    const std::string beside = is_half(to) && !is_half(common) ? " beside wider data" : "";
    add({"scalar: " + format + beside, "a scalar is rounded to " + format + beside,
         "rounded to " + name(to)},
        [=](Wide x) { return round_to(x, to); });
  }
  for (Explanation& each : std::span(into).subspan(is_half(common) ? into.size() : first_rounding))
    each.probes = {ordinary};
  add({"scalar: truncated", "a scalar loses its fraction", "truncated to an integer"}, truncl);
}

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

void explain_by_quotients(const Observation& seen, Explanations& into) {
  const Operator& op = find_operator(seen.c.op);
  const DType common = seen.plan.common;
  if (!op.hints.quotients || op.family != Family::Elementwise || op.slots.size() != 2 ||
      seen.c.is_gradient() || is_complex(common))
    return;
  const DTypes formats = is_integral(common)
                             ? DTypes{DType::Float64, DType::Float32}
                             : DTypes{working_dtype(common), common, DType::Float64};
  // Most single quotients come out the same either way.
  std::vector<Case> longer = with_other_lengths(seen.c);
  longer.resize(std::min<size_t>(longer.size(), 2));
  for (const bool by_reciprocal : {false, true}) {
    for (const DType in : formats) {
      const Diagnosis diagnosis =
          by_reciprocal
              ? Diagnosis{"reciprocal", "it multiplies by a rounded reciprocal",
                          what_gives(fmt::format("a * (1 / b) in {}", name(in)))}
              : Diagnosis{"quotient", "the quotient is rounded before its whole part is taken",
                          what_gives(fmt::format("starting from a / b in {}", name(in)))};
      for (const Finish finish : kFinishes) {
        const auto fits = [=](const Observation& x) {
          return fits_quotient(x, in, by_reciprocal, finish);
        };
        into.push_back({diagnosis, fits, nullptr, longer});
      }
    }
  }
}

}  // namespace opsieve
