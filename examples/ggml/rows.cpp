// Reductions, sorts and norms. ggml does them along rows, so `dim` is first moved there.
#include <algorithm>
#include <cfloat>
#include <functional>

#include "graph.h"

namespace ggml_plugin {
namespace {

// The input, with the elements of each reduction in one row.
Tensor reduced_rows(Graph& g) {
  const OpsieveValue& dim = g.arg("dim");
  View x = g.input(0);
  std::vector<int> dims;
  if (dim.kind == OPSIEVE_INT) dims.push_back(x.wrapped(dim.integer));
  for (size_t i = 0; i < dim.length; ++i) dims.push_back(x.wrapped(dim.list[i]));
  if (dims.empty()) {
    Tensor all = g.dense(x);
    return ggml_reshape_1d(g.ctx, all, ggml_nelements(all));
  }
  std::ranges::sort(dims);
  int64_t length = 1;
  for (size_t moved = 0; moved < dims.size(); ++moved) {
    x = x.moved_last(dims[moved] - static_cast<int>(moved));
    length *= x.length(-1);
  }
  if (dims.size() == 1) return g.rows(x);
  Tensor all = g.dense(x);
  return ggml_reshape_2d(g.ctx, all, length, ggml_nelements(all) / length);
}

void sum(Graph& g) {
  const View x = g.input(0);
  if (ggml_nelements(g.strided(g.output())) == 1) {
    g.store(ggml_sum(g.ctx, x.type == GGML_TYPE_F32 ? g.strided(x) : g.rows(x)), g.output());
  } else {
    g.store(ggml_sum_rows(g.ctx, g.cast(reduced_rows(g), GGML_TYPE_F32)), g.output());
  }
  g.run();
}

void mean(Graph& g) {
  g.store(ggml_mean(g.ctx, reduced_rows(g)), g.output());
  g.run();
}

void argmax(Graph& g) {
  Tensor x = reduced_rows(g);
  if (!ggml_is_matrix(x)) x = ggml_cont_2d(g.ctx, x, x->ne[0], ggml_nrows(x));
  g.run_for_indices(ggml_argmax(g.ctx, x), g.output());
}

View along_dim(const Graph& g, const View& view) { return view.moved_last(g.arg("dim").integer); }

void cumsum(Graph& g) {
  g.store(ggml_cumsum(g.ctx, g.rows(along_dim(g, g.input(0)))), along_dim(g, g.output()));
  g.run();
}

void softmax(Graph& g) {
  g.store(ggml_soft_max(g.ctx, g.dense(along_dim(g, g.input(0)))), along_dim(g, g.output()));
  g.run();
}

// ggml gives only the indices, so ggml_get_rows fetches the values.
void store_chosen(Graph& g, Tensor x, Tensor chosen) {
  Tensor table = ggml_reshape_3d(g.ctx, x, 1, x->ne[0], ggml_nrows(x));
  Tensor lists = ggml_reshape_2d(g.ctx, chosen, chosen->ne[0], ggml_nrows(x));
  g.store(ggml_get_rows(g.ctx, table, lists), along_dim(g, g.output(0)));
  g.run_for_indices(chosen, along_dim(g, g.output(1)));
}

void sort(Graph& g) {
  Tensor x = g.dense(along_dim(g, g.input(0)));
  const auto order = g.arg("descending").integer != 0 ? GGML_SORT_ORDER_DESC : GGML_SORT_ORDER_ASC;
  store_chosen(g, x, ggml_argsort(g.ctx, x, order));
}

void topk(Graph& g) {
  const auto k = static_cast<int>(g.arg("k").integer);
  need(k > 0, "an empty result");
  Tensor x = g.dense(along_dim(g, g.input(0)));
  store_chosen(g, x, ggml_top_k(g.ctx, x, k));
}

float epsilon(const Graph& g) {
  const OpsieveValue& eps = g.arg("eps");
  need(eps.real >= 0, "a negative eps");
  return eps.kind == OPSIEVE_NONE ? FLT_EPSILON : static_cast<float>(eps.real);
}

// Applies the weight and the bias, which `operand` gives in a shape that broadcasts to that of `y`.
void store_affine(Graph& g, Tensor y, const std::function<Tensor(const View&)>& operand) {
  if (g.has_input(1)) y = ggml_mul(g.ctx, y, operand(g.input(1)));
  if (g.has_input(2)) y = ggml_add(g.ctx, y, operand(g.input(2)));
  g.store(y, g.output());
  g.run();
}

template <Tensor (*op)(ggml_context*, Tensor, float)>
void norm(Graph& g) {
  const OpsieveValue& shape = g.arg("normalized_shape");
  int64_t length = shape.kind == OPSIEVE_INT ? shape.integer : 1;
  for (size_t i = 0; i < shape.length; ++i) length *= shape.list[i];
  const auto as_rows = [&](const View& view) {
    if (shape.length <= 1) return op == ggml_norm ? g.strided(view) : g.rows(view);
    Tensor all = g.dense(view);
    return ggml_reshape_2d(g.ctx, all, length, ggml_nelements(all) / length);
  };
  store_affine(g, op(g.ctx, as_rows(g.input(0)), epsilon(g)), as_rows);
}

void group_norm(Graph& g) {
  View x = g.input(0);
  while (x.rank() < 4) x = x.unsqueezed(2);
  const auto groups = static_cast<int>(g.arg("num_groups").integer);
  store_affine(g, ggml_group_norm(g.ctx, g.rows(x), groups, epsilon(g)),
               [&](const View& view) { return g.strided(view.unsqueezed(1).unsqueezed(1)); });
}

constexpr OpsieveKernel kKernels[] = {
    {"sum", kernel<sum>, FLOATS RANKS},
    {"mean", kernel<mean>, FLOAT32 RANKS},
    {"argmax", kernel<argmax>, FLOAT32 RANKS},
    {"cumsum", kernel<cumsum>, FLOAT32 RANKS},
    {"softmax", kernel<softmax>, FLOAT32 RANKS},
    {"sort", kernel<sort>, FLOAT32 RANKS ", args = {stable = false}"},
    {"topk", kernel<topk>, FLOAT32 RANKS ", args = {largest = true, sorted = false}"},
    {"layer_norm", kernel<norm<ggml_norm>>, FLOAT32 RANKS},
    {"rms_norm", kernel<norm<ggml_rms_norm>>, FLOAT32 RANKS},
    {"group_norm", kernel<group_norm>, FLOAT32 "ranks = [2, 3, 4]"},
};

}  // namespace

std::span<const OpsieveKernel> row_kernels() { return kKernels; }

}  // namespace ggml_plugin
