#include "ops/contraction/pools.h"

namespace opsieve {

Windows pool_windows(const Case& c, int dims) {
  Shape size;
  while (rank_of(size) < dims) size.push_back(window_arg(c, "kernel_size", rank_of(size), 1));
  return {c, size};
}

Pools::Pools(const Case& c, const Shape& result, int dims)
    : c_(c),
      image_(c_.tensor(0)->shape.end() - dims, c_.tensor(0)->shape.end()),
      counts_(result.end() - dims, result.end()) {
  if (c_.args.find("kernel_size") != nullptr) sliding_ = pool_windows(c_, dims);
}

const std::vector<int64_t>& Pools::places(int64_t index) {
  int64_t inner = numel(counts_);
  const int64_t channel = index / inner;
  if (sliding_) {
    places_.clear();
    for (const int64_t start = channel * image(); const Tap& tap : sliding_->taps_of(index))
      places_.push_back(start + tap.input);
    return places_;
  }
  places_.assign(1, channel);
  for (size_t d = 0; d < image_.size(); ++d) {
    const int64_t window = index / (inner /= counts_[d]) % counts_[d];
    const int64_t end = ((window + 1) * image_[d] + counts_[d] - 1) / counts_[d];
    std::swap(places_, outer_);
    places_.clear();
    for (const int64_t outer : outer_) {
      for (int64_t at = window * image_[d] / counts_[d]; at < end; ++at)
        places_.push_back(outer * image_[d] + at);
    }
  }
  return places_;
}

int64_t Pools::divisor(int64_t index) const {
  if (!sliding_ || !c_.args.flag("count_include_pad", true))
    return c_.args.integer("divisor_override", std::ssize(places_));
  int64_t area = 1;
  for (int64_t inner = numel(counts_); const WindowAxis& axis : sliding_->axes) {
    const int64_t window = index / (inner /= axis.count) % axis.count;
    area *= std::min(axis.taps, axis.length + axis.after - axis.start(window));
  }
  return c_.args.integer("divisor_override", area);
}

int64_t Pools::size() const {
  int64_t all = 1;
  for (size_t d = 0; d < image_.size(); ++d)
    all *= sliding_ ? std::min(sliding_->axes[d].taps, image_[d])
                    : image_[d] / std::max<int64_t>(counts_[d], 1) + 1;
  return all;
}

void answer_means(Pools pools, const Context& context, Answers& answers) {
  const DenseInput input = dense_input(context, 0);
  for (const int64_t index : answers.elements(pools.size())) {
    Sum sum(context.math);
    for (const int64_t place : pools.places(index)) sum.add(input[place]);
    answers.real(index, sum.mean(pools.divisor(index)));
  }
}

// A kernel may divide by the window's length along each dimension in turn.
void differentiate_means(Pools pools, Backward& call) {
  call.accumulate(0, Adding::InDtype);
  for (int64_t index = 0; index < call.incoming().size(); ++index) {
    const std::vector<int64_t>& places = pools.places(index);
    const int64_t divisor = pools.divisor(index);
    const Enclosure term = call.chain(
        call.grad(index), divisor == 1 ? Enclosure{1} : call.steps.widened({Wide{1} / divisor}, 2));
    for (const int64_t place : places) call.add(0, place, term);
  }
}

}  // namespace opsieve
