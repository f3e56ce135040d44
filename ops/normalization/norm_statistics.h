// The mean and the inverse deviation that a norm computes for each group of elements.
#pragma once

#include "ops/normalization/norm_gradient.h"
#include "ops/tensor_rows.h"

namespace opsieve {

// The groups of layer_norm and rms_norm, of group_norm, and of batch_norm.
std::vector<bool> trailing_dims(const Case& c);
Rows trailing_rows(const Context& context);
NormGroups channel_groups(const Case& c);
NormGroups batch_groups(const Case& c);

NormStatistics statistics_of(const Context& context, const Moments& moments, Wide count);
NormStatistics group_statistics(const Context& context, const DenseInput& input,
                                const NormGroups& groups, int64_t group);
// Left out, eps is the machine epsilon: of working precision or of the dtype, by PyTorch's version.
std::array<Enclosure, 2> rms_scales(const Context& context, const Rows& rows, int64_t row);

// Those that return them, as ATen's kernels do.
Operators norm_statistics_operators(const Operators& norms);

}  // namespace opsieve
