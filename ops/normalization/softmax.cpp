// softmax, log_softmax and logsumexp.
#include "ops/normalization/softmax.h"

#include "numerics/exponentials.h"
#include "numerics/sum.h"
#include "ops/declarations.h"
#include "ops/gradient/backward.h"
#include "ops/planning.h"
#include "ops/source.h"

namespace opsieve {
namespace {

Plan plan_softmax(const Case& c) {
  const Tensor& input = *c.tensor(0);
  const DType dtype = dtype_arg(c).value_or(input.dtype);
  if (!dims_of(c)) return input.numel() > 0 ? kBadDim : Plan{.meaningless = kBadDim.invalid};
  if (category(dtype) != Category::Float) return {.meaningless = "softmax is of a float dtype"};
  return returning(c, dtype, input.shape);
}

bool half_to_float_as_dtype(Case& c) {
  if (c.args.flag("half_to_float", false)) c.args.set("dtype", "float32");
  c.args.erase("half_to_float");
  return true;
}

// y·(g - Σ g·y). CUDA's kernel stores g·y first.
std::vector<Enclosure> softmax_gradient(const Arithmetic& math, std::span<const Enclosure> y,
                                        std::span<const Enclosure> grad) {
  std::vector<Enclosure> gradient;
  Sum sum(math);
  for (size_t i = 0; i < y.size(); ++i)
    sum.add(gradient.emplace_back(math.stored(math.mul(grad[i], y[i]))));
  const Enclosure total = sum.total();
  for (size_t i = 0; i < y.size(); ++i)
    gradient[i] = math.widened(math.sub(gradient[i], math.mul(y[i], total)), 1);
  return gradient;
}

using Probability = Enclosure (Exponentials::*)(size_t) const;

void differentiate_probabilities(Probability result, Backward& call) {
  const Rows rows(call.forward);
  const int64_t terms = call.unless_searching(kTermsOfAFormula * rows.length());
  for (const int64_t row : call.answers.rows(rows.shape(), terms)) {
    const std::vector<int64_t> places = rows.places(row);
    std::vector<Enclosure> y = logits_of(call.forward, rows, row);
    if (call.saved("result") == nullptr) {
      const Exponentials exponentials(call.math, y);
      for (size_t i = 0; i < y.size(); ++i) y[i] = call.math.stored((exponentials.*result)(i));
    }
    std::vector<Enclosure> grad;
    grad.reserve(places.size());
    for (const int64_t place : places) grad.push_back(call.grad(place));
    grad = (result == &Exponentials::probability ? softmax_gradient : log_softmax_gradient)(
        call.math, y, grad);
    for (size_t i = 0; i < y.size(); ++i) call.set(0, places[i], grad[i]);
  }
}

Operator over_exponentials(const char* name, const char* summary, const char* aten,
                           Probability result, bool zeroes_masked_rows = false) {
  const auto formula = [=](const Context& context, Answers& answers) {
    const Rows rows(context);
    const Arithmetic quick_math = context.math.quick();
    for (const int64_t row : answers.rows(rows.shape(), kTermsOfAFormula * rows.length())) {
      const std::vector<Enclosure> logits = logits_of(context, rows, row);
      if (zeroes_masked_rows &&
          std::ranges::all_of(logits, [](const Enclosure& x) { return x.hi == -INFINITY; })) {
        for (const int64_t index : rows.places(row))
          answers.real(index, {.or_nan = rows.dtype() != context.plan.common});
        continue;
      }
      std::optional<Exponentials> quick;
      std::optional<Exponentials> precise;
      if (answers.accepts_quickly() && quick_math.is_quick()) quick.emplace(quick_math, logits);
      size_t next = 0;
      rows.each_with_index(row, [&](const Element&, int64_t index) {
        const size_t i = next++;
        if (quick && answers.accept_quickly(index, (*quick.*result)(i))) return;
        if (!precise) precise.emplace(context.math, logits);
        answers.real(index, (*precise.*result)(i));
      });
    }
  };
  return {.name = name,
          .summary = summary,
          .family = Family::Normalization,
          .slots = {{.domain = kModestLogits}},
          .geometry = along_dim(),
          .params = {required(dim_param()), keyword_only(dtype_param())},
          .dtypes = float_dtypes(),
          .aten = {{aten, half_to_float_as_dtype}},
          .has_method = true,
          .plan = plan_softmax,
          .reference = by_formula(formula),
          .gradient = [=](Backward& call) { differentiate_probabilities(result, call); }};
}

Plan plan_logsumexp(const Case& c) {
  const DType dtype = c.tensor(0)->dtype;
  const Arg& dim = arg_of(c, "dim");
  const auto dims = dims_of(c);
  if (!dims) return kBadDim;
  if (dim == Arg(None{}) || dim == Arg(Shape{})) return {.meaningless = "logsumexp needs a dim"};
  return returning(c, is_integral(dtype) ? DType::Float32 : dtype, reduced_shape(c, *dims));
}

// What the plain form of attention calls.
Operator safe_softmax() {
  Operator op = over_exponentials("_safe_softmax", "softmax, with zeros for a row that is all -inf",
                                  "_safe_softmax", &Exponentials::probability, true);
  op.source = spelled("torch.ops.aten._safe_softmax({input}, {dim}, {dtype})");
  op.has_method = op.has_out = false;
  op.gradient = nullptr;
  return op;
}

void logsumexp(const Context& context, Answers& answers) {
  const Rows rows(context);
  for (const int64_t row : answers.rows(rows.shape(), kTermsOfAFormula * rows.length()))
    answers.real(row, Exponentials(context.math, logits_of(context, rows, row)).log_sum());
}

// g·exp(x - y), from the stored result y.
void differentiate_logsumexp(Backward& call) {
  const Rows rows(call.forward);
  for (int64_t row = 0; row < rows.count(); ++row) {
    const std::vector<int64_t> places = rows.places(row);
    const std::vector<Enclosure> x = logits_of(call.forward, rows, row);
    const Enclosure y = call.math.stored(Exponentials(call.math, x).log_sum());
    for (size_t i = 0; i < x.size(); ++i)
      call.set(0, places[i], call.chain(call.grad(row), call.steps.exp(call.steps.sub(x[i], y))));
  }
}

}  // namespace

// The cast that `dtype=` asks for is part of the call, so it is not a rounding error. It may round
// to working precision first.
std::vector<Enclosure> logits_of(const Context& context, const Rows& rows, int64_t row) {
  const Arithmetic& math = context.math;
  const DType dtype = context.plan.common;
  std::vector<Enclosure> logits;
  logits.reserve(rows.length());
  rows.each(row, [&](const Element& x) {
    const Number once = cast(x.value, dtype);
    logits.push_back(math.read_cast(x.range != nullptr ? x : Element{once}));
    const Number twice = once == x.value ? once : cast(cast(x.value, working_dtype(dtype)), dtype);
    if (twice.re != once.re) logits.back() = hull(logits.back(), math.read(Element{twice}));
  });
  return logits;
}

std::vector<Enclosure> log_softmax_gradient(const Arithmetic& math, std::span<const Enclosure> y,
                                            std::span<const Enclosure> grad) {
  Sum sum(math);
  for (const Enclosure& g : grad) sum.add(g);
  const Enclosure total = sum.total();
  std::vector<Enclosure> gradient;
  for (size_t i = 0; i < y.size(); ++i) {
    const Enclosure each = math.sub(grad[i], math.mul(math.exp(y[i]), total));
    // A saved result well above 0 is the logarithm of no probability, even a rounded one.
    gradient.push_back(y[i].hi > 1 ? unbounded(each.truth) : each);
  }
  return gradient;
}

Operators softmax_operators() {
  return {
      safe_softmax(),
      reduction({.name = "logsumexp",
                 .summary = "log(sum(exp(a))) over some dimensions",
                 .params = {required(dims_param()), keepdim_param()},
                 .dtypes = ordered_dtypes(),
                 .aten = {{"special_logsumexp"}},
                 .plan = plan_logsumexp,
                 .reference = by_formula(logsumexp),
                 .gradient = differentiate_logsumexp}),
      over_exponentials("softmax", "exp(a) divided by its sum along a dimension",
                        "_softmax special_softmax", &Exponentials::probability),
      over_exponentials("log_softmax", "the logarithm of softmax",
                        "_log_softmax special_log_softmax", &Exponentials::log_probability),
  };
}

}  // namespace opsieve
