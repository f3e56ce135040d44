// Judges each element of a binary operator: every allowed reading of the operands, through the
// operator's rule, through the casts to the result's dtype.
#include <algorithm>

#include "ops/elementwise/binary.h"

namespace opsieve {
namespace {

// The values that a device may take an operand's element for. The first is the reading by which
// the true value is reported.
class Readings {
 public:
  void add(const WideComplex& value) {
    if (std::find(begin(), end(), value) == end()) values_.push_back(value);
  }
  const WideComplex* begin() const { return values_.data(); }
  const WideComplex* end() const { return values_.data() + values_.size(); }

 private:
  SmallVector<WideComplex, 8> values_;
};

// An operand, broadcast to the shape of the result.
struct Source {
  Source(const Context& context, size_t input) {
    const Shape& shape = context.plan.results[0].shape;
    const Tensor* tensor = context.c.tensor(input);
    if (tensor != nullptr) {
      view = context.input(input);
      sparse = tensor->sparse;
    } else {
      scalar = *context.c.number(input);
    }
    view = view.broadcast_to(shape);
  }

  Element at(int64_t offset) const { return scalar ? Element{*scalar} : view.at_offset(offset); }

  InputView view;
  std::optional<Number> scalar;
  bool sparse = false;
};

WideComplex rounded(const WideComplex& value, DType dtype) {
  return {round_to(value.real(), dtype), round_to(value.imag(), dtype)};
}

bool is_normal(Wide value, DType dtype) {
  return std::isfinite(value) && std::abs(value) >= float_limits(dtype).min_normal;
}

Number factor_of(const Case& c) {
  const auto* factor = std::get_if<Number>(&arg_of(c, "alpha"));
  return factor != nullptr ? *factor : Number::of_int(1);
}

// Whether each element is rounded by itself, with no rounded scalar or factor that all share.
bool rounds_once(const Context& context) {
  const auto is_whole = [&](const Tensor* t) {
    return t != nullptr && t->shape == context.shape() && t->dtype == context.plan.common;
  };
  return is_whole(context.c.tensor(0)) && is_whole(context.c.tensor(1)) &&
         context.plan.results[0].dtype == context.plan.common && factor_of(context.c).wide() == 1;
}

class BinaryReference final : public Reference {
 public:
  BinaryReference(const Context& context, const BinaryRule& rule)
      : rule_(rule),
        a_(context, 0),
        b_(context, 1),
        common_(context.plan.common),
        out_(context.plan.results[0].dtype),
        precision_{common_, context.accuracy, b_.scalar || context.c.tensor(1)->host,
                   factor_of(context.c)},
        by_reciprocal_(rule.reflects_by_reciprocal && a_.scalar &&
                       context.c.spelling == Spelling::Operator),
        tests_bias_(context.tests_bias() && rounds_once(context)) {}

  Accepted accepted(int /*output*/, int64_t index) override {
    const auto element = [&](const Source& s) {
      return s.at(offset_of(index, s.view.shape, s.view.strides));
    };
    return accept(element(a_), element(b_));
  }

  void judge(const std::vector<Result>& results, Tally& tally) override {
    const Result& got = results[0];
    const bool dense = !a_.sparse && !b_.sparse;
    const bool floats = dense && rule_.plain != nullptr && category(common_) == Category::Float &&
                        category(out_) == Category::Float;
    const bool integers = dense && is_integral(common_) && is_integral(out_);
    const bool one_bound = dense && category(common_) == Category::Float && !by_reciprocal_ &&
                           out_ == (rule_.compares ? DType::Bool : common_);
    const bool one_complex_bound =
        dense && is_complex(common_) && out_ == common_ && precision_.math.reads_exactly();
    int64_t not_nearest = 0;
    each_pair([&](int64_t index, int64_t at_a, int64_t at_b) {
      const std::byte* element = got.address(index);
      if ((floats && is_plain(load_float(out_, element), at_a, at_b)) ||
          (integers && is_exact(load_integer(out_, element), at_a, at_b))) {
        ++tally.elements;
        return;
      }
      ++not_nearest;
      const Element a = a_.at(at_a);
      const Element b = b_.at(at_b);
      if (one_bound && has_one_reading(a) && has_one_reading(b) &&
          accept_quickly(element, rule_.real(a.value.wide(), b.value.wide(), precision_), tally))
        return;
      if (one_complex_bound && a.value.is_finite() && b.value.is_finite() && has_one_reading(a) &&
          has_one_reading(b) &&
          tally.accept_inside(load(out_, element), complex_bound(wide(a.value), wide(b.value)),
                              out_))
        return;
      tally.judge(0, index, load(out_, element), accept(a, b), out_);
    });
    if (!tests_bias_ || !floats || not_nearest < kFewestForBias / 4) return;
    each_pair([&](int64_t index, int64_t at_a, int64_t at_b) {
      if (index >= kMostForBias) return;
      const Enclosure y = rule_.real(a_.at(at_a).value.re, b_.at(at_b).value.re, precision_);
      tally.rounded.push_back({index, y.truth, load_float(out_, got.address(index))});
    });
  }

