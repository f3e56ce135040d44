#include "core/dtype.h"

#include <map>
#include <stdexcept>

#include "core/error.h"
#include "core/text.h"

namespace opsieve {

const DTypes& all_dtypes() {
  static const DTypes all = [] {
    DTypes result;
    for (const DTypeInfo& row : kDTypeInfo) result.push_back(row.dtype);
    return result;
  }();
  return all;
}

const DTypes& arithmetic_dtypes() {
  static const DTypes dtypes = [] {
    DTypes result = all_dtypes();
    std::erase_if(result, is_float8);
    return result;
  }();
  return dtypes;
}

DTypes default_dtypes() {
  DTypes dtypes = all_dtypes();
  std::erase_if(dtypes, [](DType dtype) { return info(dtype).release != 1; });
  return dtypes;
}

DType parse_dtype(std::string_view text) {
  static const auto by_name = [] {
    std::map<std::string, DType> all;
    for (const DTypeInfo& row : kDTypeInfo) {
      all.emplace(row.name, row.dtype);
      for (const std::string& other : split(row.other_names, ' ')) all.emplace(other, row.dtype);
    }
    return all;
  }();
  std::string spelled = lower(text);
  for (const std::string_view prefix : {"torch.", "np.", "numpy."}) {
    if (spelled.starts_with(prefix)) spelled.erase(0, prefix.size());
  }
  if (const auto found = by_name.find(spelled); found != by_name.end()) return found->second;
  Names names;
  for (const DType dtype : all_dtypes()) names.push_back(name(dtype));
  throw InputError(unknown("dtype", spelled, names));
}

void throw_not_a_float(DType dtype) { throw std::logic_error(name(dtype) + " is not a float"); }

}  // namespace opsieve
