// scaled_dot_product_attention.
#include <algorithm>

#include "core/draw.h"
#include "ops/contraction/attention_rows.h"
#include "ops/declarations.h"
#include "ops/geometry/reshape.h"
#include "ops/gradient/saved.h"
#include "ops/planning.h"

namespace opsieve {
namespace {

Plan plan_attention(const Case& c) {
  const Tensor& query = *c.tensor(0);
  const Tensor& key = *c.tensor(1);
  const Tensor& value = *c.tensor(2);
  if (std::min({query.rank(), key.rank(), value.rank()}) < 2) return kBadShapes;
  if (query.numel() == 0 || key.numel() == 0 || value.numel() == 0)
    return {.meaningless = "an operand is empty"};
  if (query.shape.back() != key.shape.back()) return kBadShapes;
  if (key.shape.end()[-2] != value.shape.end()[-2])
    return {.meaningless = "keys and values differ in number"};
  if (c.args.real("dropout_p", 0) != 0) return {.meaningless = "dropout is random"};
  if (c.args.flag("is_causal", false) && c.has(3)) return {.meaningless = "there are two masks"};

  Shape shared = batch_of(query);
  if (c.args.flag("enable_gqa", false)) {
    if (shared.empty() || key.rank() < 3) return {.meaningless = "there are no heads"};
    if (shared.back() % key.shape.end()[-3] == 0) shared.back() = key.shape.end()[-3];
  }
  if (batch_of(key) != shared || batch_of(value) != shared)
    return {.meaningless = "the batches differ"};
  Shape shape = query.shape;
  shape.back() = key.shape.end()[-2];
  if (c.has(3) && (c.tensor(3)->rank() < 2 || !broadcasts_to(c.tensor(3)->shape, shape)))
    return {.meaningless = "the mask is no matrix that broadcasts to the scores"};
  shape.back() = value.shape.back();
  return returning(c, query.dtype, shape);
}

void attend(const Context& context, Answers& answers) {
  Attention(context).answer(context.shape(), answers);
}

// The mask is a matrix at least. Under enable_gqa, several heads of the query share one of the key.
void draw_heads(Draw& draw, const ShapeLimits& limits, const LoopNest& loops, Case& c) {
  draw_from_axes(draw, limits, loops, c);
  const bool grouped = c.args.flag("enable_gqa", false);
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    Shape shape = c.tensor(i)->shape;
    shape.insert(shape.begin(), std::max((grouped && i < 3 ? 3 : 2) - rank_of(shape), 0), 1);
    set_shape(*c.tensor(i), shape);
  }
  if (!grouped) return;
  Tensor& query = *c.tensor(0);
  Tensor& mask = *c.tensor(3);
  const int64_t heads = query.shape.end()[-3] * draw.between(1, 4);
  set_length(query, -3, heads);
  if (mask.rank() >= 3 && (mask.shape.end()[-3] > 1 || !limits.broadcast))
    set_length(mask, -3, heads);
}

bool from_fused_attention(Case& c) {
  const Tensor* query = tensor_arg(c, "query");
  const Tensor* key = tensor_arg(c, "key");
  if (query == nullptr || key == nullptr) return false;
  if (query->rank() == 4 && key->rank() == 4 && query->shape[1] != key->shape[1])
    c.args.set("enable_gqa", Number::of_bool(true));
  rename_arg(c, "attn_bias", "attn_mask");
  erase_args(c, {"compute_log_sumexp", "return_debug_mask"});
  return true;
}

void refit_fused(Case& c) {
  match_head_sizes(c);
  Tensor* mask = c.tensor(3);
  if (mask == nullptr) return;
  Shape shape = mask->shape;
  if (shape.size() == 3) shape.insert(shape.begin(), 1);
  fit_to(*mask, c.tensor(0)->dtype, shape);
}

Saved saved_logsumexp() {
  return {
      .results = {"logsumexp"},
      .call =
          "torch.ops.aten._scaled_dot_product_flash_attention_for_cpu({query}, {key}, "
          "{value}, 0.0, {is_causal}, attn_mask={attn_mask}, scale={scale})",
      .count = [](const Case& c) { return c.tensor(0)->numel() / c.tensor(0)->shape.back(); },
      .formula = [](const Context& context,
                    Answers& answers) { Attention(context).answer_logsumexps(context, answers); },
      .refit = refit_fused,
      .refusal = refuse_unfused};
}

}  // namespace

const char* refuse_unfused(const Case& c) {
  for (const size_t i : {0, 1, 2}) {
    const Tensor& t = *c.tensor(i);
    if (t.rank() != 4 || t.shape[3] != c.tensor(0)->shape[3] ||
        (t.strides[3] != 1 && t.shape[3] > 1))
      return "it takes 4 dimensions, heads of one size, and a last stride of 1";
  }
  const Tensor* mask = c.tensor(3);
  return mask != nullptr && (mask->dtype != c.tensor(0)->dtype || mask->rank() % 2 == 1)
             ? "its mask is additive, with 2 or 4 dimensions"
             : nullptr;
}

void match_head_sizes(Case& c) {
  if (c.tensor(0)->rank() > 0 && c.tensor(2)->rank() > 0)
    *c.tensor(2) = with_length(*c.tensor(2), c.tensor(2)->rank() - 1, c.tensor(0)->shape.back());
}

Operators attention_operators() {
  const Operator attention{
      .name = "scaled_dot_product_attention",
      .summary = "softmax(a @ b.mT * scale + mask) @ c",
      .family = Family::Contraction,
      .slots = {{.name = "query", .axes = "*le", .domain = Domain{-1.5, 1.5}},
                {.name = "key", .axes = "*se", .domain = Domain{-1.5, 1.5}},
                {"value", "*sv"},
                mask_slot({.name = "attn_mask",
                           .axes = "*ls",
                           .optional = true,
                           .keyword = true,
                           .or_data = true})},
      .geometry = {.result_axes = "*lv",
                   .max_batch = 3,
                   .usual_batch = 2,
                   .twin_axes = "ev",
                   .empty_percent = kRarelyEmpty,
                   .draw = draw_heads,
                   .slices_agree = false},
      .params = {keyword_only(real_param("dropout_p", {0})),
                 keyword_only(flag_param("is_causal", false)),
                 keyword_only(or_none(real_param("scale", {1, 0.125, 0.3, 2}))),
                 keyword_only(shaping(flag_param("enable_gqa", false)))},
      .dtypes = float_dtypes(),
      .function = "torch.nn.functional.scaled_dot_product_attention",
      .aten = {{"_scaled_dot_product_attention _scaled_dot_product_attention_math "
                "_scaled_dot_product_flash_attention _scaled_dot_product_flash_attention_for_cpu "
                "_scaled_dot_product_efficient_attention _scaled_dot_product_cudnn_attention "
                "_scaled_dot_product_fused_attention_overrideable",
                from_fused_attention}},
      .hints = {.amplifies = true},
      .plan = plan_attention,
      .reference = by_formula(attend),
      .gradient = [](Backward& call) { Attention(call.forward).differentiate(call); },
      .saves = "attention_logsumexp",
  };
  return {attention, saved_by(attention, saved_logsumexp())};
}

}  // namespace opsieve
