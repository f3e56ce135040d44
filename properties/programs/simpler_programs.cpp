#include "properties/programs/simpler_programs.h"

#include "ops/program/steps.h"
#include "properties/programs/program_edits.h"

namespace opsieve {
namespace {

// Of a value in each call: the true one for the call that is judged.
std::vector<Input> as_inputs(const Case& c, Ref value, const Tensor& seen) {
  std::vector<Input> inputs{seen};
  for (size_t call = 1; call <= c.earlier_calls; ++call) {
    StepTypes types(c, call);
    for (const Case& step : c.steps) types.add(step);
    const ResultType type = types.of(value).type;
    inputs.emplace_back(make_tensor(type.dtype, type.shape, {Number::of_int(1)}));
  }
  return inputs;
}

void add_plainer_steps(const Case& c, int number, ProgramEdits& edits) {
  const Case& step = c.steps[number];
  const Operator& op = find_operator(step.op);
  const auto edit = [&](const auto& change) {
    edits.emplace_back([=](Case& program) { change(program.steps[number]); });
  };
  for (const NamedArg& arg : step.args)
    edit([name = arg.name](Case& own) { own.args.erase(name); });
  if (step.form == Form::InPlace && !op.function.empty())
    edit([](Case& own) { own.form = Form::Function; });
  for (const auto& [input, ref] : step.reads) {
    const bool is_listed =
        !step.lists.empty() && step.lists[0].count > 1 && step.inputs.size() == step.lists[0].count;
    if (!is_listed && !slot_of(step, input).optional) continue;
    edit([input, is_listed, size = step.inputs.size()](Case& own) {
      if (own.inputs.size() != size || own.reads.erase(input) == 0 || !is_listed) return;
      own.erase_inputs(input, 1);
      std::map<size_t, Ref> reads;
      for (const auto& [place, read] : own.reads) reads[place - (place > input ? 1 : 0)] = read;
      own.reads = reads;
    });
  }
  // One defect should have one form, whichever elementwise step or write stood beside it.
  if ((op.family != Family::Elementwise && step.form != Form::InPlace) || step.op == "clone")
    return;
  const Ref first = step.reads.begin()->second;
  const Ref last = step.reads.rbegin()->second;
  for (const Ref operand : std::set{first, step.form == Form::InPlace ? first : last}) {
    edit([=, form = step.form](Case& own) {
      own = {.op = "neg", .inputs = {None{}}, .form = form, .reads = {{0, operand}}};
    });
  }
  if (step.reads.size() < 2) return;
  edit([=, form = step.form](Case& own) {
    own = {.op = "add", .inputs = {None{}, None{}}, .form = form, .reads = {{0, first}, {1, last}}};
  });
}

void add_shorter_lengths(const Case& c, ProgramEdits& edits) {
  std::set<int64_t> lengths;
  for (const Tensor* input : c.input_tensors())
    lengths.insert(input->shape.begin(), input->shape.end());
  for (const int64_t from : lengths) {
    for (const int64_t to : std::set<int64_t>{1, 2, 3, from / 2}) {
      if (to == 0 || (to >= from && from > 0)) continue;
      edits.emplace_back([=](Case& program) {
        for (size_t call = 0; call <= program.earlier_calls; ++call)
          resize_inputs(program, call, from, to);
        resize_args(program, from, to);
      });
    }
  }
}

// Small whole numbers, which differ from their neighbours and from those of the next input.
void count_up(Case& c) {
  constexpr int64_t kMostCounted = 64;
  int64_t next = 0;
  for (Tensor* tensor : c.tensors()) {
    if (is_integral(tensor->dtype) || tensor->numel() > kMostCounted || !tensor->storage.empty() ||
        overlaps_itself(*tensor))
      continue;
    Values values;
    while (std::ssize(values) < tensor->numel())
      values.push_back(Number::of_float(static_cast<double>(next++ % 7 + 1)));
    tensor->contents = {std::move(values)};
  }
}

void add_plainer_inputs(const Case& c, ProgramEdits& edits) {
  std::set<DType> dtypes;
  for (size_t i = 0; i < c.tensors().size(); ++i) {
    const Tensor& tensor = *c.tensors()[i];
    dtypes.insert(tensor.dtype);
    if (tensor == plain_copy(tensor)) continue;
    edits.emplace_back(
        [=](Case& program) { *program.tensors()[i] = plain_copy(*program.tensors()[i]); });
  }
  dtypes.erase(DType::Float32);
  for (const DType from : dtypes) {
    edits.emplace_back([=](Case& program) {
      for (Tensor* tensor : program.input_tensors()) {
        if (tensor->dtype == from) *tensor = with_dtype(*tensor, DType::Float32);
      }
    });
  }
  for (size_t i = 0; i < c.arity(); ++i) {
    if (c.number(i) == nullptr) continue;
    edits.emplace_back([i, number = *c.number(i)](Case& program) {
      for (Case& step : program.steps) {
        std::erase_if(step.reads, [&](const auto& read) {
          const bool is_it = read.second == Ref{Ref::kInput, static_cast<int>(i)};
          if (is_it) step.inputs[read.first] = number;
          return is_it;
        });
      }
    });
  }
  edits.emplace_back(count_up);
}

void add_fewer_outputs(const Case& c, ProgramEdits& edits) {
  const int count = static_cast<int>(c.steps.size());
  // Each value alone, without the writes that come after it. Of a long program, only some.
  for (int number = 0; number < count; number += 1 + count / 25) {
    edits.emplace_back([=](Case& program) {
      for (int later = number + 1; later < count; ++later) drop_write(program, later);
      program.returns = {{number, 0}};
    });
  }
  for (const Ref ref : c.returns) {
    edits.emplace_back([=](Case& program) { program.returns = {ref}; });
    edits.emplace_back([=](Case& program) { std::erase(program.returns, ref); });
  }
  edits.emplace_back([](Case& program) { program = forward_call(program); });
  for (const size_t input : c.requires_grad)
    edits.emplace_back([=](Case& program) { std::erase(program.requires_grad, input); });
  for (size_t call = 1; call <= c.earlier_calls; ++call) {
    edits.emplace_back([=](Case& program) {
      if (call > program.earlier_calls) return;
      program.erase_inputs(call * program.arity(), program.arity());
      --program.earlier_calls;
    });
  }
  if (!c.before.empty()) edits.emplace_back([](Case& program) { program.before.clear(); });
  for (const NamedArg& option : c.options)
    edits.emplace_back([name = option.name](Case& program) { program.options.erase(name); });
}

void add_fewer_steps(const Case& c, const std::vector<Case>& calls, ProgramEdits& edits) {
  const StepTypes types = StepTypes::of_all(c);
  std::set<Ref> made_inputs;
  for (int number = 0; number < std::ssize(c.steps); ++number) {
    const Case& step = c.steps[number];
    if (step.form == Form::InPlace)
      edits.emplace_back([=](Case& program) { drop_write(program, number); });
    for (const auto& [input, ref] : step.reads) {
      if (types.of(ref).is_number || !is_data(types.call_of(step), input)) continue;
      if (step.form != Form::InPlace) {
        edits.emplace_back([number, input](Case& program) {
          redirect(program, {number, 0}, program.steps[number].reads.at(input));
        });
      }
      if (ref.is_input() || calls.empty() || !made_inputs.insert(ref).second) continue;
      edits.emplace_back(
          [ref, inputs = as_inputs(c, ref, *calls[number].tensor(input))](Case& program) {
            redirect(program, ref, add_input(program, inputs));
          });
    }
  }
}

}  // namespace

ProgramEdits fewer_parts(const Case& c, const std::vector<Case>& calls) {
  ProgramEdits edits;
  add_fewer_outputs(c, edits);
  add_fewer_steps(c, calls, edits);
  return edits;
}

ProgramEdits plainer_parts(const Case& c, const std::vector<Case>& /*calls*/) {
  ProgramEdits edits;
  add_shorter_lengths(c, edits);
  for (int number = 0; number < std::ssize(c.steps); ++number) add_plainer_steps(c, number, edits);
  add_plainer_inputs(c, edits);
  return edits;
}

}  // namespace opsieve
