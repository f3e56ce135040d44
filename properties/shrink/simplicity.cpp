#include "properties/shrink/simplicity.h"

#include <algorithm>
#include <array>

#include "core/value_class.h"
#include "ops/geometry/loop_nest.h"
#include "properties/edit/destinations.h"

namespace opsieve {
namespace {

double significant_digits(double value, DType dtype) {
  std::string text = float_text(std::abs(value), dtype);
  text.resize(std::min(text.size(), text.find('e')));
  std::erase(text, '.');
  return static_cast<double>(text.find_last_not_of('0') - text.find_first_not_of('0') + 1);
}

double cost_of_part(double value, DType dtype) {
  if (value == 1) return 0;
  const double sign = std::signbit(value) ? 15 : 0;
  if (value == 0 || !std::isfinite(value)) return 42 + sign;
  if (std::abs(value) == 0.5) return 44 + sign;  // the plainest fraction
  const double fraction = value == std::trunc(value) ? 0 : 5;
  return 40 * significant_digits(value, dtype) + std::abs(std::log2(std::abs(value))) + sign +
         fraction;
}

double oddities_of(const Tensor& t) {
  const Departures view(t);
  return (t.offset != 0) + 2 * view.gaps + 3 * view.transposed + 4 * view.repeats + t.host +
         (t.format != kFormatUndefined) + t.blocked() + t.sparse + !t.names.empty() +
         !t.storage.empty();
}

double oddities_of(const Case& c) {
  const Operator& op = find_operator(c.op);
  const LoopNest loops(c);
  const SmallVector<const Tensor*> data = data_tensors(c);
  double count = 0;
  for (const Tensor* t : c.tensors()) count += oddities_of(*t);
  for (const Tensor* t : data) count += t->dtype != data[0]->dtype;
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    const Slot& slot = slot_of(c, i);
    count += 4 * (c.number(i) != nullptr) + (c.has(i) && (slot.optional || slot.list));
    const Tensor* t = c.tensor(i);
    if (t == nullptr) continue;
    count += (slot.broadcasts && t->shape != loops.shape_of(slot.axes)) + 2 * (t->rank() == 0);
  }
  if (!c.out.empty()) {
    const ResultTypes results = op.plan(as_function(c)).results;
    for (size_t i = 0; i < results.size(); ++i) {
      count += (c.out[i].shape != results[i].shape) + (c.out[i].dtype != results[i].dtype);
    }
  }
  count += static_cast<double>(c.requires_grad.size() +
                               2 * (c.tensors().size() - c.input_tensors().size() - c.out.size()));
  if (c.args.find("output_mask") != nullptr)
    count += static_cast<double>(std::ranges::count(list_of(c, "output_mask"), 1));
  count += c.form == Form::InPlace ? 4 : c.form == Form::Out ? 1 : 0;
  return count + (numel(loops.lengths) == 0 ? 2 : 0) + static_cast<double>(c.spelling) +
         c.positional + static_cast<double>(c.options.size() + c.args.size());
}

double cost_of_args(const Args& args) {
  double cost = 0;
  for (const auto& [name, value] : args) {
    if (const auto* number = std::get_if<Number>(&value)) {
      cost += cost_of(*number, DType::Float64) + (number->kind == Category::Float ? 1 : 0);
    } else if (const auto* dims = std::get_if<Shape>(&value)) {
      for (const int64_t dim : *dims) cost += 100 + cost_of(Number::of_int(dim), DType::Int64);
    } else if (const auto* word = std::get_if<std::string>(&value);
               word != nullptr && !word->empty()) {
      cost += 1000 + word->front();  // any order will do, so long as there is one
    } else if (!std::holds_alternative<None>(value)) {
      cost += 1000;
    }
  }
  return cost;
}

std::array<double, 8> structure_of(const Case& c) {
  std::array<double, 8> key{};
  auto& [earlier, size, oddities, rank, lengths, dtypes, args, strides] = key;
  earlier = static_cast<double>(c.before.size());
  size = volume(loop_lengths(c));
  if (find_operator(c.op).family == Family::Lists) {
    for (const Tensor* t : c.input_tensors()) size += volume(t->shape);
  }
  oddities = oddities_of(c);
  args = cost_of_args(c.args) + cost_of_args(c.options);
  strides = !c.inputs.empty() && c.number(0) != nullptr;  // a Python number goes last if it can
  for (double later = 0; const Tensor* t : c.tensors()) {
    rank += t->rank();
    for (const int64_t length : t->shape) lengths += static_cast<double>(length);
    dtypes += static_cast<double>(std::ranges::find(dtypes_by_simplicity(), t->dtype) -
                                  dtypes_by_simplicity().begin());
    for (const int64_t stride : t->strides) strides += static_cast<double>(stride);
    strides += later++ * oddities_of(*t);  // what is odd goes on the first operand if it can
    strides += static_cast<double>(t->offset + t->format + (t->has_usual_strides() ? 0 : 1000));
  }
  return key;
}

double cost_of_values(const Case& c) {
  double cost = 0;
  for (const Input& input : c.inputs) {
    if (const auto* scalar = std::get_if<Number>(&input)) {
      const double unusual = 4000.0 * static_cast<int>(class_of_scalar(*scalar, c));
      cost +=
          cost_of(*scalar, DType::Float64) + unusual + (scalar->kind == Category::Integer ? 0 : 1);
    }
  }
  for (const Tensor* t : c.tensors()) {
    const auto* fill = std::get_if<Number>(&t->contents.base);
    const auto unset = static_cast<double>(t->numel() - std::ssize(t->contents.set));
    if (fill != nullptr) cost += (unset - 1) * cost_of(*fill, t->dtype);
    if (const auto* random = std::get_if<Random>(&t->contents.base)) {
      const auto end = [&](double value) {
        return cost_of(cast(Number::of_float(value), t->dtype), t->dtype);
      };
      cost += unset * (2000 + std::max(end(random->low), end(random->high)));
    }
    Contents::each_number(t->contents,
                          [&](const Number& value) { cost += cost_of(value, t->dtype); });
  }
  return cost;
}

}  // namespace

