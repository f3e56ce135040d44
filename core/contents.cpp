#include "core/contents.h"

#include <algorithm>
#include <ranges>

namespace opsieve {
namespace {

// The window that reads a sequence as `outer` reads what `inner` shows at shape `from`.
Window compose(const Window& outer, const Window& inner, const Shape& from, const Shape& to) {
  Window result{inner.start + offset_of(outer.start, from, inner.strides), Shape(to.size(), 0)};
  for (size_t d = 0; d < to.size(); ++d) {
    if (to[d] > 1) result.strides[d] = offset_of(outer.strides[d], from, inner.strides);
  }
  return result;
}

}  // namespace

Values Packed::values() const {
  Values list(size());
  for (int64_t i = 0; i < std::ssize(list); ++i) list[i] = at(i);
  return list;
}

Number Contents::at(int64_t index, const Shape& shape, DType dtype) const {
  if (const auto found = set.find(index); found != set.end()) return found->second;
  if (const auto* list = std::get_if<Values>(&base)) return (*list)[index];
  if (const auto* packed = std::get_if<Packed>(&base)) return packed->at(index);
  if (const auto* fill = std::get_if<Number>(&base)) return *fill;
  if (const auto* random = std::get_if<Random>(&base)) {
    const Window& window = random->window;
    return random->at(window.start + offset_of(index, shape, window.strides), dtype);
  }
  return cast(Number{}, dtype);
}

Values Contents::values(const Shape& shape, DType dtype) const {
  Values list(numel(shape));
  for (size_t i = 0; i < list.size(); ++i) list[i] = at(static_cast<int64_t>(i), shape, dtype);
  return list;
}

Contents Contents::through(const Window& window, const Shape& from, const Shape& to) const {
  const int64_t count = numel(to);
  if (count == 0) return {Values{}};
  Contents result;
  const auto* list = std::get_if<Values>(&base);
  const auto* packed = std::get_if<Packed>(&base);
  if (is_list()) {
    result.base = Values(count);
  } else if (const auto* random = std::get_if<Random>(&base)) {
    Random moved = *random;
    moved.window = compose(window, random->window, from, to);
    result.base = std::move(moved);
  } else {
    result.base = base;
  }
  if (!is_list() && set.empty()) return result;

  Cursor cursor(to, window.strides);
  for (int64_t i = 0; i < count; ++i, cursor.next()) {
    const int64_t source = window.start + cursor.offset();
    if (list != nullptr) {
      std::get<Values>(result.base)[i] = (*list)[source];
    } else if (packed != nullptr) {
      std::get<Values>(result.base)[i] = at(source, from, packed->dtype);
    } else if (const auto found = set.find(source); found != set.end()) {
      result.set.emplace(i, found->second);
    }
  }
  // A base that no element shows any more must not count among the values.
  if (std::ssize(result.set) < count) return result;
  const auto values = std::views::values(result.set);
  return {Values(values.begin(), values.end())};
}

}  // namespace opsieve
