#include "properties/programs/draw_program.h"

#include "core/error.h"
#include "ops/geometry/reshape.h"
#include "ops/gradient/gradient_case.h"
#include "properties/generate/draw_layout.h"
#include "properties/programs/program_edits.h"
#include "properties/programs/structures.h"

namespace opsieve {
namespace {

constexpr int64_t kMostDrawnSteps = 24;

void add_structure(ProgramBuilder& b, Calling calling) {
  const int writes = b.is_foreign() ? 0 : calling == Calling::WithGradients ? 3 : 14;
  const auto add = b.draw.weighted<void (*)(ProgramBuilder&)>({{18, add_chain},
                                                               {8, add_reuse},
                                                               {15, add_repetition},
                                                               {11, add_undoing},
                                                               {8, add_views},
                                                               {5, add_rejoined_slices},
                                                               {writes, add_write},
                                                               {writes / 5, add_two_writes},
                                                               {9, add_scaled_step},
                                                               {6, add_cast},
                                                               {8, add_constants},
                                                               {5, add_masks},
                                                               {12, add_fusion},
                                                               {10, add_idiom}});
  // Bounds widen with depth, so a long program is several short chains.
  if (b.values.empty() || b.draw.percent(12)) b.fresh();
  b.attempt([&] { add(b); });
  b.steps_to_near_miss = 0;
}

// Every value that nothing reads, so that no step is dead; and now and then one that is read too.
void choose_returns(ProgramBuilder& b) {
  std::set<Ref> read(b.c.returns.begin(), b.c.returns.end());
  for (const Case& step : b.c.steps) {
    for (const auto& [input, ref] : step.reads) read.insert(ref);
  }
  for (const Ref value : b.values) {
    if (value.is_input() || read.contains(value)) continue;
    const Ref memory = b.types.of(value).memory;
    if (b.c.steps[value.step].form != Form::InPlace) {
      b.c.returns.push_back(value);
    } else if (!memory.is_input() || b.draw.percent(30)) {
      b.c.returns.push_back(memory);
    }
  }
  if (b.draw.percent(20)) b.c.returns.push_back(b.draw.pick(b.values));
}

void ask_for_gradients(Draw& draw, Case& c) {
  const Plan plan = plan_program(c);
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    if (is_differentiable(c, i) && std::ranges::count(plan.written, i) == 0 && draw.percent(85))
      c.requires_grad.push_back(i);
  }
  c.grad_outputs = {None{}};  // tidy() gives each result one
}

// With other lengths, 0 and 1 among them, other layouts and other Python numbers.
bool add_earlier_call(Draw& draw, Case& c) {
  Case longer = c;
  longer.inputs.insert(longer.inputs.end(), c.inputs.begin(),
                       c.inputs.begin() + static_cast<int64_t>(c.arity()));
  const size_t call = ++longer.earlier_calls;
  for (int64_t changes = draw.between(1, 2); changes > 0; --changes) {
    const Shape& shape = draw.pick(c.input_tensors())->shape;
    if (shape.empty()) continue;
    const int64_t from = draw.pick(shape);
    resize_inputs(longer, call, from,
                  draw.pick<int64_t>({0, 1, 2, from + 1, from + 3, 2 * from, 2 * from}));
  }
  for (size_t i = call * c.arity(); i < longer.inputs.size(); ++i) {
    if (auto* number = std::get_if<Number>(&longer.inputs[i])) {
      *number = number->is_integral() ? Number::of_int(number->integer + draw.between(1, 3))
                                      : Number::of_float(number->re * 2 + 0.5);
    } else if (Tensor& tensor = *longer.tensor(i); draw.percent(10)) {
      tensor = draw_layout(draw, tensor);
      tensor.format = kFormatUndefined;
    } else if (!tensor.storage.empty()) {
      tensor.storage += std::to_string(call);
    }
  }
  const auto call_of = [&](size_t number) {
    return longer.inputs.begin() + static_cast<int64_t>(number * c.arity());
  };
  if (std::equal(call_of(0), call_of(1), call_of(call))) return false;
  if (draw.percent(50)) std::swap_ranges(call_of(0), call_of(1), call_of(call));
  if (!program_error(longer).empty()) return false;
  c = std::move(longer);
  return true;
}

// One tensor is passed twice.
void alias_inputs(Draw& draw, Case& c) {
  Tensor* first = draw.pick(c.input_tensors());
  for (Tensor* other : c.input_tensors()) {
    if (other == first || other->dtype != first->dtype || other->shape != first->shape ||
        is_integral(first->dtype) || overlaps_itself(*first))
      continue;
    first->storage = "shared";
    *other = *first;
    return;
  }
}

std::optional<Case> finish_program(ProgramBuilder& b, const ProgramScope& within) {
  if (b.c.steps.size() < 2 || std::ssize(b.c.steps) > kMostDrawnSteps) return std::nullopt;
  choose_returns(b);
  if (!b.is_foreign() && b.draw.percent(4)) alias_inputs(b.draw, b.c);
  if (within.calling == Calling::WithGradients) ask_for_gradients(b.draw, b.c);
  std::optional<Case> c = tidy(b.c);
  if (!c || within.calling != Calling::AfterOtherSizes) return c;
  for (int tries = 0; tries < 8; ++tries) {
    if (add_earlier_call(b.draw, *c)) return c;
  }
  return std::nullopt;
}

Case built_by(Draw& draw, const ProgramScope& within, auto build) {
  constexpr int kTries = 2000;
  const auto in_focus = [&](const Case& step) {
    return within.focus.empty() || std::ranges::count(within.focus, &find_operator(step.op)) > 0;
  };
  for (int tries = 0; tries < kTries && !within.scope.among(ordered_dtypes()).empty(); ++tries) {
    ProgramBuilder b(draw, within.scope);
    build(b);
    std::optional<Case> c = finish_program(b, within);
    if (c && std::ranges::any_of(c->steps, in_focus)) return *std::move(c);
  }
  throw InputError(
      "no program is within the limits given; look at --op, --dtype and --max-elements");
}

// Adds some of another program's steps. Where it had an input of the type of one of `joints`, it
// may read that value. A step is left out if it no longer fits.
void replay_steps(ProgramBuilder& b, const Case& from, size_t count, const std::vector<Ref>& joints,
                  const std::function<void()>& after_each) {
  std::map<Ref, Ref> now;
  const auto bind = [&](Ref input) {
    const Tensor* tensor = from.tensor(input.index);
    if (tensor == nullptr) return b.add_input(from.inputs[input.index]);
    const bool is_index = is_integral(tensor->dtype);
    if (!is_index && !joints.empty() && now.empty()) return joints.back();
    for (const Ref joint : joints) {
      if (!is_index && b.type(joint) == ResultType{tensor->dtype, tensor->shape}) return joint;
    }
    Tensor own = *tensor;
    own.storage.clear();
    return is_index ? b.add_input(own) : b.values.emplace_back(b.add_input(own));
  };
  for (int number = 0; number < static_cast<int>(count); ++number) {
    Case step = from.steps[number];
    for (auto& [i, ref] : step.reads) {
      if (ref.is_input() && !now.contains(ref)) now.emplace(ref, bind(ref));
    }
    b.attempt([&] {
      for (auto& [i, ref] : step.reads) ref = now.contains(ref) ? now[ref] : b.recent();
      const Ref first = b.add(step);
      for (int i = 0; i < b.types.results_of(first.step); ++i) now[{number, i}] = {first.step, i};
    });
    after_each();
  }
}

}  // namespace

