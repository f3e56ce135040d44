#include "properties/property.h"

#include <rapidcheck.h>

#include "properties/edit/edits.h"
#include "properties/generate/draw_case.h"
#include "properties/generate/draw_layout.h"
#include "properties/generate/narrow.h"
#include "properties/generators.h"

namespace opsieve {
namespace {

using Pairs = rc::Gen<CasePair>;

CasePair pair_of(Case first, Case second, std::optional<Overlap> overlap) {
  return {{std::move(first), std::move(second)}, overlap};
}

Pairs unrelated_pairs(rc::Gen<Case> first, rc::Gen<Case> second) {
  return rc::gen::apply(
      [](Case&& a, Case&& b) { return pair_of(std::move(a), std::move(b), std::nullopt); },
      std::move(first), std::move(second));
}

CasePair and_another_form(Draw& draw, Case plain, const Scope& scope) {
  Case other = draw_call_form(draw, plain, scope);
  if (other == plain) other.positional = true;
  return pair_of(std::move(plain), std::move(other), Overlap{});
}

CasePair and_other_layouts(Draw& draw, Case plain, const Scope&) {
  Case other = draw_layouts(draw, plain, 100);
  return pair_of(std::move(plain), std::move(other), Overlap{});
}

CasePair and_any_other(Draw& draw, Case c, const Scope& scope) {
  Case other = draw_case(draw, find_operator(c.op), scope);
  return pair_of(std::move(c), std::move(other), std::nullopt);
}

CasePair and_its_expansion(Draw& draw, Case c, const Scope& scope) {
  const SmallVector<Tensor*> tensors = c.input_tensors();
  if (expand_inputs(c) == c) *tensors.back() = draw_repetition(draw, *tensors.back());
  Case expanded = expand_inputs(c);
  // A 0-dim tensor counts for less in type promotion than its expansion would, so it stays.
  const auto differs = [&](const Tensor* t) { return t->dtype != tensors[0]->dtype; };
  for (size_t i = 0; i < tensors.size() && std::ranges::any_of(tensors, differs); ++i) {
    if (tensors[i]->rank() == 0) *expanded.input_tensors()[i] = *tensors[i];
  }
  if (!Scope{scope.dtypes, scope.max_elements}.has(expanded))
    return and_any_other(draw, std::move(c), scope);
  return pair_of(std::move(c), std::move(expanded), Overlap{});
}

// It prefers a free axis, such as a batch. A slice along any other has an answer of its own.
CasePair and_a_slice(Draw& draw, Case whole, const Scope& scope) {
  const Shape loops = loop_lengths(whole);
  const std::vector<bool> free = free_axes(whole);
  const auto merit = [&](int axis) { return loops[axis] > 1 ? 1 + free[axis] : 0; };
  auto axes = dims_by_stride(loops);
  draw.shuffle(axes);
  if (axes.empty()) return and_any_other(draw, std::move(whole), scope);
  const int axis = *std::ranges::max_element(axes, {}, merit);
  const int64_t length = std::min(loops[axis], draw_length(draw, loops[axis] - 1));
  const Overlap part{axis, draw.between(0, loops[axis] - length), length};
  Case slice = slice_axis(whole, axis, part.start, length);
  // Operands that share a storage may overwrite each other's values once one is sliced.
  const auto is_alone = [](const Tensor* t) { return t->storage.empty(); };
  const bool agrees = free[axis] && find_operator(whole.op).geometry.slices_agree &&
                      std::ranges::all_of(whole.input_tensors(), is_alone);
  return pair_of(std::move(whole), std::move(slice), agrees ? std::optional(part) : std::nullopt);
}

Pairs matches_oracle(const Operator& op, const SharedScope& scope) {
  const rc::Gen<Case> any = varied_cases(op, scope);
  return unrelated_pairs(any, any);
}

Pairs call_forms_agree(const Operator& op, const SharedScope& scope) {
  return with_stage(plain_cases(op, scope), scope, and_another_form);
}

Pairs layouts_agree(const Operator& op, const SharedScope& scope) {
  return with_stage(plain_cases(op, scope), scope, and_other_layouts);
}

Pairs broadcast_equals_expansion(const Operator& op, const SharedScope& scope) {
  return with_stage(plain_cases(op, scope), scope, and_its_expansion);
}

Pairs slice_agrees_with_whole(const Operator& op, const SharedScope& scope) {
  return with_stage(varied_cases(op, scope), scope, and_a_slice);
}

Pairs invalid_calls_raise(const Operator& op, const SharedScope& scope) {
  const auto spoiled = [&](double strided_percent) {
    return rc::gen::apply(
        [=](Case&& c, Draw draw) {
          return draw_invalid(draw, draw_layouts(draw, std::move(c), strided_percent), *scope);
        },
        plain_cases(op, scope), draws());
  };
  return unrelated_pairs(spoiled(0), spoiled(30));
}

CasePair both_within(Draw& draw, CasePair pair, const Scope& scope) {
  for (Case& c : pair.cases) c = keep_within(draw, std::move(c), scope);
  return pair;
}

Pairs within_kernels(decltype(Property::pairs) pairs, const Operator& op,
                     const SharedScope& whole) {
  if (whole->kernels == nullptr) return pairs(op, whole);
  return rc::gen::mapcat(kernel_scopes(op, whole), [pairs, &op](const SharedScope& scope) {
    return with_stage(pairs(op, scope), scope, both_within);
  });
}

}  // namespace

const std::vector<Property>& all_properties() {
  static const std::vector<Property> properties{
      {"matches_oracle", matches_oracle},
      {"call_forms_agree", call_forms_agree},
      {"layouts_agree", layouts_agree},
      {"broadcast_equals_expansion", broadcast_equals_expansion},
      {"slice_agrees_with_whole", slice_agrees_with_whole},
      {"invalid_calls_raise", invalid_calls_raise},
      {"gradients_match_oracle", matches_oracle, true},
  };
  return properties;
}

rc::Gen<CasePair> generator(const Operator& op, const Property& property, const Scope& scope) {
  return within_kernels(
      property.pairs, op,
      std::make_shared<const Scope>(property.of_gradients ? scope.for_gradients() : scope));
}

rc::Gen<CasePair> mixed_generator(const Operator& op, const Scope& scope) {
  const auto shared = std::make_shared<const Scope>(scope);
  const auto of = [&](auto pairs) { return within_kernels(pairs, op, shared); };
  if (scope.large || scope.gradient) return of(matches_oracle);
  return rc::gen::weightedOneOf<CasePair>({{64, of(matches_oracle)},
                                           {8, of(call_forms_agree)},
                                           {8, of(layouts_agree)},
                                           {6, of(broadcast_equals_expansion)},
                                           {8, of(slice_agrees_with_whole)},
                                           {6, of(invalid_calls_raise)}});
}

std::vector<Case> sample(const Operator& op, const Scope& scope, uint64_t seed, int64_t first,
                         int64_t count) {
  const Pairs mix = mixed_generator(op, scope);
  std::vector<Case> cases;
  cases.reserve(count);
  CasePair pair;
  const int64_t per_pair = 2 * scope.repeats;
  for (int64_t i = first; i < first + count; ++i) {
    if (i == first || i % per_pair == 0) {
      pair = mix(rc::Random({seed, stable_hash(op.name), static_cast<uint64_t>(i / per_pair),
                             static_cast<uint64_t>(scope.large + 2 * scope.gradient)}),
                 rc::kNominalSize)
                 .value();
    }
    Case& drawn = pair.cases[i / scope.repeats % 2];
    if (scope.repeats == 1) {
      cases.push_back(std::move(drawn));
    } else {
      Draw draw(random_word(seed, i));
      cases.push_back(i % scope.repeats == 0 ? drawn : redraw_values(draw, drawn, scope));
    }
  }
  return cases;
}

}  // namespace opsieve
