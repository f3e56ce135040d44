#include "audit/cases.h"

#include <fmt/core.h>

#include <algorithm>

#include "ops/signature.h"

namespace opsieve {
namespace {

// A translation may have cut a tensor's padding off.
View with_shape_of(View view, const Tensor& tensor) {
  view.shape = tensor.shape;
  return view;
}

Case contiguous_case(const ObservedCall& call, const Excerpt& excerpt, int64_t most_floats) {
  Case c = *call.c;
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    Tensor* tensor = c.tensor(i);
    if (tensor == nullptr) continue;
    const ObservedOperand* operand = call.operand(i);
    const std::optional<Excerpt::Part>& part = excerpt.inputs[i];
    const bool host = tensor->host;
    if (operand == nullptr || !operand->before) {
      *tensor = make_tensor(tensor->dtype, part ? part->shape : tensor->shape, tensor->contents);
    } else if (!part && !is_integral(tensor->dtype) && tensor->numel() > most_floats) {
      *tensor = make_tensor(tensor->dtype, tensor->shape, {});
    } else {
      *tensor = gather(with_shape_of(*operand->before, *tensor), part);
    }
    tensor->host = host;
  }
  return c;
}

}  // namespace

Case excerpt_case(const ObservedCall& call, const Excerpt& excerpt) {
  return contiguous_case(call, excerpt, INT64_MAX);
}

Case lean_case(const ObservedCall& call, const Excerpt& excerpt) {
  constexpr int64_t kMostFloats = 4096;
  return contiguous_case(call, excerpt, kMostFloats);
}

Staged stage_lean(const ObservedCall& call, const Case& lean) {
  Staged staged = stage(lean);
  for (size_t i = 0; i < lean.inputs.size(); ++i) {
    const ObservedOperand* operand = call.operand(i);
    if (operand != nullptr && operand->before &&
        std::holds_alternative<Unset>(lean.tensor(i)->contents.base))
      staged.overwrite_input(i, with_shape_of(*operand->before, *lean.tensor(i)));
  }
  return staged;
}

Case with_shared_memory(const ObservedCall& call) {
  Case c = *call.c;
  std::vector<std::pair<int64_t, Tensor*>> by_address;
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    if (call.operand(i) != nullptr) by_address.emplace_back(call.operand(i)->address, c.tensor(i));
  }
  std::ranges::sort(by_address);
  std::pair<int64_t, Tensor*> first{0, nullptr};
  int64_t end = 0;
  int storages = 0;
  for (const auto& [address, tensor] : by_address) {
    const int64_t size = size_of(tensor->dtype);
    tensor->storage.clear();
    if (address < end && tensor->dtype == first.second->dtype &&
        tensor->host == first.second->host) {
      if (first.second->storage.empty()) first.second->storage = fmt::format("s{}", storages++);
      tensor->storage = first.second->storage;
      tensor->offset = first.second->offset + (address - first.first) / size;
    } else {
      first = {address, tensor};
      end = 0;
    }
    end = std::max(end, address + span_of(tensor->shape, tensor->strides) * size);
  }
  return c;
}

Case whole_case_of(const ObservedCall& call) {
  Case c = with_shared_memory(call);
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    const ObservedOperand* operand = call.operand(i);
    if (operand != nullptr && operand->before)
      c.tensor(i)->contents = gather(with_shape_of(*operand->before, *c.tensor(i)), {}).contents;
  }
  return c;
}

std::optional<Case> with_values_of(const ObservedCall& call, const Excerpt& excerpt, int64_t most) {
  Case c = *call.c;
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    const ObservedOperand* operand = call.operand(i);
    if (operand == nullptr) continue;
    Tensor& tensor = *c.tensor(i);
    tensor.storage.clear();
    if (!operand->before) continue;
    const View view = with_shape_of(*operand->before, tensor);
    const std::optional<Excerpt::Part>& part = excerpt.inputs[i];
    most -= part ? std::ssize(part->indices) : view.numel();
    if (most < 0) return std::nullopt;
    if (overlaps_itself(tensor)) tensor.strides = contiguous_strides(tensor.shape);
    tensor.contents = part ? Contents{cast(Number::of_int(!is_integral(view.dtype)), view.dtype)}
                           : gather(view, {}).contents;
    for (const int64_t index : part ? part->indices : std::vector<int64_t>{})
      tensor.contents.set[index] = view.at(index);
  }
  return c;
}

}  // namespace opsieve
