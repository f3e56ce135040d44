// Matrix products and attention. ggml gives float32, which is then rounded to the dtype.
#include <array>
#include <cmath>

#include "graph.h"

namespace ggml_plugin {
namespace {

// Each row of `x` times each row of `weight`. ggml refuses a weight whose rows start less than
// an element apart, as those of an expanded one do.
Tensor dot_rows(Graph& g, const View& x, const View& weight) {
  Tensor w = g.rows(weight);
  return ggml_mul_mat(g.ctx, ggml_is_transposed(w) ? ggml_cont(g.ctx, w) : w, g.rows(x));
}

void mm(Graph& g) {
  g.store(dot_rows(g, g.input(0), g.input(1).moved_last(-2)), g.output());
  g.run();
}

void linear(Graph& g) {
  Tensor y = dot_rows(g, g.input(0), g.input(1));
  if (g.has_input(2)) y = ggml_add(g.ctx, y, g.cast(g.strided(g.input(2)), GGML_TYPE_F32));
  g.store(y, g.output());
  g.run();
}

float mask_value(const View& mask, const std::array<int64_t, 4>& at) {
  const char* element = mask.data;
  for (int d = 0; d < mask.rank(); ++d) {
    if (mask.length(-1 - d) > 1) element += at[d] * mask.strides[mask.rank() - 1 - d];
  }
  switch (mask.type) {
    case GGML_TYPE_I8: return *element != 0 ? 0 : -INFINITY;
    case GGML_TYPE_F16: return ggml_fp16_to_fp32(*reinterpret_cast<const ggml_fp16_t*>(element));
    case GGML_TYPE_BF16: return ggml_bf16_to_fp32(*reinterpret_cast<const ggml_bf16_t*>(element));
    default: return *reinterpret_cast<const float*>(element);
  }
}

// ggml takes one kind of mask: float16, to be added, with a row for each query.
Tensor additive_mask(Graph& g, int64_t queries, int64_t keys) {
  const bool causal = g.arg("is_causal").integer != 0;
  if (!causal && !g.has_input(3)) return nullptr;
  const View given = g.input(g.has_input(3) ? 3 : 0);
  const auto outer = [&](int dim) {
    return g.has_input(3) && given.rank() >= -dim ? given.length(dim) : 1;
  };
  const std::array<int64_t, 4> lengths{keys, queries, outer(-3), outer(-4)};
  Tensor mask = g.filled(GGML_TYPE_F16, lengths);
  auto* next = static_cast<ggml_fp16_t*>(mask->data);
  for (int64_t row = 0; row < ggml_nrows(mask); ++row) {
    const int64_t query = row % queries;
    const int64_t plane = row / queries;
    for (int64_t key = 0; key < keys; ++key) {
      float value = causal && key > query ? -INFINITY : 0;
      if (g.has_input(3))
        value += mask_value(given, {key, query, plane % lengths[2], plane / lengths[2]});
      *next = ggml_fp32_to_fp16(value);
      need(std::isnan(value) || ggml_fp16_to_fp32(*next) == value, "a mask beyond float16");
      ++next;
    }
  }
  return mask;
}

void attention(Graph& g) {
  Tensor q = g.cast(g.rows(g.input(0)), GGML_TYPE_F32);
  Tensor k = g.rows(g.input(1));
  Tensor v = g.rows(g.input(2));
  need(q->ne[3] == k->ne[3] && q->ne[3] == v->ne[3], "ggml does not broadcast a batch");
  need(q->ne[2] % k->ne[2] == 0 && q->ne[2] % v->ne[2] == 0, "ggml does not broadcast queries");
  Tensor mask = additive_mask(g, q->ne[1], k->ne[1]);
  const OpsieveValue& given = g.arg("scale");
  const double scale = given.kind != OPSIEVE_NONE ? given.real : 1 / std::sqrt(q->ne[0]);
  Tensor y = ggml_flash_attn_ext(g.ctx, q, k, v, mask, static_cast<float>(scale), 0, 0);
  g.store(ggml_permute(g.ctx, y, 0, 2, 1, 3), g.output());  // it gives the heads inside the queries
  g.run();
}

constexpr OpsieveKernel kKernels[] = {
    {"mm", kernel<mm>, FLOATS "ranks = [2]"},
    {"bmm", kernel<mm>, FLOATS "ranks = [3]"},
    {"linear", kernel<linear>, FLOATS RANKS},
    {"scaled_dot_product_attention", kernel<attention>,
     FLOATS "ranks = [2, 3, 4], args = {dropout_p = 0.0}"},
};

}  // namespace

std::span<const OpsieveKernel> product_kernels() { return kKernels; }

}  // namespace ggml_plugin
