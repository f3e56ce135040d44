// mm, bmm, addmm and baddbmm.
#include "numerics/sum.h"
#include "ops/contraction/checksums.h"
#include "ops/contraction/factors.h"
#include "ops/contraction/integer_product.h"
#include "ops/declarations.h"
#include "ops/planning.h"

namespace opsieve {
namespace {

Plan plan_product(const Case& c) {
  const size_t first = c.inputs.size() - 2;
  const Tensor& a = *c.tensor(first);
  const Tensor& b = *c.tensor(first + 1);
  const Shape shape = LoopNest(c).shape_of(find_operator(c.op).geometry.result_axes);
  if (!conforms(c)) return kBadShapes;
  if (a.dtype != b.dtype && a.numel() > 0 && b.numel() > 0) return {.invalid = "the dtypes differ"};
  Plan plan;
  for (const auto& [name, value] : c.args)
    plan.may_raise |= !converts(std::get<Number>(value), a.dtype);
  return returning(c, a.dtype, shape, plan);
}

// Calls `visit` with the index of each element of the product of the last two inputs, and its sum.
// `product_in` takes the index and value of an element of the result, and gives that product back.
template <typename ProductIn, typename Visit>
void each_product(const Context& context, Answers& answers, ProductIn product_in, Visit visit) {
  const LoopNest loops(context.c);
  const auto [m, k, n] = std::array{loops.length('m'), loops.length('k'), loops.length('n')};
  const InputView a = context.input(context.c.inputs.size() - 2);
  const InputView b = context.input(context.c.inputs.size() - 1);
  const auto [a_step, b_step] = std::pair(a.strides.back(), b.strides.end()[-2]);
  const auto suspect = [&](const Result& got) {
    return least_accurate_element(
        a, b, [&](int64_t i) { return product_in(i, load_float(got.dtype, got.address(i))); });
  };
  for (const int64_t index : answers.elements(k, suspect)) {
    const int64_t batch = index / n / m;
    const int64_t row = batch * a.strides[0] + index / n % m * a.strides.end()[-2];
    const int64_t column = batch * b.strides[0] + index % n * b.strides.back();
    Sum sum(context.math, k);
    for (int64_t i = 0; i < k; ++i) {
      // In a large matrix each step down a column misses the cache.
      __builtin_prefetch(b.address(column + std::min(i + 8, k - 1) * b_step));
      sum.add_product(a.float_at(row + i * a_step), b.float_at(column + i * b_step));
      if (context.accuracy.stored_totals > 0) sum.note_running_total();
    }
    visit(index, sum);
  }
}

void matrix_product(const Context& context, Answers& answers) {
  if (is_integral(context.plan.common)) return integer_product(context, answers);
  each_product(
      context, answers, [](int64_t, double got) { return got; },
      [&](int64_t index, const Sum& sum) { answers.real(index, sum.total()); });
}

// A factor of 0 drops its term, NaN and all, and so may one that rounds to 0.
Enclosure dropped_by_zero(const Enclosure& factor, const Enclosure& term, bool may_keep_nan) {
  if (factor.truth == 0) return {.or_nan = may_keep_nan && !std::isfinite(term.truth)};
  return factor.contains_zero() ? hull(term, {}) : term;
}

// The input may be the first term of the sum, or be added to its stored result.
void addmm(const Context& context, Answers& answers) {
  const Arithmetic& math = context.math;
  const Enclosure alpha = math.scalar(number_of(context.c, "alpha").wide());
  const Enclosure beta = math.scalar(number_of(context.c, "beta").wide());
  const int64_t k = LoopNest(context.c).length('k');
  const InputView input = context.input(0).broadcast_to(context.shape());
  const auto product_in = [&](int64_t index, double got) {
    const Wide start = beta.truth == 0 ? 0 : beta.truth * input.at(index).value.re;
    return static_cast<double>((got - start) / alpha.truth);
  };
  each_product(context, answers, product_in, [&](int64_t index, const Sum& sum) {
    const Enclosure start =
        dropped_by_zero(beta, math.mul(beta, math.read(input.at(index))), false);
    const Enclosure product =
        hull(sum.scaled_total(alpha), math.mul(alpha, math.stored(sum.inexact_total())));
    answers.real(index, math.add_bias(dropped_by_zero(k == 0 ? Enclosure{} : alpha, product, true),
                                      start, sum.additions()));
  });
}

void differentiate_product(Backward& call) {
  const auto factor = [&](const char* name) {
    return call.math.scalar(number_of(call.c, name).wide());
  };
  if (call.c.inputs.size() == 2) return Factors(call.c, 0).differentiate(call);
  differentiate_addend(call, 0, factor("beta"));
  Factors(call.c, 1).differentiate(call, factor("alpha"));
}

Operator contraction(Operator op) {
  op.family = Family::Contraction;
  if (op.dtypes.empty()) op.dtypes = float_dtypes();
  op.has_method = op.has_out = true;
  op.plan = plan_product;
  op.gradient = differentiate_product;
  return op;
}

}  // namespace

Operators product_operators() {
  return {
      contraction({.name = "mm",
                   .summary = "a matrix product",
                   .slots = {{"input", "mk"}, {"mat2", "kn"}},
                   .geometry = {.result_axes = "mn"},
                   .dtypes = dtypes_of(Category::Integer, Category::Float),
                   .reference = by_formula(matrix_product)}),
      contraction({.name = "bmm",
                   .summary = "a batch of matrix products",
                   .slots = {{"input", "bmk"}, {"mat2", "bkn"}},
                   .geometry = {.result_axes = "bmn"},
                   .reference = by_formula(matrix_product)}),
      contraction(
          {.name = "addmm",
           .summary = "beta * a + alpha * (b @ c)",
           .slots = {{.axes = "mn", .broadcasts = true}, {"mat1", "mk"}, {"mat2", "kn"}},
           .geometry = {.result_axes = "mn"},
           .params = {keyword_only(scalar_param("beta")), keyword_only(scalar_param("alpha"))},
           .has_in_place = true,
           .reference = by_formula(addmm)}),
      contraction(
          {.name = "baddbmm",
           .summary = "addmm for a batch",
           .slots = {{.axes = "bmn", .broadcasts = true}, {"batch1", "bmk"}, {"batch2", "bkn"}},
           .geometry = {.result_axes = "bmn"},
           .params = {keyword_only(scalar_param("beta")), keyword_only(scalar_param("alpha"))},
           .has_in_place = true,
           .reference = by_formula(addmm)}),
  };
}

}  // namespace opsieve
