#include "core/staging.h"

#include <algorithm>
#include <utility>

namespace opsieve {
namespace {

int64_t footprint(int64_t size) { return (size + kGuardBytes - 1) / kGuardBytes * kGuardBytes; }

void poison(std::byte* begin, int64_t size, uint16_t bits) {
  const uint64_t pattern = uint64_t{bits} * 0x0001000100010001;
  for (int64_t at = 0; at < size; at += sizeof pattern) {
    std::memcpy(begin + at, &pattern, sizeof pattern);
  }
}

template <size_t kSize>
void copy_strided(const View& view, std::byte* to) {
  Cursor cursor(view.shape, view.strides);
  for (int64_t left = view.numel(); left > 0; --left, cursor.next(), to += kSize)
    std::memcpy(to, view.data + cursor.offset() * kSize, kSize);
}

// Calls `value_at` for each element, in order.
void write_elements(const Tensor& tensor, DType dtype, std::byte* first, auto value_at) {
  Cursor cursor(tensor.shape, tensor.strides);
  auto special = tensor.contents.set.begin();
  for (int64_t i = 0, count = tensor.numel(); i < count; ++i, cursor.next()) {
    const Number usual = value_at(i);
    const bool is_set = special != tensor.contents.set.end() && special->first == i;
    store(is_set ? (special++)->second : usual, dtype, first + cursor.offset() * size_of(dtype));
  }
}

// The dtype is a constant, so that the loop has no branch on it.
template <DType kDType>
[[gnu::flatten]] void write_random(const Tensor& tensor, const Random& random, std::byte* first) {
  Cursor counter(tensor.shape, random.window.strides);
  write_elements(tensor, kDType, first, [&](int64_t) {
    const int64_t place = random.window.start + counter.offset();
    counter.next();
    return random.at(place, kDType);
  });
}

constexpr auto kWriteRandom = []<size_t... kRows>(std::index_sequence<kRows...>) {
  return std::array{write_random<kDTypeInfo[kRows].dtype>...};
}(std::make_index_sequence<kDTypeInfo.size()>());

// The first element of a contiguous stretch, over all of it.
void repeat_first(std::byte* first, int64_t size, int64_t all) {
  for (; size < all; size *= 2) std::memcpy(first + size, first, std::min(size, all - size));
}

}  // namespace

void View::copy_to(std::byte* first) const {
  if (is_contiguous(shape, strides)) {
    std::copy_n(data, numel() * size_of(dtype), first);
    return;
  }
  switch (size_of(dtype)) {
    case 1: return copy_strided<1>(*this, first);
    case 2: return copy_strided<2>(*this, first);
    case 4: return copy_strided<4>(*this, first);
    case 8: return copy_strided<8>(*this, first);
    default: return copy_strided<16>(*this, first);
  }
}

Staged::Staged(const Case& c)
    : call{.op = c.op,
           .form = c.form,
           .spelling = c.spelling,
           .args = c.args,
           .options = c.options,
           .lists = c.lists,
           .requires_grad = c.requires_grad} {
  const SmallVector<const Tensor*> tensors = c.tensors();
  SmallVector<Placed> places;
  for (const Tensor* tensor : tensors) {
    int buffer = -1;
    int64_t extent = tensor->extent();
    for (size_t i = 0; i < tensors.size(); ++i) {
      if (!share_storage(*tensor, *tensors[i])) continue;
      extent = std::max(extent, tensors[i]->extent());
      if (i < places.size()) buffer = places[i].buffer;
    }
    places.push_back({*tensor, buffer >= 0 ? buffer : add_buffer(tensor->dtype, extent)});
  }
  allocate();
  for (size_t i = 0; i < tensors.size(); ++i) write(*tensors[i], places[i]);

  auto place = std::make_move_iterator(places.begin());
  const auto operand = [&](const Input& input) -> Operand {
    if (const auto* scalar = std::get_if<Number>(&input)) return *scalar;
    return std::holds_alternative<Tensor>(input) ? Operand(*place++) : None{};
  };
  call.inputs.reserve(c.inputs.size());
  for (const Input& input : c.inputs) call.inputs.push_back(operand(input));
  while (call.out.size() < c.out.size()) call.out.push_back(*place++);
  for (const Input& incoming : c.grad_outputs) call.grad_outputs.push_back(operand(incoming));
}

Staged::Staged(const Staged& whole, std::span<const size_t> inputs)
    : memory_(whole.memory_), size_(whole.size_) {
  for (const size_t input : inputs) {
    if (auto* tensor = std::get_if<Placed>(&call.inputs.emplace_back(whole.call.inputs[input]))) {
      call.buffers.push_back(whole.call.buffers[tensor->buffer]);
      tensor->buffer = static_cast<int>(call.buffers.size()) - 1;
    }
  }
}

View Staged::view(const Placed& tensor) const {
  const int64_t begin = call.buffers[tensor.buffer].begin + tensor.offset * size_of(tensor.dtype);
  return {tensor.dtype, tensor.shape, tensor.strides, memory_.get() + begin};
}

void Staged::overwrite_input(size_t index, const View& elements) {
  elements.copy_to(memory_.get() + (input(index).data - memory_.get()));
}

void Staged::add_input(const Tensor& tensor) {
  const Placed place{tensor, add_buffer(tensor.dtype, tensor.extent())};
  allocate();
  write(tensor, place);
  call.inputs.emplace_back(place);
}

void Staged::add_output(DType dtype, const Shape& shape) {
  call.out.push_back({{.dtype = dtype, .shape = shape, .strides = contiguous_strides(shape)},
                      add_buffer(dtype, numel(shape))});
  allocate();
}

int Staged::add_buffer(DType dtype, int64_t count) {
  const Poison& patterns = info(dtype).poison;
  poisons_.push_back(patterns.first + poisons_.size() % patterns.count);
  const Buffer last = call.buffers.empty() ? Buffer{-kGuardBytes, 0} : call.buffers.back();
  call.buffers.push_back(
      {last.begin + footprint(last.size) + 2 * kGuardBytes, count * size_of(dtype)});
  return static_cast<int>(call.buffers.size()) - 1;
}

// Makes room for the buffers that have none yet.
void Staged::allocate() {
  const Buffer& last = call.buffers.back();
  const size_t size = last.begin + footprint(last.size) + kGuardBytes;
  auto memory = std::make_unique_for_overwrite<std::byte[]>(size);
  std::copy_n(memory_.get(), size_, memory.get());
  for (size_t i = 0; i < call.buffers.size(); ++i) {
    const Buffer& buffer = call.buffers[i];
    if (buffer.begin < static_cast<int64_t>(size_)) continue;
    poison(memory.get() + buffer.begin - kGuardBytes, footprint(buffer.size) + 2 * kGuardBytes,
           poisons_[i]);
  }
  memory_ = std::move(memory);
  size_ = size;
}

void Staged::write(const Tensor& tensor, const Placed& place) {
  const Contents& contents = tensor.contents;
  const int64_t size = size_of(tensor.dtype);
  std::byte* const first = memory_.get() + call.buffers[place.buffer].begin + place.offset * size;
  if (const auto* values = std::get_if<Values>(&contents.base)) {
    write_elements(tensor, tensor.dtype, first, [&](int64_t i) { return (*values)[i]; });
  } else if (const auto* packed = std::get_if<Packed>(&contents.base)) {
    if (tensor.contiguous() && packed->dtype == tensor.dtype && contents.set.empty()) {
      std::ranges::copy(packed->bytes, first);
      return;
    }
    write_elements(tensor, tensor.dtype, first, [&](int64_t i) { return packed->at(i); });
  } else if (const auto* fill = std::get_if<Number>(&contents.base)) {
    if (tensor.contiguous() && tensor.numel() > 0 && contents.set.empty()) {
      store(*fill, tensor.dtype, first);
      return repeat_first(first, size, size * tensor.numel());
    }
    write_elements(tensor, tensor.dtype, first, [&](int64_t) { return *fill; });
  } else if (const auto* random = std::get_if<Random>(&contents.base)) {
    kWriteRandom[static_cast<size_t>(tensor.dtype)](tensor, *random, first);
  }
}

}  // namespace opsieve
