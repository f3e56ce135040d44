#include "properties/programs/builder.h"

#include "ops/signature.h"
#include "oracles/foreign_program.h"
#include "properties/generate/draw_layout.h"
#include "properties/generate/draw_values.h"

namespace opsieve {
namespace {

DType draw_program_dtype(Draw& draw, const Scope& scope) {
  using enum DType;
  const auto usual = draw.weighted<DType>({{60, Float32},
                                           {6, Float16},
                                           {6, BFloat16},
                                           {5, Float64},
                                           {8, Int64},
                                           {6, Int32},
                                           {2, Int8},
                                           {2, UInt8},
                                           {1, Int16},
                                           {4, Bool}});
  return scope.has(usual) ? usual : draw.pick(scope.among(ordered_dtypes()));
}

// Distinct values of both signs show what is moved or dropped. Whole ones have ties and zeros.
Random draw_sharp_range(Draw& draw, DType dtype) {
  if (dtype == DType::Bool) return {0, 1};
  if (is_integral(dtype)) {
    const IntegerLimits limits = integer_limits(dtype);
    const auto most = std::min(draw.pick<double>({3, 9, 9, 100, 1e5}), double(limits.max));
    return {draw.percent(25) ? 1 : std::max(-most, double(limits.min)), most};
  }
  return draw.weighted<Random>({{60, {-2, 2}},
                                {14, {0.25, 3}},
                                {14, {.low = -3, .high = 3, .step = 1}},
                                {6, {.low = -4, .high = 4, .step = 0.5}},
                                {6, {-12, 12}}});
}

}  // namespace

ProgramBuilder::ProgramBuilder(Draw& draw, const Scope& scope)
    : draw(draw),
      scope(scope),
      dtype_(draw_program_dtype(draw, scope)),
      most_elements_(std::min<int64_t>(scope.max_elements, draw.percent(96) ? 400 : 10'000)) {
  for (int64_t count = draw.between(1, 3); count > 0; --count)
    lengths_.push_back(draw.pick({2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 8}));
  // On both sides of a vector's length, and of those at which reductions change their method.
  if (draw.percent(50)) lengths_.push_back(draw.pick({9, 12, 16, 16, 17, 24, 32, 32, 33, 64}));
  if (most_elements_ > 400) lengths_.push_back(draw.pick({130, 257, 1024, 4100}));
}

bool ProgramBuilder::is_foreign() const { return are_foreign(scope.kernels); }

int64_t ProgramBuilder::length() {
  return draw.percent(92) ? draw.pick(lengths_) : draw.percent(97) ? 1 : 0;
}

Shape ProgramBuilder::draw_value_shape(int least_rank) {
  const int rank = draw.weighted<int>({{1, 0}, {12, 1}, {50, 2}, {25, 3}, {12, 4}});
  Shape shape(std::max(rank, least_rank));
  for (int64_t& each : shape) each = length();
  while (numel(shape) > most_elements_) {
    int64_t& each = shape[draw.between(0, rank_of(shape) - 1)];
    each = each > 3 ? draw.between(2, 3) : std::max<int64_t>(each - 1, 1);
  }
  return shape;
}

Ref ProgramBuilder::add_input(Input input) {
  c.inputs.push_back(std::move(input));
  return {Ref::kInput, static_cast<int>(c.inputs.size()) - 1};
}

Ref ProgramBuilder::input(const ResultType& type, const Domain& domain) {
  Random random = draw_sharp_range(draw, type.dtype);
  random.seed = draw.bits() >> 44;
  random.window.strides = contiguous_strides(type.shape);
  Tensor tensor = make_tensor(type.dtype, type.shape, {random});
  move_into(draw, tensor, domain);
  if (!is_foreign() && draw.percent(12)) {
    tensor = draw.percent(85) ? draw_layout(draw, tensor) : draw_repetition(draw, tensor);
    tensor.format = kFormatUndefined;
  }
  const Ref added = values.emplace_back(add_input(std::move(tensor)));
  return !is_integral(type.dtype) && draw.percent(4) ? with_special_values(added) : added;
}

Ref ProgramBuilder::with_special_values(Ref input) {
  Tensor& tensor = *c.tensor(input.index);
  for (const double special : {INFINITY, -INFINITY, NAN}) {
    if (tensor.numel() > 0 && !overlaps_itself(tensor) && !tensor.contents.is_list() &&
        draw.percent(70))
      tensor.contents.set[draw.between(0, tensor.numel() - 1)] = Number::of_float(special);
  }
  return input;
}

Ref ProgramBuilder::fresh() { return input({dtype_, draw_value_shape(0)}); }

Ref ProgramBuilder::fresh_float(int least_rank) {
  const DTypes floats = scope.among(float_dtypes());
  if (floats.empty()) throw StepRefused{};
  const DType other = scope.has(DType::Float32) ? DType::Float32 : floats[0];
  return input({is_integral(dtype_) ? other : dtype_, draw_value_shape(least_rank)});
}

// Those beside a 16-bit tensor are exact in it: how a single call rounds others is no news.
StepInput ProgramBuilder::scalar(DType beside) {
  auto value = draw.pick<double>({0, 1, 1, -1, 2, 2, 3, 4, -2, -3, 5, 8});
  const bool is_float = is_integral(beside) ? draw.percent(10) : draw.percent(70);
  if (is_float && draw.percent(50)) value = draw.pick({0.5, 0.25, 1.5, -0.5, 0.125, 2.5, -1.75});
  if (size_of(beside) > 2 && draw.percent(8))
    value = is_float ? draw.pick({0.1, 1e-5, 1e4, 1e10, -1e9}) : draw.pick({1 << 30, 65536, 1000});
  if (beside == DType::UInt8) value = std::abs(value);
  const Number number =
      is_float ? Number::of_float(value) : Number::of_int(static_cast<int64_t>(value));
  return !is_foreign() && draw.percent(c.inputs.size() < 8 ? 10 : 0) ? StepInput(add_input(number))
                                                                     : number;
}

Ref ProgramBuilder::recent() {
  if (values.empty()) return fresh();
  const auto last = std::ranges::max_element(values);
  return draw.percent(72) ? *last : draw.pick(values);
}

Ref ProgramBuilder::recent_float(int least_rank) {
  for (int tries = values.empty() ? 0 : 3; tries > 0; --tries) {
    const Ref x = recent();
    if (!is_integral(dtype(x)) && rank(x) >= least_rank) return x;
  }
  return fresh_float(least_rank);
}

Ref ProgramBuilder::like(const ResultType& wanted) {
  std::vector<Ref> same;
  std::ranges::copy_if(values, std::back_inserter(same), [&](Ref x) { return type(x) == wanted; });
  return draw.percent(same.size() > 1 ? 60
                      : same.empty()  ? 0
                                      : 15)
             ? draw.pick(same)
             : input(wanted);
}

Ref ProgramBuilder::beside(Ref x) {
  return like({dtype(x), draw.percent(70) ? shape(x) : draw_broadcast(draw, shape(x))});
}

int64_t ProgramBuilder::length(Ref ref, int dim) const {
  if (dim < -rank(ref) || dim >= rank(ref)) throw StepRefused{};
  return shape(ref)[dim < 0 ? dim + rank(ref) : dim];
}

int ProgramBuilder::dim(Ref ref) {
  if (rank(ref) == 0) throw StepRefused{};
  return static_cast<int>(draw.between(0, rank(ref) - 1));
}

void ProgramBuilder::check(const Case& step) {
  if (!types.add(step).empty()) throw StepRefused{};
  const int number = static_cast<int>(c.steps.size());
  bool fits = !is_foreign() || foreign_step_refusal(*scope.kernels, types.call_of(step)).empty();
  for (int i = 0; i < types.results_of(number); ++i) {
    const ResultType result = type({number, i});
    fits &= category(result.dtype) <= Category::Float && !is_float8(result.dtype) &&
            numel(result.shape) <= std::min(4 * most_elements_, scope.max_elements) &&
            rank_of(result.shape) <= 6;
  }
  if (fits) return;
  types.keep_first(number);
  throw StepRefused{};
}

Ref ProgramBuilder::add(Case step) {
  const bool misses = steps_to_near_miss == 1;
  if (steps_to_near_miss > 0) --steps_to_near_miss;
  if (misses) {
    if (draw.percent(75)) return add(near_miss(*this, std::move(step)));
    const Ref result = add(std::move(step));
    if (draw.percent(40)) c.returns.push_back(result);
    return draw.percent(30) ? result : step_among(*this, {"neg", "add", "mul", "relu"}, result);
  }
  const Operator& op = find_operator(step.op);
  // People write arithmetic with its symbols.
  if (step.form == Form::Function && !op.symbols.empty() && step.args.empty() && draw.percent(75))
    step.spelling = Spelling::Operator;
  check(step);
  const int number = static_cast<int>(c.steps.size());
  c.steps.push_back(std::move(step));
  // Ties may change the indices that come with values.
  for (int i = types.results_of(number); i-- > 0;) {
    if (i == 0 || op.returns_list || !is_integral(dtype({number, i})))
      values.push_back({number, i});
  }
  return {number, 0};
}

Ref ProgramBuilder::operator()(const std::string& op, const std::vector<StepInput>& inputs,
                               Args args) {
  Case step{.op = op, .args = std::move(args)};
  for (const StepInput& input : inputs) {
    const auto* number = std::get_if<Number>(&input.value);
    if (const auto* ref = std::get_if<Ref>(&input.value)) step.reads[step.inputs.size()] = *ref;
    step.inputs.push_back(number != nullptr ? Input(*number) : None{});
  }
  step = with_usual_names(std::move(step));
  order_args(step);
  return add(std::move(step));
}

Ref ProgramBuilder::join(const std::string& op, const std::vector<Ref>& list, int64_t dim) {
  return (*this)(op, {list.begin(), list.end()}, {with("dim", dim)});
}

bool ProgramBuilder::attempt(const std::function<void()>& build) {
  const std::array sizes{c.inputs.size(), c.steps.size(), c.returns.size(), values.size()};
  try {
    build();
    return true;
  } catch (const StepRefused&) {
    c.inputs.resize(sizes[0]);
    c.steps.resize(sizes[1]);
    types.keep_first(sizes[1]);
    c.returns.resize(sizes[2]);
    values.resize(sizes[3]);
    return false;
  }
}

}  // namespace opsieve