  void enclose(std::vector<EnclosedTensor>& results) override {
    each_pair([&](int64_t index, int64_t at_a, int64_t at_b) {
      results[0].elements[index] = accept(a_.at(at_a), b_.at(at_b)).enclosure(out_);
    });
  }

  bool may_raise() override {
    if (!is_integral(common_)) return false;
    const auto wraps = [&](const Number& n) { return wrap_to(n.integer, common_) != n.integer; };
    bool may = false;
    each_pair([&](int64_t, int64_t at_a, int64_t at_b) {
      const Element a = a_.at(at_a);
      const Element b = b_.at(at_b);
      may = may || wraps(a.value) || wraps(b.value) || accept(a, b).any;
    });
    return may || (a_.scalar && wraps(*a_.scalar)) || (b_.scalar && wraps(*b_.scalar));
  }

 private:
  template <typename Visit>
  void each_pair(Visit visit) const {
    Cursor a(a_.view.shape, a_.view.strides);
    Cursor b(b_.view.shape, b_.view.strides);
    for (int64_t i = 0, count = a_.view.numel(); i < count; ++i, a.next(), b.next()) {
      visit(i, a.offset(), b.offset());
    }
  }

  // Nearly every element of a good device is the correctly rounded one, and needs no interval.
  bool is_plain(double got, int64_t at_a, int64_t at_b) const {
    const auto read = [&](const Source& s, int64_t offset) {
      if (!s.scalar && s.view.dtype == common_) return load_float(common_, s.view.address(offset));
      return cast(s.at(offset).value, working_dtype(common_)).re;
    };
    double plain = round_to(rule_.plain(read(a_, at_a), read(b_, at_b)), common_);
    if (out_ != common_) plain = round_to(plain, out_);
    return got == plain && std::signbit(got) == std::signbit(plain);
  }

  bool is_exact(int64_t got, int64_t at_a, int64_t at_b) const {
    const std::optional<int64_t> exact = integer_result(a_.at(at_a).value, b_.at(at_b).value);
    return exact && got == wrap_to(*exact, out_);
  }

  bool has_one_reading(const Element& x) const {
    return x.range == nullptr && precision_.math.reads_exactly() &&
           round_to(x.value.real(), common_) == x.value.wide() &&
           (x.value.im == 0 || round_to(x.value.im, common_) == x.value.im);
  }

  bool accept_quickly(const std::byte* got, const Enclosure& bound, Tally& tally) const {
    if (!rule_.compares)
      return tally.accept_inside(load_float(out_, got), bound, out_, precision_.accuracy);
    const bool right = load_integer(out_, got) == bound.truth;
    tally.elements += right ? 1 : 0;
    return right;
  }

  // Promotion casts a tensor, which may wrap. A Python number stays as it is.
  std::optional<int64_t> integer_result(const Number& a, const Number& b) const {
    const auto read = [&](const Source& s, const Number& n) {
      return s.scalar ? n.integer : wrap_to(n.integer, common_);
    };
    const auto result = rule_.integer(read(a_, a), read(b_, b), precision_);
    return result ? std::optional(wrap_to(*result, common_)) : std::nullopt;
  }

  const Accepted& accept(const Element& first, const Element& second) {
    const Number& a = first.value;
    const Number& b = second.value;
    const bool exact = first.range == nullptr && second.range == nullptr;
    const bool densified = a_.sparse || b_.sparse;
    accepted_.clear();
    const auto unstored = [](const Source& s, const Number& n) {
      return s.sparse && wide(n) == Wide{0};
    };
    if (!exact && !densified && !is_integral(common_)) {
      add_ranges(enclosures(a_, first), enclosures(b_, second));
    } else if (unstored(a_, a) || unstored(b_, b)) {
      add_integer(0);
    } else if (is_integral(common_)) {
      add_integers(a, b);
    } else {
      add_floats(readings(a_, a), readings(b_, b));
    }
    accepted_.any |= !exact && (densified || is_integral(common_));
    // Densifying adds to zero, which loses the sign.
    if (densified && !is_integral(out_) && accepted_.contains(Number::of_float(-0.0)))
      accepted_.add(0.0);
    accepted_.relax(precision_.accuracy, out_);
    return accepted_;
  }

