// sum, mean and cumsum.
#include "ops/declarations.h"
#include "ops/gradient/backward.h"
#include "ops/planning.h"
#include "ops/tensor_rows.h"

namespace opsieve {
namespace {

// The input is cast first: to `dtype`, or else to that of the destination.
Plan plan_summing(const Case& c, bool keeps_shape, bool divides) {
  const DType own = c.tensor(0)->dtype;
  const SmallVector<const Tensor*> written = c.destinations();
  const DType usual = is_integral(own) && !divides ? DType::Int64 : own;
  const DType dtype = dtype_arg(c).value_or(written.empty() ? usual : written[0]->dtype);
  const auto dims = dims_of(c);
  if (!dims) return kBadDim;
  if (divides && is_integral(dtype))
    return {.invalid = "a mean is not of a float or complex dtype"};
  if (!can_cast(own, dtype) || dtype == DType::Bool || (c.form == Form::InPlace && dtype != own))
    return {.meaningless = "there is no oracle for a sum in this dtype"};
  const bool may_raise = lacks_dim(c) || (divides && is_integral(own) && !dtype_arg(c));
  return returning(c, dtype, keeps_shape ? c.tensor(0)->shape : reduced_shape(c, *dims),
                   {.may_raise = may_raise});
}

Formula summing(bool divides) {
  return [=](const Context& context, Answers& answers) {
    const Rows rows(context);
    const auto bound = [&](const Sum& sum) {
      return divides ? sum.mean(rows.length()) : sum.total();
    };
    for (int64_t row = 0; row < rows.count(); ++row) {
      Total total(context.math, context.plan.common, rows.length());
      rows.each(row, [&](const Element& x) { total.add(x); });
      answers.total(row, total, bound);
    }
  };
}

void cumsum(const Context& context, Answers& answers) {
  const DType dtype = context.plan.common;
  const bool narrow = context.accuracy.scan_in_dtype && is_half(dtype);
  const Arithmetic math = narrow ? context.math.in_dtype() : context.math;
  const Rows rows(context);
  for (int64_t row = 0; row < rows.count(); ++row) {
    Total total(math, dtype);
    rows.each_with_index(row, [&](const Element& x, int64_t index) {
      total.add(x);
      total.note_running_total();
      answers.total(index, total, narrow ? &Sum::narrow_running_total : &Sum::running_total);
    });
  }
}

GradientRule spreading(bool divides) {
  return [=](Backward& call) {
    const Rows rows(call.forward);
    const Enclosure part =
        divides ? call.steps.div({1}, call.steps.constant(rows.length())) : Enclosure{1};
    for (int64_t row = 0; row < rows.count(); ++row) {
      const Enclosure gradient = call.chain(call.grad(row), part);
      for (const int64_t index : rows.places(row)) call.set(0, index, gradient);
    }
  };
}

// The running sums of the incoming gradient, from the other end. With `dtype=`, that may be cast to
// the input's dtype before it is added up.
void differentiate_cumsum(Backward& call) {
  const DType own = call.c.tensor(0)->dtype;
  const bool casts = float_limits(own).unit > float_limits(call.math.dtype()).unit;
  const Arithmetic plain = casts ? Arithmetic(own, call.forward.accuracy) : call.math;
  const bool narrow = call.forward.accuracy.scan_in_dtype && is_half(plain.dtype());
  const Arithmetic math = narrow ? plain.in_dtype() : plain;
  const Rows rows(call.forward);
  for (int64_t row = 0; row < rows.count(); ++row) {
    const std::vector<int64_t> places = rows.places(row);
    Sum sum(math);
    for (auto index = places.rbegin(); index != places.rend(); ++index) {
      casts ? sum.add(plain.read_cast(call.incoming()[*index])) : sum.add(call.incoming()[*index]);
      sum.note_running_total();
      call.set(0, *index, narrow ? sum.narrow_running_total() : sum.running_total());
    }
  }
}

}  // namespace

Operators sum_operators() {
  return {
      reduction({.name = "sum",
                 .summary = "the sum over some dimensions",
                 .params = {dims_param(), keepdim_param(), keyword_only(dtype_param())},
                 .dtypes = arithmetic_dtypes(),
                 .plan = [](const Case& c) { return plan_summing(c, false, false); },
                 .reference = by_formula(summing(false)),
                 .gradient = spreading(false)}),
      reduction({.name = "mean",
                 .summary = "the mean over some dimensions",
                 .params = {dims_param(), keepdim_param(), keyword_only(dtype_param())},
                 .dtypes = arithmetic_dtypes(),
                 .plan = [](const Case& c) { return plan_summing(c, false, true); },
                 .reference = by_formula(summing(true)),
                 .gradient = spreading(true)}),
      reduction({.name = "cumsum",
                 .summary = "the running sums along a dimension",
                 .params = {required(dim_param()), keyword_only(dtype_param())},
                 .dtypes = arithmetic_dtypes(),
                 .has_in_place = true,
                 .plan = [](const Case& c) { return plan_summing(c, true, false); },
                 .reference = by_formula(cumsum),
                 .gradient = differentiate_cumsum}),
  };
}

}  // namespace opsieve
