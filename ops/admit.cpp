// From a case as people type it to the one form that the program knows.
#include <algorithm>
#include <utility>

#include "ops/geometry/loop_nest.h"
#include "ops/gradient/gradient_case.h"
#include "ops/operator_names.h"
#include "ops/program/steps.h"
#include "ops/signature.h"

namespace opsieve {
namespace {

Input as_operand(const Arg& given) {
  const Arg arg = read_words({}, given);
  if (const auto* number = std::get_if<Number>(&arg)) return *number;
  if (arg == Arg()) return None{};
  throw InputError("expected a tensor or a number, not " + printable(to_text(given), 40));
}

// Operands given by name go to their slots, and those left out become None.
void place_operands(const Operator& op, Case& c) {
  const auto first_named = c.inputs.end() - std::ssize(c.keywords);
  std::vector<Input> named(std::make_move_iterator(first_named),
                           std::make_move_iterator(c.inputs.end()));
  const size_t unnamed = c.inputs.size() - named.size();
  const std::vector<size_t> requires_grad = c.requires_grad;
  c.erase_inputs(unnamed, named.size());
  Names names = std::exchange(c.keywords, {});
  for (const Slot& slot : op.slots) {
    const Arg* arg = c.args.find(slot.name);
    if (arg == nullptr) continue;
    named.push_back(reading("args: " + slot.name, [&] { return as_operand(*arg); }));
    names.push_back(slot.name);
    c.args.erase(slot.name);
  }
  // People leave out the brackets of an operator's only list.
  if (op.slots.size() == 1 && op.slots[0].list && c.lists.empty()) c.lists = {{0, c.inputs.size()}};
  if (std::ranges::count(c.lists, size_t{0}, &InputList::count) > 0)
    throw InputError("inputs: at least one must be a tensor");
  while ((!names.empty() || op.slots.back().optional) &&
         slot_number(c, c.inputs.size()) < op.slots.size())
    c.inputs.emplace_back(None{});
  Names slots;
  for (const Slot& slot : op.slots) slots.push_back(slot.name);
  for (size_t i = 0; i < names.size(); ++i) {
    const size_t place =
        reading("args", [&] { return choose("operand of " + op.name, names[i], slots); });
    const size_t input = first_input(c, place);
    if ((op.slots[place].list && !op.slots[place].number) || input >= c.inputs.size() ||
        c.has(input))
      throw InputError("args: " + slots[place] + " belongs in inputs, once");
    c.inputs[input] = std::move(named[i]);
    if (std::ranges::count(requires_grad, unnamed + i) > 0) c.requires_grad.push_back(input);
  }
  std::ranges::sort(c.requires_grad);
}

void check_total_size(const Case& c, int64_t memory_limit) {
  if (volume(loop_lengths(c)) > 0x1p58)
    throw InputError("inputs: the size of the result overflows");
  Wide bytes = 0;
  for (const Tensor* t : c.tensors()) {
    bytes += Wide(t->stored()) * size_of(t->dtype);
  }
  for (const ResultType& result :
       c.is_program() ? StepTypes::of_all(c).results() : find_operator(c.op).plan(c).results) {
    if (volume(result.shape) > 0x1p58) throw InputError("args: the size of the result overflows");
    bytes += Wide(numel(result.shape)) * size_of(result.dtype);
  }
  check_memory("with its results, the case", bytes, memory_limit);
}

}  // namespace

Case with_usual_names(Case c) {
  const NamedOperator named = reading("op", [&] { return understand_call(c.op); });
  const Operator& op = *named.op;
  if (named.in_place && c.form == Form::Out) throw InputError("call: " + c.op + " takes no out");
  if (c.spelling == Spelling::Function && !op.alias.empty() && lower(c.op).ends_with(op.alias)) {
    c.spelling = Spelling::Alias;
  }
  c.op = op.name;
  if (c.form == Form::Function) c.form = named.in_place ? Form::InPlace : op.plain_form();
  place_operands(op, c);
  for (const Param& param : op.params) {
    if (const Arg* arg = c.args.find(param.name))
      c.args.set(param.name, param.kind->read(param, *arg));
  }
  return c;
}

Case admit(Case c, int64_t memory_limit) {
  for (size_t i = 0; i < c.steps.size(); ++i) {
    c.steps[i] = reading("steps: item " + std::to_string(i),
                         [&] { return with_usual_names(std::move(c.steps[i])); });
  }
  c = with_usual_names(std::move(c));
  if (const std::string error = signature_error(c); !error.empty()) throw InputError(error);
  order_args(c);
  std::ranges::for_each(c.steps, order_args);
  check_total_size(c, memory_limit);
  if (const std::string error = incoming_error(c); !error.empty()) throw InputError(error);
  for (Case& earlier : c.before) {
    earlier = reading("before", [&] { return admit(std::move(earlier), memory_limit); });
  }
  return c;
}

Case load_case(const Path& path, int64_t memory_limit) {
  return reading(path.string(), [&] {
    // Once read, a file of many small calls or of `set` takes over ten times the room of its text.
    const int64_t max_bytes = std::max<int64_t>(memory_limit / 32, 1 << 16);
    std::error_code unknown_size;
    if (const uintmax_t size = std::filesystem::file_size(path, unknown_size);
        !unknown_size && std::cmp_greater(size, max_bytes)) {
      throw InputError("the file is over the limit of " + counted(max_bytes, "byte") +
                       ", a 32nd of --memory-limit; raise that");
    }
    try {
      return admit(parse_case(read_text(path, max_bytes), memory_limit), memory_limit);
    } catch (const std::bad_alloc&) {
      throw InputError("there is not enough memory to read it");
    }
  });
}

}  // namespace opsieve
