// The options that stand for PyTorch's switches allow what those allow, and no more.
#include "core/io/case_file.h"
#include "tests/unit/helpers.h"

namespace opsieve {
namespace {

Case with_option(Case c, const char* option, const char* value) {
  c.options.items.push_back(parse_option(option, value));
  return c;
}

Case dot_of(DType dtype, const std::vector<double>& row) {
  const auto length = std::ssize(row);
  return {.op = "mm",
          .inputs = {make_tensor(dtype, {1, length}, {floats(row)}),
                     make_tensor(dtype, {length, 1}, {Number::of_int(1)})}};
}

TEST(PrecisionOptions, CutTheFactorsOfAFloat32Product) {
  const Case c = dot_of(DType::Float32, {1 + 0x1p-8 + 0x1p-12});
  const Case tf32 = with_option(c, "precision", "tf32");
  EXPECT_FALSE(passes(c, {floats({1 + 0x1p-8})}));
  EXPECT_TRUE(passes(tf32, {floats({1 + 0x1p-8})}));
  EXPECT_FALSE(passes(tf32, {floats({1})}));
  EXPECT_TRUE(passes(with_option(c, "precision", "bf16"), {floats({1})}));
  EXPECT_FALSE(passes(with_option(c, "precision", "bf16"), {floats({1 + 0x1p-6})}));
  EXPECT_EQ(parse_case(to_json(tf32)).options, tf32.options);
  EXPECT_TRUE(mentions(to_json(tf32), R"("version": 3)"));
}

// In float16, 2048 + 1 is 2048.
TEST(PrecisionOptions, StoreTheTotalsOfA16BitProduct) {
  std::vector<double> row(400, 1);
  row[0] = 2048;
  const Case c = dot_of(DType::Float16, row);
  const Case split = with_option(c, "precision", "reduced_precision_reduction");
  EXPECT_FALSE(passes(c, {floats({2432})}));
  EXPECT_TRUE(passes(split, {floats({2432})}));
  EXPECT_FALSE(passes(split, {floats({2048})}));
  EXPECT_TRUE(passes(with_option(c, "precision", "fp16_accumulation"), {floats({2048})}));
}

TEST(PrecisionOptions, FlushSubnormals) {
  const Tensor tiny = vector_of(DType::Float32, floats({0x1p-70}));
  const Case c{.op = "mul", .inputs = {tiny, tiny}};
  EXPECT_FALSE(passes(c, {floats({0})}));
  EXPECT_TRUE(passes(with_option(c, "flush_denormal", "true"), {floats({0})}));
}

}  // namespace
}  // namespace opsieve
