// Varies one facet of a failing case at a time, and notes which variations fail too.
#include <algorithm>

#include "ops/signature.h"
#include "properties/edit/edits.h"
#include "triage/confirm.h"
#include "triage/trigger.h"

namespace opsieve {
namespace {

constexpr int64_t kMaxVaried = 1 << 18;  // elements; a larger case is taken as it is

struct Variation {
  std::string facet;
  Case c;
};
using Variations = std::vector<Variation>;

void vary_dtype(const Case& c, Variations& into) {
  for (const DType dtype : find_operator(c.op).dtypes)
    into.push_back({"dtype", retype(c, dtype_of(c), dtype)});
}

void vary_args(const Case& c, Variations& into) {
  for (const Param& param : find_operator(c.op).params) {
    // Without it, the dtype of the input stands for every cast to that dtype.
    if (param.name == "dtype" && c.args.find(param.name) == nullptr) continue;
    for (const Arg& choice : choices_of(param)) {
      Case varied = c;
      varied.args.set(param.name, choice);
      order_args(varied);
      if (!signature_error(varied).empty()) continue;
      refit_followers(varied);
      refit_out(c, varied);
      into.push_back({facet_of(param), std::move(varied)});
    }
  }
}

// The tensors that have a layout of their own get each other one; if none has, all the inputs do.
void vary_layout(const Case& c, Variations& into) {
  const auto has_own = [](const Tensor* t) {
    return !t->contiguous() || t->offset != 0 || t->blocked();
  };
  const bool plain = std::ranges::none_of(c.tensors(), has_own);
  const auto vary = [&](auto edit) {
    Case varied = c;
    for (Tensor* t : plain && !c.out.empty() ? varied.input_tensors() : varied.tensors()) {
      if (!plain && !has_own(t)) continue;
      t->strides = contiguous_strides(t->shape);
      t->offset = 0;
      t->format = kFormatUndefined;
      edit(*t);
    }
    into.push_back({"layout", std::move(varied)});
  };
  vary([](Tensor& t) { t.offset = 1; });
  vary([](Tensor& t) { std::ranges::for_each(t.strides, [](int64_t& stride) { stride *= 2; }); });
  vary([](Tensor& t) {
    t.strides = contiguous_strides({t.shape.rbegin(), t.shape.rend()});
    std::ranges::reverse(t.strides);
  });
  for (const int format : {kFormatNc1hwc0, kFormatFractalZ, kFormatFractalNz})
    vary([&](Tensor& t) { t.format = format; });
}

void vary_operands(const Case& c, Variations& into) {
  if (c.inputs.size() != 2 || c.is_gradient() || (c.number(0) == nullptr && c.number(1) == nullptr))
    return;
  into.push_back({"operands", c});
  std::ranges::reverse(into.back().c.inputs);
}

void vary_call(const Case& c, Variations& into) {
  if (c.out.size() != 1 || c.tensor(0) == nullptr || c.tensor(0)->shape != c.out[0].shape) return;
  Case varied = c;
  Tensor& first = *varied.tensor(0);
  first = with_dtype(first, c.out[0].dtype);
  static_cast<Layout&>(first) = c.out[0];
  varied.form = Form::InPlace;
  varied.out.clear();
  into.push_back({"call", std::move(varied)});
}

// Those in dimensions of length 1, which no class of layout shows.
bool needs_idle_strides(Tester& tester, const Failure& failure, int runs) {
  Case plain = failure.c;
  for (Tensor* t : plain.tensors()) {
    if (t->contiguous() && t->numel() > 0) t->strides = contiguous_strides(t->shape);
  }
  return plain != failure.c &&
         !same_failure(failure.verdict, test_until(tester, plain, failure.verdict, runs));
}

// No class of input says that sinh(89) is nearly too large for float32.
Names notes_on_result(const Verdict& verdict) {
  constexpr double kNear = 16;
  if (!verdict.tally.first || (verdict.kind != Kind::Range && verdict.kind != Kind::Special))
    return {};
  const DType dtype = verdict.results[verdict.tally.first->output].dtype;
  const Wide size = modulus(wide(verdict.tally.first->accepted.truth));
  if (is_integral(dtype) || is_float8(dtype) || size == 0 || !std::isfinite(size)) return {};
  if (size > float_limits(dtype).max / kNear) return {"a result near overflow"};
  return size < float_limits(dtype).min_normal * kNear ? Names{"a result near underflow"} : Names{};
}

// Each variation would be a compilation, and shrinking has tried the plainest ones. A compiler's
// error is known by where it was raised, whatever steps led there.
Trigger trigger_of_program(const Failure& minimal) {
  const CaseTraits own(minimal.c);
  Trigger trigger{.op = minimal.c.op};
  if (minimal.c.is_gradient()) trigger.on(kGradientFacet).allow(own.traits);
  if (minimal.verdict.kind == Kind::Compile) return trigger;
  trigger.steps = own.steps;
  if (dtype_of(minimal.c) != DType::Float32) trigger.on("dtype").allow(own.traits);
  for (const std::string& facet : own.table.facets()) {
    if ((own.traits & own.table.of_facet(facet) & own.table.of_sort(Trait::Sort::Unusual)).any())
      trigger.on(facet).allow(own.traits);
  }
  return trigger;
}

}  // namespace

Trigger learn_trigger(Tester& tester, const Failure& failure, int runs, double seconds) {
  const Stopwatch clock;
  const Case& c = failure.c;
  if (c.is_program()) return trigger_of_program(failure);
  const CaseTraits own(c);
  Trigger all_seen{.op = c.op, .elements = own.elements, .notes = notes_on_result(failure.verdict)};
  for (const std::string& facet : own.table.facets()) all_seen.on(facet).allow(own.traits);

  Variations variations;
  for (const auto vary : {vary_dtype, vary_args, vary_operands, vary_layout, vary_call}) {
    if (own.elements <= kMaxVaried) vary(c, variations);
  }
  Names matter;
  for (const auto& [facet, varied] : variations) {
    if (!signature_error(varied).empty()) continue;
    if (find_operator(c.op).plan(varied).invalid.empty() == failure.verdict.invalid) continue;
    const TraitSet traits = CaseTraits(varied).traits;
    Condition& condition = all_seen.on(facet);
    if (condition.holds(traits)) continue;
    const Verdict verdict =
        test_until(tester, varied, failure.verdict, clock.seconds() < seconds ? runs : 0);
    if (same_failure(failure.verdict, verdict)) {
      condition.allow(traits);
    } else if (verdict.failed() || verdict.status == Verdict::Status::Pass) {
      matter.push_back(facet);
    }
  }
  if (needs_idle_strides(tester, failure, runs)) matter.emplace_back(kStridesFacet);
  if (variations.empty()) matter = {"dtype", "layout"};

  const TraitSet needs = own.traits & own.table.of_sort(Trait::Sort::Unusual);
  std::erase_if(all_seen.conditions, [&](const Condition& condition) {
    return (needs & condition.mask).none() && std::ranges::count(matter, condition.facet) == 0;
  });
  // An argument of a user's own operator has no default that shrinking would have led to.
  for (Condition& condition : all_seen.conditions) {
    condition.any = find_operator(c.op).own && c.args.find(condition.facet) != nullptr &&
                    std::ranges::count(matter, condition.facet) == 0;
  }
  return all_seen;
}

}  // namespace opsieve
