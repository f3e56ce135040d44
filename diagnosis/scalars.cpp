// A scalar is cast to a narrower type before it is used.
#include <algorithm>
#include <set>

#include "diagnosis/explanations.h"
#include "diagnosis/variations.h"
#include "ops/signature.h"

namespace opsieve {
namespace {

// Calls `visit` with each Python number, and with the value of each 0-dim tensor beside a larger
// one.
void each_scalar(Case& c, const std::function<void(const std::string&, Number&)>& visit) {
  const bool has_larger = std::ranges::any_of(c.input_tensors(), &Tensor::rank);
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    if (auto* number = std::get_if<Number>(&c.inputs[i])) visit(input_name(i), *number);
    if (Tensor* t = c.tensor(i); t != nullptr && t->rank() == 0 && has_larger && is_data(c, i)) {
      edit_values(*t, [&](Number x, DType) {
        visit(input_name(i), x);
        return x;
      });
    }
  }
  for (const Param& param : find_operator(c.op).params) {
    const auto* given = std::get_if<Number>(&arg_of(c, param.name));
    if (given == nullptr || (given->is_integral() && !param.kind->is_operand)) continue;
    Number number = *given;
    visit(param.name, number);
    if (number != *given) c.args.set(param.name, number);
  }
  order_args(c);
}

}  // namespace

void explain_by_scalars(const Observation& seen, Explanations& into) {
  Case c = seen.c;
  Names scalars;
  each_scalar(c, [&](const std::string& scalar, const Number&) { scalars.push_back(scalar); });
  if (scalars.size() > 1) scalars.emplace_back();  // all of them
  const auto add = [&](const Diagnosis& diagnosis, const std::function<Wide(Wide)>& round) {
    for (const std::string& chosen : scalars) {
      const std::string which = chosen.empty() ? "each scalar" : chosen;
      into.push_back(
          as_if({diagnosis.name, diagnosis.title, what_gives(which + " " + diagnosis.detail)},
                [=](Case& edited) {
                  each_scalar(edited, [&](const std::string& scalar, Number& x) {
                    if (chosen.empty() || scalar == chosen) x = number_like(x, round(x.wide()));
                  });
                }));
    }
  };
  if (scalars.empty() || data_tensors(c).empty()) return;
  const DType common = real_dtype(seen.plan.common);
  for (const DType own : std::set{common, data_tensors(c)[0]->dtype}) {
    if (category(own) != Category::Integer) continue;
    add({"scalar: wrapped", "a scalar is first cast to the tensor's integer dtype",
         "wrapped to " + name(own)},
        [=](Wide x) { return std::abs(x) < 0x1p63L ? wrap_to(static_cast<int64_t>(x), own) : x; });
  }
  // Any format that is too narrow makes 0 of a tiny scalar. The bound allows 16-bit data a rounded
  // one.
  Case ordinary = c;
  each_scalar(ordinary, [](const std::string&, Number& x) {
    x = number_like(x, x.is_integral() ? x.wide() : 0.3);
  });
  const size_t first_rounding = into.size();
  for (const DType to : {DType::Float32, DType::Float16, DType::BFloat16}) {
    if (is_half(common) && to != common && to != DType::Float32) continue;
    const std::string format = is_half(to) ? "16 bits" : name(to);
    const std::string beside = is_half(to) && !is_half(common) ? " beside wider data" : "";
    add({"scalar: " + format + beside, "a scalar is rounded to " + format + beside,
         "rounded to " + name(to)},
        [=](Wide x) { return round_to(x, to); });
  }
  for (Explanation& each : std::span(into).subspan(is_half(common) ? into.size() : first_rounding))
    each.probes = {ordinary};
  add({"scalar: truncated", "a scalar loses its fraction", "truncated to an integer"}, truncl);
}

}  // namespace opsieve