  Readings readings(const Source& source, const Number& element) const {
    const WideComplex exact = wide(element);
    Readings all;
    const bool as_stored =
        !source.scalar && source.view.dtype == common_ && precision_.math.reads_exactly();
    if (source.scalar || as_stored) all.add(exact);
    if (as_stored) return all;
    const WideComplex working = rounded(exact, working_dtype(common_));
    const WideComplex narrow = rounded(working, common_);
    all.add(working);
    if (!source.scalar || is_normal(narrow.real(), common_)) {
      all.add(narrow);
      all.add(rounded(exact, common_));
    }
    // A 0-dim tensor of a wider dtype may leave the range when it is cast.
    if (working != exact && !is_normal(modulus(working), working_dtype(common_))) all.add(exact);
    const Accuracy& accuracy = precision_.accuracy;
    if (accuracy.flush_subnormals) {
      const auto flush = [&](Wide part) {
        const DType own =
            source.scalar || is_integral(source.view.dtype) ? common_ : source.view.dtype;
        const bool keeps =
            !std::isfinite(part) || (is_normal(part, common_) && is_normal(part, own));
        return keeps ? part : std::copysign(Wide{0}, part);
      };
      all.add({flush(working.real()), flush(working.imag())});
    }
    if (accuracy.saturate && !std::isfinite(narrow.real())) {
      const Wide max = float_limits(common_).max;
      all.add(std::isnan(narrow.real()) ? 0 : std::copysign(max, narrow.real()));
    }
    return all;
  }

  // The same for an element that may have a range.
  std::vector<Enclosure> enclosures(const Source& source, const Element& x) const {
    if (x.range != nullptr) {
      const Enclosure read = Arithmetic(source.view.dtype, precision_.accuracy).read(x);
      return {precision_.math.read_cast({x.value, &read})};
    }
    std::vector<Enclosure> all;
    for (const WideComplex& value : readings(source, x.value)) all.push_back({value.real()});
    return all;
  }

  void add_ranges(const std::vector<Enclosure>& as, const std::vector<Enclosure>& bs) {
    const Arithmetic& math = precision_.math;
    const auto at = [&](Wide a, Wide b) { return rule_.real(a, b, precision_); };
    for (const Enclosure& a : as) {
      for (const Enclosure& b : bs) {
        const bool bounded = rule_.is_monotonic != nullptr && rule_.is_monotonic(a, b);
        Enclosure bound = bounded ? monotonic(a, b, at) : unbounded(at(a.truth, b.truth).truth);
        if (by_reciprocal_) bound = hull(bound, math.mul(a, math.stored(math.div({1}, b))));
        if (!rule_.compares) {
          accepted_.add_enclosure(bound, common_, out_);
          continue;
        }
        for (const bool holds : {bound.truth != 0, bound.lo > 0, bound.hi > 0}) add_integer(holds);
      }
    }
  }

  void add_floats(const Readings& as, const Readings& bs) {
    for (const WideComplex& a : as) {
      for (const WideComplex& b : bs) {
        if (is_complex(common_)) {
          add_complex(a, b);
        } else {
          add_real(a.real(), b.real());
        }
      }
    }
  }

  void add_integer(int64_t value) { accepted_.add_cast(Number::of_int(value), out_); }

  void add_integers(const Number& a, const Number& b) {
    const std::optional<int64_t> result = integer_result(a, b);
    add_integer(result.value_or(0));
    accepted_.any = !result;
    if (const auto unwrapped = rule_.integer(a.integer, b.integer, precision_))
      add_integer(wrap_to(*unwrapped, common_));
  }

  void add_real(Wide a, Wide b) {
    const Enclosure bound = rule_.real(a, b, precision_);
    if (rule_.compares) return add_integer(bound.truth != 0);
    accepted_.add_enclosure(bound, common_, out_);
    if (!by_reciprocal_) return;
    // The reciprocal is a tensor of the dtype. Where it is not normal, the answer is not excused.
    const Enclosure inverse = within_ulps(1 / b, precision_.accuracy.ulps, common_);
    const Wide lo = round_to(inverse.lo, common_);
    const Wide hi = round_to(inverse.hi, common_);
    if (!is_normal(lo, common_) || !is_normal(hi, common_) || !std::isfinite(a)) return;
    const auto product = [&](Wide value) {
      return within_ulps(value, precision_.accuracy.ulps, common_);
    };
    accepted_.add_enclosure(
        {bound.truth, product(std::min(a * lo, a * hi)).lo, product(std::max(a * lo, a * hi)).hi},
        common_, out_);
  }

  ComplexBound complex_bound(const WideComplex& a, const WideComplex& b) const {
    const auto [truth, size] = rule_.complex(a, b, precision_);
    const FloatLimits& working = float_limits(common_);
    return {truth, (by_reciprocal_ ? 8 : 4) * (working.unit * size + working.min_subnormal)};
  }

  void add_complex(const WideComplex& a, const WideComplex& b) {
    const ComplexBound bound = complex_bound(a, b);
    if (rule_.compares) return add_integer(bound.centre.real() != 0);
    accepted_.add_complex(bound, common_, out_);
    accepted_.any |= !std::isfinite(std::norm(a) + std::norm(b));
  }

  const BinaryRule& rule_;
  Source a_;
  Source b_;
  DType common_;
  DType out_;
  Precision precision_;
  bool by_reciprocal_;
  bool tests_bias_;
  Accepted accepted_;  // reused, since a case can have millions of elements
};

}  // namespace

std::unique_ptr<Reference> make_binary_reference(const Context& context, const BinaryRule& rule) {
  return std::make_unique<BinaryReference>(context, rule);
}

}  // namespace opsieve
