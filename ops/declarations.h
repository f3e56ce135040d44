// Every operator, by the file that declares it.
#pragma once

#include <array>

#include "ops/operator.h"

namespace opsieve {

Operators arithmetic_operators();
Operators division_operators();
Operators comparison_operators();
Operators logic_operators();
Operators unary_operators();
Operators activation_operators();
Operators ternary_operators();
Operators copy_operators();
Operators joining_operators();
Operators padding_operators();
Operators triangle_operators();
Operators rearranging_operators();
Operators view_operators();
Operators filling_operators();
Operators sum_operators();
Operators running_product_operators();
Operators moment_operators();
Operators extreme_operators();
Operators histogram_operators();
Operators distance_operators();
Operators selection_operators();
Operators softmax_operators();
Operators loss_operators();
Operators norm_operators();
Operators gating_operators();
Operators dropout_operators();
Operators product_operators();
Operators linear_operators();
Operators integer_product_operators();
Operators scaled_product_operators();
Operators convolution_operators();
Operators pooling_operators();
Operators interpolation_operators();
Operators grid_sample_operators();
Operators attention_operators();
Operators indexing_operators();
Operators advanced_indexing_operators();
Operators embedding_bag_operators();
Operators calibration_operators();
Operators quantize_operators();
Operators optimizer_operators();

inline constexpr std::array kDeclarations{arithmetic_operators,
                                          division_operators,
                                          comparison_operators,
                                          logic_operators,
                                          unary_operators,
                                          activation_operators,
                                          ternary_operators,
                                          copy_operators,
                                          joining_operators,
                                          padding_operators,
                                          triangle_operators,
                                          rearranging_operators,
                                          view_operators,
                                          filling_operators,
                                          sum_operators,
                                          running_product_operators,
                                          moment_operators,
                                          extreme_operators,
                                          histogram_operators,
                                          distance_operators,
                                          selection_operators,
                                          softmax_operators,
                                          loss_operators,
                                          norm_operators,
                                          gating_operators,
                                          dropout_operators,
                                          product_operators,
                                          linear_operators,
                                          integer_product_operators,
                                          scaled_product_operators,
                                          convolution_operators,
                                          pooling_operators,
                                          interpolation_operators,
                                          grid_sample_operators,
                                          attention_operators,
                                          indexing_operators,
                                          advanced_indexing_operators,
                                          embedding_bag_operators,
                                          calibration_operators,
                                          quantize_operators,
                                          optimizer_operators};

// That of programs first.
Operators program_operators();

// These are made from the operators above.
Operators backward_operators(const Operators& forward);
Operators foreach_operators(const Operators& base);

// For a file that declares several groups.
Operators joined(std::initializer_list<Operators> groups);
// The one that has this name.
const Operator& declared(const Operators& all, std::string_view name);

}  // namespace opsieve