Departures::Departures(const Layout& view) {
  if (view.numel() == 0) return;
  int64_t reach = 1;
  int inner = view.rank();
  for (const int d : dims_by_stride(view.strides)) {
    if (view.shape[d] == 1) continue;
    repeats |= view.strides[d] < reach;
    if (view.strides[d] == 0) continue;
    gaps |= view.strides[d] > reach;
    transposed |= d > inner;
    reach = view.strides[d] * view.shape[d];
    inner = d;
  }
}

const DTypes& dtypes_by_simplicity() {
  using enum DType;
  static const DTypes order{Float32,        Float64,      Float16,      BFloat16,   Int32,
                            Int64,          Int16,        Int8,         UInt8,      Bool,
                            Complex64,      Complex128,   Float8E4M3Fn, Float8E5M2, Float8E4M3Fnuz,
                            Float8E5M2Fnuz, Float8E8M0Fnu};
  return order;
}

double cost_of(const Number& value, DType dtype) {
  if (value.real() == 1 && value.im == 0 && !std::signbit(value.im)) return 0;
  const DType parts = is_integral(dtype) ? DType::Float64 : real_dtype(dtype);
  const double imaginary =
      value.im == 0 && !std::signbit(value.im) ? 0 : 1 + cost_of_part(value.im, parts);
  const DType own = value.is_integral() && !is_integral(dtype) ? DType::Int64 : dtype;
  return 4000.0 * static_cast<int>(class_of(value, own)) + cost_of_part(value.real(), parts) +
         imaginary;
}

std::array<double, 8> cost_of_program(const Case& c) {
  static const Names kPlainest{"clone", "neg", "add", "mul", "sum"};
  std::array<double, 8> key{};
  auto& [calls, steps, operands, operators, oddities, size, args, values] = key;
  calls = static_cast<double>(c.before.size() + c.earlier_calls + c.requires_grad.size());
  steps = static_cast<double>(c.steps.size());
  operands = static_cast<double>(c.returns.size());
  for (const Case& step : c.steps) {
    operands += static_cast<double>(step.reads.size());
    operators += static_cast<double>(std::ranges::find(kPlainest, step.op) - kPlainest.begin());
    oddities += static_cast<double>(step.args.size()) + (step.form == Form::InPlace ? 4 : 0);
    args += cost_of_args(step.args) + cost_of_values(step);
  }
  oddities += static_cast<double>(c.inputs.size() - c.input_tensors().size() + c.options.size());
  for (const Tensor* t : c.tensors()) {
    oddities += oddities_of(*t) + (t->numel() == 0 ? 1 : 0) +
                static_cast<double>(std::ranges::find(dtypes_by_simplicity(), t->dtype) -
                                    dtypes_by_simplicity().begin());
    size += volume(t->shape) + t->rank();
  }
  values = cost_of_values(c);
  return key;
}

bool simpler_in_structure(const Case& a, const Case& b) {
  return structure_of(a) < structure_of(b);
}

bool simpler(const Case& a, const Case& b) {
  if (a.is_program() || b.is_program()) return cost_of_program(a) < cost_of_program(b);
  const auto order = structure_of(a) <=> structure_of(b);
  const auto values_of = [](const Case& c) {
    return std::pair(ValueClasses(c).strangeness(), cost_of_values(c));
  };
  return order != 0 ? order < 0 : values_of(a) < values_of(b);
}

}  // namespace opsieve
