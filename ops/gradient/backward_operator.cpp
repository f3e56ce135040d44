#include "ops/gradient/backward_operator.h"

#include <fmt/core.h>

#include "core/draw.h"
#include "ops/gradient/backward.h"
#include "ops/planning.h"

namespace opsieve {
namespace {

// One entry for each gradient: 1 if it is wanted, else 0.
constexpr ArgKind kOutputMaskArg{
    .expected = "a list of 0 and 1",
    .has_type =
        [](const Param& param, const Arg& arg) {
          return is_list_arg(param, arg) && rank_of(std::get<Shape>(arg)) == param.length;
        },
    .draw = [](Draw& draw, const Param& param, Case&) -> Arg {
      Shape mask(param.length);
      for (int64_t& wanted : mask) wanted = draw.percent(75);
      return mask;
    },
    .torch_text =
        [](const Arg& arg) {
          Names flags;
          for (const int64_t wanted : std::get<Shape>(arg))
            flags.emplace_back(wanted != 0 ? "True" : "False");
          return "[" + join(flags, ", ") + "]";
        },
};

// What the functions of a backward operator share.
struct Declared {
  Case forward_case(Case c) const {
    c.op = forward.name;
    c.inputs.resize(forward.slots.size());
    std::erase_if(c.args.items,
                  [&](const NamedArg& arg) { return forward.param(arg.name) == nullptr; });
    return c;
  }

  // The places among `call.gradients` of those that it returns.
  std::vector<size_t> returned(const Case& c) const {
    std::vector<size_t> places;
    for (size_t i = 0; i < call.gradients.size(); ++i) {
      if (!call.masked || list_of(c, "output_mask")[i] != 0) places.push_back(i);
    }
    return places;
  }

  Plan plan(const Case& c) const {
    const Plan own = forward.plan(forward_case(c));
    if (own.results.empty() || !own.invalid.empty())
      return {.meaningless = own.invalid + own.meaningless};
    if (own.unspecified) return {.meaningless = "its forward call has no defined result"};
    if (c.tensor(forward.slots.size())->dtype != own.results[0].dtype)
      return {.meaningless = "grad_output has another dtype than the result"};
    Plan plan{.may_raise = own.may_raise, .common = own.common};
    for (size_t i = forward.slots.size() + 1; i < c.inputs.size(); ++i) {
      const DType usual = slot_of(c, i).follows(c, i)->dtype;
      if (c.tensor(i)->dtype != usual && c.tensor(i)->dtype != working_dtype(usual))
        return {.meaningless = "what was saved has another dtype"};
      plan.may_raise |= is_narrow(c.tensor(i)->dtype);  // CUDA's kernels save float32
    }
    for (const size_t place : returned(c)) {
      const Tensor* input = c.tensor(call.gradients[place]);
      if (input == nullptr) return {.meaningless = "output_mask names an operand that is left out"};
      plan.results.push_back({input->dtype, input->shape});
      plan.names.push_back("grad_" + forward.slots[call.gradients[place]].name);
    }
    if (plan.results.empty()) return {.meaningless = "output_mask names no gradient"};
    plan = complete(c, std::move(plan));
    if (!plan.invalid.empty()) return {.meaningless = plan.invalid};
    const char* why =
        call.refusal != nullptr && plan.meaningless.empty() ? call.refusal(c) : nullptr;
    return why != nullptr ? Plan{.meaningless = why} : plan;
  }

  void answer(const Context& context, Answers& answers) const {
    const Case& c = context.c;
    const size_t incoming = forward.slots.size();
    Backward::Given given{.incoming = {dense_input(context, incoming)}};
    for (const size_t place : returned(c)) given.wanted.push_back(call.gradients[place]);
    for (size_t i = incoming + 1; i < c.inputs.size(); ++i)
      given.saved[slot_of(c, i).name] = dense_input(context, i);
    if (call.takes_result && call.takes_result(c)) given.saved["result"] = {};
    const Case first = forward_case(c);
    const Plan own = forward.plan(first);
    Backward({first, own, context.staged, context.accuracy, {}, context.ranges}, std::move(given),
             answers)
        .run(forward.gradient);
  }

  // The forward operator's geometry sees only its own operands.
  void refit(Case& c) const {
    Case first = forward_case(c);
    opsieve::refit(first);
    std::ranges::move(first.inputs, c.inputs.begin());
    for (const Param& param : forward.params) {
      const Arg* arg = first.args.find(param.name);
      arg != nullptr&& std::ranges::count(call.without, param.name) == 0
          ? c.args.set(param.name, *arg)
          : c.args.erase(param.name);
    }
    if (call.masked && c.args.find("output_mask") != nullptr) {
      Shape mask = list_of(c, "output_mask");
      for (size_t i = 0; i < mask.size(); ++i) mask[i] = mask[i] != 0 && c.has(call.gradients[i]);
      if (std::ranges::count(mask, 1) == 0) mask[0] = 1;
      c.args.set("output_mask", mask);
    }
    refit_followers(c);
    if (call.refit != nullptr) call.refit(c);
  }

