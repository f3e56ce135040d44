#include "fuzz/solve.h"

#include "ops/geometry/reshape.h"
#include "properties/edit/edits.h"

namespace opsieve {
namespace {

// A whole number in a case, and how to change it.
struct Quantity {
  int64_t value;
  std::function<void(int64_t)> set;
};

void add_lengths(Draw& draw, Case& c, int64_t max_elements, std::vector<Quantity>& all) {
  Shape loops = loop_lengths(c);
  // To a kernel, a dimension that the case lacks has a length of 1.
  if (rank_of(loops) < 5 && draw.percent(20)) loops.insert(loops.begin(), 1);
  // Kernels work on all elements as one row, or on all rows as one matrix.
  const auto add_product = [&](int first, int end) {
    const auto set = [=, &c](int64_t length) {
      Shape lengths = loops;
      std::fill(lengths.begin() + first, lengths.begin() + end, 1);
      lengths[end - 1] = length;
      if (length > 0 && length <= max_elements &&
          volume(lengths) <= 64.0 * static_cast<double>(max_elements))
        c = resize_with_gaps(c, lengths);
    };
    all.push_back({numel({loops.begin() + first, loops.begin() + end}), set});
  };
  for (int axis = 0; axis < rank_of(loops); ++axis) add_product(axis, axis + 1);
  for (int end = std::max(2, rank_of(loops) - 1); end <= rank_of(loops); ++end) add_product(0, end);
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    Tensor* const t = c.tensor(i);
    // An operand that may be broadcast need not follow the others.
    for (int d = 0; t != nullptr && i > 0 && slot_of(c, i).broadcasts && d < t->rank(); ++d) {
      all.push_back({t->shape[d], [=](int64_t length) {
                       if (length == 1) *t = with_length(*t, d, 1);
                     }});
    }
    for (int d = 0; t != nullptr && slot_of(c, i).ragged && d < t->rank(); ++d) {
      all.push_back({t->shape[d], [=](int64_t length) {
                       if (length > 0 && length <= max_elements) *t = with_length(*t, d, length);
                     }});
    }
  }
}

// The dimensions outside it move apart as far as they must.
void set_stride(Tensor& t, int dim, int64_t stride) {
  int64_t reach = 1;
  for (const int d : dims_by_stride(t.strides)) {
    if (t.strides[d] == 0 && d != dim) continue;
    t.strides[d] = std::max(d == dim ? stride : t.strides[d], reach);
    reach = t.strides[d] * std::max<int64_t>(t.shape[d], 1);
  }
}

void add_layouts(Case& c, std::vector<Quantity>& all) {
  for (Tensor* const t : c.tensors()) {
    if (!t->storage.empty() || t->blocked() || t->sparse) continue;
    all.push_back({t->offset, [=](int64_t offset) { t->offset = offset; }});
    for (int d = 0; d < t->rank(); ++d) {
      if (t->shape[d] > 1)
        all.push_back({t->strides[d], [=](int64_t stride) { set_stride(*t, d, stride); }});
    }
  }
}

void add_arguments(Case& c, std::vector<Quantity>& all) {
  constexpr int64_t kMostThreads = 16;
  for (NamedArg& arg : c.args.items) {
    if (auto* number = std::get_if<Number>(&arg.value);
        number != nullptr && number->kind == Category::Integer)
      all.push_back({number->integer, [=](int64_t value) { number->integer = value; }});
    if (auto* list = std::get_if<Shape>(&arg.value)) {
      for (int64_t& entry : *list) all.push_back({entry, [&](int64_t value) { entry = value; }});
    }
  }
  if (c.options.find("threads") == nullptr) return;
  all.push_back({c.options.integer("threads", 1), [&](int64_t count) {
                   if (count > 0 && count <= kMostThreads)
                     c.options.set("threads", Number::of_int(count));
                 }});
}

struct Guess {
  const Quantity* quantity;
  int64_t value;
};

// What the quantity must become for `from` to become `to`, under each relation that holds now.
struct Guesses {
  void add(Draw& draw, const Quantity& q, int64_t from, int64_t to) {
    const int64_t x = q.value;
    if (x < 0 || x > INT32_MAX) return;
    // A compiler tests `low <= x && x <= high` as `unsigned(x - low) <= high - low`.
    if (from < 0) return likely.push_back({&q, x - from + draw.pick<int64_t>({0, to})});
    if (from == 1 && x > 1) others.push_back({&q, to});
    if (x > 0 && from % x == 0 && from > 0) {
      const int64_t factor = from / x;
      const bool is_bytes = factor <= 8 && std::has_single_bit(static_cast<uint64_t>(factor));
      (is_bytes && (x > 1 || factor == 1) ? likely : others)
          .push_back({&q, (to + factor - 1) / factor});
    }
    // Of the tiles that would give this remainder, one of the least.
    int64_t tile = draw.percent(85) ? int64_t{2} << draw.between(0, 5) : draw.between(3, 24);
    while (tile <= std::max(from, to)) tile *= 2;
    if (draw.percent(15)) tile <<= draw.between(1, 4);
    if (x % tile == from && to >= 0)
      (x >= tile || to == 0 ? likely : others)
          .push_back({&q, x - from + to + tile * draw.pick({0, 0, 1, 2, 5})});
    tile = int64_t{2} << draw.between(0, 7);
    if (from > 0 && (x / tile == from || (x + tile - 1) / tile == from))
      others.push_back({&q, x + (to - from) * tile});
    if (draw.percent(15)) others.push_back({&q, x + to - from});
  }

