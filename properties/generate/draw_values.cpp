#include "properties/generate/draw_values.h"

namespace opsieve {
namespace {

enum class Flavour : uint8_t {
  Whole,         // small whole numbers
  Decimal,       // what people type: 0.1, 2.5
  Uniform,       // in a range, with every digit used
  AnyMagnitude,  // any magnitude
  Extreme,       // all near one very large or very small magnitude
  LargeMean,     // with a small spread
  Ties,          // a few values, repeated
  Constant,
  Sparse,  // zeros, and a few ones
  Hard,    // nothing but special values and limits
};

Number hard_integer(Draw& draw, DType dtype) {
  const auto [min, max] = integer_limits(dtype);
  const int64_t power = int64_t{1} << draw.between(1, std::max<int64_t>(1, 8 * size_of(dtype) - 2));
  return Number::of_int(
      draw.pick<int64_t>({min, min, max, -1, -1, 0, 1, min + 1, max - 1, power + 1, -power}));
}

double hard_float(Draw& draw, DType dtype) {
  const FloatLimits& f = float_limits(dtype);
  const double subnormal = f.min_subnormal * draw.between(2, 100);
  const double sign = draw.sign();
  // Not a product, which would leave the sign of a NaN as it is.
  return std::copysign(
      draw.pick<double>({0, 0, 1, INFINITY, INFINITY, NAN, NAN, f.max, f.min_normal,
                         f.min_subnormal, subnormal, 1 / f.unit, 1 - f.unit, 1 + 2 * f.unit}),
      sign);
}

// Draws the elements of one tensor in one flavour.
class Elements {
 public:
  Elements(Draw& draw, DType dtype, Flavour flavour, const Hints& hints)
      : draw_(draw.bulk()),
        dtype_(dtype),
        flavour_(flavour),
        finite_(hints.finite),
        moderate_(hints.moderate) {
    const double most = is_integral(dtype) ? static_cast<double>(integer_limits(dtype).max)
                                           : float_limits(dtype).max;

    high_ = std::min(most, std::pow(10.0, draw_.between(is_integral(dtype) ? 1 : -2,
                                                        hints.amplifies || moderate_ ? 1 : 4)));
    if (flavour == Flavour::Extreme) {
      const double octaves = std::log2(most) * draw_.uniform(0.5, 0.999);
      high_ = std::exp2(is_integral(dtype) || draw_.percent(50) ? octaves : -octaves);
    }
    const int signs = draw_.weighted<int>({{5, 0}, {4, 1}, {1, -1}});
    low_ = signs == 1 ? 0 : -high_;
    if (signs == -1) high_ = 0;
    if (flavour == Flavour::LargeMean) {
      const double centre = std::min(
          most / 2, std::pow(10.0, draw_.between(2, size_of(working_dtype(dtype)) == 8 ? 9 : 5)));
      low_ = centre - 1;
      high_ = centre + 1;
    }
    const int64_t distinct = flavour == Flavour::Ties ? draw_.between(2, 4) : 1;
    for (int64_t i = 0; i < distinct; ++i) {
      pool_.push_back(draw_.percent(25) ? hard() : in_dtype([&] { return decimal(); }));
    }
  }

  Number hard() {
    if (moderate_) return cast(Number::of_int(draw_.pick({0, 1, -1})), dtype_);
    const Number value = is_integral(dtype_) ? cast(hard_integer(draw_, dtype_), dtype_)
                                             : in_dtype([&] { return hard_float(draw_, dtype_); });
    return finite_ && !value.is_finite() ? hard() : value;
  }

  Number next() {
    switch (flavour_) {
      case Flavour::Whole:
        return in_dtype([&] { return 1.0 * draw_.between(low_ < 0 ? -12 : 1, 12); });
      case Flavour::Decimal: return in_dtype([&] { return decimal(); });
      case Flavour::AnyMagnitude: return spread();
      case Flavour::Ties:
      case Flavour::Constant: return draw_.pick(pool_);
      case Flavour::Sparse: return cast(Number::of_bool(draw_.percent(10)), dtype_);
      case Flavour::Hard: return hard();
      default: return in_dtype([&] { return draw_.uniform(low_, high_); });
    }
  }

