// Mistakes in where a kernel reads and writes.
#include <algorithm>

#include "diagnosis/explanations.h"
#include "ops/outputs.h"
#include "ops/signature.h"

namespace opsieve {
namespace {

// The layout that a kernel takes a tensor to have.
struct Misreading {
  const char* mistake;
  const char* as;
  void (*edit)(Layout&);
};

constexpr std::array kMisreadings{
    Misreading{"strides", "contiguous strides",
               [](Layout& t) { t.strides = contiguous_strides(t.shape); }},
    Misreading{"offset", "a storage offset of 0", [](Layout& t) { t.offset = 0; }},
    Misreading{"strides", "a last stride of 1",
               [](Layout& t) {
                 if (t.rank() > 0) t.strides.back() = 1;
               }},
    Misreading{"strides", "contiguous strides and no offset", [](Layout& t) {
                 t.strides = contiguous_strides(t.shape);
                 t.offset = 0;
               }}};

// In the order of Case::tensors().
std::vector<Placed> places_of(const Call& call, const Case& c) {
  std::vector<Placed> places;
  const auto add = [&](std::span<const Operand> operands) {
    for (const Operand& operand : operands) {
      if (const auto* place = std::get_if<Placed>(&operand)) places.push_back(*place);
    }
  };
  add(std::span(call.inputs).first(c.inputs.size()));
  places.insert(places.end(), call.out.begin(), call.out.end());
  add(call.grad_outputs);
  return places;
}

Names tensor_names(const Case& c) {
  Names names;
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    if (c.tensor(i) != nullptr) names.push_back(input_name(i));
  }
  for (size_t i = 0; i < c.out.size(); ++i) names.push_back(out_name(c, i));
  for (size_t i = 0; i < c.grad_outputs.size(); ++i) {
    if (std::holds_alternative<Tensor>(c.grad_outputs[i])) names.push_back(incoming_name(c, i));
  }
  return names;
}

// The output that the call leaves in this tensor, if it does.
std::optional<size_t> output_in(const Tensor* tensor, const Observation& seen) {
  SmallVector<const Tensor*> written = seen.c.destinations();
  written.resize(seen.plan.results.size());
  for (const size_t input : updated_inputs(seen.c, seen.plan))
    written.push_back(seen.c.tensor(input));
  const size_t output = std::ranges::find(written, tensor) - written.begin();
  return output < std::min(written.size(), seen.outputs.size()) ? std::optional(output)
                                                                : std::nullopt;
}

// `which` numbers the tensors.
bool fits_misreading(const Observation& seen, const Shape& which, const Misreading& misreading) {
  const Staged staged = stage(seen.c);
  const std::vector<Placed> places = places_of(staged.call, seen.c);
  const SmallVector<const Tensor*> tensors = seen.c.tensors();
  Prediction prediction{seen.c};
  Observation reread = seen;
  for (const int64_t i : which) {
    if (i >= std::ssize(tensors)) return false;
    Placed place = places[i];
    misreading.edit(place);
    if (place.extent() * size_of(place.dtype) >
        staged.call.buffers[place.buffer].size + kGuardBytes)
      return false;
    View view = staged.view(place);
    Values values(view.numel());
    for (int64_t k = 0; k < view.numel(); ++k) values[k] = view.at(k);
    // Many bounds say nothing of a NaN among the inputs, but that it came out is proof enough.
    const auto is_nan = [](const Number& x) { return std::isnan(x.re); };
    const std::optional<WrongElement>& wrong = seen.verdict.tally.first;
    prediction.may_be_vacuous |= wrong && is_nan(wrong->got) &&
                                 std::ranges::any_of(values, is_nan) &&
                                 std::ranges::none_of(tensors[i]->values(), is_nan);
    *prediction.c.tensors()[i] = make_tensor(place.dtype, place.shape, {std::move(values)});
    if (const std::optional<size_t> output = output_in(tensors[i], seen)) {
      view.data = &seen.memory[view.data - staged.memory().data()];
      reread.outputs[*output] = Output(view);
    }
  }
  // A user's reference is not run on a NaN.
  return (prediction.may_be_vacuous && find_operator(seen.c.op).own) ||
         predicts(prediction, reread);
}

// What an element of an output held before the call. A kernel's own new tensor may hold anything,
// but is most often zeros, or one byte throughout.
bool was_there_before(const Observation& seen, int output, int64_t index) {
  const Number got = seen.outputs[output].at(index);
  const SmallVector<const Tensor*> tensors = seen.c.tensors();
  const Staged staged = stage(seen.c);
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (output_in(tensors[i], seen) != output || tensors[i]->shape != seen.outputs[output].shape)
      continue;
    if (got == staged.view(places_of(staged.call, seen.c)[i]).at(index)) return true;
  }
  const auto size = static_cast<size_t>(size_of(seen.outputs[output].dtype));
  const std::span bytes = std::span(seen.outputs[output].bytes).subspan(index * size, size);
  return got.wide() == 0 || (size > 1 && std::ranges::count(bytes, bytes[0]) == std::ssize(bytes));
}

}  // namespace

