// A case laid out in memory, as a device receives it.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "core/case.h"

namespace opsieve {

// A guard of poison (see dtype.h) lies before and after each storage, to show reads and writes out
// of bounds. 64 bytes keep the alignment that allocators give.
inline constexpr int64_t kGuardBytes = 64;

// A storage within the memory of a call, without its guards.
struct Buffer {
  int64_t begin = 0;
  int64_t size = 0;
};

// A tensor as a view of one of the buffers.
struct Placed : Layout {
  int buffer = 0;
};
using Operand = std::variant<Placed, Number, None>;

// All that a device is told. It never holds the expected answer.
struct Call {
  std::string op;
  std::string callee;  // what the spelling calls: "divide", "nn.functional.gelu", "div_", "/="
  Form form = Form::Function;
  Spelling spelling = Spelling::Function;
  Args args;
  int positional = 0;  // how many of `args` go by position
  Args options;
  std::vector<Operand> inputs;
  std::vector<Placed> out;
  SmallVector<Buffer> buffers;
  std::vector<InputList> lists;
  Names keywords;          // of the last inputs, which go by name
  bool resizes = false;    // an `out` may have to grow
  bool is_source = false;  // `callee` is the whole call as Python, in terms of a, b, ... and out
  // It draws random numbers. So the generator is seeded first, and the results follow the
  // gradients.
  bool is_random = false;
  std::vector<size_t> requires_grad;  // as in a Case
  std::vector<Operand> grad_outputs;
};

// Elements to read, owned elsewhere.
struct View {
  DType dtype = DType::Float32;
  Shape shape;
  Shape strides;
  const std::byte* data = nullptr;

  int64_t numel() const { return opsieve::numel(shape); }
  const std::byte* address(int64_t offset) const { return data + offset * size_of(dtype); }
  // By row-major index.
  Number at(int64_t index) const { return load(dtype, address(offset_of(index, shape, strides))); }
  View broadcast_to(const Shape& whole) const {
    return {dtype, whole, broadcast_strides(shape, strides, rank_of(whole)), data};
  }
  // In row-major order.
  void copy_to(std::byte* first) const;
};

// A call, with the memory that holds its tensors.
class Staged {
 public:
  // Gives each storage a buffer, and poisons every byte that no element covers. How the call is
  // spelled and how much work it is are left for the caller, who knows the operator.
  explicit Staged(const Case& c);
  // Some inputs of another call, in its memory, for a reference to read.
  Staged(const Staged& whole, std::span<const size_t> inputs);

  std::span<const std::byte> memory() const { return {memory_.get(), size_}; }
  View view(const Placed& tensor) const;
  View input(size_t index) const { return view(std::get<Placed>(call.inputs.at(index))); }

  // Gives a contiguous input the elements of a view of the same dtype and shape.
  void overwrite_input(size_t index, const View& elements);
  // Adds a contiguous input that the case does not list.
  void add_input(const Tensor& tensor);
  // Adds room for a result, full of poison.
  void add_output(DType dtype, const Shape& shape);

  Call call;
  int64_t elements = 0;         // a measure of the work, for time limits
  std::vector<Placed> scratch;  // the tensors that the kernel may leave anything in

 private:
  int add_buffer(DType dtype, int64_t count);
  void allocate();
  void write(const Tensor& tensor, const Placed& place);

  std::shared_ptr<std::byte[]> memory_;  // not a vector, which would clear it first
  size_t size_ = 0;
  SmallVector<uint16_t> poisons_;  // the pattern of each buffer
};

}  // namespace opsieve
