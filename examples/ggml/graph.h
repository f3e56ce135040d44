// One call of opsieve as a graph of ggml, over the caller's own memory.
#pragma once

#include <ggml.h>
#include <opsieve/plugin.h>

#include <cstdlib>
#include <memory>
#include <span>
#include <vector>

namespace ggml_plugin {

using Tensor = ggml_tensor*;

// Thrown for a call that ggml has no kernel for. ggml itself would abort.
struct Unsupported {
  const char* why;
};

inline void need(bool holds, const char* why) {
  if (!holds) throw Unsupported{why};
}

// A tensor of the caller's. As in PyTorch, the last dimension is the innermost; in ggml it is the
// first.
struct View {
  explicit View(const OpsieveValue& value);

  int rank() const { return static_cast<int>(shape.size()); }
  // A negative `dim` counts from the end.
  int64_t length(int64_t dim) const { return shape[wrapped(dim)]; }
  int wrapped(int64_t dim) const { return static_cast<int>(dim < 0 ? dim + rank() : dim); }

  View moved_last(int64_t dim) const;
  // With a new dimension of length 1, which is `dim` of the result.
  View unsqueezed(int64_t dim) const;
  View sliced(int64_t dim, int64_t start, int64_t count) const;

  char* data;
  ggml_type type;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;  // in bytes
};

class Graph {
 public:
  explicit Graph(OpsieveCall& call);

  bool has_input(size_t index) const;
  size_t input_count() const { return call_.input_count; }
  View input(size_t index) const { return View(call_.inputs[index]); }
  View output(size_t index = 0) const { return View(call_.outputs[index]); }
  const OpsieveValue& operand(size_t index) const { return call_.inputs[index]; }
  const OpsieveValue& arg(const char* name) const { return *opsieve_arg(&call_, name); }
  // An argument such as `stride` along an axis, which counts from the outermost.
  int along(const char* name, size_t axis) const;

  // The view as it is, whatever its strides.
  Tensor strided(const View& view);
  // These two copy it by ggml_cont if it lacks the layout, as a model would.
  Tensor rows(const View& view);  // each row is contiguous
  Tensor dense(const View& view);
  // Indices, as the int32 that ggml wants.
  Tensor indices(const View& view);
  // A new tensor that the caller fills before the graph runs.
  Tensor filled(ggml_type type, std::span<const int64_t, 4> lengths);
  Tensor cast(Tensor t, ggml_type type) const;

  // Makes `to` receive the elements of `result`, in order. Stores run in the order of these calls.
  void store(Tensor result, const View& to);
  void run();
  // Runs the graph, and widens ggml's int32 to opsieve's int64.
  void run_for_indices(Tensor result, const View& to);

  ggml_context* const ctx;

 private:
  void* allocate(size_t bytes);

  OpsieveCall& call_;
  ggml_cgraph* graph_;
  // Each has its exact size, so that AddressSanitizer sees a kernel leave it.
  std::vector<std::unique_ptr<void, decltype(&std::free)>> memory_;
};

template <void (*build)(Graph&)>
int kernel(OpsieveCall* call) {
  try {
    Graph graph(*call);
    build(graph);
  } catch (const Unsupported& lack) {
    return opsieve_answer(call, OPSIEVE_UNSUPPORTED, lack.why);
  }
  return OPSIEVE_OK;
}

// Parts of what the kernels take. ggml has four dimensions, and skips a node that is empty.
#define FLOAT32 "empty = false, mixed_dtypes = false, dtypes = ['float32'], "
#define TWO_FLOATS "empty = false, mixed_dtypes = false, dtypes = ['float32', 'float16'], "
#define FLOATS "empty = false, mixed_dtypes = false, dtypes = ['float32', 'float16', 'bfloat16'], "
#define RANKS "ranks = [1, 2, 3, 4]"

std::span<const OpsieveKernel> elementwise_kernels();
std::span<const OpsieveKernel> movement_kernels();
std::span<const OpsieveKernel> row_kernels();
std::span<const OpsieveKernel> product_kernels();
std::span<const OpsieveKernel> image_kernels();

}  // namespace ggml_plugin
