// The backward operator of the fused attention kernels.
#include "ops/contraction/attention_rows.h"
#include "ops/geometry/reshape.h"
#include "ops/gradient/calls/calls.h"
#include "ops/planning.h"
#include "ops/signature.h"

namespace opsieve {
namespace {

const char* refuse_attention(const Case& c) {
  if (const char* why = refuse_unfused(c)) return why;
  for (const size_t i : {4, 5}) {
    const Tensor& t = *c.tensor(i);
    if (t.rank() != 4 || (t.strides[3] != 1 && t.shape[3] > 1))
      return "it takes 4 dimensions, heads of one size, and a last stride of 1";
  }
  return c.tensor(0)->dtype == DType::Float64 || c.tensor(6)->dtype == DType::Float32
             ? nullptr
             : "logsumexp is float32";
}

void refit_attention(Case& c) {
  match_head_sizes(c);
  refit_followers(c);
}

// With another logsumexp the probabilities may be far above 1, and say nothing. Many rows share
// their greatest.
void use_true_logsumexp(Draw& /*draw*/, Case& c, size_t input) {
  const Plan plan = find_operator(c.op).plan(c);
  const Staged staged = stage(c);
  const Plan forward{.common = plan.common, .results = {{plan.common, c.tensor(4)->shape}}};
  const Values rows = Attention({c, forward, staged}).logsumexps();
  if (rows.empty()) return;
  c.tensor(input)->contents = std::ssize(rows) <= kMostListed
                                  ? Contents{rows}
                                  : Contents{std::ranges::max(rows, {}, &Number::re)};
}

// CUDA's kernels also take a random state and sequence offsets, and one pads the logsumexp.
bool from_attention_backward(Case& c) {
  renaming(
      "out=output grad_out=grad_output grad_out_=grad_output attn_bias=attn_mask philox_seed= "
      "philox_offset= "
      "cum_seq_q= cum_seq_k= max_q= max_k= grad_input_mask=")(c);
  const Tensor* query = tensor_arg(c, "query");
  const Tensor* key = tensor_arg(c, "key");
  Tensor* logsumexp = tensor_arg(c, "logsumexp");
  if (query == nullptr || key == nullptr || logsumexp == nullptr || query->rank() != 4 ||
      key->rank() != 4)
    return false;
  fit_to(*logsumexp, logsumexp->dtype, {query->shape.begin(), query->shape.end() - 1});
  if (query->shape[1] != key->shape[1]) c.args.set("enable_gqa", Number::of_bool(true));
  return true;
}

}  // namespace

BackwardCall attention_call() {
  const auto of_rows = [](const Case& c) {
    const Shape& shape = c.tensor(0)->shape;
    return ResultType{working_dtype(c.tensor(0)->dtype),
                      {shape.begin(), shape.end() - (shape.empty() ? 0 : 1)}};
  };
  Slot logsumexp = saved_slot("logsumexp", of_rows, Domain{1, 6});
  logsumexp.dtypes = {DType::Float32, DType::Float64};
  logsumexp.draw_hard = use_true_logsumexp;
  return {.source = spelled(aten_call("_scaled_dot_product_flash_attention_for_cpu_backward",
                                      "{query}, {key}, {value}, {output}, {logsumexp}, 0.0, "
                                      "{is_causal}, attn_mask={attn_mask}, scale={scale}")),
          .aten = {{"_scaled_dot_product_flash_attention_for_cpu_backward "
                    "_scaled_dot_product_flash_attention_backward "
                    "_scaled_dot_product_efficient_attention_backward "
                    "_scaled_dot_product_cudnn_attention_backward "
                    "_scaled_dot_product_fused_attention_overrideable_backward",
                    from_attention_backward}},
          .gradients = {0, 1, 2},
          .masked = false,
          .saved = {saved_slot("output",
                               [](const Case& c) {
                                 return ResultType{c.tensor(4)->dtype, c.tensor(4)->shape};
                               }),
                    logsumexp},
          .refit = refit_attention,
          .refusal = refuse_attention};
}

}  // namespace opsieve
