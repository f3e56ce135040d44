#include "ops/operator.h"

#include <algorithm>

namespace opsieve {

const Param* Operator::param(std::string_view name) const {
  const auto found = std::ranges::find(params, name, &Param::name);
  return found == params.end() ? nullptr : &*found;
}

const Arg& arg_of(const Case& c, std::string_view name) {
  static const Arg none;
  if (const Arg* given = c.args.find(name)) return *given;
  const Param* param = find_operator(c.op).param(name);
  return param != nullptr ? param->fallback : none;
}

size_t first_input(const Case& c, size_t slot) {
  size_t input = 0;
  while (slot-- > 0) input += c.list_length(input);
  return input;
}

bool is_data(const Case& c, size_t input) {
  const Tensor* tensor = c.tensor(input);
  if (tensor == nullptr) return false;
  const Slot& slot = slot_of(c, input);
  return slot.dtypes.empty() ||
         (slot.or_data && std::ranges::count(slot.dtypes, tensor->dtype) == 0);
}

SmallVector<const Tensor*> data_tensors(const Case& c) {
  SmallVector<const Tensor*> tensors;
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    if (is_data(c, i)) tensors.push_back(c.tensor(i));
  }
  return tensors;
}

}  // namespace opsieve
