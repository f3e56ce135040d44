// The fused steps of SGD, Adam and AdamW. Each computes in working precision, and stores its lists
// once. The parameters are its results; the other lists are inputs that it updates.
#include <fmt/core.h>

#include "core/draw.h"
#include "ops/answers.h"
#include "ops/declarations.h"
#include "ops/lists/lists.h"
#include "ops/planning.h"
#include "ops/source.h"

namespace opsieve {
namespace {

// The places of the slots.
constexpr size_t kGrads = 1;
constexpr size_t kMomentum = 2;  // SGD's buffers, or Adam's first moments
constexpr size_t kSquares = 3;
constexpr size_t kGreatestSquares = 4;
constexpr size_t kSteps = 5;

bool has_list(const Case& c, size_t slot) { return c.has(first_input(c, slot)); }
bool is_sgd(const Case& c) { return c.op == "_fused_sgd_"; }
size_t updated_lists(const Case& c) { return is_sgd(c) ? kMomentum + 1 : kGreatestSquares + 1; }
// They are the last two inputs.
const Tensor* grad_scale(const Case& c) { return c.tensor(c.inputs.size() - 2); }
const Tensor* found_inf(const Case& c) { return c.tensor(c.inputs.size() - 1); }

// One element's step. It reads and then writes the values of each list.
class OptimizerStep {
 public:
  using State = std::array<Enclosure, kGreatestSquares + 1>;

  OptimizerStep(const Context& context, size_t k)
      : c_(context.c),
        stored_(context.math),
        math_(working_dtype(context.math.dtype()), context.accuracy) {
    if (grad_scale(c_) != nullptr) scale_ = {grad_scale(c_)->at(0).re};
    if (is_sgd(c_)) return;
    const Enclosure step{c_.tensor(input_for(c_, kSteps, k))->at(0).re};
    const auto correction = [&](const char* beta) {
      return math_.sub({1}, math_.pow(arg(beta), step));
    };
    step_size_ = math_.div(arg("lr"), correction("beta1"));
    root_correction_ = math_.sqrt(correction("beta2"));
  }

  void take(State& state) const {
    if (scale_) state[kGrads] = stored_.stored(math_.div(state[kGrads], *scale_));
    Enclosure grad = c_.args.flag("maximize", false) ? -state[kGrads] : state[kGrads];
    const Enclosure decay = arg("weight_decay");
    if (decay.truth != 0 && c_.op == "_fused_adamw_") {
      const Enclosure part = math_.mul(arg("lr"), decay);
      state[0] = stored_.stored(hull(math_.mul(state[0], math_.sub({1}, part)),
                                     math_.sub(state[0], math_.mul(part, state[0]))));
    } else if (decay.truth != 0) {
      grad = math_.add(grad, math_.mul(decay, state[0]));
    }
    state[0] = math_.sub(state[0], is_sgd(c_) ? sgd_update(state, grad) : adam_update(state, grad));
  }

 private:
  Enclosure arg(const char* name) const { return math_.scalar(number_of(c_, name).wide()); }
  // beta·old + (1 - beta)·fresh, written so or as a lerp.
  Enclosure averaged(const Enclosure& old, const Enclosure& fresh, const Enclosure& beta) const {
    const Enclosure rest = math_.sub({1}, beta);
    return hull(math_.add(math_.mul(beta, old), math_.mul(rest, fresh)),
                math_.lerp(old, fresh, rest));
  }

  Enclosure sgd_update(State& state, Enclosure grad) const {
    if (has_list(c_, kMomentum)) {
      Enclosure& buffer = state[kMomentum];
      buffer = c_.args.flag("is_first_step", false)
                   ? grad
                   : math_.add(math_.mul(arg("momentum"), buffer),
                               math_.mul(math_.sub({1}, arg("dampening")), grad));
      grad = c_.args.flag("nesterov", false) ? math_.add(grad, math_.mul(arg("momentum"), buffer))
                                             : buffer;
    }
    return math_.mul(arg("lr"), grad);
  }

  Enclosure adam_update(State& state, const Enclosure& grad) const {
    state[kMomentum] = averaged(state[kMomentum], grad, arg("beta1"));
    state[kSquares] =
        math_.add(math_.mul(arg("beta2"), state[kSquares]),
                  math_.widened(math_.mul(math_.sub({1}, arg("beta2")), math_.square(grad)), 1));
    state[kGreatestSquares] = maximum(state[kGreatestSquares], state[kSquares]);
    const Enclosure& squares = state[has_list(c_, kGreatestSquares) ? kGreatestSquares : kSquares];
    const Enclosure divisor = math_.add(
        math_.div(math_.sqrt(clamped(squares, 0, INFINITY)), root_correction_), arg("eps"));
    return math_.widened(math_.div(math_.mul(step_size_, state[kMomentum]), divisor), 2);
  }

