#include "ops/outputs.h"

#include "ops/gradient/gradient_case.h"
#include "ops/signature.h"

namespace opsieve {

Plan plan_outputs(const Case& c) {
  return c.is_gradient() ? plan_gradients(c) : find_operator(c.op).plan(c);
}

std::unique_ptr<Reference> reference_for(const Context& context) {
  const Operator& op = find_operator(context.c.op);
  return context.c.is_gradient() && op.family != Family::Own ? gradient_reference(context)
                                                             : op.reference(context);
}

std::vector<size_t> updated_inputs(const Case& c, const Plan& plan) {
  std::vector<size_t> inputs = plan.written;
  for (size_t i = 0; plan.updates && i < c.inputs.size(); ++i) {
    if (slot_of(c, i).updated && c.has(i)) inputs.push_back(i);
  }
  return inputs;
}

Names result_names(const Case& c) {
  const Operator& op = find_operator(c.op);
  Names names = op.results;
  if (op.own) return names;
  const Plan plan = op.plan(c);
  if (!plan.names.empty()) return plan.names;
  const size_t count = plan.results.empty() && !c.is_program() ? names.size() : plan.results.size();
  names.resize(count);
  for (size_t i = 0; op.returns_list && i < count; ++i)
    names[i] = op.results[0] + std::to_string(i);
  return names;
}

Names output_names(const Case& c) {
  Names names;
  for (const size_t input : c.requires_grad) names.push_back(input_name(input) + "_grad");
  if (!c.is_gradient() || find_operator(c.op).hints.random)
    std::ranges::copy(result_names(c), std::back_inserter(names));
  for (const size_t input : updated_inputs(c, plan_outputs(c))) names.push_back(input_name(input));
  return names;
}

}  // namespace opsieve
