#include "ops/normalization/norm_gradient.h"

namespace opsieve {
namespace {

// With r the scale, c = x - mean and h = grad·weight, the input's gradient is
//   r·(h - Σh / n) - c·r³·Σ(h·c) / n.
// Kernels also take the last sum as Σ(h·x) - mean·Σh, and c·b as x·b - mean·b. So each of these is
// allowed the rounding error of |x| + |mean|.
class GroupGradient {
 public:
  GroupGradient(Backward& call, const NormGroups& groups, const NormKind& kind, int64_t group,
                const NormStatistics& statistics)
      : call_(call),
        math_(call.math),
        groups_(groups),
        kind_(kind),
        group_(group),
        mean_(statistics.mean),
        scale_(statistics.scale) {}

  void answer_input() const {
    const auto [shift, slope] =
        kind_.has_constant_statistics ? std::pair<Enclosure, Enclosure>() : corrections();
    for (int64_t k = 0; k < groups_.length; ++k) {
      const int64_t place = groups_.place(group_, k);
      const Enclosure own = math_.mul(scale_, weighted(place));
      const Enclosure moved = math_.add(shift, math_.mul(slope, centred(place, 4)));
      const Enclosure gradient =
          math_.widened(math_.sub(own, moved), own.magnitude() + moved.magnitude(), 4);
      call_.set(0, place, kind_.has_constant_statistics ? math_.widened(own, 2) : gradient);
    }
  }

  // The run of elements that starts at this place, which are of one channel.
  void add_to_parameters(int64_t first, int64_t channel) const {
    const size_t bias = kind_.weight + 1;
    for (int64_t place = first; place < first + groups_.run; ++place) {
      if (bias < call_.c.inputs.size()) call_.add(bias, channel, call_.grad(place));
      if (!call_.wants(kind_.weight, channel)) continue;
      // group_norm's kernels add up a run of grad·x before they subtract the mean.
      Enclosure normalized =
          math_.mul(centred(place, groups_.by_channel ? 2 : groups_.run + 1), scale_);
      if (!kind_.centres) normalized = math_.stored(normalized);
      const Enclosure term = math_.mul(call_.grad(place), normalized);
      call_.add(kind_.weight, channel, kind_.centres ? term : math_.stored(term));
    }
  }

 private:
  Enclosure weighted(int64_t place) const {
    if (!call_.c.has(kind_.weight)) return call_.grad(place);
    const Enclosure h =
        math_.mul(call_.grad(place), math_.read(call_.input(kind_.weight)[groups_.channel(place)]));
    return kind_.centres ? h : math_.stored(h);
  }

  Enclosure centred(int64_t place, Wide roundings) const {
    const Enclosure x = call_.read(0, place);
    return kind_.centres
               ? math_.widened(math_.sub(x, mean_), x.magnitude() + mean_.magnitude(), roundings)
               : x;
  }

  // r·Σh / n and r³·Σ(h·c) / n
  std::pair<Enclosure, Enclosure> corrections() const {
    Sum weights(math_);
    Sum by_input(math_);
    Sum by_centred(math_);
    for (int64_t k = 0; k < groups_.length; ++k) {
      const int64_t place = groups_.place(group_, k);
      const Enclosure h = weighted(place);
      weights.add(h);
      by_input.add(math_.mul(h, call_.read(0, place)));
      by_centred.add(math_.mul(h, math_.sub(call_.read(0, place), {mean_.truth})));
    }
    // The mean's own error counts once, times Σh, in either form.
    const Enclosure off{0, mean_.lo - mean_.truth, mean_.hi - mean_.truth};
    const Enclosure total = weights.total();
    const Enclosure moment = hull(math_.sub(by_centred.total(), math_.mul(off, total)),
                                  math_.sub(by_input.total(), math_.mul(mean_, total)));
    const Enclosure each = math_.div(scale_, math_.constant(groups_.length));
    return {kind_.centres ? math_.mul(each, total) : Enclosure{},
            math_.mul(math_.mul(math_.mul(moment, scale_), scale_), each)};
  }

  Backward& call_;
  const Arithmetic& math_;
  const NormGroups& groups_;
  const NormKind& kind_;
  int64_t group_;
  Enclosure mean_;
  Enclosure scale_;
};

}  // namespace

void differentiate_norm(Backward& call, const NormGroups& groups, const NormKind& kind,
                        const std::function<NormStatistics(int64_t group)>& statistics) {
  const Arithmetic& math = call.math;
  const int64_t of_channel = groups.count * groups.length / std::max<int64_t>(groups.channels, 1);
  for (size_t input = kind.weight; input < call.c.inputs.size(); ++input) {
    call.accumulate(input, Adding::InWorkingPrecision,
                    call.unless_searching(kTermsOfAFormula * of_channel));
  }
  std::vector<int64_t> sampled;
  if (call.wants(0))
    sampled =
        call.answers.rows({groups.count}, call.unless_searching(kTermsOfAFormula * groups.length));
  const auto is_wanted = [&](int64_t channel) {
    const size_t bias = kind.weight + 1;
    return call.wants(kind.weight, channel) ||
           (bias < call.c.inputs.size() && call.wants(bias, channel));
  };
  std::vector<char> channels(groups.channels);
  for (int64_t channel = 0; channel < groups.channels; ++channel)
    channels[channel] = is_wanted(channel);
  const DenseInput* mean = call.saved("mean");
  const DenseInput* scale = kind.has_constant_statistics ? nullptr : call.saved("rstd");
  // Beside float32 weights the statistics are kept in float32 too.
  const bool is_mixed = call.c.input_tensors().back()->dtype != call.c.tensor(0)->dtype;
  for (int64_t group = 0; group < groups.count; ++group) {
    NormStatistics kept;
    if (scale != nullptr) {
      kept = {mean != nullptr ? math.read((*mean)[group]) : Enclosure{},
              math.read((*scale)[group])};
    } else {
      kept = statistics(group);
      if (!is_mixed) kept = {math.stored(kept.mean), math.stored(kept.scale)};
    }
    const GroupGradient gradient(call, groups, kind, group, kept);
    if (std::ranges::binary_search(sampled, group)) gradient.answer_input();
    int64_t channel = groups.length > 0 ? groups.channel(groups.place(group, 0)) : 0;
    for (int64_t k = 0; k < groups.length; k += groups.run) {
      if (channels[channel] != 0) gradient.add_to_parameters(groups.place(group, k), channel);
      channel += groups.by_channel ? 0 : 1;
    }
  }
}

}  // namespace opsieve
