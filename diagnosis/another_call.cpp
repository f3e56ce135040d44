// The device gives the right answer to another question.
#include <algorithm>

#include "diagnosis/explanations.h"
#include "diagnosis/variations.h"
#include "ops/signature.h"

namespace opsieve {

namespace {

std::vector<Arg> values_to_try(const Param& param) {
  std::vector<Arg> values = param.choices;
  for (const int64_t plain : param.kind->exhaustive ? Shape{} : Shape{0, 1, -1})
    values.emplace_back(Number::of_int(plain));
  std::erase_if(values, [&](const Arg& value) { return type_error(param, value) != nullptr; });
  return values;
}

Case with_arg(Case c, const std::string& name, const Arg& value) {
  c.args.set(name, value);
  order_args(c);
  return c;
}

// In the least case many calls give the same, and what a kernel computes does not go by size.
void probe_a_longer_case(const Case& c, Explanations& all) {
  const std::vector<Case> longer = with_other_lengths(c);
  for (Explanation& each : all) {
    if (!longer.empty()) each.probes.push_back(longer[0]);
  }
}

}  // namespace

void explain_by_arguments(const Observation& seen, Explanations& into) {
  const Operator& op = find_operator(seen.c.op);
  const auto ignored = [](const std::string& what) {
    return Diagnosis{"argument: " + what, fmt::format("`{}` is ignored", what),
                     what_gives("leaving it out")};
  };
  for (size_t i = 0; i < seen.c.inputs.size(); ++i) {
    if (seen.c.has(i) && slot_of(seen.c, i).optional)
      into.push_back(
          as_if(ignored(slot_of(seen.c, i).name), [=](Case& c) { c.inputs[i] = None{}; }));
  }
  for (const Param& param : op.params) {
    const std::string& arg = param.name;
    const std::vector<Arg> values = values_to_try(param);
    if (seen.c.args.find(arg) != nullptr && !param.required) {
      into.push_back(as_if(ignored(arg), [=](Case& c) { c.args.erase(arg); }));
      for (const Arg& value : std::span(values).last(std::min<size_t>(values.size(), 3)))
        into.back().probes.push_back(with_arg(seen.c, arg, value));
    }
    for (const Arg& value : values) {
      if (value == arg_of(seen.c, arg)) continue;
      const std::string text = printable(to_text(value));
      into.push_back(as_if({fmt::format("argument: {}={}", arg, text),
                            fmt::format("`{}` is taken to be {}", arg, text),
                            what_gives(fmt::format("{}={}", arg, text))},
                           [=](Case& c) { c = with_arg(c, arg, value); }));
    }
  }
  probe_a_longer_case(seen.c, into);
}

void explain_by_another_operator(const Observation& seen, Explanations& into) {
  if (seen.c.inputs.size() == 2 && !seen.c.is_gradient() && seen.c.form != Form::InPlace) {
    into.push_back(as_if({"operator: swapped", "the operands are swapped", what_gives("b, a")},
                         [](Case& c) { std::ranges::reverse(c.inputs); }));
  }
  for (const Case& other : with_other_operators(seen.c)) {
    into.push_back(as_if({"operator: " + other.op, fmt::format("it computes `{}`", other.op),
                          what_gives(call_text(other))},
                         [op = other.op, args = other.args](Case& c) {
                           c.op = op;
                           c.args = args;
                           c.spelling = Spelling::Function;
                         }));
  }
  for (Explanation& each : into) each.may_fit_by_chance = true;
  probe_a_longer_case(seen.c, into);
}

void explain_by_a_factor(const Observation& seen, Explanations& into) {
  constexpr int kUlps = 2;
  const WrongElement& wrong = *seen.verdict.tally.first;
  const DType dtype = seen.outputs[wrong.output].dtype;
  if (category(dtype) != Category::Float) return;
  const Wide factor = wrong.got.re / wrong.accepted.exact;
  const Wide slack = 2 * kUlps * float_limits(dtype).unit;
  if (!std::isnormal(factor) || std::abs(factor - 1) < 4 * slack) return;
  const auto fits = [=](const Observation& x) {
    return predicts({x.c}, x, [&](const PredictedElement& y) {
      if (!std::isfinite(y.bound.truth)) return y.is_inside();
      const Wide reach = slack * y.bound.magnitude() + float_limits(dtype).min_subnormal;
      return y.bound.lo - reach <= y.got / factor && y.got / factor <= y.bound.hi + reach;
    });
  };
  // Enough digits to show two of the difference from 1.
  const int digits = std::clamp(2 - static_cast<int>(std::log10(std::abs(factor - 1))), 2, 16);
  const std::string text = fmt::format("{:.{}g}", static_cast<double>(factor), digits + 1);
  into.push_back({{"factor: " + text, fmt::format("the result is {} times the true value", text),
                   "the factor is the same for other values and sizes"},
                  fits});
  into.back().may_fit_by_chance = true;
}

}  // namespace opsieve
