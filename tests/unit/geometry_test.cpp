#include "ops/geometry/rows.h"
#include "ops/signature.h"
#include "properties/generate/draw_case.h"
#include "tests/unit/helpers.h"

namespace opsieve {
namespace {

// Fails for shapes that are invalid or too large. Returns how many have a meaning.
int count_meaningful_shapes(const Operator& op, const ShapeLimits& limits, int count) {
  Draw draw(stable_hash(op.name));
  int meaningful = 0;
  for (int i = 0; i < count; ++i) {
    const Case c = draw_shapes(draw, op, limits);
    const Plan plan = op.plan(c);
    EXPECT_EQ(plan.invalid, "") << to_json(c);
    EXPECT_LE(elements_of(c), limits.max_elements) << to_json(c);
    for (const auto& [name, value] : limits.fixed) {
      if (op.param(name)->shapes) {
        EXPECT_EQ(arg_of(c, name), value) << to_json(c);
      }
    }
    meaningful += plan.meaningless.empty();
  }
  return meaningful;
}

TEST(Geometry, ShapesAreValidAndWithinTheLimitAtTheFirstDraw) {
  for (const Operator& op : all_operators()) {
    // A backward operator also refuses the modes and dtypes that are drawn after the shapes.
    const int least = op.name.ends_with("_backward") ? 0 : 36;
    for (const int64_t most : {4, 300, 140'000})
      EXPECT_GE(count_meaningful_shapes(op, {most}, 100), least) << op.name << " up to " << most;
  }
}

TEST(Geometry, ShapesMakeRoomForFixedArguments) {
  const auto integer = Number::of_int;
  const std::vector<std::pair<const char*, Args>> kernels{
      {"softmax", {{"dim", integer(4)}}},
      {"sum", {{"dim", Shape{0, 2}}}},
      {"stack", {{"dim", integer(3)}}},
      {"layer_norm", {{"normalized_shape", Shape{3, 4096}}}},
      {"pad", {{"pad", Shape{9, 40, 1, 0}}, {"mode", "reflect"}}},
      {"max_pool2d", {{"kernel_size", integer(30)}}},
      {"conv2d", {{"groups", integer(7)}, {"dilation", integer(9)}}},
      {"conv_transpose2d", {{"padding", integer(9)}, {"output_padding", integer(4)}}},
  };
  for (const auto& [op, fixed] : kernels)
    EXPECT_GT(count_meaningful_shapes(find_operator(op), {140'000, {}, fixed}, 100), 90) << op;

  Draw draw(1);
  const ShapeLimits top_thousand{140'000, {2}, {{"k", integer(1000)}}};
  for (int i = 0; i < 100; ++i)
    EXPECT_GE(length_along_dim(draw_shapes(draw, find_operator("topk"), top_thousand)), 1000);
}

TEST(Geometry, AnOperatorMayTakeSeveralLists) {
  const Slot list{.list = true};
  const Operator& op = add_operator({
      .name = "add_lists",
      .slots = {list,
                {.name = "other", .list = true},
                {.name = "scale", .optional = true, .keyword = true}},
      .dtypes = {DType::Float32},
      .plan = [](const Case& c) { return Plan{.results = {{DType::Float32, c.tensor(0)->shape}}}; },
  });
  Draw draw(1);
  for (int i = 0; i < 20; ++i) {
    const Case c = draw_plain_case(draw, op, {.max_elements = 8});
    ASSERT_EQ(c.lists.size(), 2);
    EXPECT_EQ(slot_of(c, c.lists[1].first).name, "other");
    EXPECT_EQ(admit(parse_case(to_json(c))), c) << to_json(c);
  }
  const Tensor one = make_tensor(DType::Float32, {1}, {Number{}});
  Case c{.op = op.name, .inputs = {one, one, one, one, one}, .lists = {{0, 2}, {2, 2}}};
  EXPECT_EQ(call_text(c), "torch.add_lists([a, b], [c, d], scale=e)");
  c.lists.pop_back();
  EXPECT_EQ(signature_error(c), "inputs: add_lists takes 2 lists");
}

}  // namespace
}  // namespace opsieve
