#include "fuzz/mutate.h"

#include "fuzz/cost.h"
#include "fuzz/perturb.h"
#include "fuzz/solve.h"
#include "ops/outputs.h"
#include "ops/pytorch_rules.h"
#include "ops/signature.h"
#include "properties/edit/edits.h"
#include "properties/generate/draw_case.h"
#include "properties/generate/draw_gradients.h"
#include "properties/generate/draw_layout.h"
#include "properties/generate/draw_values.h"
#include "properties/generate/narrow.h"

namespace opsieve {
namespace {

using Edit = void (*)(const Mutation&, Case&);

// A length, a count or another whole argument: one that people choose, or a small one.
int64_t draw_size(const Mutation& m) {
  Draw& draw = m.draw;
  if (draw.percent(75)) return draw_length(draw, draw.percent(90) ? 40 : 5000);
  const int64_t unit = draw.pick({10, 100, 1000, 16, 64, 256, 1024});
  return unit * draw.between(1, 9);
}

void redraw_tensor(const Mutation& m, const Case& c, Tensor& tensor) {
  Hints hints = find_operator(c.op).hints;
  hints.moderate |= c.is_gradient();
  tensor.contents = draw_tensor(m.draw, tensor.dtype, tensor.shape, hints).contents;
}

void change_values(const Mutation& m, Case& c) {
  if (c.inputs.size() == 2 && find_operator(c.op).family == Family::Elementwise &&
      m.draw.percent(20))
    return m.draw.pick({pair_hard_values, relate_quotients})(m.draw, c);
  redraw_tensor(m, c, *m.draw.pick(c.input_tensors()));
}

void change_a_little(const Mutation& m, Case& c) {
  m.draw.pick({perturb_value, perturb_value, copy_value, fill_with_neighbours})(m.draw, c);
}

void change_dtype(const Mutation& m, Case& c) {
  const DType dtype = m.draw.pick(m.scope.among(find_operator(c.op).dtypes));
  Tensor& tensor = *m.draw.pick(c.tensors());
  if (m.draw.percent(25)) {
    tensor = with_dtype(tensor, dtype);
    return;
  }
  c = retype_inputs(c, dtype);
}

void change_layout(const Mutation& m, Case& c) {
  Tensor& tensor = *m.draw.pick(c.tensors());
  const Names names = tensor.names;
  if (m.draw.percent(45)) {
    tensor = draw_layout(m.draw, tensor);
  } else if (m.draw.percent(25)) {
    tensor = draw_repetition(m.draw, tensor);
  } else {
    tensor = plain_copy(tensor);
    tensor.format =
        m.draw.pick({kFormatUndefined, kFormatNc1hwc0, kFormatFractalZ, kFormatFractalNz});
    tensor.names = names;
  }
}

void change_operand(const Mutation& m, Case& c) {
  if (c.inputs.size() < 2) return;
  if (m.draw.percent(20)) return std::swap(c.inputs[0], c.inputs[1]);
  const int64_t place = m.draw.percent(75) ? m.draw.between(1, std::ssize(c.inputs) - 1) : 0;
  const Slot& slot = slot_of(c, place);
  if (slot.list && slot.axes.empty()) return redraw_tensor(m, c, *m.draw.pick(c.input_tensors()));
  const DType dtype =
      (c.tensor(place) != nullptr ? c.tensor(place) : c.input_tensors().front())->dtype;
  const Shape shape =
      slot.broadcasts && m.draw.percent(50) ? Shape{} : LoopNest(c).shape_of(slot.axes);
  Tensor tensor = draw_tensor(m.draw, dtype, shape, {});
  tensor.host = shape.empty() && slot.host && m.draw.percent(50);
  c.inputs[place] =
      slot.number && m.draw.percent(30) ? Input(draw_scalar(m.draw, dtype)) : Input(tensor);
  if (slot.optional && m.draw.percent(40)) c.inputs[place] = None{};
}

void change_length(const Mutation& m, Case& c) {
  Shape loops = loop_lengths(c);
  if (loops.empty() || (loops.size() < 6 && m.draw.percent(15))) loops.insert(loops.begin(), 1);
  const int64_t axis =
      m.draw.percent(50) ? rank_of(loops) - 1 : m.draw.between(0, rank_of(loops) - 1);
  const int64_t length = m.draw.percent(3) ? 0 : draw_size(m);
  loops[axis] = 1;
  constexpr int64_t kMostGrown = 20'000;
  if (numel(loops) * length > (m.draw.percent(50) ? kUsualElements : kMostGrown))
    loops.assign(loops.size(), 1);
  loops[axis] = length;
  if (length > m.scope.max_elements) return;
  c = resize_with_gaps(c, loops);
  // Values that only repeat hide a wrong index.
  for (Tensor* tensor : c.input_tensors()) {
    if (m.draw.percent(50)) redraw_tensor(m, c, *tensor);
  }
}

void drop_a_dimension(const Mutation& m, Case& c) {
  if (loop_lengths(c).empty() || numel(loop_lengths(c)) == 0) return;
  const auto axis = static_cast<int>(m.draw.between(0, rank_of(loop_lengths(c)) - 1));
  c = drop_axis(slice_axis(c, axis, 0, 1), axis);
}

// A real argument may lie anywhere between two of its typical values.
Arg draw_between(Draw& draw, const Param& param, Case& c) {
  const std::array ends{param.kind->draw(draw, param, c), param.kind->draw(draw, param, c)};
  const auto* first = std::get_if<Number>(ends.data());
  const auto* second = std::get_if<Number>(&ends[1]);
  if (param.kind->has_type != is_real_arg || param.kind->exhaustive || first == nullptr ||
      second == nullptr || !first->is_finite() || !second->is_finite())
    return ends[0];
  return Number::of_float(draw.uniform(first->real(), second->real()));
}

void change_arg(const Mutation& m, Case& c) {
  const Operator& op = find_operator(c.op);
  if (op.params.empty()) return;
  const Param& param = op.params[m.draw.between(0, std::ssize(op.params) - 1)];
  const Case before = c;
  c.args.erase(param.excludes);
  if (m.draw.percent(15)) {
    c.args.erase(param.name);
  } else if (param.kind->is_size && m.draw.percent(30)) {
    const int64_t size = std::min(draw_size(m), m.scope.max_elements);
    c.args.set(param.name, Number::of_int(size));
    if (!op.plan(c).invalid.empty()) c = resize(c, {size + m.draw.between(0, 20)});
  } else {
    c.args.set(param.name,
               m.draw.percent(70) ? draw_arg(m.draw, param, c) : draw_between(m.draw, param, c));
  }
  if (signature_error(c).empty()) refit_out(before, c);
}

void change_call(const Mutation& m, Case& c) {
  const Operator& op = find_operator(c.op);
  if (!m.scope.has_gradients(op) || !m.draw.percent(c.is_gradient() ? 80 : 20)) {
    c = draw_call_form(m.draw, c, m.scope);
    return;
  }
  c = forward_call(as_function(std::move(c)));
  draw_gradients(m.draw, c, {.moderate = true});
  draw_incoming_layouts(m.draw, c);
}

// Only a large call is split among threads.
void change_threads(const Mutation& m, Case& c) {
  Shape loops = loop_lengths(c);
  if (numel(loops) <= 4096) {
    loops.assign(std::max<size_t>(loops.size(), 1), 1);
    loops.back() = m.draw.between(4097, 9000);
    c = resize(c, loops);
    for (Tensor* tensor : c.input_tensors()) redraw_tensor(m, c, *tensor);
  }
  c.options.set("threads", Number::of_int(m.draw.between(2, 4)));
}

bool fits(const Scope& scope, const Case& c) {
  const auto within = [&](const Tensor* t) {
    return t->extent() <= 16 * kUsualLargest + scope.max_elements;
  };
  // A call whose inputs are all on the host says nothing about the device.
  if (!signature_error(c).empty() || !scope.has(c) || mixes_devices(c) ||
      c.any_tensor(is_padded_too_far) || std::ranges::all_of(c.input_tensors(), &Tensor::host))
    return false;
  const Plan plan = plan_outputs(c);
  return std::ranges::all_of(c.input_tensors(), within) && plan.invalid.empty() &&
         plan.meaningless.empty() && !plan.unspecified &&
         volume(plan.results[0].shape) <= std::max<double>(scope.max_elements, 128);
}

// The more an edit adds to the cost of a case, the less often it is taken.
bool is_affordable(Draw& draw, const Case& before, const Case& after) {
  return draw.percent(200 * std::pow(running_cost(before) / running_cost(after), 0.7));
}

template <typename Apply>
std::optional<Case> try_edits(const Mutation& m, const Case& c, Apply apply) {
  const Operator& op = find_operator(c.op);
  // The edits take for granted that arguments name dimensions that exist.
  for (int attempt = 0; attempt < 12 && op.plan(c).invalid.empty(); ++attempt) {
    Case edited = c;
    edited.before.clear();
    edited.note.clear();
    apply(edited);
    if (edited == c) continue;
    order_args(edited);
    if (!signature_error(edited).empty()) continue;
    refit(edited);
    if (edited != c && fits(m.scope, edited) && is_affordable(m.draw, c, edited)) return edited;
  }
  return std::nullopt;
}

template <typename Apply>
Case first_that_fits(const Mutation& m, const Case& c, Apply apply) {
  std::optional<Case> edited = try_edits(m, c, apply);
  return edited ? *std::move(edited) : fresh_case(m, find_operator(c.op));
}

}  // namespace

Case fresh_case(const Mutation& m, const Operator& op, int64_t usual_elements) {
  const bool gradient = !m.scope.calls || (m.scope.has_gradients(op) && m.draw.percent(25));
  Scope scope = narrow_scope(m.draw, op, gradient ? m.scope.for_gradients() : m.scope);
  // A kernel may take nothing so small.
  if (m.draw.percent(90) && (scope.kernel == nullptr ||
                             (scope.kernel->fixed.empty() && op.geometry.ties.empty() && !op.own)))
    scope.max_elements = std::min(scope.max_elements, usual_elements);
  // As in `check`. An error can cost as much as fifty results, with its stack trace.
  Case c = gradient || m.draw.percent(94)
               ? draw_case(m.draw, op, scope)
               : draw_invalid(m.draw, draw_plain_case(m.draw, op, scope), scope);
  return keep_within(m.draw, std::move(c), scope);
}

Case mutate(const Mutation& m, const Case& c) {
  return first_that_fits(m, c, [&](Case& edited) {
    if (Shape loops = loop_lengths(c); numel(loops) > kUsualElements && m.draw.percent(25)) {
      for (int64_t& length : loops)
        length = std::min(length, draw_length(m.draw, 24 / rank_of(loops) + 1));
      edited = resize(edited, loops);
    }
    m.draw.weighted<Edit>({{12, change_values},
                           {5, change_a_little},
                           {15, change_dtype},
                           {18, change_layout},
                           {10, change_operand},
                           {12, change_length},
                           {2, drop_a_dimension},
                           {14, change_arg},
                           {14, change_call},
                           {1, change_threads}})(m, edited);
  });
}

Case mutate_values(const Mutation& m, const Case& c) {
  return first_that_fits(m, c, [&](Case& edited) {
    if (find_operator(c.op).family == Family::Elementwise) {
      // Each element is a try of its own.
      edited = resize(expand_inputs(edited), {std::min(kMaxPerturbed, m.scope.max_elements)});
      return fill_with_neighbours(m.draw, edited);
    }
    for (int64_t edits = m.draw.between(1, 3); edits > 0; --edits) change_a_little(m, edited);
  });
}

Case mutate_toward(const Mutation& m, const Case& c, const TracedComparison& comparison) {
  if (comparison.is_float && comparison.left == comparison.right)
    return m.draw.percent(50) ? mutate_values(m, c) : mutate(m, c);
  const std::optional<Case> solved = try_edits(m, c, [&](Case& edited) {
    solve(m.draw, edited, comparison, m.scope.max_elements);
    if (edited.args != c.args && signature_error(edited).empty()) refit_out(c, edited);
  });
  if (!solved) return mutate(m, c);
  return !comparison.is_float && m.draw.percent(40) ? redraw_values(m.draw, *solved, m.scope)
                                                    : *solved;
}

Case cross(const Mutation& m, const Case& c, const Case& other) {
  return first_that_fits(m, c, [&](Case& edited) {
    if (other.op == c.op && !other.args.empty() && m.draw.percent(40)) {
      edited.args = other.args;
      return refit_out(c, edited);
    }
    Tensor& own = *m.draw.pick(edited.tensors());
    const Tensor& theirs = *m.draw.pick(other.tensors());
    own =
        with_dtype(reshape_like(theirs, own.shape), m.draw.percent(50) ? own.dtype : theirs.dtype);
  });
}

}  // namespace opsieve
