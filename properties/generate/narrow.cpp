#include "properties/generate/narrow.h"

#include "properties/edit/edits.h"
#include "properties/generate/draw_case.h"

namespace opsieve {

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
  narrow.max_elements = std::min(scope.max_elements, narrow.kernel->max_elements);
  return narrow;
}

Case narrow_case(const Kernel& kernel, Case c) {
  c.spelling = Spelling::Function;
  c.positional = false;
  for (Tensor* t : c.tensors()) {
    t->sparse = t->host = false;
    t->names.clear();
    if (!kernel.has_format(t->format)) t->format = kFormatUndefined;
    if (kernel.contiguous && !t->contiguous()) *t = plain_copy(*t);
  }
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
      t->format = format;
    }
  }
  c = narrow_case(*scope.kernel, std::move(c));
  if (scope.kernel->refusal(c).empty()) return c;
  return narrow_case(*scope.kernel, draw_plain_case(draw, find_operator(c.op), scope));
}

}  // namespace opsieve
