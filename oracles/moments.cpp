// std_mean.
#include <algorithm>

#include "oracles/declarations.h"
#include "oracles/rows.h"
#include "oracles/rules.h"

namespace opsieve {
namespace {

Plan plan_std_mean(const Case& c) {
  const Tensor& input = *c.tensor(0);
  const Arg* dims = c.args.find("dim");
  const auto reduced = named_dims(dims, input);
  const bool has_unbiased = c.args.find("unbiased") != nullptr;
  if (is_integral(input.dtype)) return {.invalid = "the input is not of a float or complex dtype"};
  if (!reduced) return {.invalid = "a dim is out of range or repeated"};
  if (has_unbiased && c.args.find("correction") != nullptr) {
    return {.invalid = "unbiased and correction are both given"};
  }
  Shape shape;
  for (int d = 0; d < input.rank(); ++d) {
    if (!(*reduced)[d] || c.args.flag("keepdim", false))
      shape.push_back((*reduced)[d] ? 1 : input.shape[d]);
  }
  // The overload with `unbiased` takes `keepdim` only after `dim`.
  Plan plan{.may_raise = has_unbiased && dims == nullptr && c.args.find("keepdim") != nullptr,
            .unspecified = !std::isfinite(c.args.real("correction", 1)),
            .common = input.dtype,
            .results = {{real_dtype(input.dtype), shape}, {input.dtype, shape}}};
  plan_placement(c, plan);
  return plan;
}

struct Moments {
  WideComplex mean;
  Wide magnitudes = 0;  // Σ|x|
  Wide squares = 0;     // Σ|x|²
  Wide deviations = 0;  // Σ|x - mean|²
};

Moments moments_of(const Rows& rows, int64_t row) {
  const auto element = [dtype = rows.dtype()](const std::byte* at) {
    return WideComplex(load_float(dtype, at),
                       is_complex(dtype) ? load_float(dtype, at + size_of(dtype) / 2) : 0);
  };
  Moments m;
  rows.each(row, [&](const std::byte* at) {
    const WideComplex x = element(at);
    const Wide square = x.real() * x.real() + x.imag() * x.imag();
    m.mean += x;
    m.magnitudes += x.imag() == 0 ? std::abs(x.real()) : std::sqrt(square);
    m.squares += square;
  });
  m.mean /= static_cast<Wide>(rows.length());
  rows.each(row, [&](const std::byte* at) {
    const WideComplex d = element(at) - m.mean;
    m.deviations += d.real() * d.real() + d.imag() * d.imag();
  });
  return m;
}

class StdMeanReference final : public Reference {
 public:
  explicit StdMeanReference(const Context& context)
      : rows_(context.staged.input(0), named_dims(context.c.args.find("dim"), *context.c.tensor(0))
                                           .value_or(std::vector<bool>{})),
        dtype_(rows_.dtype()),
        rules_(context.rules),
        n_(static_cast<Wide>(rows_.length())),
        correction_(context.c.args.real("correction", context.c.args.flag("unbiased", true))) {}

  Accepted accepted(int output, int64_t index) override {
    return accept(output, moments_of(rows_, index));
  }

  void judge(const std::vector<Result>& results, Tally& tally) override {
    for (int64_t row = 0; row < rows_.count(); ++row) {
      const Moments moments = moments_of(rows_, row);
      for (const int output : {0, 1}) {
        const Result& got = results[output];
        tally.judge(output, row, load(got.dtype, got.address(row)), accept(output, moments),
                    got.dtype);
      }
    }
  }

 private:
  const Accepted& accept(int output, const Moments& m) {
    accepted_.clear();
    const bool finite = std::isfinite(m.squares);
    if (output == 0) {
      accept_std(m, finite && n_ > 0);
    } else {
      accept_mean(m, finite && n_ > 0);
    }
    const bool overflows = m.squares > float_limits(working_dtype(dtype_)).max;
    accepted_.any |= (is_complex(dtype_) && !finite) || (rules_.saturate && (!finite || overflows));
    accepted_.relax(rules_, dtype_);
    return accepted_;
  }

