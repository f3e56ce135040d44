// conv1d, conv2d, conv3d and their transposes.
#include <algorithm>

#include "numerics/sum.h"
#include "ops/declarations.h"
#include "ops/geometry/lengths.h"
#include "ops/geometry/reshape.h"
#include "ops/geometry/window.h"
#include "ops/gradient/backward.h"
#include "ops/planning.h"

namespace opsieve {
namespace {

// How the weight joins channels of the input to channels of the result, which are called filters.
// Its shape is (filters, channels of a group, window...), or if the convolution is transposed
// (channels, filters of a group, window...).
struct Filters {
  explicit Filters(const Case& c)
      : transposed(find_operator(c.op).param("output_padding") != nullptr),
        dims(static_cast<int>(slot_of(c, 1).axes.size()) - 2),
        groups(number_of(c, "groups").integer),
        shape(c.tensor(1)->shape) {}

  bool has_ranks(const Tensor& input) const {
    return has_window_rank(input, dims) && rank_of(shape) == dims + 2;
  }
  int64_t channels() const { return transposed ? shape[0] : shape[1] * groups; }
  int64_t count() const { return transposed ? shape[1] * groups : shape[0]; }
  Shape window() const { return {shape.begin() + 2, shape.end()}; }
  // Which of the weight's windows a filter has for a channel of its group.
  int64_t window_of(int64_t filter, int64_t channel) const {
    if (!transposed) return filter * shape[1] + channel;
    return (filter / shape[1] * (shape[0] / groups) + channel) * shape[1] + filter % shape[1];
  }

  bool transposed;
  int dims;
  int64_t groups;
  Shape shape;
};

// A transposed convolution slides its window over the result, with one position for each element of
// the input. So each axis's `length` is the input's, and `counts` has the result's.
struct TransposedWindows {
  TransposedWindows(const Case& c, const Shape& size) : axes(Windows(c, size).axes) {
    for (const WindowAxis& axis : axes) {
      extra.push_back(window_arg(c, "output_padding", rank_of(extra), 0));
      const bool fits = axis.in_range() && extra.back() <= INT32_MAX;
      counts.push_back(fits ? axis.start(axis.length - 1) + axis.span() - axis.after + extra.back()
                            : 0);
    }
  }

  // The taps that carry an element of the input to an element of the result.
  const std::vector<Tap>& taps_of(int64_t index) {
    taps_.assign(1, {});
    int64_t inner = numel(counts);
    for (size_t d = 0; d < axes.size(); ++d) {
      const WindowAxis& axis = axes[d];
      const int64_t place = index / (inner /= counts[d]) % counts[d] + axis.before;
      std::swap(taps_, outer_);
      taps_.clear();
      for (int64_t tap = 0; tap < axis.taps && tap * axis.dilation <= place; ++tap) {
        const auto [input, rest] = std::div(place - tap * axis.dilation, axis.stride);
        if (rest != 0 || input >= axis.length) continue;
        for (const Tap& outer : outer_)
          taps_.push_back({outer.input * axis.length + input, outer.window * axis.taps + tap});
      }
    }
    return taps_;
  }

  std::vector<WindowAxis> axes;
  Shape extra;  // output_padding
  Shape counts;