void explain_by_layouts(const Observation& seen, Explanations& into) {
  const SmallVector<const Tensor*> tensors = seen.c.tensors();
  const Names names = tensor_names(seen.c);
  for (const Misreading& misreading : kMisreadings) {
    const auto add = [&](const Shape& which) {
      const bool writes = std::ranges::any_of(
          which, [&](int64_t i) { return output_in(tensors[i], seen).has_value(); });
      if (seen.verdict.kind == Kind::Memory && !writes) return;
      const bool only_writes = writes && seen.c.form == Form::Out && which.size() == 1;
      Names misread;
      for (const int64_t i : which) misread.push_back(names[i]);
      const std::string_view mistake = misreading.mistake;
      const char* const whose = only_writes ? "`out`" : "an input";
      into.push_back(
          {{fmt::format("{}: {}", mistake, only_writes ? "out" : "input"),
            mistake == "strides" ? fmt::format("the strides of {} are ignored", whose)
                                 : fmt::format("the storage offset of {} is ignored", whose),
            what_gives(fmt::format("{} for {}", misreading.as, join(misread, " and ")))},
           [=](const Observation& x) { return fits_misreading(x, which, misreading); }});
    };
    Shape all;
    for (int64_t i = 0; i < std::ssize(tensors); ++i) {
      Layout misread = *tensors[i];
      misreading.edit(misread);
      if (misread == *tensors[i] || misread.blocked() || misread.sparse) continue;
      all.push_back(i);
      add({i});
    }
    if (all.size() > 1) add(all);
  }
}

void explain_by_unwritten_elements(const Observation& seen, Explanations& into) {
  constexpr int64_t kMostChecked = 64;
  if (std::ranges::none_of(seen.c.input_tensors(), &Tensor::numel)) return;
  const Tally& tally = seen.verdict.tally;
  // A kernel may well give 0 on purpose where the answer is NaN.
  if (!tally.first->accepted.truth.is_finite() && tally.first->got.wide() == 0) return;
  const int output = tally.first->output;
  const Shape shape = seen.outputs[output].shape;
  const int64_t count = std::ssize(tally.wrong_at);
  const bool is_tail = std::ranges::min(tally.wrong_at) == numel(shape) - count;
  std::vector<int64_t> places = tally.wrong_at;
  places.resize(std::min(count, kMostChecked));
  const auto fits = [=](const Observation& x) {
    return x.outputs[output].shape == shape && std::ranges::all_of(places, [&](int64_t index) {
             return was_there_before(x, output, index);
           });
  };
  into.push_back(
      {{"unwritten", "some elements are never written",
        fmt::format("whatever the inputs, {}{} of {} hold 0, a fill pattern or what they held",
                    is_tail ? "the last " : "", with_commas(count),
                    counted(numel(shape), "element"))},
       fits});
}

}  // namespace opsieve