  // u·(m + 4)·size, where no chain of additions is taken to be longer than m = min(n, 2^20), and no
  // rounding to be finer than the subnormal spacing; and the profile's ULPs on top.
  Wide error(Wide size, Wide truth) const {
    const FloatLimits& working = float_limits(working_dtype(dtype_));
    const Wide flushed = rules_.flush_subnormals ? 2 * float_limits(dtype_).min_normal : 0;
    return (std::min<Wide>(n_, 0x1p20) + 4) * (working.unit * size + working.min_subnormal) +
           rules_.ulps * ulp(truth, working_dtype(dtype_)) + flushed;
  }

  // A sum's zero may have either sign.
  void add_interval(Wide lo, Wide hi) {
    for (const DType first : {dtype_, working_dtype(dtype_)}) {
      const double low = round_to(round_to(lo, first), dtype_);
      const double high = round_to(round_to(hi, first), dtype_);
      accepted_.add(low == 0 ? -0.0 : low, high == 0 ? 0.0 : high);
    }
  }

  void accept_mean(const Moments& m, bool ordinary) {
    accepted_.set_truth(m.mean.real(), dtype_);
    if (!ordinary) {
      accepted_.add(accepted_.truth.re);
      accepted_.any = is_complex(dtype_);
    } else if (is_complex(dtype_)) {
      accepted_.truth = Number::of_complex(accepted_.truth.re, round_to(m.mean.imag(), dtype_));
      accepted_.discs.push_back({m.mean, error(m.magnitudes / n_, std::sqrt(std::norm(m.mean)))});
    } else {
      const Wide reach = error(m.magnitudes / n_, m.mean.real());
      add_interval(m.mean.real() - reach, m.mean.real() + reach);
    }
  }

  void accept_std(const Moments& m, bool ordinary) {
    if (!ordinary) {
      accepted_.set_truth(NAN, dtype_);
      accepted_.nan = true;
      return;
    }
    // Like any Python number, the correction may be rounded to working precision. The exact one
    // comes last, to be the truth.
    for (const Wide correction : {round_to(correction_, working_dtype(dtype_)), correction_}) {
      const Wide divisor = std::max<Wide>(0, n_ - correction);
      const Wide truth = std::sqrt(m.deviations / divisor);
      accepted_.set_truth(truth, dtype_);
      if (divisor == 0) {
        accepted_.add(INFINITY);
        // 0 / 0, for data that is constant as far as the bound can tell.
        accepted_.nan |= std::sqrt(m.deviations) <= error(std::sqrt(m.squares), 0);
        continue;
      }
      const Wide reach = error(std::sqrt(m.squares / divisor), truth) +
                         error(0, 0) * std::max<Wide>(0, std::sqrt(n_ / divisor) - 1);
      add_interval(std::max<Wide>(0, truth - reach), truth + reach);
    }
  }

  Rows rows_;
  DType dtype_;
  Rules rules_;
  Wide n_;
  double correction_;
  Accepted accepted_;
};

}  // namespace

Operator declare_std_mean() {
  using enum DType;
  return {
      .name = "std_mean",
      .summary = "the standard deviation and the mean over some dimensions",
      .family = Family::Reduction,
      .params = {{.name = "dim", .role = Role::Dims},
                 {.name = "unbiased", .fallback = Number::of_bool(true), .excludes = "correction"},
                 {.name = "keepdim", .fallback = Number::of_bool(false)},
                 {.name = "correction",
                  .role = Role::Correction,
                  .fallback = Number::of_int(1),
                  .keyword_only = true,
                  .excludes = "unbiased"}},
      .dtypes = {Float16, BFloat16, Float32, Float64, Complex64, Complex128},
      .results = {"std", "mean"},
      .plan = plan_std_mean,
      .reference =
          [](const Context& context) { return std::make_unique<StdMeanReference>(context); },
  };
}

}  // namespace opsieve
