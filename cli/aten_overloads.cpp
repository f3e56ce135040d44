#include "cli/aten_overloads.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace opsieve {
namespace {

// Each of the names has each of the overloads. Words have spaces between.
struct OverloadRow {
  const char* names;
  const char* overloads;
  const char* only = nullptr;  // its operators, if fewer than those that know the name
};

// As of PyTorch 2.14.1. tests/e2e/test_aten.py checks that `record` keeps a call of each.
constexpr auto kOverloadRows = std::to_array<OverloadRow>({
    {"_adaptive_avg_pool2d _adaptive_avg_pool2d_backward _adaptive_avg_pool3d "
     "_adaptive_avg_pool3d_backward _batch_norm_no_update _batch_norm_with_update _cdist_forward "
     "_embedding_bag _embedding_bag_forward_only _euclidean_dist _foreach_abs _foreach_acos "
     "_foreach_asin _foreach_atan _foreach_ceil _foreach_copy _foreach_cos _foreach_cosh "
     "_foreach_erf _foreach_exp _foreach_expm1 _foreach_floor _foreach_log _foreach_log10 "
     "_foreach_log1p _foreach_log2 _foreach_neg _foreach_reciprocal _foreach_round _foreach_rsqrt "
     "_foreach_sigmoid _foreach_sign _foreach_sin _foreach_sinh _foreach_sqrt _foreach_tan "
     "_foreach_tanh _foreach_trunc _foreach_zero _index_put_impl _int_mm _log_softmax "
     "_log_softmax_backward_data _native_batch_norm_legit_no_training _pdist_forward _scaled_mm "
     "_softmax _softmax_backward_data _to_copy _unsafe_view abs acos acosh adaptive_avg_pool1d "
     "adaptive_avg_pool2d adaptive_avg_pool3d adaptive_max_pool2d adaptive_max_pool3d addcdiv "
     "addcmul addmm amax amin arccos arccosh arcsin arcsinh arctan arctanh argmax argmin asin "
     "asinh atan atan2 atanh avg_pool1d avg_pool2d avg_pool3d baddbmm "
     "binary_cross_entropy_with_logits bitwise_not bmm cat ceil clone col2im concatenate "
     "constant_pad_nd convolution convolution_backward convolution_backward_overrideable "
     "convolution_overrideable copy cos cosh cudnn_batch_norm cudnn_batch_norm_backward cummax "
     "cummin cumprod cumsum diagonal_backward diagonal_scatter dot elu embedding "
     "embedding_dense_backward erf exp expm1 flip floor full full_like gather gelu glu "
     "grid_sampler_2d grid_sampler_2d_backward hardsigmoid hardswish hardswish_backward hardtanh "
     "histc index_add index_put index_select isinf isnan leaky_relu linalg_vector_norm linear log "
     "log10 log1p log2 logical_and logical_not logical_or logical_xor logit logsumexp "
     "masked_scatter matmul max_pool2d_with_indices max_pool3d_with_indices maximum minimum "
     "miopen_batch_norm miopen_batch_norm_backward mm mse_loss mv native_batch_norm "
     "native_batch_norm_backward native_dropout native_dropout_backward native_group_norm "
     "native_group_norm_backward native_layer_norm native_layer_norm_backward neg new_full "
     "nll_loss2d nonzero reciprocal reflection_pad1d reflection_pad2d reflection_pad3d relu "
     "repeat replication_pad1d replication_pad2d replication_pad3d round rsqrt scalar_tensor "
     "scatter_add select_backward select_scatter sigmoid sign silu sin sinh slice_backward "
     "slice_scatter softplus special_erf special_expit special_logit special_logsumexp sqrt stack "
     "tan tanh threshold tril triu trunc zero new_ones new_zeros ones sgn ones_like zeros "
     "zeros_like",
     "default out"},
    {"_batch_norm_impl_index _embedding_bag_backward _foreach_abs_ _foreach_acos_ _foreach_asin_ "
     "_foreach_atan_ _foreach_ceil_ _foreach_copy_ _foreach_cos_ _foreach_cosh_ _foreach_erf_ "
     "_foreach_exp_ _foreach_expm1_ _foreach_floor_ _foreach_log10_ _foreach_log1p_ "
     "_foreach_log2_ _foreach_log_ _foreach_neg_ _foreach_reciprocal_ _foreach_round_ "
     "_foreach_rsqrt_ _foreach_sigmoid_ _foreach_sign_ _foreach_sin_ _foreach_sinh_ "
     "_foreach_sqrt_ _foreach_tan_ _foreach_tanh_ _foreach_trunc_ _foreach_zero_ _fused_rms_norm "
     "_fused_rms_norm_backward _index_put_impl_ _native_batch_norm_legit_functional _safe_softmax "
     "_scaled_dot_product_attention_math _scaled_dot_product_cudnn_attention "
     "_scaled_dot_product_cudnn_attention_backward _scaled_dot_product_efficient_attention "
     "_scaled_dot_product_efficient_attention_backward _scaled_dot_product_flash_attention "
     "_scaled_dot_product_flash_attention_backward _scaled_dot_product_flash_attention_for_cpu "
     "_scaled_dot_product_flash_attention_for_cpu_backward "
     "_scaled_dot_product_fused_attention_overrideable "
     "_scaled_dot_product_fused_attention_overrideable_backward _unsafe_index_put abs_ acos_ "
     "acosh_ adaptive_max_pool1d addcdiv_ addcmul_ addmm_ arccos_ arccosh_ arcsin_ arcsinh_ "
     "arctan_ arctanh_ as_strided asin_ asinh_ atan2_ atan_ atanh_ baddbmm_ bitwise_not_ cdist "
     "ceil_ conv_transpose1d copy_ cos_ cosh_ cross_entropy_loss cumprod_ cumsum_ diagonal "
     "dropout dropout_ elu_ erf_ exp_ expand expm1_ floor_ gelu_ grid_sampler group_norm "
     "hardsigmoid_ hardswish_ hardtanh_ index_add_ index_put_ leaky_relu_ log10_ log1p_ log2_ "
     "log_ logical_and_ logical_not_ logical_or_ logical_xor_ logit_ masked_scatter_ max_pool1d "
     "max_pool1d_with_indices max_pool2d max_pool3d neg_ nll_loss_nd pad pdist permute "
     "reciprocal_ relu_ reshape rms_norm round_ rsqrt_ scaled_dot_product_attention scatter_add_ "
     "sigmoid_ sign_ silu_ sin_ sinh_ special_log_softmax special_softmax split_with_sizes sqrt_ "
     "tan_ tanh_ threshold_ tril_ triu_ trunc_ view zero_",
     "default"},
    {"_upsample_nearest_exact1d_backward _upsample_nearest_exact2d_backward "
     "_upsample_nearest_exact3d_backward adaptive_max_pool2d_backward "
     "adaptive_max_pool3d_backward avg_pool2d_backward avg_pool3d_backward elu_backward "
     "gelu_backward glu_backward hardsigmoid_backward hardtanh_backward leaky_relu_backward "
     "logit_backward max_pool2d_with_indices_backward max_pool3d_with_indices_backward "
     "mse_loss_backward nll_loss2d_backward nll_loss_backward reflection_pad1d_backward "
     "reflection_pad2d_backward reflection_pad3d_backward replication_pad1d_backward "
     "replication_pad2d_backward replication_pad3d_backward sigmoid_backward silu_backward "
     "softplus_backward tanh_backward threshold_backward upsample_bicubic2d_backward "
     "upsample_bilinear2d_backward upsample_linear1d_backward upsample_nearest1d_backward "
     "upsample_nearest2d_backward upsample_nearest3d_backward upsample_trilinear3d_backward",
     "default grad_input"},
    {"add_ bitwise_and_ bitwise_or_ bitwise_xor_ eq_ floor_divide_ fmod_ ge_ greater_ "
     "greater_equal_ gt_ le_ lerp_ less_ less_equal_ lt_ masked_fill_ mul_ ne_ not_equal_ pow_ "
     "remainder_ sub_ true_divide_",
     "Scalar Tensor"},
    {"bitwise_and bitwise_or bitwise_xor eq fmod ge greater greater_equal gt le lerp less "
     "less_equal lt masked_fill ne not_equal rsub",
     "Scalar Tensor Scalar_out Tensor_out"},
    {"_upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d "
     "upsample_bicubic2d upsample_linear1d upsample_nearest1d upsample_nearest3d "
     "upsample_trilinear3d",
     "default vec out"},
    {"_foreach_add _foreach_div _foreach_mul",
     "List Scalar ScalarList Tensor List_out ScalarList_out Scalar_out Tensor_out"},
    {"_foreach_add_ _foreach_div_ _foreach_mul_", "List Scalar ScalarList Tensor"},
    {"_foreach_lerp _foreach_pow _foreach_sub",
     "List Scalar ScalarList List_out ScalarList_out Scalar_out"},
    {"_foreach_lerp_ _foreach_pow_ _foreach_sub_", "List Scalar ScalarList"},
    {"_fused_adam _fused_adamw _fused_sgd", "default tensor_lr out tensor_lr_out"},
    {"_fused_adam_ _fused_adamw_ _fused_sgd_", "default tensor_lr"},
    {"_unsafe_index slice split", "Tensor"},
    {"add mul sub", "Scalar Tensor Scalar_out out"},
    {"clamp clamp_max clamp_min", "default Tensor Tensor_out out"},
    {"clamp_ clamp_max_ clamp_min_", "default Tensor"},
    {"conv1d conv2d conv3d", "default padding"},
    {"_foreach_addcdiv _foreach_addcmul", "Scalar ScalarList ScalarList_out Scalar_out"},
    {"_foreach_addcdiv_ _foreach_addcmul_", "Scalar ScalarList"},
    {"_foreach_maximum _foreach_minimum", "List List_out"},
    {"_foreach_maximum_ _foreach_minimum_", "List"},
    {"_foreach_norm fill", "Scalar Scalar_out"},
    {"all any", "default dim dims all_out dims_out out"},
    {"conv_transpose2d conv_transpose3d", "input"},
    {"index unsafe_split", "Tensor Tensor_out"},
    {"log_softmax softmax", "int int_out"},
    {"nll_loss2d_forward nll_loss_forward", "default output"},
    {"std var", "default correction dim correction_out out"},
    {"std_mean var_mean", "default correction dim correction_out"},
    {"upsample_bilinear2d upsample_nearest2d", "default vec out vec_out"},
    {"_convolution", "default deprecated out"},
    {"_native_batch_norm_legit", "default no_stats no_stats_out out"},
    {"arange", "default start start_step out start_out"},
    {"div", "Scalar Scalar_mode Tensor Tensor_mode Scalar_mode_out Scalar_out out out_mode"},
    {"div_", "Scalar Scalar_mode Tensor Tensor_mode"},
    {"fill", "Tensor Tensor_out"},
    {"fill_", "Scalar Tensor"},
    {"floor_divide", "default Scalar Scalar_out out"},
    {"mean", "default dim dtype_out out"},
    {"norm", "Scalar ScalarOpt_dim Scalar_out out"},
    {"pow", "Scalar Tensor_Scalar Tensor_Tensor Scalar_out Tensor_Scalar_out Tensor_Tensor_out"},
    {"prod", "default dim_int int_out out"},
    {"remainder", "Scalar Scalar_Tensor Tensor Scalar_Tensor_out Scalar_out Tensor_out"},
    {"scatter", "src value src_out value_out"},
    {"scatter_", "src value"},
    {"scatter_reduce", "two two_out"},
    {"scatter_reduce_", "two"},
    {"select", "int"},
    {"sort", "default stable values values_stable"},
    {"sum", "default dim_IntList IntList_out out"},
    {"topk", "default values"},
    {"true_divide", "Scalar Tensor out"},
    {"where", "Scalar ScalarOther ScalarSelf self self_out"},
    {"max", "default unary_out", "amax"},
    {"max", "dim dim_max", "max"},
    {"min", "default unary_out", "amin"},
    {"min", "dim dim_min", "min"},
    {"cudnn_convolution miopen_convolution mkldnn_convolution", "default out",
     "conv1d conv2d conv3d"},
    {"cudnn_convolution_transpose miopen_convolution_transpose", "default out",
     "conv_transpose1d conv_transpose2d conv_transpose3d"},
    {"_conv_depthwise2d", "default out", "conv2d"},
    {"_slow_conv2d_forward", "default output", "conv2d"},
    {"conv_depthwise3d", "default out", "conv3d"},
    {"slow_conv3d_forward", "default output", "conv3d"},
    {"slow_conv_transpose2d", "default out", "conv_transpose2d"},
    {"slow_conv_transpose3d", "default out", "conv_transpose3d"},
});

// Those that from_aten() tries for a call of this name.
Names operators_for_aten(std::string name) {
  if (name.ends_with('_')) name.pop_back();
  Names found;
  for (const Operator& op : all_operators()) {
    const auto has_name = [&](const AtenNames& aten) {
      return std::ranges::count(split(aten.names, ' '), name) > 0;
    };
    if (std::ranges::any_of(op.aten, has_name)) found.push_back(op.name);
  }
  return found.empty() ? Names{name} : found;
}

}  // namespace

std::map<std::string, Names> aten_overloads(const std::vector<const Operator*>& ops) {
  std::map<std::string, Names> listed;
  for (const OverloadRow& row : kOverloadRows) {
    for (const std::string& name : split(row.names, ' ')) {
      Names judges = row.only != nullptr ? split(row.only, ' ') : operators_for_aten(name);
      std::erase_if(judges, [&](const std::string& judge) {
        return std::ranges::count(ops, judge, &Operator::name) == 0;
      });
      if (judges.empty()) continue;
      for (const std::string& overload : split(row.overloads, ' '))
        listed[fmt::format("aten::{}{}", name, overload == "default" ? "" : "." + overload)] =
            judges;
    }
  }
  return listed;
}

}  // namespace opsieve
