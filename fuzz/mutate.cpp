#include "fuzz/mutate.h"

#include "fuzz/perturb.h"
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

// A length, a count or another whole argument: one that the device compares with, one that people
// choose, or a small one.
int64_t draw_size(const Mutation& m) {
  Draw& draw = m.draw;
  if (!m.constants.empty() && draw.percent(25)) {
    const size_t start = draw.bits() % m.constants.size();
    for (const uint32_t constant : m.constants.subspan(start)) {
      if (constant != 0) return constant + draw.pick({-1, 0, 0, 0, 1});
    }
  }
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
  if (numel(loops) * length > kUsualElements) loops.assign(loops.size(), 1);
  loops[axis] = length;
  if (length > m.scope.max_elements) return;
  c = resize(c, loops);
  // Values that only repeat hide a wrong index.
  for (Tensor* tensor : c.input_tensors()) {
    if (m.draw.percent(tensor->numel() <= kUsualElements ? 50 : 10)) redraw_tensor(m, c, *tensor);
  }
}

void drop_a_dimension(const Mutation& m, Case& c) {
  if (loop_lengths(c).empty() || numel(loop_lengths(c)) == 0) return;
  const auto axis = static_cast<int>(m.draw.between(0, rank_of(loop_lengths(c)) - 1));
  c = drop_axis(slice_axis(c, axis, 0, 1), axis);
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
    c.args.set(param.name, draw_arg(m.draw, param, c));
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
      std::ranges::all_of(c.input_tensors(), &Tensor::host))
    return false;
  const Plan plan = plan_outputs(c);
  return std::ranges::all_of(c.input_tensors(), within) && plan.invalid.empty() &&
         plan.meaningless.empty() && !plan.unspecified &&
         volume(plan.results[0].shape) <= std::max<double>(scope.max_elements, 128);
}

template <typename Apply>
Case first_that_fits(const Mutation& m, const Case& c, Apply apply) {
  const Operator& op = find_operator(c.op);
  // The edits take for granted that arguments name dimensions that exist.
  for (int attempt = 0; attempt < 12 && op.plan(c).invalid.empty(); ++attempt) {
    Case edited = c;
    edited.before.clear();
    edited.note.clear();
    apply(edited);
    order_args(edited);
    if (!signature_error(edited).empty()) continue;
    refit(edited);
    if (edited != c && fits(m.scope, edited)) return edited;
  }
  return fresh_case(m, op);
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
  if (m.draw.percent(8)) return fresh_case(m, find_operator(c.op));
  return first_that_fits(m, c, [&](Case& edited) {
    if (Shape loops = loop_lengths(c); numel(loops) > kUsualElements && m.draw.percent(85)) {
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

std::vector<Case> fill_batch(const Mutation& m, Case c, int64_t count) {
  constexpr int64_t kMiddling = 1000;  // elements
  std::vector<Case> cases;
  cases.reserve(count);
  const Case& first = cases.emplace_back(std::move(c));
  while (std::ssize(cases) < count) {
    const int64_t repeats = std::ssize(cases) % m.scope.repeats;
    cases.push_back(repeats > 0          ? redraw_values(m.draw, cases.end()[-repeats], m.scope)
                    : m.draw.percent(15) ? mutate(m, first)
                                         : fresh_case(m, find_operator(first.op), kMiddling));
  }
  return cases;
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
