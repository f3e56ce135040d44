// The _foreach_ operators. Each is its base operator, called on each tensor of a list in turn.
#include "core/draw.h"
#include "ops/answers.h"
#include "ops/declarations.h"
#include "ops/lists/lists.h"
#include "ops/planning.h"
#include "ops/source.h"

namespace opsieve {
namespace {

// The call for the k-th tensor, and which of the lifted call's inputs it has.
std::pair<Case, std::vector<size_t>> call_for(const Operator& base, const Case& c, size_t k) {
  Case one{.op = base.name, .args = c.args, .form = c.form};
  std::vector<size_t> inputs;
  for (size_t slot = 0; slot < base.slots.size(); ++slot)
    one.inputs.push_back(c.inputs[inputs.emplace_back(input_for(c, slot, k))]);
  return {std::move(one), std::move(inputs)};
}

// What ATen has no overload for.
bool lacks_overload(const Operator& base, const Case& c) {
  for (size_t slot = 1; slot < base.slots.size(); ++slot) {
    const size_t first = first_input(c, slot);
    const bool is_listed = std::ranges::count(c.lists, first, &InputList::first) > 0;
    const bool takes_one_tensor = base.name == "add" || base.name == "mul" || base.name == "div";
    if (c.tensor(first) != nullptr && !is_listed && !takes_one_tensor) return true;
    if (c.number(first) != nullptr && c.args.find("alpha") != nullptr) return true;
    for (size_t i = first; i < first + c.list_length(first); ++i) {
      if (c.inputs[i].index() != c.inputs[first].index() || (is_listed && !c.has(i))) return true;
      if (c.number(i) != nullptr && c.number(i)->kind != Category::Integer &&
          c.number(i)->kind != Category::Float)
        return true;
    }
  }
  return false;
}

Plan plan_each(const Operator& base, const Case& c) {
  if (lacks_overload(base, c)) return {.meaningless = "no overload takes these operands"};
  if (!lists_match(c)) return {.invalid = "the lists differ in length"};
  Plan plan;
  for (size_t k = 0; k < c.lists[0].count; ++k) {
    const Plan own = base.plan(call_for(base, c, k).first);
    if (!own.invalid.empty()) return {.invalid = own.invalid};
    if (own.results.empty()) return {.meaningless = own.meaningless};
    // PyTorch may take one tensor for all as a Python number, which promotes otherwise.
    if (c.lists.size() == 1 && c.tensor(c.inputs.size() - 1) != nullptr && base.slots.size() > 1 &&
        own.results[0].dtype != c.tensor(k)->dtype)
      return {.meaningless = "it is not said whether one tensor promotes a list"};
    if (k == 0) plan.common = own.common;
    plan.may_raise |= own.may_raise;
    plan.results.push_back(own.results[0]);
  }
  return complete(c, std::move(plan));
}

class ForeachReference final : public Reference {
 public:
  ForeachReference(const Operator& base, const Context& context) : base_(base), context_(context) {}

  Accepted accepted(int output, int64_t index) override {
    return with_reference(output, [&](Reference& one) { return one.accepted(0, index); });
  }

  void judge(const std::vector<Result>& results, Tally& tally) override {
    for (int k = 0; k < std::ssize(results); ++k) {
      Tally part;
      with_reference(k, [&](Reference& one) { one.judge({results[k]}, part); });
      tally.add(part, k);
    }
  }

  void enclose(std::vector<EnclosedTensor>& results) override {
    for (int k = 0; k < std::ssize(results); ++k) {
      std::vector<EnclosedTensor> part{std::move(results[k])};
      with_reference(k, [&](Reference& one) { one.enclose(part); });
      results[k] = std::move(part[0]);
    }
  }

 private:
  template <typename Use>
  std::invoke_result_t<Use, Reference&> with_reference(int k, Use use) const {
    const auto [one, inputs] = call_for(base_, context_.c, k);
    std::vector<const Enclosure*> ranges;
    for (size_t i = 0; !context_.ranges.empty() && i < inputs.size(); ++i)
      ranges.push_back(context_.ranges[inputs[i]]);
    const Plan plan = base_.plan(one);
    const Staged staged(context_.staged, inputs);
    return use(*base_.reference({one, plan, staged, context_.accuracy, {}, ranges}));
  }

