#include <set>

#include "ops/signature.h"
#include "properties/generate/draw_case.h"
#include "properties/generate/draw_layout.h"
#include "properties/property.h"
#include "tests/unit/helpers.h"

namespace opsieve {
namespace {

TEST(Generators, CasesAreValidByConstructionAndSpoiledOnesAreNot) {
  Draw draw(1);
  const Scope scope{.max_elements = 64};
  Names never_spoiled;
  for (const Operator& op : all_operators()) {
    int spoiled = 0;
    for (int i = 0; i < 40; ++i) {
      const Case c = draw_case(draw, op, scope);
      ASSERT_EQ(signature_error(c), "") << to_json(c);
      ASSERT_EQ(op.plan(c).invalid, "") << to_json(c);
      spoiled += !op.plan(draw_invalid(draw, c, scope)).invalid.empty();
    }
    const bool takes_any_list = op.family == Family::Lists && op.slots.size() == 1;
    if (spoiled == 0 && !op.hints.trusts_caller && !takes_any_list)
      never_spoiled.push_back(op.name);
  }
  EXPECT_EQ(join(never_spoiled, " "),
            "logical_not isnan isinf relu silu to clone as_strided full full_like fill_ zero_ "
            "native_dropout adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d nonzero");
}

TEST(Generators, ACaseDependsOnItsSeedAndNumberAlone) {
  const Operator& op = find_operator("div");
  const std::vector<Case> all = sample(op, {}, 9, 0, 20);
  EXPECT_EQ(sample(op, {}, 9, 7, 13), std::vector(all.begin() + 7, all.end()));
  EXPECT_NE(sample(op, {}, 10, 0, 20), all);
}

TEST(Generators, StayInScope) {
  for (const Operator& op : all_operators()) {
    const bool has_float16 = std::ranges::count(op.dtypes, DType::Float16) > 0;
    const DType dtype = has_float16 ? DType::Float16 : op.dtypes[0];
    for (const Case& c : sample(op, {{dtype}, 30}, 2, 0, 100)) {
      for (const Tensor* tensor : data_tensors(c)) ASSERT_EQ(tensor->dtype, dtype) << to_json(c);
      for (const Tensor* tensor : c.input_tensors()) ASSERT_LE(tensor->numel(), 30) << to_json(c);
    }
  }
}

TEST(Generators, GiveALargeTensorABlockedFormatUnlessItIsMostlyPadding) {
  const auto takes_format = [](const Shape& shape) {
    Tensor tensor = make_tensor(DType::Float16, shape, {Number{}});
    try_format(tensor, kFormatFractalNz);
    return tensor.blocked();
  };
  EXPECT_TRUE(takes_format({8191, 8191}));
  EXPECT_TRUE(takes_format({1 << 10, 1, 1}));
  EXPECT_FALSE(takes_format({1 << 20, 1, 1}));
}

TEST(Generators, DrawBothSignsOfEverySpecialValue) {
  std::set<std::string> seen;
  for (const Case& c : sample(find_operator("topk"), {{DType::Float32}, 16}, 1, 0, 1000)) {
    for (const Number& value : c.tensor(0)->values())
      seen.insert(float_text(value.re, DType::Float32));
  }
  for (const std::string value : {"nan", "inf", "0.0", "1e-45", "3.4028235e+38"}) {
    EXPECT_TRUE(seen.contains(value) && seen.contains("-" + value)) << value;
  }
}

}  // namespace
}  // namespace opsieve