  const Case& c_;
  const Arithmetic& stored_;
  Arithmetic math_;
  std::optional<Enclosure> scale_;
  Enclosure step_size_;
  Enclosure root_correction_;
};

// With found_inf nothing changes. What a step does with values that are not finite, or with a
// negative square, is not documented.
void take_steps(const Context& context, Answers& answers) {
  const Case& c = context.c;
  const bool skips = found_inf(c) != nullptr && found_inf(c)->at(0).re == 1;
  const size_t count = c.lists[0].count;
  for (size_t k = 0; k < count; ++k) {
    if (answers.wanted() && answers.wanted_output() % count != k) continue;
    const OptimizerStep step(context, k);
    std::vector<std::pair<size_t, DenseInput>> lists;
    for (size_t slot = 0; slot < updated_lists(c); ++slot) {
      if (has_list(c, slot)) lists.emplace_back(slot, dense_input(context, input_for(c, slot, k)));
    }
    for (int64_t i = 0; i < lists[0].second.size(); ++i) {
      if (answers.wanted().value_or(i) != i) continue;
      OptimizerStep::State state;
      for (const auto& [slot, values] : lists) state[slot] = context.math.read(values[i]);
      const bool defined = skips || (std::ranges::all_of(state, &Enclosure::is_finite) &&
                                     state[kSquares].lo >= 0 && state[kGreatestSquares].lo >= 0);
      if (!skips) step.take(state);
      for (size_t list = 0; list < lists.size(); ++list) {
        const Enclosure& y = state[lists[list].first];
        answers.real(i, defined ? y : unbounded(y.truth), static_cast<int>(list * count + k));
      }
    }
  }
}

const char* why_no_step(const Case& c) {
  if (!lists_match(c)) return "the lists differ in length";
  for (const InputList& list : c.lists) {
    for (size_t i = list.first; i < list.first + list.count; ++i) {
      if (!c.has(i) ||
          (!is_data(c, i) && (c.tensor(i)->numel() != 1 || !(c.tensor(i)->at(0).re >= 1))))
        return "a list has a gap, or a step is no count";
    }
  }
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    if (c.has(i) && is_data(c, i) && overlaps_itself(*c.tensor(i)))
      return "a tensor that it updates is expanded";
  }
  for (const Tensor* t : {grad_scale(c), found_inf(c)}) {
    if (t != nullptr && t->numel() != 1) return "grad_scale or found_inf is no single value";
  }
  if (found_inf(c) != nullptr && found_inf(c)->at(0).re != 0 && found_inf(c)->at(0).re != 1)
    return "found_inf is neither 0 nor 1";
  if (is_sgd(c) && has_list(c, kMomentum) != (number_of(c, "momentum").real() != 0))
    return "momentum and its buffers go together";
  for (const auto& [name, value] : c.args) {
    const double x = std::get<Number>(value).real();
    if (!(x >= 0 && x <= 1e4) || (name.starts_with("beta") && x >= 1))
      return "a setting is out of range";
  }
  return nullptr;
}

Plan plan_step(const Case& c) {
  if (const char* why = why_no_step(c)) return {.meaningless = why};
  Plan plan{.common = c.tensor(0)->dtype, .updates = true};
  for (size_t k = 0; k < c.lists[0].count; ++k)
    plan.results.push_back({plan.common, c.tensor(k)->shape});
  // CUDA's kernels refuse tensors that are not dense, or whose strides differ.
  plan.may_raise = !std::ranges::all_of(c.input_tensors(), &Tensor::contiguous);
  return complete(c, std::move(plan));
}

void refit_step(Case& c) {
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    if (c.tensor(i) == nullptr || is_data(c, i) || c.tensor(i)->numel() != 1 ||
        slot_of(c, i).name == "grad_scale")
      continue;
    const double x = c.tensor(i)->at(0).re;
    const double whole = slot_of(c, i).list ? std::fmod(std::floor(std::abs(x)), 1e5) : x == 1;
    const double valid = slot_of(c, i).list && !(whole >= 1) ? 1 : whole;
    if (valid != x) c.tensor(i)->contents = {Number::of_float(valid)};
  }
  if (!is_sgd(c)) return;
  if (!has_list(c, kMomentum))
    return erase_args(c, {"momentum", "dampening", "nesterov", "is_first_step"});
  if (number_of(c, "momentum").real() == 0) c.args.set("momentum", Number::of_float(0.9));
}

