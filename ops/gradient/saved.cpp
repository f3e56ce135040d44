#include "ops/gradient/saved.h"

#include <fmt/core.h>

#include "ops/planning.h"
#include "ops/source.h"

namespace opsieve {

Case with_same_operands(const Operator& other, const Case& c) {
  const std::vector<Slot>& slots = find_operator(c.op).slots;
  Case call{.op = other.name, .options = c.options};
  for (const Slot& slot : other.slots) {
    const auto own = std::ranges::find(slots, slot.name, &Slot::name);
    call.inputs.push_back(own == slots.end() ? Input(None{}) : c.inputs[own - slots.begin()]);
  }
  for (const auto& [name, value] : c.args) {
    if (other.param(name) != nullptr) call.args.set(name, value);
  }
  return call;
}

void answer_saved(const Context& forward, Answers& answers, int64_t index, const Enclosure& bound,
                  int output) {
  const DType dtype = working_dtype(forward.plan.common);
  Enclosure stored = forward.math.stored(bound);
  stored.either_zero = true;
  Accepted& accepted = answers.begin();
  accepted.add_enclosure(stored, dtype, dtype);
  accepted.add_enclosure(stored, forward.plan.common, dtype);
  // A running mean turns an infinity into NaN, and batch_norm saves 0 for 1 / 0.
  accepted.any |= !std::isfinite(bound.truth);
  answers.end(index, output);
}

Operator saved_by(const Operator& forward, const Saved& saved) {
  const auto kept = std::make_shared<const Operator>(forward);
  const auto forward_case = [=](const Case& c) {
    Case call = with_same_operands(*kept, c);
    for (const auto& [name, value] : saved.fixed) call.args.set(name, value);
    return call;
  };
  const std::string as_vector =
      ".flatten().to(torch.promote_types({" + forward.slots[0].name + "}.dtype, torch.float32))";
  const std::string source = saved.results.size() == 1
                                 ? fmt::format("{}[1]{}", saved.call, as_vector)
                                 : fmt::format("[x{} for x in {}[1:]]", as_vector, saved.call);

  Operator op{.name = forward.saves,
              .summary = "what " + forward.name + " saves for its backward pass",
              .family = forward.family,
              .slots = forward.slots,
              .promotes = forward.promotes,
              .geometry = forward.geometry,
              .params = forward.params,
              .dtypes = forward.dtypes,
              .results = saved.results,
              .source = spelled(source),
              .hints = {.moderate = true, .trusts_caller = true},
              .largest = kLargestEnclosed};
  const auto is_left_out = [&](const auto& part) {
    return std::ranges::count(saved.without, part.name) > 0 ||
           saved.fixed.find(part.name) != nullptr;
  };
  std::erase_if(op.slots, is_left_out);
  std::erase_if(op.params, is_left_out);
  op.geometry.slices_agree = false;
  if (saved.refit != nullptr) {
    op.geometry.refit = saved.refit;
    op.geometry.draw = [=](Draw& draw, const ShapeLimits& limits, const LoopNest& loops, Case& c) {
      kept->geometry.draw(draw, limits, loops, c);
      saved.refit(c);
    };
  }
  op.plan = [=](const Case& c) -> Plan {
    const Case call = forward_case(c);
    Plan plan = kept->plan(call);
    if (plan.results.empty()) return {.meaningless = plan.invalid + plan.meaningless};
    if (const char* why = saved.refusal != nullptr ? saved.refusal(c) : nullptr)
      return {.meaningless = why};
    plan.results.assign(saved.results.size(), {working_dtype(plan.common), {saved.count(call)}});
    return plan;
  };
  op.reference = by_formula([=](const Context& context, Answers& answers) {
    const Case call = forward_case(context.c);
    const Plan plan = kept->plan(call);
    saved.formula({call, plan, context.staged, context.accuracy, {}, context.ranges}, answers);
  });
  return op;
}

}  // namespace opsieve
