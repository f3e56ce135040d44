// Every operator. all_operators() lists them.
#pragma once

#include "oracles/operator.h"

namespace opsieve {

Operator declare_mul();
Operator declare_div();
Operator declare_std_mean();
Operator declare_topk();
Operator declare_ifmr();

}  // namespace opsieve