  Contents described(int64_t count) {
    Random random{low_, high_, draw_.bits() % 1000};
    if (flavour_ == Flavour::Whole) random = {low_ < 0 ? -12.0 : 1, 12, random.seed, {}, 1};
    if (flavour_ == Flavour::Ties) random.step = (high_ - low_) / 2;
    Contents contents{random};
    for (int i = 0; flavour_ == Flavour::AnyMagnitude && i < 8; ++i) {
      const Number value = spread();
      contents.set[place(count)] = value;
    }
    if (flavour_ == Flavour::Constant)
      contents.base = pool_[0].is_finite() ? pool_[0] : Number::of_int(1);
    if (flavour_ == Flavour::Sparse) {
      // Exact at any length, so that one dropped term shows.
      contents.base = Number{};
      for (int64_t i = draw_.between(1, 4); i > 0; --i)
        contents.set[place(count)] = Number::of_int(1);
    }
    return contents;
  }

  // An index, often at an end or at the edge of a vector or tile.
  int64_t place(int64_t count) {
    const int64_t power = int64_t{1} << draw_.between(2, 12);
    const int64_t edge = power - draw_.between(0, 1);
    return draw_.pick<int64_t>({0, count - 1, count - 1, edge % count, draw_.between(0, count - 1),
                                draw_.between(0, count - 1)});
  }

 private:
  template <typename Part>
  Number in_dtype(Part part) {
    if (dtype_ == DType::Bool) return Number::of_bool(draw_.percent(50));
    const double re = dtype_ == DType::UInt8 ? std::abs(part()) : part();
    return cast(Number::of_complex(re, is_complex(dtype_) ? part() : 0), dtype_);
  }

  double decimal() {
    const auto digits = static_cast<double>(draw_.between(1, draw_.percent(50) ? 9 : 999));
    const double scale = moderate_ && digits > 9 ? 100 : 1;
    const double magnitude = is_integral(dtype_)
                                 ? digits
                                 : digits / std::max<double>(scale, draw_.pick({1, 10, 10, 100}));
    return low_ < 0 ? draw_.sign() * magnitude : magnitude;
  }

  Number spread() {
    if (is_integral(dtype_)) {
      const auto bits = static_cast<int64_t>(draw_.bits());
      return cast(Number::of_int(bits >> draw_.between(64 - 8 * size_of(dtype_), 63)), dtype_);
    }
    const int reach = -float_limits(dtype_).min_exponent;
    return in_dtype([&] {
      const double sign = draw_.sign();
      const double significand = draw_.uniform(1, 2);
      return std::ldexp(sign * significand, draw_.between(-reach, reach));
    });
  }