void draw_step(Draw& draw, const ShapeLimits& limits, const LoopNest& loops, Case& c) {
  const Operator& op = find_operator(c.op);
  draw_leading_list(draw, limits, loops, c);
  for (size_t slot = 1; slot < op.slots.size(); ++slot) {
    const Slot& own = op.slots[slot];
    const Tensor blank = make_tensor(DType::Float32, {}, {Number::of_int(1)});
    if (own.list && (!own.optional || draw.percent(is_sgd(c) ? 75 : 35))) {
      append_list(c, blank);
    } else {
      c.inputs.push_back(own.list ? Input(None{}) : blank);
    }
  }
  refit_step(c);
}

// An empty list stands for one that is left out.
std::string step_source(const Case& c) {
  const Operator& op = find_operator(c.op);
  Names parts;
  for (size_t slot = 0; slot < op.slots.size(); ++slot) {
    const std::string& name = op.slots[slot].name;
    if (op.slots[slot].list) parts.push_back(has_list(c, slot) ? "{" + name + "}" : "[]");
    if (!op.slots[slot].list && has_list(c, slot))
      parts.push_back(fmt::format("{0}={{{0}}}", name));
  }
  for (const Param& param : op.params) parts.push_back(param.name + "={" + param.name + "}");
  if (!is_sgd(c))
    parts.emplace_back(has_list(c, kGreatestSquares) ? "amsgrad=True" : "amsgrad=False");
  return filled_in("torch." + c.op + "(" + join(parts, ", ") + ")", c);
}

// A learning rate that is a tensor was recorded as a range of one value.
bool from_fused_step(Case& c) {
  if (const Tensor* rate = tensor_arg(c, "lr"); rate != nullptr && rate->numel() == 1) {
    const Number value = rate->at(0);
    erase_args(c, {"lr"});
    c.args.set("lr", value);
  }
  c.args.erase("amsgrad");
  return true;
}

Slot state_list(const char* name, bool optional = false, bool nonnegative = false) {
  return matching_list(
      {.name = name, .optional = optional, .updated = true, .nonnegative = nonnegative});
}

Operator fused_step(const std::string& name, const char* summary, const std::vector<Slot>& state,
                    const std::vector<Param>& settings) {
  Operator op{.name = name + "_",
              .summary = summary,
              .family = Family::Lists,
              .slots = {leading_list({.name = "params"}), state_list("grads")},
              .geometry = {.draw = draw_step, .refit = refit_step, .slices_agree = false},
              .params = {real_param("lr", {1e-3, 0.1, 0.5, 1}),
                         real_param("weight_decay", {0, 0.01, 0.1, 0.5})},
              .dtypes = float_dtypes(),
              .returns_list = true,
              .function = "",
              .source = step_source,
              .aten = {{name, from_fused_step}},
              .has_in_place = true,
              .hints = {.moderate = true, .trusts_caller = true, .exact_inputs = true},
              .plan = plan_step,
              .reference = by_formula(take_steps),
              .largest = kLargestEnclosed / 2};
  op.slots.insert(op.slots.end(), state.begin(), state.end());
  op.slots.push_back({.name = "grad_scale",
                      .axes = "",
                      .optional = true,
                      .keyword = true,
                      .dtypes = {DType::Float32},
                      .range = {{0.5, 65536}}});
  op.slots.push_back({.name = "found_inf",
                      .axes = "",
                      .optional = true,
                      .keyword = true,
                      .dtypes = {DType::Float32}});
  op.params.insert(op.params.end(), settings.begin(), settings.end());
  op.params.push_back(flag_param("maximize", false));
  return op;
}

}  // namespace

Operators optimizer_operators() {
  const std::vector<Slot> moments{
      state_list("exp_avgs"),
      state_list("exp_avg_sqs", false, true),
      state_list("max_exp_avg_sqs", true, true),
      {.name = "state_steps", .axes = "", .list = true, .dtypes = {DType::Float32}}};
  const std::vector<Param> of_adam{real_param("beta1", {0.9, 0.5, 0, 0.99}),
                                   real_param("beta2", {0.999, 0.95, 0.5, 0}),
                                   real_param("eps", {1e-8, 1e-6, 1e-3, 0.5})};
  return {
      fused_step("_fused_sgd", "a step of SGD", {state_list("momentum_buffer_list", true)},
                 {real_param("momentum", {0, 0.9, 0.5}), real_param("dampening", {0, 0.1, 0.5}),
                  flag_param("nesterov", false), flag_param("is_first_step", false)}),
      fused_step("_fused_adam", "a step of Adam, or with max_exp_avg_sqs of AMSGrad", moments,
                 of_adam),
      fused_step("_fused_adamw", "the same, with the weight decay apart from the gradient", moments,
                 of_adam),
  };
}

}  // namespace opsieve
