#include "core/io/case_file.h"

#include "core/value_class.h"
#include "ops/signature.h"
#include "properties/property.h"
#include "tests/unit/helpers.h"

namespace opsieve {
namespace {

Case read(std::string_view text) { return admit(parse_case(text)); }

std::string error_in_tensor(const std::string& keys) {
  return refusal([&] { case_of(R"("op": "mul", "inputs": [2, {)" + keys + "}]"); });
}

TEST(CaseFile, GeneratedCasesKeepEveryBit) {
  for (const Operator& op : all_operators()) {
    for (const Case& c : sample(op, {.max_elements = 1500}, 1, 0, 15)) {
      const std::string text = to_json(c);
      const Case again = read(text);
      ASSERT_EQ(to_json(again), text);
      ASSERT_TRUE(std::ranges::equal(stage(c).memory(), stage(again).memory())) << text;
    }
  }
}

TEST(CaseFile, HardValuesKeepEveryBit) {
  const Case c{
      .op = "mul",
      .inputs = {vector_of(DType::Int64, integers({INT64_MIN, INT64_MAX, (1LL << 53) + 1})),
                 vector_of(DType::Float64, floats({-0.0, -NAN, 5e-324}))}};
  EXPECT_EQ(read(to_json(c)), c);
}

TEST(CaseFile, TwoAndTwoPointZeroDiffer) {
  const auto dtype_by = [](const std::string& scalar) {
    const Case c = read(to_json(case_of(
        R"("op": "mul", "inputs": [{"dtype": "int8", "shape": [], "fill": 1}, {"scalar": )" +
        scalar + "}]")));
    return find_operator("mul").plan(c).results[0].dtype;
  };
  EXPECT_EQ(dtype_by("2"), DType::Int8);
  EXPECT_EQ(dtype_by("2.0"), DType::Float32);
}

TEST(CaseFile, ReadsAsPeopleType) {
  const Case clean = case_of(R"("op": "div", "args": {"rounding_mode": "floor"},
      "inputs": [{"dtype": "float16", "shape": [3], "values": ["nan", "-inf", 1]}, {"scalar": true}])");
  for (const std::string dtype : {"torch.float16", "half", "fp16", "Float16", "torch.half"}) {
    EXPECT_EQ(read("// a comment\r\n{\"Version\": 1, \"OP\": \"torch.Div\", # another\r\n"
                   R"("args": {"Rounding_Mode": "Floor",}, /* a third */ "inputs": [{"dtype": ")" +
                   dtype + R"(", "shape": [3], "values": [NaN, -Infinity, 1.0,]}, True]})"),
              clean);
  }
}

TEST(CaseFile, InfinityAndNanAreNumbersWhereverOneMayStand) {
  const std::string x = R"({"dtype": "float32", "shape": [1], "fill": 1})";
  for (const std::string word : {"Infinity", "-Infinity", "NaN", "-inf", R"("inf")"}) {
    const auto clamp = [&](const std::string& more) {
      return case_of(join({R"("op": "clamp", "inputs": [)", x, more}, ""));
    };
    const Case clean = clamp(R"(, null, {"scalar": )" + word + "}]");
    EXPECT_FALSE(clean.number(2)->is_finite());
    EXPECT_EQ(clamp(", null, " + word + "]"), clean);
    EXPECT_EQ(clamp(R"(], "args": {"max": )" + word + "}"), clean);
  }
  EXPECT_TRUE(mentions(
      refusal([&] { case_of(R"("op": "clamp", "args": {"max": "big"}, "inputs": [)" + x + "]"); }),
      R"(args: max: expected a tensor or a number, not "big")"));
}

