// The arguments of an operator that are not operands. Each has a kind, which reads, draws, refits
// and classifies its values, so that no code outside ops/ needs to know what an argument means.
// The common kinds are here; `dim` is in geometry/rows.h, and the rest are beside their operators.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/case.h"

namespace opsieve {

class Draw;
struct ArgKind;

struct Param {
  std::string name;
  const ArgKind* kind = nullptr;
  Arg fallback;  // its value when it is left out
  bool required = false;
  bool keyword_only = false;
  bool shapes = false;  // it decides which shapes are valid, so it is drawn with them
  // Its typical values, or else their range.
  std::vector<Arg> choices;
  double low = 0;
  double high = 0;
  int length = 1;        // of a list with one entry for each dimension
  std::string excludes;  // a parameter that cannot be given with it
  // It was added after its operator was released, so a kernel gets it only if it names it.
  bool opt_in = false;
  bool for_gradient = false;  // it changes only the gradient, so only gradient cases have it
};

// A class of values that a trigger can name. Its label is part of the known-issue format.
struct ArgClass {
  std::string label;
  std::function<bool(const Arg&, const Case&)> holds;  // null for the last: all other values
};
using ArgClasses = std::vector<ArgClass>;

// Parts that kinds are made of.
bool is_integer_arg(const Param& param, const Arg& arg);
bool is_real_arg(const Param& param, const Arg& arg);
bool is_list_arg(const Param& param, const Arg& arg);
Arg read_words(const Param& param, const Arg& arg);    // "Floor", "None", "inf"
Arg read_integer(const Param& param, const Arg& arg);  // those, and 2.0 for 2
Arg draw_choice(Draw& draw, const Param& param, Case& c);
Arg draw_any_list(Draw& draw, const Param& param, const Case& c);
ArgClasses each_choice(const Param& param);
ArgClasses given_or_default(const Param& param);
ArgClass class_of_numbers(std::string label, bool (*holds)(double));

// The defaults make an integer that is one of `choices`. A null function has nothing to do.
struct ArgKind {
  const char* expected = "an integer";
  bool (*has_type)(const Param&, const Arg&) = is_integer_arg;
  // From what people type to the one form that the program knows. It may throw InputError.
  Arg (*read)(const Param&, const Arg&) = read_integer;

  double percent = 35;  // how often a generated call gives it
  // The case has its operands' shapes, and the arguments that come before this one.
  Arg (*draw)(Draw&, const Param&, Case&) = draw_choice;
  Arg (*draw_invalid)(Draw&, const Param&, const Case&) = nullptr;  // one that may well raise
  ArgClasses (*classes)(const Param&) = nullptr;

  bool exhaustive = false;  // `choices` are all its valid values
  bool is_mode = false;     // each choice is another computation
  bool is_size = false;     // kernels compare it with constants, as they do lengths
  bool is_operand = false;  // it is computed with, so any value of the data is of interest
  bool is_dtype = false;    // it is a dtype's name

  // The least rank of the first input at which a value is valid.
  int (*least_rank)(const Arg&) = nullptr;
  // Its value for a kernel that has no parameter for it, if that is not the default.
  Arg (*implied)(const Case&) = nullptr;
  // Gives it to a call that PyTorch's overloads would refuse without it.
  void (*add_if_needed)(const Param&, Case&) = nullptr;

  // These keep a call valid: after any edit; before the first input, of this rank, loses an axis of
  // length 1; and once the inputs have become vectors.
  void (*refit)(const Param&, Case&) = nullptr;
  void (*drop_axis)(const Param&, int axis, int rank, Case&) = nullptr;
  void (*flatten)(const Param&, Case&) = nullptr;

  // As Python source for PyTorch, and for NumPy and its kin.
  std::string (*torch_text)(const Arg&) = to_text;
  std::string (*numpy_text)(const Arg&) = to_text;
};

// Every value, for a parameter that has few.
inline std::vector<Arg> choices_of(const Param& param) {
  return param.kind->exhaustive ? param.choices : std::vector<Arg>{};
}

// A value that a kernel fixes, as it is for this call.
inline Arg fixed_value(const Param& param, const Arg& fixed, const Case& c) {
  return fixed == Arg() && param.kind->implied != nullptr ? param.kind->implied(c) : fixed;
}

Param flag_param(const char* name, bool fallback);
// The first is the default. Any other string makes an invalid call.
Param mode_param(const char* name, const std::vector<Arg>& choices);
Param integer_param(const char* name, int64_t fallback, const Shape& typical);
// A list of integers, and one that decides shapes. Each is drawn from `low` to `high` with no
// regard for the call, so the geometry's `refit` must make it valid. With a length of 0, the list
// has an entry for each dimension of the first input, and with -n it has 1 to n.
Param list_param(const char* name, int64_t low, int64_t high, int length = 0);
Param shape_param(const char* name, Arg fallback, int64_t low, int64_t high);
// From 1 to `most`, and usually small.
Param size_param(const char* name, Arg fallback, int64_t most);
// The first of `typical` is the default.
Param real_param(const char* name, const std::vector<double>& typical);
Param real_param(const char* name, double fallback, double low, double high);
// A Python number that is computed with, such as alpha.
Param scalar_param(const char* name, Arg fallback = Number::of_int(1));
// The dtype of the result. A call with one that is not in `known` has no oracle.
Param dtype_param(const char* name = "dtype", const DTypes& known = arithmetic_dtypes());

inline Param required(Param param) {
  param.required = true;
  return param;
}
inline Param keyword_only(Param param) {
  param.keyword_only = true;
  return param;
}
inline Param or_none(Param param) {
  param.fallback = None{};
  return param;
}
inline Param opt_in(Param param) {
  param.opt_in = true;
  return param;
}
inline Param shaping(Param param) {
  param.shapes = true;
  return param;
}

// For ArgKind::drop_axis: removes entries from a list, if it has them.
void drop_entries(Case& c, const Param& param, int64_t first, int64_t count);

}  // namespace opsieve
