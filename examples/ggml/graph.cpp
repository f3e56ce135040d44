#include "graph.h"

#include <ggml-cpu.h>
#include <sanitizer/asan_interface.h>

#include <algorithm>
#include <array>
#include <new>

namespace ggml_plugin {
namespace {

constexpr size_t kMostNodes = 256;

ggml_type type_of(DLDataType dtype) {
  if (dtype.code == kDLFloat && dtype.bits == 32) return GGML_TYPE_F32;
  if (dtype.code == kDLFloat && dtype.bits == 16) return GGML_TYPE_F16;
  if (dtype.code == kDLBfloat) return GGML_TYPE_BF16;
  if (dtype.code == kDLInt && dtype.bits == 32) return GGML_TYPE_I32;
  if (dtype.code == kDLInt && dtype.bits == 64) return GGML_TYPE_I64;
  need(dtype.code == OPSIEVE_DL_BOOL, "ggml has no kernels for this dtype");
  return GGML_TYPE_I8;
}

// It holds the descriptions of tensors, and no elements.
ggml_context* emptied_context() {
  static ggml_context* const only = ggml_init(
      {2 * kMostNodes * ggml_tensor_overhead() + ggml_graph_overhead_custom(kMostNodes, false),
       nullptr, true});
  ggml_reset(only);
  return only;
}

// A plug-in is not told opsieve's option `threads`, so the environment gives the number.
int thread_count() {
  static const char* const text = std::getenv("GGML_THREADS");
  return text != nullptr ? std::clamp(std::atoi(text), 1, 64) : 1;
}

// Call it once for each graph. A pool's count of graphs overflows at 32,768, which UBSan would
// blame on whichever call came then, so the pool is replaced before that.
ggml_threadpool* thread_pool() {
  constexpr int kMostGraphs = 30'000;
  static ggml_threadpool* pool = nullptr;
  static int64_t graphs = 0;
  if (graphs++ % kMostGraphs == 0) {
    if (pool != nullptr) ggml_threadpool_free(pool);
    ggml_threadpool_params params = ggml_threadpool_params_default(thread_count());
    params.poll = 0;  // between calls, the cores are opsieve's
    pool = ggml_threadpool_new(&params);
  }
  return pool;
}

// A convolution asks for 16 MB of scratch memory, so it is kept. Poison marks its present end.
void compute(ggml_cgraph* graph) {
  constexpr size_t kPoisoned = 256;
  static std::vector<uint8_t> scratch;
  ggml_cplan plan = ggml_graph_plan(graph, thread_count(), thread_pool());
  scratch.resize(std::max(scratch.size(), plan.work_size + kPoisoned));
  plan.work_data = scratch.data();
  ASAN_POISON_MEMORY_REGION(&scratch[plan.work_size], kPoisoned);
  ggml_graph_compute(graph, &plan);
  ASAN_UNPOISON_MEMORY_REGION(&scratch[plan.work_size], kPoisoned);
}

// Calls `visit` with the address of each element, in order.
template <typename Visit>
void for_each_element(const ggml_tensor* t, Visit visit) {
  for (int64_t row = 0; row < ggml_nrows(t); ++row) {
    const int64_t plane = row / t->ne[1];
    char* const first = static_cast<char*>(t->data) + row % t->ne[1] * t->nb[1] +
                        plane % t->ne[2] * t->nb[2] + plane / t->ne[2] * t->nb[3];
    for (int64_t i = 0; i < t->ne[0]; ++i) visit(first + i * t->nb[0]);
  }
}

}  // namespace

View::View(const OpsieveValue& value)
    : data(static_cast<char*>(value.tensor.data)),
      type(type_of(value.tensor.dtype)),
      shape(value.tensor.shape, value.tensor.shape + value.tensor.ndim),
      strides(value.tensor.strides, value.tensor.strides + value.tensor.ndim) {
  for (int64_t& stride : strides) stride *= value.tensor.dtype.bits / 8;
}

View View::moved_last(int64_t dim) const {
  View view = *this;
  for (std::vector<int64_t>* list : {&view.shape, &view.strides})
    std::rotate(list->begin() + wrapped(dim), list->begin() + wrapped(dim) + 1, list->end());
  return view;
}

View View::unsqueezed(int64_t dim) const {
  View view = *this;
  const int64_t at = dim < 0 ? dim + rank() + 1 : dim;
  view.shape.insert(view.shape.begin() + at, 1);
  view.strides.insert(view.strides.begin() + at, 0);
  return view;
}

View View::sliced(int64_t dim, int64_t start, int64_t count) const {
  View view = *this;
  view.data += start * strides[wrapped(dim)];
  view.shape[wrapped(dim)] = count;
  return view;
}

Graph::Graph(OpsieveCall& call)
    : ctx(emptied_context()), call_(call), graph_(ggml_new_graph_custom(ctx, kMostNodes, false)) {}

bool Graph::has_input(size_t index) const {
  return index < call_.input_count && call_.inputs[index].kind != OPSIEVE_NONE;
}

int Graph::along(const char* name, size_t axis) const {
  const OpsieveValue& value = arg(name);
  need(value.kind == OPSIEVE_LIST || value.kind == OPSIEVE_INT, "an argument that is no number");
  const int64_t number =
      value.kind == OPSIEVE_LIST ? value.list[std::min(axis, value.length - 1)] : value.integer;
  need(number < (1 << 24), "ggml's arguments are 32 bits wide");
  return static_cast<int>(number);
}

Tensor Graph::strided(const View& view) {
  need(view.rank() <= 4, "ggml has four dimensions");
  std::array<int64_t, 4> lengths{1, 1, 1, 1};
  std::ranges::reverse_copy(view.shape, lengths.begin());
  need(std::ranges::count(lengths, 0) == 0, "an empty tensor");
  Tensor t = ggml_new_tensor(ctx, view.type, 4, lengths.data());
  t->data = view.data;
  for (int d = 0; d < 4; ++d) {
    // In PyTorch the stride of a dimension of length 1 is arbitrary, but ggml looks at it.
    if (t->ne[d] > 1) {
      t->nb[d] = view.strides[view.rank() - 1 - d];
    } else if (d > 0) {
      t->nb[d] = t->nb[d - 1] * t->ne[d - 1];
    }
  }
  return t;
}

Tensor Graph::rows(const View& view) {
  Tensor t = strided(view);
  return ggml_is_contiguous_rows(t) ? t : ggml_cont(ctx, t);
}

Tensor Graph::dense(const View& view) {
  Tensor t = strided(view);
  return ggml_is_contiguous(t) ? t : ggml_cont(ctx, t);
}

Tensor Graph::indices(const View& view) {
  Tensor given = strided(view);
  if (view.type == GGML_TYPE_I32) return dense(view);
  Tensor narrow = filled(GGML_TYPE_I32, given->ne);
  auto* next = static_cast<int32_t*>(narrow->data);
  for_each_element(given, [&](const char* index) {
    *next++ = static_cast<int32_t>(*reinterpret_cast<const int64_t*>(index));
  });
  return narrow;
}

Tensor Graph::filled(ggml_type type, std::span<const int64_t, 4> lengths) {
  Tensor t = ggml_new_tensor(ctx, type, 4, lengths.data());
  t->data = allocate(ggml_nbytes(t));
  return t;
}

Tensor Graph::cast(Tensor t, ggml_type type) const {
  return t->type == type ? t : ggml_cast(ctx, t, type);
}

void Graph::store(Tensor result, const View& to) {
  Tensor target = strided(to);
  const bool is_new = result->op != GGML_OP_NONE && result->view_src == nullptr;
  const bool fits = is_new && result->type == target->type && ggml_is_contiguous(result);
  const auto is_first_operand = [&] {
    const ggml_tensor* operand = result->src[0];
    return operand->data == target->data && ggml_are_same_stride(operand, target) &&
           ggml_are_same_shape(result, target);
  };
  if (fits && ggml_is_contiguous(target)) {
    result->data = target->data;
  } else if (fits && is_first_operand()) {  // what ggml's functions named _inplace do
    result->data = target->data;
    std::ranges::copy(target->nb, result->nb);
  } else {
    result = ggml_cpy(ctx, result, target);
  }
  ggml_build_forward_expand(graph_, result);
}

void Graph::run() {
  for (Tensor node : std::span(ggml_graph_nodes(graph_), ggml_graph_n_nodes(graph_))) {
    if (node->view_src != nullptr) {
      node->data = static_cast<char*>(node->view_src->data) + node->view_offs;
    } else if (node->data == nullptr) {
      node->data = allocate(ggml_nbytes(node));
    }
  }
  compute(graph_);
}

void Graph::run_for_indices(Tensor result, const View& to) {
  ggml_build_forward_expand(graph_, result);
  run();
  const auto* next = static_cast<const int32_t*>(result->data);
  for_each_element(strided(to), [&](char* index) { *reinterpret_cast<int64_t*>(index) = *next++; });
}

void* Graph::allocate(size_t bytes) {
  void* memory = nullptr;
  if (posix_memalign(&memory, 64, bytes) != 0) throw std::bad_alloc();
  return memory_.emplace_back(memory, &std::free).get();
}

}  // namespace ggml_plugin