TEST(CaseFile, ALongListIsPackedAndIsTheSameList) {
  for (const DType dtype : all_dtypes()) {
    for (const int64_t count : {127, 128, 255, 256, 257, 4097, 4224}) {
      Tensor listed = make_tensor(dtype, {count}, {Random{-100, 100, 3}});
      listed.contents.set[count - 2] = cast(Number::of_float(-NAN), dtype);
      listed.contents = {listed.values()};
      const Case c{.op = "clone", .inputs = {listed}};
      const Case again = read(to_json(c));
      const Tensor& got = *again.tensor(0);
      ASSERT_EQ(std::holds_alternative<Packed>(got.contents.base), count > 4096);
      EXPECT_EQ(got.values(), listed.values());
      EXPECT_EQ(to_json(again), to_json(c));
      EXPECT_TRUE(std::ranges::equal(stage(again).memory(), stage(c).memory()));
      EXPECT_EQ(slice(got, 0, 100, 9), slice(listed, 0, 100, 9));
      EXPECT_EQ(with_dtype(got, DType::Float16), with_dtype(listed, DType::Float16));
      EXPECT_EQ(ValueClasses(again).has(ValueClass::Nan), !is_integral(dtype));
    }
  }
}

TEST(CaseFile, AnErrorFarIntoAListNamesItsItem) {
  std::string ones;
  for (int i = 0; i < 300; ++i) ones += "1,";
  const std::string values = R"("values": [)" + ones + "300," + ones + "]";
  EXPECT_TRUE(mentions(error_in_tensor(R"("dtype": "int8", "shape": [601], )" + values),
                       "values: item 300: 300 does not fit"));
  EXPECT_TRUE(
      mentions(error_in_tensor(R"("dtype": "int8", "shape": [600], )" + values), "601 given"));
}

TEST(CaseFile, ManyEarlierCallsAndSingleElementsKeepTheirOrder) {
  Case c = case_of(R"("op": "neg", "inputs": [{"dtype": "int16", "shape": [900], "fill": 1}])");
  std::vector<Case> before;
  for (int i = 0; i < 300; ++i) {
    c.tensor(0)->contents.set[i] = Number::of_int(-i);
    before.push_back(c);
  }
  c.before = before;
  EXPECT_EQ(read(to_json(c)), c);
}

// These are part of the format: stored cases must keep their values.
TEST(CaseFile, TheRandomStreamIsSplitMix64) {
  EXPECT_EQ(random_word(0, 0), 0xE220A8397B1DCDAF);
  EXPECT_EQ(random_word(0, 1), 0x6E789E6AA1B965F4);
  const Case c = case_of(R"("op": "mul", "inputs": [
      {"dtype": "float64", "shape": [2], "random": {"low": 0, "high": 1}},
      {"dtype": "int32", "shape": [2], "random": {"low": 1, "high": 100}, "set": [[0, 7]]}])");
  EXPECT_EQ(c.tensor(0)->at(0).re, 0x1.C4415072F63B9p-1);
  EXPECT_EQ(c.tensor(1)->values(), integers({7, 44}));
}

