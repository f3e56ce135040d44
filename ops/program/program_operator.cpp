// The operator that stands for every program, and the view as another dtype, which only steps call.
#include "ops/declarations.h"
#include "ops/planning.h"
#include "ops/program/expected.h"
#include "ops/program/program_source.h"
#include "ops/program/steps.h"
#include "ops/source.h"

namespace opsieve {
namespace {

// python/opsieve/adapters/programs.py reads its arguments. What earlier calls write is not judged.
void describe_program(const Case& c, Staged& staged) {
  const std::vector<size_t> written = plan_program(c).written;
  staged.call.args = {{"arity", Number::of_int(static_cast<int64_t>(c.arity()))},
                      {"written", Shape(written.begin(), written.end())}};
  for (size_t call = 1; call <= c.earlier_calls; ++call) {
    for (const size_t input : written)
      staged.scratch.push_back(std::get<Placed>(staged.call.inputs[call * c.arity() + input]));
  }
}

Plan plan_view_as_dtype(const Case& c) {
  const Tensor& input = *c.tensor(0);
  const DType dtype = parse_dtype(std::get<std::string>(arg_of(c, "dtype")));
  if (size_of(dtype) != size_of(input.dtype) || dtype == DType::Bool)
    return {.meaningless = "it takes two dtypes of one size"};
  return returning(c, dtype, input.shape, {.may_alias = true, .must_alias = true});
}

void view_as_dtype(const Context& context, Answers& answers) {
  View bits = context.staged.input(0);
  bits.dtype = context.plan.common;
  for (int64_t i = 0; i < bits.numel(); ++i) answers.copy(i, {bits.at(i)});
}

}  // namespace

Operators program_operators() {
  return {{.name = kProgram,
           .family = Family::Own,
           .slots = {{.axes = "", .number = true}},
           .promotes = true,
           .dtypes = arithmetic_dtypes(),
           .returns_list = true,
           .source = [](const Case& c) { return program_source(c); },
           .plan = plan_program,
           .reference = by_formula(answer_as_expected),
           .gradient = [](Backward&) {},  // autograd gives them, in the trace
           .derive = describe_program},
          {.name = kViewAsDtype,
           .family = Family::Movement,
           .params = {required(dtype_param())},
           .dtypes = arithmetic_dtypes(),
           .source = spelled("{input}.view({dtype})"),
           .plan = plan_view_as_dtype,
           .reference = by_formula(view_as_dtype)}};
}

}  // namespace opsieve