  std::vector<Guess> likely;
  std::vector<Guess> others;
};

void solve_for_size(Draw& draw, Case& c, int64_t left, int64_t right, int64_t max_elements) {
  std::vector<Quantity> quantities;
  add_lengths(draw, c, max_elements, quantities);
  add_arguments(c, quantities);
  if (draw.percent(25)) {
    quantities.clear();
    add_layouts(c, quantities);
  }
  Guesses guesses;
  for (const auto& [from, to] : {std::pair(left, right), std::pair(right, left)}) {
    if (to < 0) continue;
    // An equality wants the other side itself, and an inequality anything past it.
    const int64_t past = to > from || (to == from && draw.percent(70)) ? 1 : -1;
    const int64_t beyond =
        past * draw.pick<int64_t>({0, 0, 0, 0, 1, 1, draw.between(1, to / 2 + 2)});
    for (const Quantity& q : quantities) guesses.add(draw, q, from, to + beyond);
  }
  const std::vector<Guess>& chosen =
      guesses.likely.empty() || draw.percent(30) ? guesses.others : guesses.likely;
  if (chosen.empty()) return;
  Guess guess = draw.pick(chosen);
  // An earlier comparison may need its remainder to stay as it is.
  if (draw.percent(25) && guess.value > guess.quantity->value)
    guess.value += (guess.quantity->value - guess.value) & 63;
  if (guess.value >= 0 && guess.value <= INT32_MAX) guess.quantity->set(guess.value);
}

void solve_for_value(Draw& draw, Case& c, double from, double to) {
  const auto is_from = [&](const Number& x) {
    return std::abs(static_cast<float>(x.real())) == std::abs(static_cast<float>(from));
  };
  const double target =
      to + (to == 0 ? 1 : to) * draw.pick({0, 1, -1}) * std::exp2(-draw.uniform(0, 14));
  const auto moved = [&](const Number& x) {
    return Number::of_float(x.real() * from < 0 ? -target : target);
  };
  for (NamedArg& arg : c.args.items) {
    auto* number = std::get_if<Number>(&arg.value);
    if (number == nullptr || number->kind != Category::Float || !is_from(*number) ||
        draw.percent(30))
      continue;
    *number = moved(*number);
    return;
  }
  Input& input = c.inputs[draw.between(0, std::ssize(c.inputs) - 1)];
  if (auto* scalar = std::get_if<Number>(&input); scalar != nullptr && is_from(*scalar))
    *scalar = moved(*scalar);
  auto* t = std::get_if<Tensor>(&input);
  if (t == nullptr || t->numel() == 0 || t->numel() > 32 * kMostListed ||
      category(t->dtype) != Category::Float)
    return;
  Values values = t->values();
  // The number may be an element, or a row's maximum, sum or variance.
  const int way = draw.weighted<int>(
      {{std::ranges::any_of(values, is_from) ? 8 : 0, 0}, {2, 1}, {1, 2}, {1, 3}, {1, 4}});
  const double ratio = from == 0 ? 1 : target / from;
  if (way == 4) values[draw.between(0, t->numel() - 1)].re = target;
  for (Number& x : values) {
    if (way == 0 && is_from(x)) x = moved(x);
    if (way == 1) x.re *= ratio;
    if (way == 2) x.re *= std::sqrt(std::abs(ratio));
    if (way == 3) x.re += target - from;
    x = cast(x, t->dtype);
  }
  t->contents = {std::move(values)};
}

}  // namespace

void solve(Draw& draw, Case& c, const TracedComparison& comparison, int64_t max_elements) {
  const auto [from, to] = draw.percent(50) ? std::pair(comparison.left, comparison.right)
                                           : std::pair(comparison.right, comparison.left);
  if (comparison.is_float) {
    if (std::isfinite(from) && std::isfinite(to)) solve_for_value(draw, c, from, to);
  } else if (std::min(from, to) >= INT32_MIN && std::max(from, to) <= INT32_MAX) {
    solve_for_size(draw, c, static_cast<int64_t>(from), static_cast<int64_t>(to), max_elements);
  }
}

Case resize_with_gaps(const Case& c, const Shape& loops) {
  Case resized = resize(c, loops);
  for (size_t i = 0; i < std::min(c.inputs.size(), resized.inputs.size()); ++i) {
    const Tensor* old = c.tensor(i);
    Tensor* t = resized.tensor(i);
    if (old == nullptr || t == nullptr || old->contiguous() || old->rank() != t->rank() ||
        !t->storage.empty())
      continue;
    int64_t old_reach = 1;
    int64_t reach = 1;
    for (const int d : dims_by_stride(old->strides)) {
      if (old->strides[d] == 0) continue;
      t->strides[d] = reach + std::max<int64_t>(old->strides[d] - old_reach, 0);
      reach = t->strides[d] * std::max<int64_t>(t->shape[d], 1);
      old_reach = old->strides[d] * old->shape[d];
    }
  }
  return resized;
}

}  // namespace opsieve
