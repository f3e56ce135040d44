#include "core/case.h"

#include <algorithm>

namespace opsieve {
namespace {

template <typename T, typename C>
SmallVector<T*> collect(C& c, bool with_out) {
  SmallVector<T*> tensors;
  for (auto& input : c.inputs) {
    if (T* tensor = std::get_if<Tensor>(&input)) tensors.push_back(tensor);
  }
  if (!with_out) return tensors;
  for (T& tensor : c.out) tensors.push_back(&tensor);
  for (auto& incoming : c.grad_outputs) {
    if (T* tensor = std::get_if<Tensor>(&incoming)) tensors.push_back(tensor);
  }
  return tensors;
}

}  // namespace

std::string input_name(size_t index) {
  return index < 26 ? std::string{static_cast<char>('a' + index)} : "x" + std::to_string(index);
}

std::string name_of(Ref ref) {
  if (ref.is_input()) return input_name(ref.index);
  return "t" + std::to_string(ref.step) + (ref.index > 0 ? "_" + std::to_string(ref.index) : "");
}

SmallVector<const Tensor*> Case::input_tensors() const {
  return collect<const Tensor>(*this, false);
}
SmallVector<Tensor*> Case::input_tensors() { return collect<Tensor>(*this, false); }
SmallVector<const Tensor*> Case::tensors() const { return collect<const Tensor>(*this, true); }
SmallVector<Tensor*> Case::tensors() { return collect<Tensor>(*this, true); }

size_t Case::list_length(size_t first) const {
  const auto list = std::ranges::find(lists, first, &InputList::first);
  return list == lists.end() ? 1 : list->count;
}

SmallVector<const Tensor*> Case::destinations() const {
  SmallVector<const Tensor*> written;
  for (size_t i = 0; form == Form::InPlace && i < list_length(0); ++i) written.push_back(tensor(i));
  for (const Tensor& tensor : out) written.push_back(&tensor);
  return written;
}

void Case::erase_inputs(size_t first, size_t count) {
  const auto begin = inputs.begin() + static_cast<int64_t>(first);
  inputs.erase(begin, begin + static_cast<int64_t>(count));
  const auto moved = [&](size_t at) { return at - (std::clamp(at, first, first + count) - first); };
  for (InputList& list : lists)
    list = {moved(list.first), moved(list.first + list.count) - moved(list.first)};
  std::erase_if(requires_grad, [&](size_t at) { return at >= first && at < first + count; });
  std::ranges::transform(requires_grad, requires_grad.begin(), moved);
}

Case forward_call(Case c) {
  c.requires_grad.clear();
  c.grad_outputs.clear();
  return c;
}

Names group_lists(const Names& inputs, const std::vector<InputList>& lists,
                  std::string_view separator) {
  Names grouped;
  auto next = inputs.begin();
  for (const InputList& list : lists) {
    const auto first = inputs.begin() + static_cast<int64_t>(list.first);
    grouped.insert(grouped.end(), next, first);
    next = first + static_cast<int64_t>(list.count);
    grouped.push_back("[" + join({first, next}, separator) + "]");
  }
  grouped.insert(grouped.end(), next, inputs.end());
  return grouped;
}

std::string layout_error(const Case& c) {
  const SmallVector<const Tensor*> tensors = c.tensors();
  for (const Tensor* t : tensors) {
    if (!format_fits(t->format, t->rank())) return "format: 3 and 4 have no meaning above rank 4";
    if (t->blocked() && (t->sparse || t->host)) return "format: it needs a dense device tensor";
    const bool is_view = !t->contiguous() || t->offset != 0 || !t->storage.empty();
    if (is_view && t->blocked()) return "format: a blocked one takes no strides, offset or storage";
    if (is_view && t->sparse) return "layout: a sparse tensor takes no strides, offset or storage";
    for (const Tensor* other : tensors) {
      if (share_storage(*t, *other) && (t->dtype != other->dtype || t->host != other->host)) {
        return "storage: tensors that share one must have one dtype and one device";
      }
    }
  }
  return {};
}

}  // namespace opsieve
