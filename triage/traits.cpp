#include "triage/traits.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "core/value_class.h"
#include "ops/geometry/loop_nest.h"
#include "properties/shrink/simplicity.h"

namespace opsieve {
namespace {

using Sort = Trait::Sort;

DType dtype_in(const Case& c, const Plan& plan) {
  if (!plan.results.empty()) return plan.common;
  const SmallVector<const Tensor*> data = data_tensors(c);
  return (data.empty() ? c.input_tensors() : data).front()->dtype;
}

}  // namespace

// What the tests share, worked out once for each case.
struct Traits::Facts {
  Facts(const Operator& op, const Case& c, const Plan& plan) : c(c), plan(plan) {
    const std::vector<bool> free =
        op.geometry.reduced != nullptr ? free_axes(c) : std::vector<bool>{};
    for (size_t axis = 0; axis < free.size(); ++axis) row_length *= free[axis] ? 1 : loops[axis];
    for (const Tensor* t : tensors) {
      if (t->contiguous()) continue;
      const Departures view(*t);
      gaps |= view.gaps;
      transposed |= view.transposed;
      repeats |= view.repeats;
    }
  }

  template <typename Predicate>
  bool any_input(Predicate holds) const {
    return std::ranges::any_of(inputs, holds);
  }
  template <typename Predicate>
  bool any_tensor(Predicate holds) const {
    return std::ranges::any_of(tensors, holds);
  }
  template <typename Predicate>
  bool any_out(Predicate holds) const {
    for (size_t i = 0; i < std::min(c.out.size(), plan.results.size()); ++i) {
      if (holds(c.out[i], plan.results[i])) return true;
    }
    return false;
  }

