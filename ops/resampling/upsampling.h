// ATen has an operator for each mode of interpolate and each rank.
#pragma once

#include "core/case.h"

namespace opsieve {

// Their names, each with this ending, as AtenNames lists them.
std::string upsampling_names(const std::string& ending);
// For AtenNames::translate, forward and backward.
bool from_upsampling(Case& c);
// The call of the backward operator for a case of interpolate_backward.
std::string upsampling_backward_source(const Case& c);

}  // namespace opsieve