Case draw_program(Draw& draw, const ProgramScope& within) {
  return built_by(draw, within, [&](ProgramBuilder& b) {
    const int64_t steps = draw.percent(85) ? draw.between(2, 7) : draw.between(8, 18);
    for (int tries = 0; tries < 100 && std::ssize(b.c.steps) < steps; ++tries) {
      add_structure(b, within.calling);
      if (!within.focus.empty() && draw.percent(40))
        b.attempt([&] { any_step(b, *draw.pick(within.focus), b.recent()); });
    }
  });
}

Case mutate_program(Draw& draw, const ProgramScope& within, const Case& parent, const Case& other) {
  return built_by(draw, within, [&](ProgramBuilder& b) {
    const auto steps = static_cast<int64_t>(parent.steps.size());
    if (draw.percent(30)) {
      replay_steps(b, parent, draw.between(1, std::min<int64_t>(steps, 8)), {}, [] {});
      replay_steps(b, other, std::min<size_t>(other.steps.size(), 8), std::vector(b.values), [] {});
      return;
    }
    b.steps_to_near_miss = static_cast<int>(draw.between(1, std::min<int64_t>(steps, 12)));
    replay_steps(b, parent, std::min<int64_t>(steps, 12), {}, [&] {
      if (draw.percent(40.0 / static_cast<double>(steps))) add_structure(b, within.calling);
    });
  });
}

}  // namespace opsieve