TEST(CaseFile, ASliceKeepsItsRandomValues) {
  const Tensor whole = make_tensor(DType::Float32, {1000, 1000}, {Random{1, 100, 7}});
  const Case c =
      read(to_json({.op = "std_mean", .inputs = {slice(slice(whole, 0, 500, 20), 1, 3, 30)}}));
  EXPECT_EQ(c.tensor(0)->at(31), whole.at(501'004));
  EXPECT_LT(to_json(c).size(), 300);
}

TEST(CaseFile, AnOverlappingViewListsItsStorage) {
  const Case c = case_of(
      R"("op": "std_mean", "inputs": [{"dtype": "float32", "shape": [2, 2], "strides": [1, 1], "values": [1, 2, 3]}])");
  EXPECT_EQ(c.tensor(0)->values(), floats({1, 2, 2, 3}));
}

TEST(CaseFile, ErrorsNameTheKeyAndTheCause) {
  const std::vector<std::pair<std::string, std::string>> tensors{
      {R"("dtype": "flaot32", "shape": [1], "fill": 1)", "did you mean 'float32'"},
      {R"("dtype": "int8", "shape": [2], "values": [1])", "inputs: item 1: values: 1 given"},
      {R"("dtype": "int8", "shape": [1], "fill": 300)", "fill: 300 does not fit int8"},
      {R"("dtype": "int8", "shape": [-1], "fill": 1)", "shape: item 0: expected 0 or more"},
      {R"("dtype": "int8", "shape": [1], "fil": 1)", "unknown key 'fil'"},
      {R"("dtype": "int8", "shape": [1])", "needs one of values, fill and random"},
      {R"("dtype": "int8", "shape": [4294967296, 4294967296], "fill": 1)", "overflows"},
      {R"("dtype": "int8", "shape": [2], "strides": [9223372036854775807], "fill": 1)",
       "overflows"},
      {R"("dtype": "int8", "shape": [100000, 100000], "fill": 1)", "raise --memory-limit"},
      {R"("dtype": "int8", "shape": [1], "fill": 1, "set": [[1, 2]])", "an index below 1"},
      {R"("dtype": "int8", "shape": [1], "fill": 1, "format": 5)", "format: expected one of"},
      {R"("dtype": "int8", "shape": [1], "fill": 1, "fill": 2)", "given twice"}};
  for (const auto& [keys, message] : tensors) EXPECT_TRUE(mentions(error_in_tensor(keys), message));

  const std::vector<std::pair<std::string, std::string>> files{
      {"", "it is empty"},
      {R"({"version": 1, "op": "mul", "inp)", "truncated"},
      {R"({"version": 5})", "newer"},
      {R"({"version": 1, "op": "dvi", "inputs": []})", "did you mean 'div'"},
      {std::string(100'000, '['), "nested"}};
  for (const auto& file : files)
    EXPECT_TRUE(mentions(refusal([&] { read(file.first); }), file.second));
}

TEST(CaseFile, EveryTruncationIsRefused) {
  const std::string text = to_json(regression("ok-mul-empty"));
  for (size_t size = 0; size < text.rfind('}'); ++size) {
    EXPECT_THROW(read(text.substr(0, size)), InputError) << size;
  }
}

TEST(StorageFormat, ShapesAreAscends) {
  const auto storage = [](int format, const Shape& shape, DType dtype = DType::Float16) {
    return BlockedLayout(format, shape, dtype).storage_shape();
  };
  EXPECT_EQ(storage(3, {64, 10}), Shape({1, 4, 10, 1, 16}));
  EXPECT_EQ(storage(4, {64, 10}), Shape({40, 1, 16, 16}));
  EXPECT_EQ(storage(29, {64, 10}), Shape({1, 1, 4, 16, 16}));  // a batch of one
  EXPECT_EQ(storage(3, {32, 3, 3}), Shape({1, 2, 3, 3, 16}));
  EXPECT_EQ(storage(4, {32, 3, 3}), Shape({18, 1, 16, 16}));
  EXPECT_EQ(storage(29, {32, 3, 3}), Shape({32, 1, 1, 16, 16}));
  EXPECT_EQ(storage(29, {64, 10}, DType::Int8).back(), 32);
}

TEST(StorageFormat, OffsetsAreAscends) {
  const Shape shape{3, 20, 2, 18};
  const int64_t index = ((2 * 20 + 17) * 2 + 1) * 18 + 16;  // n = 2, c = 17, h = 1, w = 16
  const auto offset = [&](int format) {
    return BlockedLayout(format, shape, DType::Float32).offset(index);
  };
  EXPECT_EQ(offset(3), (((2 * 2 + 1) * 2 + 1) * 18 + 16) * 16 + 1);
  EXPECT_EQ(offset(4), (((1 * 2 + 1) * 18 + 16) * 16 + 2) * 16 + 1);
  EXPECT_EQ(offset(29), ((57 * 2 + 1) * 16 + 1) * 16 + 0);
}

}  // namespace
}  // namespace opsieve
