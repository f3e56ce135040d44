#include "properties/programs/operands.h"

#include "core/io/json.h"
#include "ops/program/program_source.h"
#include "ops/program/steps.h"
#include "ops/signature.h"

namespace opsieve {

Staged stage_for_operands(const Case& program) {
  Staged staged = stage(forward_call(program));
  staged.call.callee = source_with_operands(program);
  staged.call.args.set("operands", Number::of_bool(true));
  return staged;
}

std::vector<Case> steps_as_calls(const Case& program, const Outcome& outcome) {
  const StepTypes types = StepTypes::of_all(program);
  const Json strides = Json::parse(outcome.message);
  std::vector<Case> calls;
  size_t next = 0;
  for (const Case& step : program.steps) {
    Case& call = calls.emplace_back(types.call_of(step));
    call.spelling = Spelling::Function;
    call.options = program.options;
    for (const auto& [input, ref] : step.reads) {
      if (types.of(ref).is_number) continue;
      const Result& seen = outcome.results.at(next);
      Values values;
      for (int64_t i = 0; i < seen.numel(); ++i) values.push_back(seen.at(i));
      call.inputs[input] = make_tensor(seen.dtype, seen.shape, {std::move(values)});
      call.tensor(input)->strides = strides.at(next++).get<Shape>();
    }
  }
  return calls;
}

}  // namespace opsieve
