#include "ops/geometry/loop_nest.h"

#include <algorithm>

namespace opsieve {
namespace {

int count_letters(std::string_view axes) {
  return static_cast<int>(axes.size() - std::ranges::count(axes, '*'));
}

bool is_batch_alone(const Slot& slot) { return slot.axes.size() == 1 && slot.axes[0] == '*'; }

// Of two lengths along one axis, that of the loop.
int64_t joint_length(int64_t loop, int64_t own) {
  return loop == 1 || (own != 1 && own > loop) ? own : loop;
}

void broadcast_inputs(const Case& c, Shape& lengths) {
  for (const Input& input : c.inputs) {
    const auto* tensor = std::get_if<Tensor>(&input);
    if (tensor == nullptr) continue;
    const Shape& own = tensor->shape;
    if (lengths.empty()) {
      lengths = own;
      continue;
    }
    if (own.size() > lengths.size())
      lengths.insert(lengths.begin(), own.size() - lengths.size(), 1);
    std::transform(own.rbegin(), own.rend(), lengths.rbegin(), lengths.rbegin(),
                   [](int64_t length, int64_t loop) { return joint_length(loop, length); });
  }
}

}  // namespace

std::string letters_of(const Operator& op) {
  std::string letters;
  for (const Slot& slot : op.slots) {
    for (const char letter : slot.axes) {
      if (letter != '*' && letters.find(letter) == std::string::npos) letters += letter;
    }
  }
  return letters;
}

LoopNest::LoopNest(const Operator& op, Shape lengths)
    : letters(letters_of(op)), lengths(std::move(lengths)) {}

LoopNest::LoopNest(const Case& c) {
  const Operator& op = find_operator(c.op);
  if (std::ranges::all_of(op.slots, is_batch_alone)) {
    broadcast_inputs(c, lengths);
    return;
  }
  int batch = 0;
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    const std::string& axes = op.slots[slot_number(c, i)].axes;
    if (c.tensor(i) != nullptr && axes.find('*') != std::string::npos)
      batch = std::max(batch, c.tensor(i)->rank() - count_letters(axes));
  }
  letters = letters_of(op);
  lengths.assign(batch + letters.size(), 1);
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    const Tensor* tensor = c.tensor(i);
    for (int d = 0; tensor != nullptr && d < tensor->rank(); ++d) {
      const int axis = axis_of(op.slots[slot_number(c, i)].axes, tensor->rank(), d);
      if (axis >= 0) lengths[axis] = joint_length(lengths[axis], tensor->shape[d]);
    }
  }
}

int LoopNest::axis_of(std::string_view axes, int rank, int dim) const {
  if (axes == "*") return batch_rank() - rank + dim;
  const int batch = std::max(0, rank - count_letters(axes));
  int back = rank - 1 - dim;
  for (auto letter = axes.rbegin(); letter != axes.rend(); ++letter) {
    if (*letter == '*' && back < batch) return batch_rank() - 1 - back;
    if (*letter != '*' && back == 0) return *letter == '.' ? -1 : axis(*letter);
    back -= *letter == '*' ? batch : 1;
  }
  return -1;
}

Shape LoopNest::shape_of(std::string_view axes) const {
  Shape shape;
  for (const char letter : axes) {
    if (letter == '*') {
      shape.insert(shape.end(), lengths.begin(), lengths.begin() + batch_rank());
    } else {
      shape.push_back(letter == '.' ? 1 : length(letter));
    }
  }
  return shape;
}

void LoopNest::tie(const std::vector<Tie>& ties) {
  for (const Tie& tie : ties) lengths[axis(tie.axis)] = tie.length;
}

int64_t elements_of(const Case& c) {
  if (find_operator(c.op).family == Family::Elementwise) return numel(loop_lengths(c));
  int64_t largest = 0;
  for (const Input& input : c.inputs) {
    if (const auto* tensor = std::get_if<Tensor>(&input))
      largest = std::max(largest, tensor->numel());
  }
  return largest;
}

bool conforms(const Case& c) {
  const Operator& op = find_operator(c.op);
  const LoopNest loops(c);
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    const Slot& slot = op.slots[slot_number(c, i)];
    if (c.tensor(i) == nullptr || slot.ragged || slot.follows) continue;
    const Shape& own = c.tensor(i)->shape;
    const auto fits = [&](const Shape& whole) {
      return slot.broadcasts ? broadcasts_to(own, whole) : own == whole;
    };
    if (!(is_batch_alone(slot) && loops.letters.empty() ? fits(loops.lengths)
                                                        : fits(loops.shape_of(slot.axes))))
      return false;
  }
  return true;
}

}  // namespace opsieve
