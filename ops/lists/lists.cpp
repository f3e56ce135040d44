#include "ops/lists/lists.h"

#include "ops/geometry/lengths.h"
#include "ops/geometry/loop_nest.h"

namespace opsieve {

Slot leading_list(Slot slot) {
  slot.axes = "";
  slot.ragged = slot.list = true;
  slot.broadcasts = slot.number = slot.host = false;
  return slot;
}

Slot matching_list(Slot slot) {
  slot.axes = "";
  slot.list = true;
  slot.broadcasts = slot.host = false;
  slot.follows = [](const Case& c, size_t input) -> std::optional<ResultType> {
    const size_t first = first_input(c, slot_number(c, input));
    const bool is_listed = std::ranges::count(c.lists, first, &InputList::first) > 0;
    if (input - first >= c.list_length(0)) return std::nullopt;
    return ResultType{c.tensor(input)->dtype, is_listed ? c.tensor(input - first)->shape : Shape{}};
  };
  return slot;
}

void draw_leading_list(Draw& draw, const ShapeLimits& limits, const LoopNest& loops, Case& c) {
  const Operator& op = find_operator(c.op);
  const auto count = draw.weighted<int64_t>(
      {{80, draw.between(1, 4)}, {15, draw.between(5, 40)}, {5, draw.between(41, 400)}});
  const int64_t most = std::min<int64_t>(limits.max_elements, count > 40  ? 4
                                                              : count > 4 ? 20
                                                                          : 300);
  for (int64_t i = 0; i < count; ++i)
    c.inputs.emplace_back(blank_operand(op, 0, draw_shape(draw, most)));
  set_shape(*c.tensor(draw.between(0, count - 1)), loops.lengths);
  c.lists = {{0, c.inputs.size()}};
}

void append_list(Case& c, const Input& each) {
  c.lists.push_back({c.inputs.size(), c.lists[0].count});
  c.inputs.resize(c.inputs.size() + c.lists[0].count, each);
}

bool lists_match(const Case& c) {
  return std::ranges::count(c.lists, c.lists[0].count, &InputList::count) == std::ssize(c.lists);
}

size_t input_for(const Case& c, size_t slot, size_t k) {
  const size_t first = first_input(c, slot);
  return first + (c.list_length(first) > 1 ? k : 0);
}

}  // namespace opsieve
