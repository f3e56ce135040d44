// Shrink passes that make the call a plain one: its form, views, operands, dtypes and arguments.
#include <algorithm>

#include "core/value_class.h"
#include "ops/pytorch_rules.h"
#include "ops/signature.h"
#include "properties/edit/edits.h"
#include "properties/shrink/shrinker.h"
#include "properties/shrink/simplicity.h"

namespace opsieve {
namespace {

Plan plan_of(const Case& c) { return find_operator(c.op).plan(as_function(c)); }

void plain_form(Shrinker& s) {
  s.attempt(as_function(s.current()));
  s.attempt_edit([](Case& c) { c.spelling = Spelling::Function; });
  s.attempt_edit([](Case& c) { c.positional = false; });
  // What fails both in place and with `out` is one defect.
  s.attempt_edit([](Case& c) {
    if (c.form != Form::InPlace || !find_operator(c.op).has_out) return;
    c.form = Form::Out;
    c.spelling = Spelling::Function;
    c.out = {*c.tensor(0)};
    c.out[0].storage.clear();
  });
  const ResultTypes results = plan_of(s.current()).results;
  for (size_t i = 0; i < std::min(results.size(), s.current().out.size()); ++i) {
    const auto renew = [&](DType dtype, const Shape& shape) {
      s.attempt_edit([&](Case& c) { c.out[i] = make_tensor(dtype, shape, {Number::of_int(1)}); });
    };
    renew(s.current().out[i].dtype, results[i].shape);
    renew(s.current().out[i].dtype, {0});
    s.attempt_edit([&](Case& c) { c.out[i] = with_dtype(c.out[i], results[i].dtype); });
  }
}

// Strides in the same order or in row-major order, starting from `step`, with `pad` after each.
void restride(Tensor& t, bool keep_order, int64_t step, int64_t pad) {
  const Shape old = t.strides;
  for (const int d : dims_by_stride(keep_order ? old : contiguous_strides(t.shape))) {
    const bool repeats = keep_order && old[d] == 0;
    t.strides[d] = repeats ? 0 : step;
    if (!repeats && t.shape[d] > 1) step = step * t.shape[d] + pad;
  }
}

void plain_layouts(Shrinker& s) {
  s.attempt_edit([](Case& c) {
    for (Tensor* t : c.tensors()) *t = plain_copy(*t);
  });
  s.attempt_edit([](Case& c) {
    for (Tensor* t : c.tensors()) t->storage.clear();
  });
  for (size_t i = 0; i < s.current().tensors().size(); ++i) {
    s.attempt_edit([&](Case& c) { c.tensors()[i]->storage.clear(); });
    s.attempt_tensor(i, [](Tensor& t) { t.sparse = false; });
    s.attempt_tensor(i, [](Tensor& t) { t.host = false; });
    s.attempt_tensor(i, [](Tensor& t) { t.names.clear(); });
    for (const int format : kFormats)
      s.attempt_tensor(i, [&](Tensor& t) { t.format = std::min(t.format, format); });
    for (const int64_t offset : {0, 1})
      s.attempt_tensor(i, [&](Tensor& t) { t.offset = std::min(t.offset, offset); });
    s.attempt_tensor(i, [](Tensor& t) { t.strides = contiguous_strides(t.shape); });
    if (s.current().tensors()[i]->contiguous()) continue;
    for (const bool keep_order : {false, true}) {
      for (const auto& [step, pad] : {std::pair(1, 0), std::pair(2, 0), std::pair(1, 1)}) {
        s.attempt_tensor(
            i, [&, step = step, pad = pad](Tensor& t) { restride(t, keep_order, step, pad); });
      }
    }
  }
}

// A single element at another rank, keeping its place in storage.
Tensor with_rank(Tensor t, int rank) {
  t.contents = {t.at(0)};
  t.shape = t.strides = Shape(rank, 1);
  t.names.clear();
  t.host &= rank == 0;
  return t;
}

// An operand as a tensor of this shape, if it can be one without its values growing stranger.
std::optional<Tensor> as_tensor(const Case& c, size_t input, const Shape& shape, DType dtype) {
  if (const Tensor* old = c.tensor(input)) {
    if (old->shape == shape || old->rank() > rank_of(shape)) return std::nullopt;
    if (numel(shape) == 1 && old->numel() == 1) return with_rank(*old, rank_of(shape));
    return old->numel() == 1 || shape == loop_lengths(c) ? std::optional(expand(*old, shape))
                                                         : std::nullopt;
  }
  const Number& scalar = *c.number(input);
  const Tensor whole = make_tensor(dtype, shape, {scalar});
  const bool stranger = class_of(cast(scalar, dtype), dtype) > class_of_scalar(scalar, c);
  return stranger ? std::nullopt : std::optional(whole);
}

// Python numbers, 0-dim tensors and broadcasts take their own paths through a kernel. If a whole
// tensor fails as well, they are not the cause.
void whole_operands(Shrinker& s) {
  // With 0-dim tensors alone, all must become vectors at once.
  s.attempt_edit([&](Case& c) {
    if (!loop_lengths(c).empty() || elements_of(c) != 1 ||
        std::ranges::any_of(c.input_tensors(), &Tensor::rank))
      return;
    for (Tensor* t : c.input_tensors()) *t = with_rank(*t, 1);
    refit_out(s.current(), c);
  });
  if (find_operator(s.current().op).family != Family::Elementwise ||
      find_operator(s.current().op).source)
    return;
  s.attempt_edit([](Case& c) {
    if (c.inputs.size() == 2 && c.form != Form::InPlace &&
        data_tensors(c).size() + (c.number(0) != nullptr) == 2)
      std::swap(c.inputs[0], c.inputs[1]);
  });
  for (size_t i = 0; i < s.current().inputs.size() && conforms(s.current()); ++i) {
    if (!s.current().has(i)) continue;
    const bool is_mask = s.current().tensor(i) != nullptr && !is_data(s.current(), i);
    const Shape loops = loop_lengths(s.current());
    for (const Shape& shape : {loops.empty() ? Shape{1} : loops, Shape{1}, Shape{}}) {
      for (const bool recast : {true, false}) {
        s.attempt_edit([&](Case& c) {
          const DType common = plan_of(c).common;
          const std::optional<Tensor> whole =
              as_tensor(c, i, shape, recast ? common : DType::Float64);
          if (!whole) return;
          c.inputs[i] = recast && !is_mask ? with_dtype(*whole, common) : *whole;
          refit_out(s.current(), c);
        });
      }
    }
  }
  // What shows when one operand is longer than the others may show when it has more dimensions.
  for (size_t i = 0; i < s.current().input_tensors().size(); ++i) {
    s.attempt_edit([&](Case& c) {
      if (!conforms(c) || elements_of(c) <= 1) return;
      const SmallVector<Tensor*> t = c.input_tensors();
      for (Tensor* each : t) *each = with_rank(*each, each == t[i] ? 2 : 1);
      refit_out(s.current(), c);
    });
  }
  // A 0-dim tensor has less say in promotion, so a vector in its place may need the other's dtype.
  s.attempt_edit([&](Case& c) {
    const SmallVector<Tensor*> t = c.input_tensors();
    if (t.size() != 2 || t[0]->numel() != 1 || t[1]->numel() != 1) return;
    const Tensor first = *t[0];
    *t[0] = with_dtype(with_rank(first, 1), t[1]->dtype);
    *t[1] = with_dtype(with_rank(*t[1], 1), first.dtype);
  });
}

// Lists that go together are dropped whole here. shorter_lists() shortens them.
void fewer_optional_slots(Shrinker& s) {
  const std::vector<Slot>& slots = find_operator(s.current().op).slots;
  for (size_t slot = slots.size(); slot-- > 0;) {
    const size_t first = first_input(s.current(), slot);
    if (!slots[slot].optional || !s.current().has(first)) continue;
    s.attempt_edit([&](Case& c) {
      if (slots[slot].list) c.erase_inputs(first + 1, c.list_length(first) - 1);
      std::erase(c.lists, InputList{first, 1});
      c.inputs[first] = None{};
      refit(c);
    });
  }
}

// One of a list, or those that may be left out; two at once, for those that go together.
void fewer_operands(Shrinker& s) {
  if (find_operator(s.current().op).family == Family::Lists) return fewer_optional_slots(s);
  for (const size_t count : {1, 2}) {
    for (size_t end = s.current().inputs.size(); end >= count; --end) {
      s.attempt_edit([&](Case& c) {
        if (end > c.inputs.size()) return;
        for (size_t i = end; i-- > end - count;) {
          if (slot_of(s.current(), i).list) {
            c.erase_inputs(i, 1);
          } else {
            c.inputs[i] = None{};
          }
        }
        if (signature_error(c).empty()) refit_out(s.current(), c);
      });
    }
  }
}

// A cast must not make a value stranger: 1e200 as a float32 is another defect's infinity.
void attempt_retyped(Shrinker& s, Case candidate) {
  const ValueClasses before(s.current());
  const ValueClasses after(candidate);
  for (const ValueClass kind :
       {ValueClass::Infinity, ValueClass::Subnormal, ValueClass::NegativeZero}) {
    if (after.has(kind) && !before.has(kind)) return;
  }
  const auto in_scope = [&](const Tensor* t) {
    return std::ranges::count(s.limits().dtypes, t->dtype) > 0;
  };
  if (std::ranges::all_of(data_tensors(candidate), in_scope)) s.attempt(std::move(candidate));
}

// A Python integer that is beyond the tensor's dtype stays just beyond it.
Case with_scalars_carried(const Case& c, DType dtype) {
  Case retyped = retype_inputs(c, dtype);
  if (category(dtype) != Category::Integer || size_of(dtype) == 8) return retyped;
  for (Input& input : retyped.inputs) {
    auto* scalar = std::get_if<Number>(&input);
    if (scalar != nullptr && scalar->is_integral() &&
        class_of_scalar(*scalar, c) == ValueClass::BeyondDtype)
      scalar->integer = integer_limits(dtype).max + 1;
  }
  return retyped;
}

void plain_dtypes(Shrinker& s) {
  attempt_retyped(s, retype_inputs(s.current(), plan_of(s.current()).common));
  for (const DType dtype : dtypes_by_simplicity()) {
    attempt_retyped(s, retype_inputs(s.current(), dtype));
    if (s.current().inputs.size() > s.current().input_tensors().size())
      attempt_retyped(s, with_scalars_carried(s.current(), dtype));
  }
  for (const Case& c : with_plainest_cast_to_out(s.current())) attempt_retyped(s, c);
  // An `out` that the result must not be cast to stays as it is.
  for (const DType dtype : dtypes_by_simplicity()) {
    if (!s.best().verdict.invalid || s.current().out.empty()) break;
    Case c = retype_inputs(s.current(), dtype);
    c.out = s.current().out;
    attempt_retyped(s, std::move(c));
  }
  // What needs two dtypes may not need these two.
  for (const auto& [first, second] :
       {std::pair(DType::Float32, DType::Float64), {DType::Float64, DType::Float32}}) {
    Case c = s.current();
    const SmallVector<Tensor*> t = c.input_tensors();
    if (t.size() != 2 || data_tensors(c).size() != 2 || t[0]->dtype == t[1]->dtype) break;
    *t[0] = with_dtype(*t[0], first);
    *t[1] = with_dtype(*t[1], second);
    attempt_retyped(s, std::move(c));
  }
  for (size_t i = 0; i < s.current().tensors().size(); ++i) {
    for (const DType dtype : dtypes_by_simplicity()) {
      if (dtype == s.current().tensors()[i]->dtype) break;
      Case c = s.current();
      *c.tensors()[i] = with_dtype(*c.tensors()[i], dtype);
      attempt_retyped(s, std::move(c));
    }
  }
}

std::vector<Arg> plainer_args(const Arg& arg, const Case& c) {
  std::vector<Arg> plainer;
  if (const auto* number = std::get_if<Number>(&arg);
      number != nullptr && number->kind != Category::Bool) {
    for (const Number& value : plainer_numbers(*number)) plainer.emplace_back(value);
    if (number->is_integral())
      plainer.emplace_back(Number::of_int(number->integer + rank_of(loop_lengths(c))));
  }
  if (const auto* dims = std::get_if<Shape>(&arg)) {
    for (size_t i = 0; i < dims->size(); ++i) {
      plainer.emplace_back(Number::of_int((*dims)[i]));
      Shape fewer = *dims;
      fewer.erase(fewer.begin() + static_cast<int64_t>(i));
      if (!fewer.empty()) plainer.emplace_back(fewer);
      if (i + 2 == dims->size()) plainer.emplace_back(Shape(dims->begin(), dims->end() - 2));
      for (const int64_t entry : {int64_t{0}, int64_t{1}, (*dims)[i] / 2}) {
        Shape shorter = *dims;
        shorter[i] = entry;
        plainer.emplace_back(shorter);
      }
    }
  }
  if (std::holds_alternative<Names>(arg) ||
      (std::holds_alternative<std::string>(arg) && !c.input_tensors()[0]->names.empty())) {
    const std::vector<bool> free = free_axes(c);
    Shape numbers;
    for (size_t axis = 0; axis < free.size(); ++axis) {
      if (!free[axis]) numbers.push_back(static_cast<int64_t>(axis));
    }
    plainer.emplace_back(numbers);
  }
  return plainer;
}

// Along the first dimension, `dim` can often be left out.
void dim_first(Shrinker& s) {
  s.attempt_edit([](Case& c) {
    const int rank = rank_of(loop_lengths(c));
    const auto dim = static_cast<int>(c.args.integer("dim", 0));
    const auto has_rank = [&](const Tensor* t) { return t->rank() == rank && !t->blocked(); };
    if (dim <= 0 || dim >= rank || !std::ranges::all_of(c.tensors(), has_rank)) return;
    for (Tensor* t : c.tensors()) *t = swap_dims(*t, 0, dim);
    c.args.set("dim", Number::of_int(0));
    if (find_operator(c.op).param("dim")->fallback == Arg(Number::of_int(0))) c.args.erase("dim");
  });
}

void plain_args(Shrinker& s) {
  for (Args Case::* const list : {&Case::options, &Case::args}) {
    for (const NamedArg& arg : Args(s.current().*list)) {
      const auto attempt = [&](const std::optional<Arg>& value) {
        return s.attempt_edit([&](Case& c) {
          value ? (c.*list).set(arg.name, *value) : (c.*list).erase(arg.name);
          if (!signature_error(c).empty()) return;
          if (!s.best().verdict.invalid) refit(c);
          refit_out(s.current(), c);
        });
      };
      if (attempt(std::nullopt)) continue;
      if (list == &Case::options) {
        if (arg.name == "threads") attempt(Number::of_int(2));
        for (int64_t number = 1; number < s.current().options.integer("autotune", 0); ++number)
          s.attempt_edit([&](Case& c) { c.options.set("autotune", Number::of_int(number)); });
        continue;
      }
      // A wrong number under another choice may well be another defect's.
      const Param* param = find_operator(s.current().op).param(arg.name);
      if (param != nullptr && param->kind->is_mode && s.best().verdict.symptom() != Kind::Value) {
        for (const Arg& choice : param->choices) attempt(choice);
      }
      // Refitting the call may have dropped the argument.
      while (s.current().args.find(arg.name) != nullptr &&
             std::ranges::any_of(plainer_args(*s.current().args.find(arg.name), s.current()),
                                 attempt)) {
      }
    }
  }
}

}  // namespace

std::vector<Case> with_plainest_cast_to_out(const Case& c) {
  const SmallVector<const Tensor*> data = data_tensors(c);
  std::vector<Case> calls;
  if (c.out.size() != 1 || data.empty() || data[0]->dtype == c.out[0].dtype ||
      category(data[0]->dtype) != Category::Float || category(c.out[0].dtype) != Category::Float)
    return calls;
  for (const DType out : {DType::Float64, DType::Float16}) {
    calls.push_back(retype_inputs(c, DType::Float32));
    calls.back().out[0] = with_dtype(c.out[0], out);
  }
  return calls;
}

void shrink_call(Shrinker& s) {
  for (const auto pass : {plain_form, fewer_operands, plain_layouts, dim_first, plain_args,
                          whole_operands, plain_dtypes})
    pass(s);
}

}  // namespace opsieve
