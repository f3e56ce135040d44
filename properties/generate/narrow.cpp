#include "properties/generate/narrow.h"

#include "ops/gradient/gradient_case.h"
#include "ops/own/own_operator.h"
#include "properties/edit/edits.h"
#include "properties/generate/draw_case.h"
#include "properties/generate/draw_layout.h"

namespace opsieve {
namespace {

// For the last dimension alone it is the first half of each row, as a chunk of a fused projection
// is.
Tensor with_layout(const Tensor& tensor, Contiguous needed) {
  Tensor copy = plain_copy(tensor);
  if (needed == Contiguous::Whole) return copy;
  Shape whole = copy.shape;
  whole.back() *= 2;
  copy.strides = contiguous_strides(whole);
  return copy;
}

void narrow_gradients(const Kernel& kernel, Case& c) {
  std::erase_if(c.requires_grad, [&](size_t input) { return !kernel.differentiates(c, input); });
  if (!c.requires_grad.empty()) return;
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    if (is_differentiable(c, i) && kernel.differentiates(c, i)) c.requires_grad.push_back(i);
  }
}

}  // namespace

Scope narrow_scope(Draw& draw, const Operator& op, const Scope& scope) {
  if (scope.kernels == nullptr) return scope;
  const auto dtypes_of_kernel = [&](const Kernel& kernel) {
    return scope.among(scope.gradient ? kernel.gradient_dtypes : kernel.dtypes);
  };
  std::vector<const Kernel*> kernels;
  for (const Kernel& kernel : *scope.kernels) {
    if (kernel.op != op.name) continue;
    // A share for each dtype, and only one for calls whose answers are not judged.
    const size_t dtypes = dtypes_of_kernel(kernel).size();
    kernels.insert(kernels.end(), kernel.survival_only && dtypes > 0 ? 1 : dtypes, &kernel);
  }
  Scope narrow = scope;
  if (kernels.empty()) {
    narrow.kernels = nullptr;
    return narrow;
  }
  narrow.kernel = draw.pick(kernels);
  narrow.dtypes = dtypes_of_kernel(*narrow.kernel);
  // The lengths that its author has listed count for more than our usual limit.
  if (op.own && scope.max_elements >= kUsualLargest)
    narrow.max_elements = std::max(scope.max_elements, elements_needed(op));
  narrow.max_elements = std::min(narrow.max_elements, narrow.kernel->max_elements);
  return narrow;
}

Case narrow_case(const Kernel& kernel, Case c) {
  c.spelling = Spelling::Function;
  c.positional = false;
  for (Tensor* t : c.tensors()) {
    t->sparse = t->host = false;
    t->names.clear();
    if (!kernel.has_format(t->format)) t->format = kFormatUndefined;
    const Contiguous needed = kernel.layout_for(c, *t);
    if (!has_layout(*t, needed)) *t = with_layout(*t, needed);
  }
  if (c.is_gradient()) narrow_gradients(kernel, c);
  for (Tensor* t : c.input_tensors()) {
    if (kernel.subnormals && !kernel.finite) break;
    Contents::each_number(t->contents, [&](Number& value) {
      if (!kernel.has(value, t->dtype)) value = cast(Number::of_bool(!value.is_finite()), t->dtype);
    });
  }
  if (!kernel.has(c.form)) c = as_function(std::move(c));
  kernel.pin_args(c);
  if (kernel.has(c.form)) return c;
  c.form = c.tensor(0) != nullptr && kernel.has(Form::InPlace) ? Form::InPlace : c.form;
  if (c.form == Form::InPlace || !kernel.has(Form::Out)) return c;
  for (const auto& [dtype, shape] : find_operator(c.op).plan(c).results)
    c.out.push_back(unwritten_tensor(dtype, shape));
  if (!c.out.empty()) c.form = Form::Out;
  return c;
}

Case keep_within(Draw& draw, Case c, const Scope& scope) {
  if (scope.kernel == nullptr) return c;
  // Formats are rare among the layouts, but a kernel that names some is there for them.
  if (!scope.kernel->formats.empty() && draw.percent(30)) {
    for (Tensor* t : c.tensors()) {
      const auto format = static_cast<int>(draw.pick(scope.kernel->formats));
      if (!format_fits(format, t->rank()) || draw.percent(25)) continue;
      *t = plain_copy(*t);
      try_format(*t, format);
    }
  }
  c = narrow_case(*scope.kernel, std::move(c));
  if (!scope.kernel->refusal(c).empty())
    c = narrow_case(*scope.kernel, draw_plain_case(draw, find_operator(c.op), scope));
  if (scope.kernel->configurations > 1)
    c.options.set("autotune", Number::of_int(draw.between(0, scope.kernel->configurations - 1)));
  return c;
}

}  // namespace opsieve
