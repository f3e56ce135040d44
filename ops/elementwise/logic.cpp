// The logical and bitwise operators, isnan and isinf.
#include <functional>

#include "ops/declarations.h"
#include "ops/elementwise/binary.h"
#include "ops/planning.h"

namespace opsieve {
namespace {

template <typename Combine>
constexpr BinaryRule kBitwise{
    .integer = [](int64_t a, int64_t b,
                  const Precision&) { return std::optional<int64_t>(Combine{}(a, b)); },
    .amend =
        [](const Case& c, Plan& plan) {
          if (!is_integral(plan.common)) plan.meaningless = "it takes integers and booleans";
          if (!c.out.empty() && category(c.out[0].dtype) > Category::Integer) plan.may_raise = true;
        },
};

Operator bitwise(const char* name, const std::string& symbol, const BinaryRule& rule) {
  Operator op = binary({.name = name, .summary = "a " + symbol + " b"}, rule, Scalars::Second);
  op.dtypes = dtypes_of(Category::Bool, Category::Integer);
  return op;
}

// Nothing about the operands of such a function is rounded, but they may be promoted or flushed.
using Exact = std::function<int64_t(const Number& a, const Number& b, DType common)>;

void answer_exactly(const Exact& function, const Context& context, Answers& answers) {
  const DType common = context.plan.common;
  const auto flushed = [&](Number x) {
    const bool flushes = context.accuracy.flush_subnormals && !is_integral(common);
    for (double* part : {&x.re, &x.im})
      *part = flushes && std::abs(*part) < float_limits(DType::Float16).min_normal ? 0 : *part;
    return x;
  };
  BroadcastReader first(context, 0, context.shape());
  BroadcastReader last(context, context.c.inputs.size() - 1, context.shape());
  for (int64_t i = 0, count = numel(context.shape()); i < count; ++i) {
    const Element a = first.next();
    const Element b = last.next();
    Accepted& accepted = answers.begin();
    for (const Number& x : {a.value, cast(a.value, common), flushed(a.value)}) {
      for (const Number& y : {b.value, cast(b.value, common), flushed(b.value)})
        accepted.add_cast(Number::of_int(function(x, y, common)), context.plan.results[0].dtype);
    }
    accepted.any = a.range != nullptr || b.range != nullptr ||
                   (context.accuracy.saturate && !(a.value.is_finite() && b.value.is_finite()));
    answers.end(i);
  }
}

Operator exactly(Operator op, const Exact& function, bool gives_bool = true) {
  if (op.dtypes.empty()) op.dtypes = arithmetic_dtypes();
  op.has_method = true;
  op.plan = [=](const Case& c) {
    const std::optional<DType> common = result_type(c);
    if (!conforms(c)) return kBadShapes;
    if (!common) return Plan{.meaningless = "a 16-bit tensor with a complex scalar"};
    const bool casts = !gives_bool && !c.out.empty() && c.out[0].dtype != *common;
    return plan_elementwise(c, gives_bool ? DType::Bool : *common,
                            {.may_raise = casts, .common = *common});
  };
  op.reference = by_formula([=](const Context& context, Answers& answers) {
    answer_exactly(function, context, answers);
  });
  return op;
}

bool is_true(const Number& x) { return cast(x, DType::Bool).integer != 0; }

template <typename Combine>
Operator logical(const char* name, const char* summary) {
  return exactly(
      {.name = name,
       .summary = summary,
       .slots = {{.broadcasts = true}, {.name = "other", .broadcasts = true}},
       .promotes = true,
       .has_in_place = true,
       .has_out = true},
      [](const Number& a, const Number& b, DType) { return Combine{}(is_true(a), is_true(b)); });
}

}  // namespace

Operators logic_operators() {
  return {
      logical<std::logical_and<>>("logical_and", "whether neither a nor b is zero"),
      logical<std::logical_or<>>("logical_or", "whether a or b is not zero"),
      logical<std::not_equal_to<>>("logical_xor", "whether just one of a and b is zero"),
      exactly({.name = "logical_not",
               .summary = "whether a is zero",
               .has_in_place = true,
               .has_out = true},
              [](const Number& a, const Number&, DType) { return !is_true(a); }),
      bitwise("bitwise_and", "&", kBitwise<std::bit_and<>>),
      bitwise("bitwise_or", "|", kBitwise<std::bit_or<>>),
      bitwise("bitwise_xor", "^", kBitwise<std::bit_xor<>>),
      exactly(
          {.name = "bitwise_not",
           .summary = "~a",
           .dtypes = dtypes_of(Category::Bool, Category::Integer),
           .has_in_place = true,
           .has_out = true},
          [](const Number& a, const Number&, DType dtype) {
            return dtype == DType::Bool ? 1 - a.integer : wrap_to(~a.integer, dtype);
          },
          false),
      exactly({.name = "isnan", .summary = "whether a is NaN"},
              [](const Number& a, const Number&, DType) {
                return std::isnan(a.re) || std::isnan(a.im);
              }),
      exactly({.name = "isinf", .summary = "whether a is infinite"},
              [](const Number& a, const Number&, DType) {
                return std::isinf(a.re) || std::isinf(a.im);
              }),
  };
}

}  // namespace opsieve
