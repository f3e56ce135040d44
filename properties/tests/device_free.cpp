#include "properties/tests/device_free.h"

#include <fmt/core.h>
#include <rapidcheck.h>

#include "ops/outputs.h"
#include "ops/signature.h"
#include "oracles/judge.h"
#include "properties/generators.h"
#include "properties/property.h"
#include "properties/shrink/simplicity.h"
#include "properties/tests/agreement.h"
#include "properties/tests/rapid.h"

namespace opsieve {
namespace {

// Now and then it is that of the operator's gradients.
Scope scope_of(const Operator& op, int64_t max_elements) {
  const Scope scope{.max_elements = max_elements};
  return op.gradient && (*draws()).percent(30) ? scope.for_gradients() : scope;
}

Case small_case(const Operator& op) {
  return *varied_cases(op, std::make_shared<const Scope>(scope_of(op, 48)));
}

[[noreturn]] void refute(const std::string& why, const Case& c) {
  RC_FAIL(fmt::format("{}, for this case:\n{}", why, to_json(c)));
}

const Profile& any_built_in_profile() {
  static const std::vector<Profile> profiles = [] {
    std::vector<Profile> all;
    for (const std::string& name : Profile::built_in()) all.push_back(Profile::load(name));
    return all;
  }();
  return profiles[*rc::gen::resize(rc::kNominalSize, rc::gen::inRange<size_t>(0, profiles.size()))];
}

// The results that a perfect device would give, according to the reference.
class TrueResults {
 public:
  struct Element {
    int output;
    int64_t index;
    Accepted accepted;
  };

  // Discards a case whose results are not specified, or are empty.
  TrueResults(const Operator& op, const Case& c, const Profile& profile)
      : plan_(plan_outputs(c)),
        staged_(stage(c)),
        context_{c, plan_, staged_, profile.accuracy(c.op, plan_.common)} {
    if (!plan_.invalid.empty()) refute("the generator made an invalid call: " + plan_.invalid, c);
    RC_PRE(plan_.meaningless.empty() && !plan_.unspecified);
    reference_ = c.is_gradient() ? reference_for(context_) : op.reference(context_);
    for (const auto& [dtype, shape] : plan_.results) add_output(dtype, shape);
    for (const size_t i : updated_inputs(c, plan_)) {
      if (!c.is_gradient()) add_output(c.tensor(i)->dtype, c.tensor(i)->shape);
    }
    RC_PRE(!elements.empty());
  }

  DType dtype(const Element& e) const { return results_[e.output].dtype; }
  std::string name(const Element& e) const {
    return element_name(context_.c, e.output, results_[e.output].shape, e.index);
  }
  void put(const Element& e, const Number& value) {
    store(cast(value, dtype(e)), dtype(e), &bytes_[e.output][e.index * size_of(dtype(e))]);
  }
  Tally judged() {
    Tally tally;
    reference_->judge(results_, tally);
    return tally;
  }
  Outcome outcome() const { return {.results = results_}; }
  // Each of several equal values may be chosen at a place, but not the same one at two places.
  bool has_ties() const {
    return std::ranges::any_of(elements, [](auto& e) { return e.accepted.integers.size() > 1; });
  }

  std::vector<Element> elements;

 private:
  void add_output(DType dtype, const Shape& shape) {
    const std::byte* data = bytes_.emplace_back(numel(shape) * size_of(dtype)).data();
    const auto output = static_cast<int>(results_.size());
    results_.push_back({{dtype, shape, contiguous_strides(shape), data}});
    for (int64_t i = 0; i < numel(shape); ++i) {
      elements.push_back({output, i, reference_->accepted(output, i)});
      put(elements.back(), elements.back().accepted.truth);
    }
  }

