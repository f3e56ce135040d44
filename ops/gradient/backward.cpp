#include "ops/gradient/backward.h"

namespace opsieve {
namespace {

bool is_finite_throughout(const DenseInput& tensor) {
  return tensor.empty() || tensor.all_finite(0, tensor.size());
}

}  // namespace

Backward::Backward(const Context& forward, Given given, Answers& answers)
    : forward(forward),
      math(forward.math),
      steps(math.stepwise()),
      answers(answers),
      given_(std::move(given)),
      in_dtype_(math.in_dtype()),
      outputs_(c.inputs.size(), -1),
      sums_(given_.wanted.size()),
      given_whole_(given_.wanted.size()) {
  for (size_t i = 0; i < given_.wanted.size(); ++i)
    outputs_[given_.wanted[i]] = static_cast<int>(i);
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    finite_operands_ &= is_finite_throughout(inputs_.emplace_back(dense_input(forward, i)));
    finite_operands_ &= c.number(i) == nullptr || c.number(i)->is_finite();
  }
  for (const auto& [name, value] : c.args)
    finite_operands_ &=
        !std::holds_alternative<Number>(value) || std::get<Number>(value).is_finite();
  for (const auto& [name, tensor] : given_.saved) finite_operands_ &= is_finite_throughout(tensor);
  finite_incoming_ = std::ranges::all_of(given_.incoming, is_finite_throughout);
  // A kernel may multiply by a zero weight or mask, where the rule has no term.
  const Family family = find_operator(c.op).family;
  spreads_nan_ = !(finite_operands_ && finite_incoming_) && family != Family::Elementwise &&
                 family != Family::Movement;
}

void Backward::run(const GradientRule& rule) {
  rule(*this);
  for (size_t output = 0; output < sums_.size(); ++output) {
    const size_t input = given_.wanted[output];
    if (given_whole_[output]) continue;
    if (sums_[output].places.empty()) accumulate(input, Adding::InDtype);
    finish(input, sums_[output]);
  }
}

void Backward::sample_nothing() {
  given_whole_.assign(given_whole_.size(), true);
  answers.leave_unanswered();
}

const DenseInput* Backward::saved(const std::string& name) const {
  const auto found = given_.saved.find(name);
  return found == given_.saved.end() ? nullptr : &found->second;
}

Enclosure Backward::chain(const Enclosure& grad, const Enclosure& slope) const {
  if (!slope.is_finite() || slope.magnitude() > steps.working().max)
    return unbounded(grad.truth * slope.truth);
  if (slope.magnitude() == 0) return {.or_nan = !grad.is_finite()};
  if (!grad.is_finite() && slope.contains_zero()) return unbounded(grad.truth * slope.truth);
  if (slope.lo == slope.hi && slope.magnitude() == 1) return slope.lo > 0 ? grad : -grad;
  return steps.widened(steps.mul(grad, slope), 0, slope.magnitude());
}

std::vector<int64_t> Backward::elements(size_t input, int64_t terms) {
  if (!wants(input)) return {};
  given_whole_[outputs_[input]] = true;
  const std::optional<int64_t> one = answers.wanted();
  if (!one) return answers.rows(c.tensor(input)->shape, terms);
  return *one < c.tensor(input)->numel() ? std::vector{*one} : std::vector<int64_t>{};
}

// An incoming infinity or NaN must not come out finite, since loss scaling relies on that. Where an
// operand is to blame, PyTorch leaves the gradient undefined.
void Backward::set(size_t input, int64_t index, Enclosure gradient) {
  if (!wants(input)) return;
  const int output = outputs_[input];
  given_whole_[output] = true;
  gradient.either_zero = true;
  // Where terms cancel wholly, what remains is the reference's own rounding error.
  if (gradient.is_finite() && gradient.contains_zero() &&
      std::abs(gradient.truth) < (gradient.hi - gradient.lo) * 0x1p-62L / math.working().unit)
    gradient.truth = 0;
  gradient.or_nan |= spreads_nan_ || gradient.magnitude() > steps.working().max;
  if (std::isfinite(gradient.truth)) return answers.real(index, gradient, output);
  Accepted& accepted = answers.begin();
  accepted.add_enclosure({gradient.truth}, math.dtype(), c.tensor(input)->dtype);
  for (const double value : {-INFINITY, INFINITY, NAN}) accepted.add(value);
  accepted.any = !finite_operands_ || finite_incoming_ || gradient.lo < gradient.hi;
  answers.end(index, output);
}

void Backward::accumulate(size_t input, Adding adding, int64_t terms) {
  constexpr int64_t kMostCells = 1 << 18;
  if (!wants(input)) return;
  Sums& sums = sums_[outputs_[input]];
  const int64_t count = c.tensor(input)->numel();
  sums = {.places = std::vector<int32_t>(count, -1)};
  // The sample of a costlier formula is smaller.
  for (const int64_t index :
       elements(input, count > kMostCells ? std::max<int64_t>(terms, 1024) : terms)) {
    sums.places[index] = static_cast<int32_t>(sums.cells.size());
    sums.cells.push_back({.sum = Sum(adding == Adding::InDtype ? in_dtype_ : math),
                          .index = index,
                          .group = sums.places[index]});
  }
  given_whole_[outputs_[input]] = false;
}