  Draw draw_;
  DType dtype_;
  Flavour flavour_;
  bool finite_;
  bool moderate_;
  double low_ = 0;
  double high_ = 0;
  SmallVector<Number> pool_;
};

// k·divisor, or the value next to it on either side.
Number near_multiple(Draw& draw, const Number& divisor, DType dtype, int64_t most) {
  const int64_t sign = draw.percent(25) ? -1 : 1;
  const int64_t k = sign * draw.between(1, most);
  const auto step = draw.pick<int64_t>({0, 0, -1, 1});
  if (is_integral(dtype)) {
    const auto whole = static_cast<uint64_t>(cast(divisor, DType::Int64).integer);
    return cast(Number::of_int(static_cast<int64_t>(whole * k + step)), dtype);
  }
  Number multiple = cast(Number::of_complex(k * divisor.real(), k * divisor.im), dtype);
  if (step != 0) multiple.re = next_value(multiple.re, dtype, step > 0);
  return multiple;
}

}  // namespace

Tensor draw_tensor(Draw& draw, DType dtype, const Shape& shape, Hints hints) {
  using enum Flavour;
  const int wild = hints.moderate ? 0 : 1;
  const auto flavour = draw.weighted<Flavour>({{20, Whole},
                                               {18, Decimal},
                                               {26, Uniform},
                                               {6 * wild, AnyMagnitude},
                                               {4 * wild, Extreme},
                                               {5 * wild, LargeMean},
                                               {5, Ties},
                                               {7, Constant},
                                               {5, Sparse},
                                               {4 * wild, Hard}});
  const int64_t count = numel(shape);
  hints.amplifies = hints.amplifies && draw.percent(85);
  Elements elements(draw, dtype, flavour, hints);
  const int64_t sprinkled = count > 0 && draw.percent(15) ? draw.between(1, 3) : 0;
  if (count > kMostListed) {
    Contents contents = elements.described(count);
    for (int64_t i = 0; i < sprinkled; ++i) contents.set[elements.place(count)] = elements.hard();
    return make_tensor(dtype, shape, std::move(contents));
  }
  Values values;
  values.reserve(count);
  for (int64_t i = 0; i < count; ++i) values.push_back(elements.next());
  for (int64_t i = 0; i < sprinkled; ++i) values[elements.place(count)] = elements.hard();
  return {{dtype, shape, contiguous_strides(shape)}, {}, {std::move(values)}};
}

Tensor draw_hard_tensor(Draw& draw, DType dtype, const Shape& shape) {
  Elements elements(draw, dtype, Flavour::Hard, {});
  Values values(numel(shape));
  for (Number& value : values) value = elements.hard();
  return make_tensor(dtype, shape, {std::move(values)});
}

Number draw_scalar(Draw& draw, DType beside) {
  using enum Category;
  const auto kind = draw.weighted<Category>({{3, Bool},
                                             {is_integral(beside) ? 55 : 30, Integer},
                                             {45, Float},
                                             {is_complex(beside) ? 60 : 3, Complex}});
  if (kind == Bool) return Number::of_bool(draw.percent(50));
  if (draw.percent(25))
    return cast(Number::of_int(draw.pick({0, 1, 1, -1, 2})),
                kind == Integer ? DType::Int64 : DType::Float64);
  // A value of a wider dtype may be too large or too small for the tensor's, or fall between two.
  DType source = kind == Integer ? DType::Int64
                 : kind == Float ? DType::Float64
                                 : DType::Complex128;
  if (category(beside) == kind && draw.percent(40)) source = beside;
  if (kind == Float && draw.percent(15)) source = DType::Float32;
  if (kind == Float && category(beside) == Float && draw.percent(15)) {
    // Just past one end of the tensor's range.
    const FloatLimits& limits = float_limits(beside);
    const double factor = std::exp2(draw.uniform(0, 4));
    return Number::of_float(draw.percent(50) ? limits.max * factor
                                             : limits.min_subnormal * 2 / factor);
  }
  if (kind != Complex && draw.percent(15)) {
    const int64_t power = int64_t{1} << draw.between(7, 32);
    return kind == Integer ? Number::of_int(power)
                           : Number::of_float(draw.percent(50) ? power : 1.0 / power);
  }
  return draw_tensor(draw, source, {}, {}).at(0);
}

void pair_hard_values(Draw& draw, Case& c) {
  const int64_t count = numel(loop_lengths(c));
  const int64_t pairs = count > 0 ? draw.between(1, 8) : 0;
  const uint64_t places = draw.bits();
  for (Tensor* tensor : c.input_tensors()) {
    Elements elements(draw, tensor->dtype, Flavour::Hard, {});
    auto* listed = std::get_if<Values>(&tensor->contents.base);
    for (int64_t i = 0; i < pairs; ++i) {
      const int64_t place = static_cast<int64_t>(random_word(places, i) % count) % tensor->numel();
      (listed != nullptr ? (*listed)[place] : tensor->contents.set[place]) = elements.hard();
    }
  }
}

void relate_quotients(Draw& draw, Case& c) {
  relate_multiples(draw, c, int64_t{1} << draw.pick({1, 3, 6, 8, 11, 20, 25}));
}

void relate_multiples(Draw& draw, Case& c, int64_t most) {
  Tensor* dividend = c.tensor(0);
  if (dividend == nullptr || dividend->numel() > kMostListed || dividend->shape != loop_lengths(c))
    return;
  const Tensor* divisor = c.tensor(1);
  const Values divisors = divisor != nullptr
                              ? expand(*divisor, dividend->shape).values()
                              : Values(dividend->numel(), std::get<Number>(c.inputs[1]));
  Draw bulk = draw.bulk();
  Values values;
  for (const Number& value : divisors)
    values.push_back(near_multiple(bulk, value, dividend->dtype, most));
  dividend->contents = {std::move(values)};
}

void approach_landmarks(Draw& draw, Input& input, DType common, const Hints& hints) {
  const DType dtype = is_integral(common) ? DType::Float32 : real_dtype(common);
  const int64_t farthest = int64_t{1} << draw.pick({2, 3, 3, 6, 12, 20});
  const double reach =
      draw.percent(40) ? 0 : std::exp2(-draw.uniform(3, float_limits(dtype).digits));
  Draw bulk = draw.bulk();
  const auto next = [&] {
    const FloatLimits& limits = float_limits(bulk.percent(50) ? dtype : working_dtype(dtype));
    const double mark = hints.landmark(bulk.between(-farthest, farthest), limits);
    return Number::of_float(mark * (1 + bulk.uniform(-reach, reach)));
  };
  if (auto* tensor = std::get_if<Tensor>(&input)) {
    Contents::each_number(tensor->contents,
                          [&](Number& value) { value = cast(next(), tensor->dtype); });
  } else if (auto& scalar = std::get<Number>(input); scalar.kind == Category::Float) {
    scalar = next();
  }
}

void move_into(Draw& draw, Tensor& tensor, const Domain& domain) {
  constexpr double kWidth = 4;  // of the part of an unbounded domain that values go to
  if (category(tensor.dtype) != Category::Float) return;
  const double low =
      std::isinf(domain.low) ? (domain.nonzero ? 0 : domain.high - kWidth) : domain.low;
  const double high = std::isinf(domain.high) ? low + kWidth : domain.high;
  const double margin = (high - low) / 64;
  // Equal values stay equal.
  const uint64_t salt = draw.bits();
  Contents::each_number(tensor.contents, [&](Number& value) {
    if (domain.has(value.re)) return;
    Draw own(salt ^ std::bit_cast<uint64_t>(value.re));
    value = cast(Number::of_float(own.uniform(low + margin, high - margin)), tensor.dtype);
  });
  auto* random = std::get_if<Random>(&tensor.contents.base);
  if (random == nullptr) return;
  const bool has_zero =
      random->density < 1 || (random->step != 0 && random->low * random->high <= 0);
  if (!domain.has(random->low) || !domain.has(random->high) || (has_zero && !domain.has(0)))
    *random = {low + margin, high - margin, random->seed, random->window};
}

void avoid_non_finite(Input& input) {
  const auto avoid = [](Number& value) {
    for (double* part : {&value.re, &value.im}) *part = std::isfinite(*part) ? *part : 1;
  };
  if (auto* scalar = std::get_if<Number>(&input)) avoid(*scalar);
  if (auto* tensor = std::get_if<Tensor>(&input)) Contents::each_number(tensor->contents, avoid);
}

void avoid_zeros(Input& divisor, DType dtype) {
  const auto avoid = [&](Number& value) {
    if (wrap_to(value.integer, dtype) == 0) value.integer = 1;
  };
  auto* tensor = std::get_if<Tensor>(&divisor);
  if (tensor == nullptr) return avoid(std::get<Number>(divisor));
  Contents::each_number(tensor->contents, avoid);
  if (auto* random = std::get_if<Random>(&tensor->contents.base)) {
    random->density = 1;
    if (random->high > 0) random->low = std::max(random->low, 1.0);
    if (random->high <= 0) random->high = random->low < 0 ? -1 : random->low = 1;
  }
}

}  // namespace opsieve