  const Operator& base_;
  Context context_;
};

// A later operand is a list of tensors, a list of numbers, one number, or one 0-dim tensor.
void draw_operand_lists(const Operator& base, Draw& draw, const ShapeLimits& limits,
                        const LoopNest& loops, Case& c) {
  const Operator& op = find_operator(c.op);
  draw_leading_list(draw, limits, loops, c);
  for (size_t slot = 1; slot < op.slots.size(); ++slot) {
    if (op.slots[slot].optional && draw.percent(20)) {
      c.inputs.emplace_back(None{});
      continue;
    }
    const bool is_number =
        op.slots[slot].only_number || (op.slots[slot].number && draw.percent(50));
    const Input each = is_number ? Input(Number{}) : blank_operand(op, slot, {});
    if (draw.percent(is_number ? 50 : op.slots[slot].number ? 20 : 0)) {
      c.inputs.push_back(each);
      if (!lacks_overload(base, c)) continue;
      c.inputs.pop_back();
    }
    append_list(c, each);
  }
}

std::string foreach_source(const std::string& name, const Case& c) {
  const Operator& op = find_operator(c.op);
  Names parts;
  for (size_t slot = 0; slot < op.slots.size(); ++slot) {
    if (c.has(first_input(c, slot))) parts.push_back("{" + op.slots[slot].name + "}");
  }
  for (const NamedArg& arg : c.args) parts.push_back(arg.name + "={" + arg.name + "}");
  return filled_in("torch." + name + "{_}(" + join(parts, ", ") + ")", c);
}

// `own_name` is the part of ATen's name after "_foreach_", and `param` the one argument that it
// keeps.
Operator lifted(const Operator& base, const std::string& own_name, const char* param = "") {
  const auto kept = std::make_shared<const Operator>(base);
  const std::string name = "_foreach_" + own_name;
  const auto name_last_operand = [last = base.slots.back().name](Case& c) {
    for (const char* other : {"scalar", "exponent"}) rename_arg(c, other, last);
    return true;
  };
  Operator op{
      .name = base.function.empty() ? name + "_" : name,
      .summary = base.name + " of each tensor of a list",
      .family = Family::Lists,
      .slots = {leading_list(base.slots[0])},
      .promotes = base.promotes,
      .geometry = {.draw = [=](Draw& draw, const ShapeLimits& limits, const LoopNest& loops,
                               Case& c) { draw_operand_lists(*kept, draw, limits, loops, c); },
                   .slices_agree = false},
      .dtypes = float_dtypes(),
      .returns_list = true,
      .function = base.function.empty() ? "" : "torch." + name,
      .source = [=](const Case& c) { return foreach_source(name, c); },
      .aten = {{name, name_last_operand}},
      .has_in_place = base.family != Family::Reduction,
      .hints = {.moderate = true},
      .plan = [=](const Case& c) { return plan_each(*kept, c); },
      .reference =
          [=](const Context& context) {
            return std::make_unique<ForeachReference>(*kept, context);
          },
      .largest = kLargestEnclosed,
  };
  for (const Slot& slot : std::span(base.slots).subspan(1)) op.slots.push_back(matching_list(slot));
  for (Slot& slot : op.slots) {
    slot.keyword = false;
    slot.draw_hard = nullptr;
  }
  if (const Param* own = base.param(param)) op.params = {*own};
  return op;
}

}  // namespace

Operators foreach_operators(const Operators& base) {
  Operators all;
  for (const std::string& name :
       split("add sub mul div pow maximum minimum lerp addcmul addcdiv neg abs sign reciprocal "
             "sqrt rsqrt exp expm1 log log2 log10 log1p erf sigmoid sin cos tan asin acos atan "
             "sinh cosh tanh round floor ceil trunc",
             ' '))
    all.push_back(lifted(declared(base, name), name, "alpha"));
  all.push_back(lifted(declared(base, "copy_"), "copy"));
  all.push_back(lifted(declared(base, "zero_"), "zero"));
  all.push_back(lifted(declared(base, "vector_norm"), "norm", "ord"));
  return all;
}

}  // namespace opsieve
