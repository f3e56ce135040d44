// The p-norm of a vector, and its derivative.
#pragma once

#include <span>

#include "numerics/arithmetic.h"

namespace opsieve {

// (Σ|x|^p)^(1/p). For p = ±inf it is the greatest or least magnitude, and for 0 a count.
Enclosure p_norm(const Arithmetic& math, std::span<const Enclosure> vector, Wide p);

// Its derivative by one element, for a finite p other than 0: sign(x)·(|x| / norm)^(p-1).
Enclosure p_norm_slope(const Arithmetic& math, const Enclosure& x, const Enclosure& norm, Wide p);

// -1, 0 or 1.
Enclosure sign_of(const Enclosure& x);

}  // namespace opsieve