  void draw(Draw& draw, const ShapeLimits& limits, const LoopNest& loops, Case& c) const {
    const Operator& op = find_operator(c.op);
    ShapeLimits own = limits;
    for (const std::string& name : call.without) own.fixed.set(name, forward.param(name)->fallback);
    c.op = forward.name;
    forward.geometry.draw(draw, own, loops, c);
    c.op = op.name;
    erase_args(c, call.without);
    while (c.inputs.size() < op.slots.size())
      c.inputs.emplace_back(blank_operand(op, c.inputs.size(), {}));
    if (call.masked)
      c.args.set("output_mask", kOutputMaskArg.draw(draw, *op.param("output_mask"), c));
    refit(c);
  }

  // Any part of three results is a slice.
  std::string source(const Case& c) const {
    const std::vector<size_t> places = returned(c);
    std::string whole = call.source(c);
    if (!call.masked || places.empty() || places.size() == call.gradients.size()) return whole;
    if (places.size() == 1) return fmt::format("{}[{}]", whole, places[0]);
    return fmt::format("{}[{}:{}{}]", whole, places[0], places[1] + 1,
                       places[1] - places[0] > 1 ? ":2" : "");
  }

  Operator forward;
  BackwardCall call;
};

}  // namespace

Slot saved_slot(const char* name, std::function<ResultType(const Case&)> type,
                std::optional<Domain> domain) {
  return {.name = name,
          .axes = "",
          .keyword = true,
          .domain = domain,
          .follows = [type = std::move(type)](const Case& c, size_t) { return type(c); }};
}

Operator backward_of(const Operator& forward, const BackwardCall& call) {
  const auto declared = std::make_shared<const Declared>(Declared{forward, call});
  Operator op{
      .name = call.name.empty() ? forward.name + "_backward" : call.name,
      .summary = "ATen's backward operator of " + forward.name,
      .family = forward.family,
      .slots = forward.slots,
      .promotes = forward.promotes || !call.saved.empty(),
      .geometry = forward.geometry,
      .params = forward.params,
      .dtypes = float_dtypes(),
      .results = {},
      .source = [=](const Case& c) { return declared->source(c); },
      .aten = call.aten,
      .hints = {.amplifies = forward.hints.amplifies,
                .moderate = true,
                .trusts_caller = true,
                .exact_inputs = forward.hints.exact_inputs},
      .plan = [=](const Case& c) { return declared->plan(c); },
      .reference = by_formula(
          [=](const Context& context, Answers& answers) { declared->answer(context, answers); }),
      .options = forward.options,
      .largest = std::min({forward.largest, call.largest, kLargestEnclosed}),
  };
  for (const size_t slot : call.gradients) op.results.push_back("grad_" + forward.slots[slot].name);
  for (Slot& slot : op.slots) {
    slot.draw_hard = nullptr;
    slot.host = false;
  }
  if (call.domain) op.slots[0].domain = call.domain;
  op.slots.push_back({.name = "grad_output",
                      .axes = "",
                      .keyword = true,
                      .follows = [=](const Case& c, size_t) -> std::optional<ResultType> {
                        const Plan plan = declared->forward.plan(declared->forward_case(c));
                        return plan.results.empty() ? std::nullopt : std::optional(plan.results[0]);
                      }});
  op.slots.insert(op.slots.end(), call.saved.begin(), call.saved.end());
  std::erase_if(op.params, [&](const Param& param) {
    return std::ranges::count(call.without, param.name) > 0;
  });
  for (Param& param : op.params) param.for_gradient = param.opt_in = false;
  op.params.insert(op.params.end(), call.params.begin(), call.params.end());
  if (call.masked)
    op.params.push_back({.name = "output_mask",
                         .kind = &kOutputMaskArg,
                         .required = true,
                         .shapes = true,
                         .length = static_cast<int>(call.gradients.size())});
  op.geometry.draw = [=](Draw& draw, const ShapeLimits& limits, const LoopNest& loops, Case& c) {
    declared->draw(draw, limits, loops, c);
  };
  op.geometry.refit = [=](Case& c) { declared->refit(c); };
  op.geometry.slices_agree = false;
  for (AtenNames& aten : op.aten) aten.moves_args = true;
  return op;
}

}  // namespace opsieve