 private:
  std::vector<Tap> taps_;
  std::vector<Tap> outer_;
};

// Makes the channels and the filters divide into the groups.
void refit_groups(const Param& /*param*/, Case& c) {
  Filters filters(c);
  Tensor& input = *c.tensor(0);
  const int64_t groups = filters.groups;
  if (groups < 1 || groups > 4096 || !filters.has_ranks(input)) return;
  filters.shape[0] = (filters.shape[0] + groups - 1) / groups * groups;
  input = with_length(input, input.rank() - filters.dims - 1, filters.channels());
  *c.tensor(1) = with_length(*c.tensor(1), 0, filters.shape[0]);
  if (Tensor* bias = c.tensor(2); bias != nullptr && bias->rank() == 1)
    *bias = with_length(*bias, 0, filters.count());
}

constexpr ArgKind kGroupsArg{
    .draw = [](Draw& draw, const Param&, Case&) -> Arg {
      return Number::of_int(draw.percent(70) ? draw.between(2, 4) : draw_length(draw, 33));
    },
    .draw_invalid = [](Draw& draw, const Param&, const Case&) -> Arg {
      return Number::of_int(draw.pick({0, -1, 1000}));
    },
    .classes = given_or_default,
    .refit = refit_groups,
};

void draw_convolution(Draw& draw, const ShapeLimits& limits, const LoopNest& loops, Case& c) {
  draw_from_axes(draw, limits, loops, c);
  if (arg_of(c, "padding") == Arg("same"))
    c.args.erase(limits.fixed.find("stride") == nullptr ? "stride" : "padding");
  make_room_for(Windows(c, Filters(c).window()), *c.tensor(0));
  refit(c);
}

// output_padding must be less than the stride or the dilation, so one of those is raised.
void allow_output_padding(Draw& draw, const ShapeLimits& limits, Case& c) {
  Names free{"stride", "dilation"};
  std::erase_if(free, [&](const std::string& name) { return limits.fixed.find(name) != nullptr; });
  const TransposedWindows windows(c, Filters(c).window());
  const std::string name = free.empty() ? "" : draw.pick(free);
  bool needed = false;
  Shape raised;
  for (size_t d = 0; d < windows.axes.size(); ++d) {
    const WindowAxis& axis = windows.axes[d];
    const bool allowed = windows.extra[d] < std::max(axis.stride, axis.dilation);
    needed |= !allowed;
    raised.push_back(!allowed           ? windows.extra[d] + 1
                     : name == "stride" ? axis.stride
                                        : axis.dilation);
  }
  if (needed && name.empty()) c.args.erase("output_padding");
  if (needed && !name.empty()) c.args.set(name, raised);
}

void draw_transposed(Draw& draw, const ShapeLimits& limits, const LoopNest& loops, Case& c) {
  draw_from_axes(draw, limits, loops, c);
  allow_output_padding(draw, limits, c);
  const TransposedWindows windows(c, Filters(c).window());
  for (int d = 0, dims = rank_of(windows.counts); d < dims; ++d) {
    // The padding is cut from the result, so the input must be long enough to leave some.
    const WindowAxis& axis = windows.axes[d];
    if (windows.counts[d] < 1 && axis.length > 0 && axis.in_range())
      set_length(*c.tensor(0), d - dims, 2 * axis.length - windows.counts[d] / axis.stride);
  }
  refit(c);
}

Plan plan_transposed(const Case& c, const Filters& filters) {
  const Tensor& input = *c.tensor(0);
  const TransposedWindows windows(c, filters.window());
  for (int d = 0; d < filters.dims; ++d) {
    const WindowAxis& axis = windows.axes[d];
    if (!axis.in_range()) return {.invalid = "a size, stride, dilation or padding is out of range"};
    if (windows.extra[d] < 0 || windows.extra[d] >= std::max(axis.stride, axis.dilation))
      return {.invalid = "output_padding is out of range"};
  }
  const int64_t shortest = std::ranges::min(windows.counts);
  if (shortest < 0) return {.invalid = "the padding is larger than the result"};
  if (shortest == 0) return {.meaningless = "the padding leaves an empty image"};
  Shape shape(input.shape.begin(), input.shape.end() - filters.dims - 1);
  shape.push_back(filters.count());
  shape.insert(shape.end(), windows.counts.begin(), windows.counts.end());
  return returning(c, input.dtype, shape);
}

Plan plan_convolution(const Case& c) {
  const Tensor& input = *c.tensor(0);
  const Filters filters(c);
  if (!filters.has_ranks(input)) return kBadShapes;
  const Shape image(input.shape.end() - filters.dims - 1, input.shape.end());
  if (numel(filters.shape) == 0 || image[0] == 0 || (filters.transposed && numel(image) == 0))
    return {.meaningless = "an image or a filter is empty"};
  if (filters.groups < 1 || filters.shape[0] % filters.groups != 0 ||
      image[0] != filters.channels())
    return {.invalid = "the channels do not divide into the groups"};
  if (c.has(2) && c.tensor(2)->shape != Shape{filters.count()}) return kBadShapes;
  if (filters.transposed) return plan_transposed(c, filters);
  const Windows windows(c, filters.window());
  const auto strided = [](const WindowAxis& axis) { return axis.stride != 1; };
  if (arg_of(c, "padding") == Arg("same") && std::ranges::any_of(windows.axes, strided))
    return {.invalid = "padding 'same' takes no stride"};
  return plan_windows(c, windows, filters.count());
}

// The bias may be the first term of the sum, or be added to its stored result.
template <class AnyWindows>
void convolve(const Context& context, Answers& answers) {
  const Arithmetic& math = context.math;
  const Filters filters(context.c);
  AnyWindows windows(context.c, filters.window());
  const DenseInput input = dense_input(context, 0);
  const DenseInput weights = dense_input(context, 1);
  const DenseInput biases = dense_input(context, 2);
  const int64_t channels = filters.channels() / filters.groups;
  const int64_t taps = numel(filters.window());
  int64_t image = 1;
  for (const WindowAxis& axis : windows.axes) image *= axis.length;
  for (const int64_t index : answers.elements(channels * (taps + 2))) {
    const int64_t plane = index / numel(windows.counts);
    const int64_t filter = plane % filters.count();
    const int64_t group = plane / (filters.count() / filters.groups);
    const std::vector<Tap>& window = windows.taps_of(index);
    Sum sum(math, channels * std::ssize(window));
    bool finite_weights = true;
    for (int64_t channel = 0; channel < channels; ++channel) {
      const int64_t first_input = (group * channels + channel) * image;
      const int64_t first_weight = filters.window_of(filter, channel) * taps;
      for (const Tap& tap : window)
        sum.add_product(input[first_input + tap.input], weights[first_weight + tap.window]);
      finite_weights = finite_weights && weights.all_finite(first_weight, taps);
    }
    Enclosure y = biases.empty() ? sum.total()
                                 : math.add_bias(math.stored(sum.inexact_total()),
                                                 math.read(biases[filter]), sum.additions());
    // Padding, and the gaps of a transposed stride, may be multiplied as zeros or skipped.
    y.or_nan |= !finite_weights;
    answers.real(index, y);
  }
}

// Every product of the forward pass joins a place of the result, one of the input and one of the
// window. The gradient of either factor adds up the products that it took part in.
template <class AnyWindows>
class ConvolutionGradient {
 public:
  explicit ConvolutionGradient(Backward& call)
      : call_(call), filters_(call.c), taps_(numel(filters_.window())) {
    AnyWindows windows(call.c, filters_.window());
    for (const WindowAxis& axis : windows.axes) image_ *= axis.length;
    plane_ = numel(windows.counts);
    by_input_.resize(image_);
    by_tap_.resize(taps_);
    for (int64_t place = 0; place < plane_; ++place) {
      for (const Tap& tap : windows.taps_of(place)) {
        if (call.wants(0)) by_input_[tap.input].push_back({place, tap.window});
        if (call.wants(1)) by_tap_[tap.window].push_back({place, tap.input});
      }
    }
  }

