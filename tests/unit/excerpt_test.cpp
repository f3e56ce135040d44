// The excerpt of a call has the same answers as those elements of the whole call.
#include "audit/excerpt.h"

#include <gtest/gtest.h>

#include "audit/magnitude.h"
#include "ops/outputs.h"
#include "ops/signature.h"
#include "properties/generate/draw_case.h"

namespace opsieve {
namespace {

Accepted accepted_at(const Case& c, int output, int64_t index) {
  const Plan plan = plan_outputs(c);
  const Staged staged = stage(c);
  return reference_for({c, plan, staged, {}})->accepted(output, index);
}

// Returns whether the call has an excerpt.
bool expect_same_answers(Case c, uint64_t seed) {
  const Staged staged = stage(c);
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    if (c.tensor(i) != nullptr) *c.tensor(i) = gather(staged.input(i), {});
  }
  const Plan plan = plan_outputs(c);
  if (plan.results.empty() || !plan.invalid.empty() || plan.unspecified) return false;
  const std::optional<Excerpt> excerpt =
      choose_excerpt(c, plan.results, std::vector<Shape>(plan.results.size()), {128, seed});
  if (!excerpt || !excerpt->results[0]) return false;
  Case part = c;
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    if (c.tensor(i) != nullptr) *part.tensor(i) = gather(staged.input(i), excerpt->inputs[i]);
  }
  const auto& indices = excerpt->results[0]->indices;
  for (const size_t i : {indices.size() / 2, indices.size() - 1}) {
    if (i >= indices.size()) continue;
    EXPECT_EQ(accepted_at(part, 0, static_cast<int64_t>(i)).truth,
              accepted_at(c, 0, indices[i]).truth)
        << to_json(c);
  }
  return true;
}

TEST(Excerpt, HasTheAnswersOfTheWholeCall) {
  const Scope scope{.dtypes = {DType::Float32}, .max_elements = 300};
  std::set<std::string> with_excerpts;
  for (const Operator& op : all_operators()) {
    for (uint64_t seed = 0; seed < 40 && !scope.among(op.dtypes).empty(); ++seed) {
      Draw draw(seed);
      if (expect_same_answers(draw_plain_case(draw, op, scope), seed))
        with_excerpts.insert(op.name);
    }
  }
  for (const char* op :
       {"add", "mm", "softmax", "sum", "layer_norm", "index_select", "_fused_adam_"})
    EXPECT_TRUE(with_excerpts.contains(op)) << op;
}

TEST(Excerpt, HoldsTheSuspects) {
  const Tensor x = make_tensor(DType::Float32, {300, 200}, {Number::of_int(1)});
  for (const Case& c :
       {Case{.op = "neg", .inputs = {x}},
        Case{.op = "softmax", .args = {{"dim", Number::of_int(0)}}, .inputs = {x}}}) {
    const auto excerpt = choose_excerpt(c, {{x.dtype, x.shape}}, {{31'337}}, {1024, 1});
    ASSERT_TRUE(excerpt.has_value());
    const auto indices = excerpt.value_or(Excerpt{}).results[0].value_or(Excerpt::Part{}).indices;
    EXPECT_EQ(std::ranges::count(indices, 31'337), 1);
    EXPECT_LT(indices.size(), 1000);
  }
}

TEST(GreatestElement, IsFoundThroughStrides) {
  for (const DType dtype : {DType::Float16, DType::Float32, DType::Float64, DType::Complex64}) {
    for (const Shape& strides : {Shape{70, 1}, Shape{1, 50}, Shape{150, 2}}) {
      Tensor x = make_tensor(dtype, {50, 70}, {Number::of_int(1), {{2345, Number::of_int(-3)}}});
      x.strides = strides;
      const auto greatest = [&] { return greatest_element(Staged({.inputs = {x}}).input(0)); };
      EXPECT_EQ(greatest().index, 2345);
      EXPECT_EQ(greatest().worst, Worst::Finite);
      x.contents.set[7] = cast(Number::of_float(-INFINITY), dtype);
      x.contents.set[3001] = cast(Number::of_float(NAN), dtype);
      EXPECT_EQ(greatest().index, 3001);
      EXPECT_EQ(greatest().worst, Worst::Nan);
    }
  }
}

}  // namespace
}  // namespace opsieve