  Plan plan_;
  Staged staged_;
  Context context_;
  std::unique_ptr<Reference> reference_;
  std::vector<std::vector<std::byte>> bytes_;
  std::vector<Result> results_;
};

void truth_is_inside_its_enclosure(const Subject& subject) {
  const Case c = small_case(subject.op);
  const Profile& profile = any_built_in_profile();
  TrueResults truth(subject.op, c, profile);
  for (const TrueResults::Element& e : truth.elements) {
    const DType dtype = truth.dtype(e);
    if (e.accepted.contains(cast(e.accepted.truth, dtype))) continue;
    refute(fmt::format("the true {} is {}, but the profile {} accepts only {}", truth.name(e),
                       to_text(e.accepted.truth, dtype), profile.name(), e.accepted.text(dtype)),
           c);
  }
  if (const Tally tally = truth.judged(); tally.first && !truth.has_ties()) {
    refute(fmt::format("with the profile {}, the judge finds {} in the true results",
                       profile.name(), tally.first->manner),
           c);
  }
}

// Far from the value, whatever the bound.
Number grossly_changed(const Number& value, DType dtype) {
  if (dtype == DType::Bool) return Number::of_bool(value.integer == 0);
  if (is_integral(dtype)) return cast(Number::of_int(value.integer ^ 5), dtype);
  const double re = !value.is_finite() || std::abs(value.re) < 0.5 ? 3 : -value.re;
  return cast(Number::of_float(re), dtype);
}

void changed_element_fails(const Subject& subject) {
  static const Profile profile = Profile::load("default");
  const Case c = small_case(subject.op);
  TrueResults truth(subject.op, c, profile);
  RC_PRE(truth.judged().wrong == 0);
  Draw draw = *draws();
  const auto& e = truth.elements[draw.between(0, std::ssize(truth.elements) - 1)];
  const Number changed = grossly_changed(e.accepted.truth, truth.dtype(e));
  truth.put(e, changed);
  if (truth.judged().wrong > 0) return;
  // A bound may be that wide. If most are, too many cases are discarded, and the test fails.
  RC_PRE(!e.accepted.contains(changed));
  refute(fmt::format("the judge passes {} = {}, where only {} is accepted", truth.name(e),
                     to_text(changed, truth.dtype(e)), e.accepted.text(truth.dtype(e))),
         c);
}

// Otherwise a correct device would be told that its two results disagree.
void pairs_have_equal_answers(const Subject& subject) {
  static const Profile profile = Profile::load("default");
  const Property& property = *std::ranges::find(
      all_properties(),
      *rc::gen::element<std::string>("slice_agrees_with_whole", "broadcast_equals_expansion"),
      &Property::name);
  const CasePair pair = *generator(subject.op, property, {.max_elements = 48});
  const auto answers = [&](const Case& c) {
    RC_PRE(subject.op.plan(c).invalid.empty());
    return KeptResults(TrueResults(subject.op, c, profile).outcome(), true);
  };
  const auto& [first, second] = pair.cases;
  const Comparison comparison = compare_results(pair, {answers(first), answers(second)}, profile);
  if (!comparison.difference.empty())
    refute(comparison.difference + ", which is\n" + to_json(second), first);
}

// Returns whether the call is valid too, and not one that must raise.
bool check_well_formed(const Operator& op, const Case& c, const std::string& maker) {
  try {
    admit(parse_case(to_json(c)));
    stage(c);
  } catch (const InputError& error) {
    refute(fmt::format("{} made a case that cannot be run: {}", maker, error.what()), c);
  }
  return op.plan(c).invalid.empty();
}

void mutated_case_stays_valid(const Subject& subject) {
  constexpr int kSteps = 16;
  const Scope scope{.max_elements = 300};
  Case c = small_case(subject.op);
  Draw draw = *draws();
  int invalid = 0;
  for (int step = 0; step < kSteps; ++step) {
    Case mutant = subject.mutate({draw, scope}, c);
    const bool valid = check_well_formed(subject.op, mutant, "the mutator");
    if (!scope.has(mutant)) refute("the mutator left its scope", mutant);
    if (valid) {
      c = std::move(mutant);
    } else if (++invalid > kSteps / 2) {  // it makes a few in a hundred invalid on purpose
      refute("most mutants are invalid, this one since " + subject.op.plan(mutant).invalid, mutant);
    }
  }
}

void shrunk_case_stays_valid(const Subject& subject) {
  const Case c = small_case(subject.op);
  const Verdict failure{.status = Verdict::Status::Fail};
  Draw draw = *draws();
  // A device that fails half of the valid calls, so that the shrinker takes many different paths.
  const Test test = [&](const Case& candidate) {
    const bool valid = check_well_formed(subject.op, candidate, "the shrinker");
    return valid && draw.percent(50) ? failure : Verdict{};
  };
  const Case shrunk = subject.shrink({c, failure}, test, {.seconds = INFINITY, .attempts = 100}).c;
  if (!check_well_formed(subject.op, shrunk, "the shrinker"))
    refute("the shrunk call is invalid, since " + subject.op.plan(shrunk).invalid, shrunk);
  if (simpler_in_structure(c, shrunk)) refute("the shrunk call is less simple than before", shrunk);
}

// A limit that one operator cannot meet would end a run of them all.
void drawn_case_fits_any_limit(const Subject& subject) {
  const Scope scope = scope_of(subject.op, *rc::gen::element<int64_t>(1, 2, 3, 7));
  const Case c = *plain_cases(subject.op, std::make_shared<const Scope>(scope));
  if (!check_well_formed(subject.op, c, "the generator") || !scope.has(c))
    refute(fmt::format("this is no valid call of at most {} elements", scope.max_elements), c);
}

// Whether a device could not tell them apart.
bool same_for_a_device(const Case& a, const Case& b) {
  const Staged x = stage(a);
  const Staged y = stage(b);
  const auto layout = [](const Tensor* t) { return Layout(*t); };
  return call_text(a) == call_text(b) && x.call.args == y.call.args &&
         x.call.options == y.call.options && x.call.inputs == y.call.inputs &&
         a.requires_grad == b.requires_grad &&
         std::ranges::equal(a.tensors(), b.tensors(), {}, layout, layout) &&
         std::ranges::equal(x.memory(), y.memory());
}

void case_survives_its_file(const Subject& subject) {
  const CasePair pair = *mixed_generator(subject.op, scope_of(subject.op, 300));
  for (const Case& c : pair.cases) {
    const std::string text = subject.write(c);
    const Case read = admit(parse_case(text));
    if (!same_for_a_device(c, read)) refute("its file holds another call:\n" + to_json(read), c);
    if (subject.write(read) != text) refute("its file changes when it is saved again", c);
  }
}

}  // namespace

const std::vector<DeviceFreeProperty>& device_free_properties() {
  static const std::vector<DeviceFreeProperty> properties{
      {"truth_is_inside_its_enclosure", 15, truth_is_inside_its_enclosure},
      {"changed_element_fails", 15, changed_element_fails},
      {"pairs_have_equal_answers", 15, pairs_have_equal_answers},
      {"drawn_case_fits_any_limit", 50, drawn_case_fits_any_limit},
      {"mutated_case_stays_valid", 100, mutated_case_stays_valid},
      {"shrunk_case_stays_valid", 200, shrunk_case_stays_valid},
      {"case_survives_its_file", 15, case_survives_its_file},
  };
  return properties;
}

}  // namespace opsieve
