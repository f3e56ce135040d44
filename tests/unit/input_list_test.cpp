// A call may have any number of lists among its inputs.
#include "core/io/case_file.h"
#include "devices/wire.h"
#include "tests/unit/helpers.h"

namespace opsieve {
namespace {

using InputLists = std::vector<InputList>;

Case call_with_inputs(const std::string& inputs) {
  return parse_case(R"({"version": 1, "op": "_foreach_add", "inputs": [)" + inputs + "]}");
}

std::string filled_with(int value) {
  return R"({"dtype": "int32", "shape": [2], "fill": )" + std::to_string(value) + "}";
}

std::string list_of_filled(int count) {
  Names items;
  for (int i = 0; i < count; ++i) items.push_back(filled_with(i));
  return "[" + join(items, ", ") + "]";
}

TEST(InputLists, SurviveTheFileAndTheWire) {
  const Case c = call_with_inputs(join(
      {filled_with(7), list_of_filled(300), "[]", "[1, 2.5]", "null", list_of_filled(1)}, ","));
  ASSERT_EQ(c.lists, (InputLists{{1, 300}, {301, 0}, {301, 2}, {304, 1}}));
  for (int i = 0; i < 300; ++i) ASSERT_EQ(c.tensor(1 + i)->at(0).integer, i);
  EXPECT_EQ(parse_case(to_json(c)), c);

  const Staged staged(c);
  SharedMemory memory;
  write_requests({&staged, 1}, false, memory);
  Request request;
  ASSERT_TRUE(RequestReader(memory).read(request));
  const Call& received = request.call;
  EXPECT_EQ(received.lists, c.lists);
  EXPECT_EQ(received.inputs.size(), 305);
}

TEST(InputLists, AnErrorNamesTheListAndTheItem) {
  EXPECT_TRUE(mentions(refusal([] { call_with_inputs("[1], [2, 3, {}]"); }),
                       "inputs: item 1: item 2: the key 'dtype' is missing"));
  EXPECT_TRUE(mentions(refusal([] { call_with_inputs("[[1]]"); }), "expected a tensor"));
  EXPECT_TRUE(mentions(
      refusal([] { case_of(R"("op": "cat", "inputs": [)" + list_of_filled(1) + ", [1]]"); }),
      "cat takes"));
}

TEST(InputLists, FollowErasedInputs) {
  Case c = call_with_inputs("[0, 1], [2], 3, [4, 5]");
  c.erase_inputs(1, 2);
  EXPECT_EQ(c, call_with_inputs("[0], [], 3, [4, 5]"));
  EXPECT_EQ(group_lists({"a", "b", "c", "d"}, c.lists), Names({"[a]", "[]", "b", "[c, d]"}));
}

}  // namespace
}  // namespace opsieve