  void answer() {
    for (const int64_t index : call_.elements(0, filters_in_group_ * (taps_ + 2) + 16))
      call_.set(0, index, of_input(index));
    const int64_t samples = numel(call_.forward.shape()) / plane_ / filters_.count();
    for (const int64_t index : call_.elements(1, samples * plane_ + 16))
      call_.set(1, index, of_weight(index, samples));
    for (const int64_t filter : call_.elements(2, samples * plane_)) {
      Sum sum(call_.math);
      for (int64_t i = 0; i < samples * plane_; ++i)
        sum.add(call_.incoming()[(i / plane_ * filters_.count() + filter) * plane_ + i % plane_]);
      call_.set(2, filter, sum.total());
    }
  }

 private:
  struct Use {
    int64_t result;  // the place in its plane
    int64_t other;   // and that of the other factor
  };

  Enclosure of_input(int64_t index) const {
    const int64_t channel = index / image_ % channels_in_group_;
    const int64_t first = index / image_ / channels_in_group_ * filters_in_group_;
    const std::vector<Use>& uses = by_input_[index % image_];
    Sum sum(call_.math);
    for (const auto& [result, tap] : uses) {
      for (int64_t plane = first; plane < first + filters_in_group_; ++plane)
        sum.add_product(
            call_.incoming()[plane * plane_ + result],
            call_.input(1)[filters_.window_of(plane % filters_.count(), channel) * taps_ + tap]);
    }
    return sum.total();
  }

  Enclosure of_weight(int64_t index, int64_t samples) const {
    const int64_t row = index / taps_ / filters_.shape[1];
    const int64_t column = index / taps_ % filters_.shape[1];
    const int64_t group = row / (filters_.shape[0] / filters_.groups);
    const int64_t filter = filters_.transposed ? group * filters_in_group_ + column : row;
    const int64_t channel = filters_.transposed ? row : group * channels_in_group_ + column;
    Sum sum(call_.math);
    for (int64_t sample = 0; sample < samples; ++sample) {
      for (const auto& [result, place] : by_tap_[index % taps_])
        sum.add_product(call_.incoming()[(sample * filters_.count() + filter) * plane_ + result],
                        call_.input(0)[(sample * filters_.channels() + channel) * image_ + place]);
    }
    return sum.total();
  }

