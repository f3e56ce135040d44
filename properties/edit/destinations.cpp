#include "properties/edit/destinations.h"

#include <algorithm>

namespace opsieve {

void refit_out(const Case& before, Case& after) {
  if (after.out.empty()) return;
  const auto shapes = [](const Case& c) {
    return find_operator(c.op).plan(as_function(c)).results;
  };
  const ResultTypes old_results = shapes(before);
  const ResultTypes results = shapes(after);
  for (size_t i = 0; i < std::min(results.size(), old_results.size()); ++i) {
    if (before.out[i].shape != old_results[i].shape) continue;
    Tensor& out = after.out[i];
    const Shape& shape = results[i].shape;
    const bool fits =
        out.rank() == rank_of(shape) && std::ranges::equal(shape, out.shape, std::less_equal<>());
    if (fits) {
      for (int d = 0; d < out.rank(); ++d) out = slice(out, d, 0, shape[d]);
    } else {
      out.contents = {out.numel() > 0 ? out.at(0) : cast({}, out.dtype)};
      out.shape = shape;
      out.strides = contiguous_strides(shape);
      out.names.clear();
    }
    for (size_t input = 0; input < std::min(before.inputs.size(), after.inputs.size()); ++input) {
      const Tensor* twin = after.tensor(input);
      const bool was_twin =
          before.tensor(input) != nullptr && same_view(*before.tensor(input), before.out[i]);
      if (was_twin && twin != nullptr && twin->shape == shape) out = *twin;
    }
  }
}

Tensor unwritten_tensor(DType dtype, const Shape& shape) {
  return make_tensor(dtype, shape,
                     {is_integral(dtype) ? Number::of_int(77) : Number::of_float(NAN)});
}

Case as_function(Case c) {
  c.form = find_operator(c.op).plain_form();
  c.out.clear();
  return c;
}

}  // namespace opsieve