  const Case& c;
  const Plan& plan;
  Shape loops = loop_lengths(c);
  SmallVector<const Tensor*> inputs = c.input_tensors();
  SmallVector<const Tensor*> tensors = c.tensors();
  DType dtype = dtype_in(c, plan);
  ValueClasses values{c};
  int64_t elements = elements_of(c);
  int64_t row_length = 1;
  bool gaps = false;
  bool transposed = false;
  bool repeats = false;
};

std::string facet_of(const Param& param) { return param.name == "dtype" ? "to dtype" : param.name; }

DType dtype_of(const Case& c) { return dtype_in(c, find_operator(c.op).plan(c)); }

const Traits& Traits::of(const Operator& op) {
  thread_local const Traits* last = nullptr;
  if (last != nullptr && &last->op_ == &op) return *last;
  static std::mutex mutex;
  static std::map<const Operator*, std::unique_ptr<const Traits>> tables;
  const std::scoped_lock lock(mutex);
  std::unique_ptr<const Traits>& table = tables[&op];
  if (!table) table.reset(new Traits(op));
  return *(last = table.get());
}

Traits::Traits(const Operator& op) : op_(op) {
  for (const DType dtype : all_dtypes()) {
    add("dtype", name(dtype), [=](const Facts& f) { return f.dtype == dtype; }, Sort::Dtype);
  }
  if (op.gradient) add_gradients();
  for (const Param& param : op.params) add_param(param);
  add_operands();
  add_values();
  add_layouts();
  add_call();
  add_sizes();
}

void Traits::add(const std::string& facet, const std::string& value, Test test, Sort sort) {
  by_sort_[static_cast<size_t>(sort)].set(traits_.size());
  traits_.push_back({facet, value, sort});
  tests_.push_back(std::move(test));
  if (sort != Sort::Counted && std::ranges::count(facets_, facet) == 0) facets_.push_back(facet);
}

void Traits::add_plain(const std::string& facet, const std::string& value) {
  plain_.emplace_back(traits_.size(), of_facet(facet));
  add(facet, value, [](const Facts&) { return false; }, Sort::Plain);
}

void Traits::add_param(const Param& param) {
  if (param.kind->classes == nullptr) return;
  for (const ArgClass& values : param.kind->classes(param)) {
    if (!values.holds) return add_plain(facet_of(param), values.label);
    add(facet_of(param), values.label, [holds = values.holds, name = param.name](const Facts& f) {
      const Arg* given = f.c.args.find(name);
      return given != nullptr && holds(*given, f.c);
    });
  }
}

void Traits::add_gradients() {
  for (size_t slot = 0; slot < op_.slots.size(); ++slot) {
    const Slot& own = op_.slots[slot];
    const bool may_be_float =
        own.dtypes.empty() || own.or_data || (op_.own && !is_integral(own.dtypes[0]));
    if (own.constant || !may_be_float) continue;
    add(kGradientFacet, "of " + op_.slots[slot].name, [=](const Facts& f) {
      return std::ranges::any_of(f.c.requires_grad,
                                 [&](size_t i) { return slot_number(f.c, i) == slot; });
    });
  }
  add_plain(kGradientFacet, "none");
}

void Traits::add_operands() {
  const std::string facet = "operands";
  for (size_t i = 0; i < op_.slots.size(); ++i) {
    const Slot& slot = op_.slots[i];
    const std::string place = op_.slots.size() > 2 ? slot.name : i == 0 ? "first" : "second";
    if (&op_ == &program_operator()) {
      add(facet, "a scalar", [](const Facts& f) { return f.inputs.size() < f.c.inputs.size(); });
    } else if (slot.number && !slot.only_number) {
      add(facet, "a scalar " + place,
          [=](const Facts& f) { return f.c.number(first_input(f.c, i)) != nullptr; });
    }
    if (slot.optional)
      add(facet, "with " + slot.name, [=](const Facts& f) { return f.c.has(first_input(f.c, i)); });
  }
  if (op_.promotes) {
    add(facet, "mixed dtypes", [](const Facts& f) {
      const SmallVector<const Tensor*> data = data_tensors(f.c);
      return std::ranges::any_of(data, [&](auto* t) { return t->dtype != data[0]->dtype; });
    });
  }
  if (op_.family == Family::Elementwise && op_.slots.size() > 1) {
    add(facet, "broadcast", [](const Facts& f) {
      return f.any_input([&](auto* t) { return t->rank() > 0 && t->shape != f.loops; });
    });
  }
  if (op_.family == Family::Elementwise && op_.slots.size() == 2)
    add(facet, "on the host",
        [](const Facts& f) { return f.any_input([](auto* t) { return t->host; }); });
  if (op_.slots[0].axes == "*" && op_.geometry.min_batch == 0)
    add(facet, "0-dim",
        [](const Facts& f) { return f.any_input([](auto* t) { return t->rank() == 0; }); });
  if (op_.geometry.empty_percent > 0)
    add(facet, "empty", [](const Facts& f) { return numel(f.loops) == 0; });
  if (&op_ == &program_operator())
    add(facet, "after other sizes", [](const Facts& f) { return f.c.earlier_calls > 0; });
  add_plain(facet, "whole tensors");
}

void Traits::add_values() {
  const size_t first = traits_.size() - 1;
  const auto bit = [&](ValueClass kind) { return first + static_cast<size_t>(kind); };
  for (size_t i = 1; i < kValueClassNames.size(); ++i) {
    add("values", kValueClassNames[i],
        [=](const Facts& f) { return f.values.has(static_cast<ValueClass>(i)); });
  }
  add_plain("values", "ordinary");
  implied_ = {{bit(ValueClass::Limit), bit(ValueClass::Large)},
              {bit(ValueClass::Subnormal), bit(ValueClass::Tiny)}};
  siblings_ = {{bit(ValueClass::Tiny), bit(ValueClass::Huge)}};
}

void Traits::add_layouts() {
  const std::string facet = "layout";
  const auto add_if_any = [&](const std::string& value, auto holds) {
    add(facet, value, [=](const Facts& f) { return f.any_tensor(holds); });
  };
  add(facet, "strided", [](const Facts& f) { return f.gaps; });
  add(facet, "transposed", [](const Facts& f) { return f.transposed; });
  add(facet, "expanded", [](const Facts& f) { return f.repeats; });
  add_if_any("offset", [](auto* t) { return t->offset != 0; });
  for (const int format : {kFormatNc1hwc0, kFormatFractalZ, kFormatFractalNz}) {
    add_if_any(fmt::format("format {}", format),
               [=](auto* t) { return t->format == format && t->blocked(); });
  }
  if (op_.slots.size() > 1 || op_.has_out || &op_ == &program_operator())
    add_if_any("shared storage", [](auto* t) { return !t->storage.empty(); });
  if (op_.hints.sparse) add_if_any("sparse", [](auto* t) { return t->sparse; });
  if (op_.hints.named) add_if_any("named", [](auto* t) { return !t->names.empty(); });
  add_plain(facet, "contiguous");
  const auto is_unusual = [](const Tensor* t) { return !t->has_usual_strides(); };
  add(
      kStridesFacet, "unusual", [=](const Facts& f) { return f.any_tensor(is_unusual); },
      Sort::Added);
}

void Traits::add_call() {
  if (op_.has_in_place && !op_.function.empty())
    add("call", "inplace", [](const Facts& f) { return f.c.form == Form::InPlace; });
  if (op_.has_out) {
    add("call", "out", [](const Facts& f) { return f.c.form == Form::Out; });
    add("call", "resized", [](const Facts& f) {
      return f.any_out([](auto& out, auto& result) { return out.shape != result.shape; });
    });
  }
  if (op_.family == Family::Elementwise && (op_.has_out || op_.function.empty())) {
    add("call", "cast", [](const Facts& f) {
      if (f.plan.results.empty() || f.c.form == Form::Function) return false;
      return f.plan.results[0].dtype != f.plan.computed.value_or(f.plan.common);
    });
  }
  add_plain("call", "function");

  const std::array<bool, 4> spelled{false, !op_.alias.empty(), op_.has_method,
                                    !op_.symbols.empty()};
  for (size_t i = 0; i < spelled.size(); ++i) {
    if (spelled[i])
      add("spelling", kSpellingNames[i],
          [=](const Facts& f) { return f.c.spelling == static_cast<Spelling>(i); });
  }
  if (!op_.params.empty())
    add("spelling", "positional", [](const Facts& f) { return f.c.positional; });
  add_plain("spelling", "function");

  add("options", "threads", [](const Facts& f) { return f.c.options.integer("threads", 1) > 1; });
  add("options", "jit_compile",
      [](const Facts& f) { return f.c.options.flag("jit_compile", false); });
  add("options", "cudnn", [](const Facts& f) { return f.c.options.flag("cudnn", false); });
  add("options", "autotune", [](const Facts& f) { return f.c.options.integer("autotune", 0) > 0; });
  add_plain("options", "none");
}

void Traits::add_sizes() {
  int64_t low = 1;
  for (const int64_t high : Shape{1, 8, 64, 4096, 65536, INT64_MAX}) {
    const std::string label =
        high == INT64_MAX ? "over " + with_commas(low - 1) : "up to " + with_commas(high);
    const auto within = [=](int64_t size) { return size >= low && size <= high; };
    add("elements", label, [=](const Facts& f) { return within(f.elements); }, Sort::Counted);
    if (op_.geometry.reduced != nullptr) {
      add("row length", label, [=](const Facts& f) { return within(f.row_length); }, Sort::Counted);
    }
    if (high != INT64_MAX) low = high + 1;
  }
  for (int rank = op_.geometry.min_batch;
       rank <= op_.geometry.max_batch && op_.slots[0].axes == "*"; ++rank) {
    add(
        "rank", std::to_string(rank),
        [loops = rank + letters_of(op_).size()](const Facts& f) { return f.loops.size() == loops; },
        Sort::Counted);
  }
  add(
      "validity", "must raise", [](const Facts& f) { return !f.plan.invalid.empty(); },
      Sort::Counted);
}

TraitSet Traits::in(const Case& c, const Plan& plan) const {
  const Facts facts(op_, c, plan);
  TraitSet set;
  for (size_t i = 0; i < tests_.size(); ++i)
    if (tests_[i](facts)) set[i] = true;
  for (const auto& [bit, others] : plain_) set[bit] = (set & others).none();
  return set;
}

TraitSet Traits::with_implied(TraitSet set) const {
  for (const auto& [cause, effect] : implied_) set[effect] = set[effect] || set[cause];
  return set;
}

TraitSet Traits::coarse(TraitSet set) const {
  for (const auto& [one, stand_in] : siblings_) {
    if (set[one]) set.reset(one).set(stand_in);
  }
  return set;
}

TraitSet Traits::of_facet(std::string_view facet) const {
  TraitSet set;
  for (size_t i = 0; i < traits_.size(); ++i) set[i] = traits_[i].facet == facet;
  return set;
}

Names Traits::values(const TraitSet& set) const {
  Names values;
  for (size_t i = 0; i < traits_.size(); ++i) {
    if (set[i]) values.push_back(traits_[i].value);
  }
  return values;
}

}  // namespace opsieve