  Backward& call_;
  Filters filters_;
  int64_t taps_;
  int64_t channels_in_group_ = filters_.channels() / filters_.groups;
  int64_t filters_in_group_ = filters_.count() / filters_.groups;
  int64_t image_ = 1;  // elements in a channel of the input
  int64_t plane_ = 0;  // and of the result
  std::vector<std::vector<Use>> by_input_;
  std::vector<std::vector<Use>> by_tap_;
};

template <int kDims, bool kTransposed>
bool from_convolution(Case& c) {
  const Tensor* weight = tensor_arg(c, "weight");
  const bool transposed = c.args.flag("transposed", c.op.find("transpose") != std::string::npos);
  if (weight == nullptr || weight->rank() != kDims + 2 || transposed != kTransposed) return false;
  erase_args(c, {"transposed", "kernel_size", "benchmark", "deterministic", "cudnn_enabled",
                 "allow_tf32"});
  if (!kTransposed) c.args.erase("output_padding");
  return true;
}

template <int kDims, bool kTransposed>
Operator convolution(const char* name, const char* summary) {
  using AnyWindows = std::conditional_t<kTransposed, TransposedWindows, Windows>;
  const std::string image = std::string("dhw").substr(3 - kDims);
  const std::string window = std::string("zyx").substr(3 - kDims);
  const Param stride = window_param("stride", kDims, Number::of_int(1), 1, 3);
  const Param dilation = window_param("dilation", kDims, Number::of_int(1), 1, 3);
  const Param extra = window_param("output_padding", kDims, Number::of_int(0), 0, 2);
  const Param groups = shaping({"groups", &kGroupsArg, Number::of_int(1)});
  Param padding = window_param("padding", kDims, Number::of_int(0), 0, 3);
  if (!kTransposed) padding.choices = {"same", "valid"};
  return {
      .name = name,
      .summary = summary,
      .family = Family::Contraction,
      .slots = {{.axes = "*c" + image},
                {"weight", (kTransposed ? "co" : "oi") + window},
                {.name = "bias", .axes = "o", .optional = true}},
      .geometry = {.result_axes = "*o" + std::string(kDims, '.'),
                   .max_batch = 1,
                   .usual_batch = 1,
                   .short_axes = window,
                   .twin_axes = kTransposed ? "" : "ci",
                   .empty_percent = 1,
                   .draw = kTransposed ? draw_transposed : draw_convolution,
                   .slices_agree = false},
      .params = kTransposed ? std::vector{stride, padding, extra, groups, dilation}
                            : std::vector{stride, padding, dilation, groups},
      .dtypes = float_dtypes(),
      .function = std::string("torch.nn.functional.") + name,
      .aten = {{"convolution _convolution convolution_overrideable cudnn_convolution "
                "miopen_convolution mkldnn_convolution _slow_conv2d_forward _conv_depthwise2d "
                "slow_conv3d_forward conv_depthwise3d cudnn_convolution_transpose "
                "miopen_convolution_transpose slow_conv_transpose2d slow_conv_transpose3d",
                from_convolution<kDims, kTransposed>}},
      .plan = plan_convolution,
      .reference = by_formula(convolve<AnyWindows>),
      .gradient = [](Backward& call) { ConvolutionGradient<AnyWindows>(call).answer(); },
      // cuDNN may use FFT or Winograd, whose errors are not those of a sum of products.
      .options = {{"cudnn", Number::of_bool(false)}},
  };
}

}  // namespace

// conv2d comes first, since a case file that names ATen's `convolution` means that one.
Operators convolution_operators() {
  return {
      convolution<2, false>("conv2d", "images correlated with filters"),
      convolution<1, false>("conv1d", "sequences correlated with filters"),
      convolution<3, false>("conv3d", "volumes correlated with filters"),
      convolution<1, true>("conv_transpose1d", "the gradient of conv1d by its input"),
      convolution<2, true>("conv_transpose2d", "the gradient of conv2d by its input"),
      convolution<3, true>("conv_transpose3d", "the gradient of conv3d by its input"),
  };
}

}  // namespace opsieve
