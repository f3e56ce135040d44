// prod, cumprod, cummax and cummin.
#include "numerics/product.h"
#include "ops/declarations.h"
#include "ops/gradient/backward.h"
#include "ops/hard_values.h"
#include "ops/planning.h"
#include "ops/tensor_rows.h"

namespace opsieve {
namespace {

Plan plan_multiplying(const Case& c, bool running) {
  const Tensor& input = *c.tensor(0);
  const auto dims = dims_of(c);
  if (!dims) return kBadDim;
  const DType dtype = is_integral(input.dtype) ? DType::Int64 : input.dtype;
  if (c.form == Form::InPlace && dtype != input.dtype)
    return {.meaningless = "there is no oracle for a product in this dtype"};
  return returning(c, dtype, running ? input.shape : reduced_shape(c, *dims),
                   {.may_raise = lacks_dim(c)});
}

void multiply_rows(bool running, const Context& context, Answers& answers) {
  const Rows rows(context);
  for (int64_t row = 0; row < rows.count(); ++row) {
    Product product;
    int64_t integer = 1;
    const auto answer = [&](int64_t index) {
      is_integral(rows.dtype()) ? answers.integer(index, integer)
                                : answers.real(index, product.total(context.math));
    };
    rows.each_with_index(row, [&](const Element& x, int64_t index) {
      integer = wrapping_product(integer, x.value.integer);
      product.multiply(context.math.read(x));
      if (running) answer(index);
    });
    if (!running) answer(row);
  }
}

void differentiate_prod(Backward& call) {
  const Rows rows(call.forward);
  for (int64_t row = 0; row < rows.count(); ++row) {
    const std::vector<int64_t> places = rows.places(row);
    const std::vector<Enclosure> slopes = products_of_others(call.math, rows.read(call.math, row));
    for (size_t i = 0; i < places.size(); ++i)
      call.set(0, places[i], call.chain(call.grad(row), slopes[i]));
  }
}

// Element i gets (x0·…·x(i-1))·S(i), where S(i) = g(i) + x(i+1)·S(i+1). A kernel takes each term
// from a stored running product, which it may divide by x(i), and adds them in any order.
void differentiate_cumprod(Backward& call) {
  const Rows rows(call.forward);
  const Wide roundings =
      3 * rows.length() + 6 * call.steps.working().unit / call.math.working().unit;
  for (int64_t row = 0; row < rows.count(); ++row) {
    const std::vector<int64_t> places = rows.places(row);
    const std::vector<Enclosure> x = rows.read(call.math, row);
    std::vector<Enclosure> before{{1}};
    Product all;
    for (const Enclosure& factor : x) {
      before.push_back(exact_product(before.back(), factor));
      all.multiply(factor);
    }
    Enclosure sum;
    Wide size = 0;   // of its terms
    Wide grads = 0;  // Σ|g|
    for (size_t i = x.size(); i-- > 0;) {
      const Enclosure grad = call.grad(places[i]);
      const Enclosure later = i + 1 < x.size() ? exact_product(x[i + 1], sum) : Enclosure{};
      sum = {grad.truth + later.truth, grad.lo + later.lo, grad.hi + later.hi,
             grad.or_nan || later.or_nan};
      size = grad.magnitude() + (i + 1 < x.size() ? x[i + 1].magnitude() * size : 0);
      grads += grad.magnitude() + 1;
      const Wide magnified = grads * all.greatest() /
                             (x[i].contains_zero() ? 1 : std::min<Wide>(absolute(x[i]).lo, 1));
      const Enclosure y = call.steps.widened(
          call.math.widened(exact_product(before[i], sum), before[i].magnitude() * size, roundings),
          0, magnified);
      const bool may_overflow = !(all.greatest() < call.steps.working().max &&
                                  before[i + 1].magnitude() * size < call.steps.working().max);
      call.set(0, places[i], may_overflow ? unbounded(y.truth) : y);
    }
  }
}

Operator multiplying(const char* name, const char* summary, bool running) {
  return reduction({.name = name,
                    .summary = summary,
                    .slots = {{.draw_hard = draw_factors}},
                    .params = running ? std::vector{required(dim_param())}
                                      : std::vector{dim_param(), keepdim_param()},
                    .dtypes = ordered_dtypes(),
                    .has_in_place = running,
                    .hints = {.moderate = true, .exact_inputs = true},
                    .plan = [=](const Case& c) { return plan_multiplying(c, running); },
                    .reference = by_formula([=](const Context& context, Answers& answers) {
                      multiply_rows(running, context, answers);
                    }),
                    .gradient = running ? differentiate_cumprod : differentiate_prod,
                    .largest = kLargestEnclosed});
}

// Calls `visit` with each row-major index, and with the extreme so far: its element, its place
// along the row and its own index. NaN beats any number, and the last of equal values wins, as
// PyTorch's own tests ask of every device. The place is -1 where the device may read other values.
void each_running_extreme(int sign, const Context& context, auto visit) {
  const Rows rows(context);
  for (int64_t row = 0; row < rows.count(); ++row) {
    Element best;
    int64_t column = 0;
    int64_t best_column = 0;
    int64_t best_index = 0;
    bool altered = false;
    rows.each_with_index(row, [&](const Element& x, int64_t index) {
      altered |= !context.math.read(x).is_point();
      if (column == 0 || std::isnan(x.value.re) ||
          sign * x.value.wide() >= sign * best.value.wide())
        std::tie(best, best_column, best_index) = std::tuple(x, column, index);
      visit(index, best, altered ? -1 : best_column, best_index);
      ++column;
    });
  }
}

Operator running_extreme(const char* name, const char* summary, int sign) {
  const auto formula = [=](const Context& context, Answers& answers) {
    each_running_extreme(sign, context,
                         [&](int64_t index, const Element& best, int64_t column, int64_t) {
                           column < 0 ? answers.any(index) : answers.copy(index, best);
                           column < 0 ? answers.any(index, 1) : answers.integer(index, column, 1);
                         });
  };
  const auto gradient = [=](Backward& call) {
    call.accumulate(0, Adding::InDtype);
    each_running_extreme(sign, call.forward,
                         [&](int64_t index, const Element&, int64_t column, int64_t best) {
                           call.add(0, best, column < 0 ? unbounded(NAN) : call.grad(index));
                           if (column < 0) call.add(0, index, unbounded(NAN));
                         });
  };
  const auto plan = [](const Case& c) {
    const Tensor& input = *c.tensor(0);
    if (!dims_of(c)) return input.numel() > 0 ? kBadDim : Plan{.meaningless = kBadDim.invalid};
    return complete(c, {.common = input.dtype,
                        .results = {{input.dtype, input.shape}, {DType::Int64, input.shape}}});
  };
  return reduction({.name = name,
                    .summary = summary,
                    .params = {required(dim_param())},
                    .dtypes = ordered_dtypes(),
                    .results = {"values", "indices"},
                    .hints = {.exact_inputs = true},
                    .plan = plan,
                    .reference = by_formula(formula),
                    .gradient = gradient});
}

}  // namespace

Operators running_product_operators() {
  return {
      multiplying("prod", "the product over a dimension", false),
      multiplying("cumprod", "the running products along a dimension", true),
      running_extreme("cummax", "the greatest value so far along a dimension, and its index", 1),
      running_extreme("cummin", "the least value so far along a dimension, and its index", -1),
  };
}

}  // namespace opsieve
