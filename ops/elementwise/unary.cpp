#include "ops/elementwise/unary.h"

#include "ops/answers.h"
#include "ops/planning.h"

namespace opsieve {
namespace {

Plan plan_unary(const Case& c, const UnaryRule& rule) {
  const DType dtype = c.tensor(0)->dtype;
  const DType common = is_integral(dtype) && rule.integer == nullptr ? DType::Float32 : dtype;
  const DType result = rule.complex_gives_real ? real_dtype(common) : common;
  // PyTorch casts to a destination only for the functions that also promote integers.
  const auto differs = [&](const Tensor* written) { return written->dtype != result; };
  const bool casts = rule.integer == nullptr && !find_operator(c.op).source;
  const bool may_raise = !casts && std::ranges::any_of(c.destinations(), differs);
  for (const auto& [name, value] : c.args) {
    const auto* number = std::get_if<Number>(&value);
    if (number != nullptr && !(std::abs(number->real()) <= 1e4))
      return {.meaningless = name + " is out of range"};
  }
  return plan_elementwise(c, result, {.may_raise = may_raise, .common = common});
}

void accept_complex(const Number& x, const UnaryRule& rule, const Context& context,
                    Accepted& accepted) {
  const DType common = context.plan.common;
  const DType out = context.plan.results[0].dtype;
  const auto [truth, size] = rule.complex(wide(x));
  if (rule.complex_gives_real) {
    accepted.add_enclosure(context.math.widened({truth.real()}, size, 4), real_dtype(common), out);
  } else {
    accepted.add_complex({truth, 4 * context.math.working().unit * size}, common, out);
  }
  accepted.any |= !x.is_finite();
}

void accept_real(const Element& x, const UnaryRule& rule, const Context& context,
                 Accepted& accepted) {
  const auto add = [&](const Enclosure& operand) {
    accepted.add_enclosure(rule.real(operand, context), context.plan.common,
                           context.plan.results[0].dtype);
  };
  const Enclosure read = context.math.read_cast(x);
  add(x.range != nullptr ? read : Enclosure{x.value.re});
  if (x.range == nullptr && read.lo < read.hi) add({std::copysign(0.0, x.value.re)});  // flushed
  accepted.any |= context.accuracy.saturate && read.or_nan;
}

void answer_unary(const UnaryRule& rule, const Context& context, Answers& answers) {
  const DType common = context.plan.common;
  const DType out = context.plan.results[0].dtype;
  const bool tries_quick = answers.accepts_quickly();
  const bool tests_bias = rule.rounds_once && tries_quick && context.tests_bias();
  Context quick = context;
  quick.math = context.math.quick();
  BroadcastReader input(context, 0, context.shape());
  for (int64_t i = 0, count = numel(context.shape()); i < count; ++i) {
    Element x = input.next();
    x.value = cast(x.value, common);
    if (tests_bias && i < kMostForBias)
      answers.note_rounding(i, rule.real(x.enclosure(), context).truth);
    if (tries_quick) {
      const Enclosure read = context.math.read(x);
      if (!(read.lo < read.hi) && answers.accept_quickly(i, rule.real(x.enclosure(), quick)))
        continue;
    }
    Accepted& accepted = answers.begin();
    if (is_integral(common)) {
      accepted.add_cast(Number::of_int(wrap_to(rule.integer(x.value.integer), common)), out);
      accepted.any = x.range != nullptr;
    } else if (is_complex(common)) {
      accept_complex(x.value, rule, context, accepted);
    } else {
      accept_real(x, rule, context, accepted);
    }
    answers.end(i);
  }
}

}  // namespace

double exp_edges(int64_t k, const FloatLimits& f) {
  const std::array edges{f.max, f.min_normal, f.min_subnormal, f.unit, std::sqrt(f.unit), 1.0};
  return std::copysign(std::log(edges[std::abs(k) % edges.size()]), static_cast<double>(k));
}

Operator unary(Operator op, const UnaryRule& rule, Slope slope, std::optional<Domain> domain) {
  const bool functional = op.function.starts_with("torch.nn.");
  op.dtypes = functional || op.source
                  ? float_dtypes()
                  : dtypes_of(rule.integer != nullptr ? Category::Integer : Category::Bool,
                              rule.complex != nullptr ? Category::Complex : Category::Float);
  op.has_in_place = op.has_out = !functional;
  op.has_method = !functional && !op.source;
  op.slots[0].domain = domain;
  if (slope) op.gradient = pointwise(std::move(slope));
  op.plan = [=](const Case& c) { return plan_unary(c, rule); };
  op.reference = by_formula(
      [=](const Context& context, Answers& answers) { answer_unary(rule, context, answers); });
  return op;
}

}  // namespace opsieve
