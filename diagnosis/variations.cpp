#include "diagnosis/variations.h"

#include <algorithm>

#include "core/draw.h"
#include "ops/gradient/gradient_case.h"
#include "ops/outputs.h"
#include "ops/signature.h"
#include "properties/edit/edits.h"

namespace opsieve {
namespace {

Case with_ordinary_operands(Case c, bool both_signs, uint64_t seed) {
  Draw draw(seed);
  for (Tensor* tensor : operands_of(c)) {
    edit_values(*tensor, [&](const Number&, DType dtype) {
      const double sign = both_signs && info(dtype).is_signed && draw.percent(50) ? -1 : 1;
      if (dtype == DType::Bool) return Number::of_bool(draw.percent(50));
      if (is_integral(dtype)) return Number::of_float(sign * draw.uniform(1, 50));
      return Number::of_complex(sign * draw.uniform(0.25, seed % 4 == 0 ? 1 : 4), 1);
    });
  }
  return c;
}

bool is_valid_call(const Case& c) {
  if (!signature_error(c).empty() || !incoming_error(c).empty()) return false;
  const Plan plan = plan_outputs(c);
  return plan.invalid.empty() && plan.meaningless.empty();
}

}  // namespace

void edit_values(Tensor& tensor, const NumberEdit& edit) {
  if (std::holds_alternative<Unset>(tensor.contents.base)) return;
  Values values = tensor.values();
  for (Number& value : values) value = cast(edit(value, tensor.dtype), tensor.dtype);
  tensor.contents = {std::move(values)};
}

SmallVector<Tensor*> operands_of(Case& c) {
  SmallVector<Tensor*> operands;
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    Tensor* tensor = c.tensor(i);
    if (tensor != nullptr && (is_data(c, i) || !is_integral(tensor->dtype)) && !tensor->sparse)
      operands.push_back(tensor);
  }
  for (Input& incoming : c.grad_outputs) {
    if (auto* tensor = std::get_if<Tensor>(&incoming)) operands.push_back(tensor);
  }
  return operands;
}

Number number_like(const Number& x, Wide value) {
  const bool stays_integer = x.is_integral() && std::abs(value) < 0x1p63L;
  if (stays_integer) return {x.kind, static_cast<int64_t>(value)};
  return {std::max(x.kind, Category::Float), 0, static_cast<double>(value), x.im};
}

void edit_operands(Case& c, int which, const std::function<Wide(Wide, DType)>& edit) {
  for (int i = 0; Tensor * tensor : operands_of(c)) {
    if (which == i++ || which == kAllOperands)
      edit_values(*tensor, [&](auto& x, DType own) { return number_like(x, edit(x.wide(), own)); });
  }
}

Case with_scaled_values(Case c, double low, double high, uint64_t seed) {
  Draw draw(seed);
  for (Tensor* tensor : operands_of(c)) {
    edit_values(*tensor, [&](Number x, DType dtype) {
      constexpr double kSmallInteger = 100;
      if (is_integral(dtype) && std::abs(x.real()) > kSmallInteger)
        x.integer -=
            x.integer / draw.between(16, 1000) + (x.integer > 0 ? 1 : -1) * draw.between(0, 9);
      if (is_integral(dtype) || !x.is_finite()) return x;
      const double most = float_limits(dtype).max;
      x.re = std::clamp(x.re * draw.uniform(low, high), -most, most);
      return x;
    });
  }
  return c;
}

std::vector<Case> with_other_values(const Case& c) {
  std::vector<Case> cases;
  for (uint64_t seed = 1; seed <= 6; ++seed) {
    cases.push_back(with_ordinary_operands(c, seed % 2 == 1, seed));
    cases.push_back(with_scaled_values(c, 0.75, 1.25, seed));
  }
  return cases;
}

std::vector<Case> with_other_lengths(const Case& c) {
  constexpr double kMostWork = 1 << 14;
  const Shape lengths = loop_lengths(c);
  std::vector<Shape> others{lengths};
  for (int64_t& length : others[0]) length += 2;
  for (size_t back = 1; back <= std::min<size_t>(lengths.size(), 3); ++back) {
    for (const int64_t more : {37, 266})
      others.emplace_back(lengths)[lengths.size() - back] += more;
  }
  std::vector<Case> cases;
  for (const Shape& other : others) {
    if (volume(other) > kMostWork) continue;
    const Case resized = resize(c, other);
    if (is_valid_call(resized)) cases.push_back(with_ordinary_operands(resized, true, 7));
  }
  // At the least padding or window, some modes give the same.
  for (size_t i = 0; !cases.empty() && i < c.args.size(); ++i) {
    Case wider = cases[0];
    auto* list = i < wider.args.size() ? std::get_if<Shape>(&wider.args.items[i].value) : nullptr;
    if (list == nullptr) continue;
    for (int64_t& entry : *list) ++entry;
    refit_out(cases[0], wider);
    if (is_valid_call(wider)) cases.push_back(wider);
  }
  return cases;
}

std::vector<Case> with_other_operators(const Case& c) {
  const Operator& own = find_operator(c.op);
  std::vector<Case> cases;
  for (const Operator& op : all_operators()) {
    const auto is_known = [&](const Tensor* t) { return std::ranges::count(op.dtypes, t->dtype); };
    if (&op == &own || op.family != own.family || op.own || op.hints.trusts_caller ||
        op.slots.size() != own.slots.size() || !std::ranges::all_of(data_tensors(c), is_known))
      continue;
    Case other = c;
    other.op = op.name;
    other.spelling = Spelling::Function;
    std::erase_if(other.args.items, [&](const NamedArg& x) { return op.param(x.name) == nullptr; });
    order_args(other);
    if (!is_valid_call(other)) continue;
    cases.push_back(other);
    for (const Param& param : op.params) {
      for (const Arg& mode : param.kind->is_mode ? choices_of(param) : std::vector<Arg>{}) {
        Case in_mode = other;
        in_mode.args.set(param.name, mode);
        order_args(in_mode);
        if (mode != arg_of(other, param.name) && is_valid_call(in_mode)) cases.push_back(in_mode);
      }
    }
  }
  return cases;
}

}  // namespace opsieve
