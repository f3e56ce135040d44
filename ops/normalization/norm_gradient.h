// The gradients of layer_norm, rms_norm, group_norm and batch_norm.
#pragma once

#include "ops/gradient/backward.h"

namespace opsieve {

// The sets of elements that are normalized together. In row-major order the input is runs of `run`
// elements, one for each of the `channels` in turn, and a weight belongs to a channel.
struct NormGroups {
  int64_t count = 0;
  int64_t length = 0;
  int64_t channels = 0;
  int64_t run = 1;
  bool by_channel = false;  // a group is a channel, and not `length` neighbours

  int64_t place(int64_t group, int64_t k) const {
    return by_channel ? (k / run * channels + group) * run + k % run : group * length + k;
  }
  int64_t channel(int64_t place) const { return place / run % channels; }
};

struct NormStatistics {
  Enclosure mean;
  Enclosure scale;  // 1 / √(variance + eps)
};

struct NormKind {
  size_t weight = 1;  // that input, which the bias follows
  bool centres = true;
  bool has_constant_statistics = false;  // as batch_norm has outside training
};

// `statistics` are those of the forward pass, for a group. They are not asked for if they were
// saved.
void differentiate_norm(Backward& call, const NormGroups& groups, const NormKind& kind,
                        const std::function<NormStatistics(int64_t group)>& statistics);

}  // namespace opsieve