void Backward::add(size_t input, int64_t index, const Enclosure& term) {
  share(input, {&index, 1}, {&term, 1});
}

void Backward::share(size_t input, std::span<const int64_t> tied,
                     std::span<const Enclosure> terms) {
  if (!wants(input)) return;
  Sums& sums = sums_[outputs_[input]];
  Enclosure any = tied.size() > 1 ? Enclosure{} : terms[0];
  for (const Enclosure& term : terms.first(tied.size() > 1 ? terms.size() : 0))
    any = term.is_finite() ? hull(any, term) : unbounded(0);
  sums.shares |= tied.size() > 1;
  for (size_t i = 0; i < tied.size(); ++i) {
    const int32_t place = sums.places[tied[i]];
    if (place < 0) continue;
    Cell& cell = sums.cells[place];
    const Enclosure own = i < terms.size() ? terms[i] : Enclosure{};
    any.truth = own.truth;
    cell.sum.add(any);
    cell.own = {0, cell.own.lo + own.lo, cell.own.hi + own.hi};
    cell.size += any.magnitude();
    ++cell.count;
    if (i > 0 && sums.places[tied[0]] >= 0)
      sums.cells[sums.group_of(place)].group = sums.group_of(sums.places[tied[0]]);
  }
}

void Backward::send_to_greatest(size_t input, std::span<const int64_t> places,
                                const Enclosure& term, int sign) {
  std::vector<Enclosure> values;
  for (const int64_t place : places)
    values.push_back(sign > 0 ? read(input, place) : -read(input, place));
  std::vector<int64_t> tied = places_of_greatest(values);
  for (int64_t& place : tied) place = places[place];
  if (!tied.empty()) return share(input, tied, {&term, 1});
  for (const int64_t place : places) add(input, place, unbounded(NAN));
}

int32_t Backward::Sums::group_of(int32_t cell) {
  while (cells[cell].group != cell) cell = cells[cell].group = cells[cells[cell].group].group;
  return cell;
}

void Backward::finish(size_t input, Sums& sums) {
  if (!sums.shares || sums.cells.size() < sums.places.size() || !answers.got(0, outputs_[input])) {
    for (const Cell& cell : sums.cells) set(input, cell.index, cell.sum.total());
    return;
  }
  std::map<int32_t, std::vector<const Cell*>> groups;
  for (const Cell& cell : sums.cells)
    groups[sums.group_of(sums.places[cell.index])].push_back(&cell);
  for (const auto& [first, cells] : groups) finish_group(input, cells);
}

// Each element must leave a remainder of the total that the later ones can make up.
void Backward::finish_group(size_t input, const std::vector<const Cell*>& cells) {
  const FloatLimits& own = float_limits(c.tensor(input)->dtype);
  const Wide unit = std::max(own.unit, steps.working().unit);
  Enclosure left;  // of the total
  Enclosure later;
  for (const Cell* cell : cells) {
    const Wide slack =
        (cell->count + 2) * 2 * (unit * cell->size + steps.underflow() + own.min_normal);
    left = {0, left.lo + cell->own.lo - slack, left.hi + cell->own.hi + slack};
    const Enclosure bound = cell->sum.total();
    later = {0, later.lo + bound.lo, later.hi + bound.hi};
  }
  const bool holds = later.is_finite() && left.is_finite() && !spreads_nan_ &&
                     later.magnitude() < std::min(own.max, steps.working().max);
  for (const Cell* cell : cells) {
    Enclosure bound = cell->sum.total();
    if (holds && cells.size() > 1) {
      later = {0, later.lo - bound.lo, later.hi - bound.hi};
      bound = clamped(bound, left.lo - later.hi, std::max(left.lo - later.hi, left.hi - later.lo));
      bound.truth = std::clamp(bound.truth, bound.lo, bound.hi);
      const Wide got = answers.got(cell->index, outputs_[input])->re;
      const Wide taken = std::isnan(got) ? bound.truth : std::clamp(got, bound.lo, bound.hi);
      left = {0, left.lo - taken, left.hi - taken};
    }
    set(input, cell->index, bound);
  }
}

std::vector<int64_t> places_of_greatest(std::span<const Enclosure> values) {
  Wide least = -INFINITY;  // that the greatest can be
  for (const Enclosure& x : values) {
    if (std::isnan(x.truth) || x.or_nan) return {};
    least = std::max(least, x.lo);
  }
  std::vector<int64_t> places;
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    if (values[i].hi >= least) places.push_back(i);
  }
  return places;
}

}  // namespace opsieve
