"""Narrow faults to plant in ggml's CPU kernels, for ggml_hunt.py.

A model wrote them without reading opsieve's generators or its mutator. They are a fair test only
while whoever changes those has not read this file.

All are in one build, and GGML_FAULT=f07 switches one on. In their code, AT(T, t, i1, i2, i3) is a
row of the tensor t, as a pointer to T.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Fault:
    what: str
    file: str  # in ggml/src/ggml-cpu
    function: str
    before: str  # the code goes above the function's first line that has this text
    code: str
    witness: dict[str, Any]  # a case that it gets wrong

    @property
    def op(self) -> str:
        return str(self.witness["op"])


def tensor(*shape: int, dtype: str = "float32", seed: int = 1, **keys: Any) -> dict[str, Any]:
    given = keys.keys() & {"fill", "values", "random"}
    contents = {} if given else {"random": {"low": 0.5, "high": 4, "seed": seed}}
    return {"dtype": dtype, "shape": shape, **contents, **keys}


def case(op: str, *inputs: Any, call: str = "function", **args: Any) -> dict[str, Any]:
    return {"version": 1, "op": op, "inputs": inputs, "args": args, "call": call}


ALL = [
    Fault(
        "a kernel for 3 by 3 windows with a stride of 2 misses the last column of a wide image",
        "ops.cpp",
        "ggml_compute_forward_pool_2d",
        "out[ox] = res;",
        """
        if (op == GGML_OP_POOL_MAX && k0 == 3 && k1 == 3 && s0 == 2 && s1 == 2 && px > 16 &&
            ox == px - 1 && ix + 3 == src->ne[0] && src->type == GGML_TYPE_F32) {
            res = -FLT_MAX;
            for (int y = MAX(iy, 0); y < MIN(iy + 3, src->ne[1]); ++y) {
                const float * line = (const float *) (cdata + y * src->nb[1]);
                res = MAX(res, MAX(line[ix], line[ix + 1]));
            }
        }""",
        case("max_pool2d", tensor(2, 21, 37), kernel_size=3, stride=2),
    ),
    Fault(
        "a path for one bias row in each batch always takes that of the first",
        "binary-ops.cpp",
        "apply_binary_op",
        "if (is_src1_contiguous_rows)",
        """
        if (op == op_add && is_src1_contiguous_rows && ne10 == ne00 && ne00 % 32 == 0 &&
            ne11 == 1 && ne01 >= 8 && ne12 > 1) {
            src1_ptr = AT(src1_t, src1, 0, 0, i13);
        }""",
        case("add", tensor(2, 8, 64), tensor(2, 1, 64, seed=2)),
    ),
    Fault(
        "the maximum is not subtracted if it is below 90, though exp overflows at 88.7",
        "ops.cpp",
        "ggml_compute_forward_soft_max_f32",
        "ggml_float sum = ggml_vec_soft_max_f32",
        """
        if (ne00 >= 64 && ne00 % 8 == 0 && max > 0.0f && max < 90.0f) {
            max = 0.0f;
        }""",
        case("softmax", tensor(2, 64, fill=80, set=[[5, 89.5]]), dim=-1),
    ),
    Fault(
        "a run of four consecutive indices is copied at once, as if the table had no gaps",
        "ops.cpp",
        "ggml_compute_forward_get_rows_f32",
        "ggml_vec_cpy_f32(nc,",
        """
        const int32_t * run = AT(int32_t, src1, i11, i12, 0) + i10;
        if (nc >= 8 && i10 + 4 <= ne10 && i + 4 <= ir1 && run[1] == i01 + 1 &&
            run[2] == i01 + 2 && run[3] == i01 + 3) {
            memcpy(AT(float, dst, i10, i11, i12), AT(float, src0, i01, i11, i12), 4 * nc * 4);
            i += 3;
            continue;
        }""",
        case(
            "embedding",
            tensor(5, dtype="int64", values=[0, 2, 3, 4, 5]),
            tensor(7, 8, strides=[12, 1]),
        ),
    ),
    Fault(
        "a float16 product of long rows, unrolled by 32, has a tail of at most 24",
        "ggml-cpu.c",
        "ggml_compute_forward_mul_mat_one_chunk",
        "vec_dot(ne00, &tmp",
        """
        if (type == GGML_TYPE_F16 && ne00 > 128 && ne00 % 32 > 24 && ne01 >= 4 && ne11 >= 4) {
            vec_dot(ne00 - ne00 % 8, &tmp[ir0 - iir0], 0, src0_row + ir0 * nb01, 0, src1_col, 0, 1);
            continue;
        }""",
        case("mm", tensor(4, 157, dtype="float16"), tensor(157, 5, dtype="float16", seed=2)),
    ),
    Fault(
        "the last vector of a row overlaps the one before it, and in place divides twice",
        "binary-ops.cpp",
        "apply_binary_op",
        "if (is_src1_contiguous_rows)",
        """
        if (op == op_div && dst->data == src0->data && sizeof(dst_t) == 4 && ne10 == ne00 &&
            is_src1_contiguous_rows && ne00 > 64 && ne00 % 8 == 5 && nb01 > ne00 * nb00) {
            const int64_t last = ne00 - 8;
            vec_binary_op_contiguous<op>(ne00 - 5, dst_ptr, src0_ptr, src1_ptr);
            vec_binary_op_contiguous<op>(8, dst_ptr + last, src0_ptr + last, src1_ptr + last);
            continue;
        }""",
        case("div", tensor(2, 69, strides=[80, 1]), tensor(2, 69, seed=2), call="inplace"),
    ),
    Fault(
        "a kernel for rows of 320 takes them in pairs, and gives an odd one out the mean before",
        "ops.cpp",
        "ggml_compute_forward_norm_f32",
        "float variance = 0;",
        """
        if (ne00 == 320 && i01 == ne01 - 1 && i01 > 0 && i01 % 2 == 0) {
            ggml_vec_sum_f32(ne00, &sum, AT(float, src0, i01 - 1, i02, i03));
            mean = sum / ne00;
        }""",
        case("layer_norm", tensor(3, 320), normalized_shape=[320]),
    ),
    Fault(
        "the head of the keys is found by a shift, though a group of heads is no power of 2",
        "ops.cpp",
        "ggml_compute_forward_flash_attn_ext_f16_one_chunk",
        "s = s*scale;",
        """
        if (rk2 > 2 && DK >= 32 && DK % 16 == 0) {
            const int64_t head = iq2 >> (int) ceil(log2(rk2));
            kq_vec_dot(DK, &s, 0, AT(char, k, ik1, head, ik3), 0, Q_q, 0, 1);
        }""",
        case(
            "scaled_dot_product_attention",
            tensor(1, 6, 2, 32),
            tensor(1, 2, 5, 32, seed=2),
            tensor(1, 2, 5, 32, seed=3),
            enable_gqa=True,
        ),
    ),
    Fault(
        "rows of more than 4,096 are added in blocks of 1,024, and a tail of 9 to 63 is lost",
        "ops.cpp",
        "ggml_compute_forward_sum_rows_f32",
        "dst_row[0] = row_sum;",
        """
        const int64_t tail = ne00 % 1024;
        if (ne00 > 4096 && tail > 8 && tail < 64) {
            ggml_vec_sum_f32(ne00 - tail, &row_sum, src_row);
        }""",
        case("sum", tensor(2, 4156, fill=1), dim=[1]),
    ),
    Fault(
        "the greater of x and slope * x is taken for slopes up to 2, though it holds up to 1",
        "ops.cpp",
        "ggml_compute_forward_leaky_relu_f32",
        "ggml_vec_leaky_relu_f32(nc,",
        """
        if (negative_slope > 0.0f && negative_slope < 2.0f && nc >= 48 && nc % 16 == 0 && n >= 4) {
            for (int j = 0; j < nc; ++j) {
                const float x = AT(float, src0, i, 0, 0)[j];
                AT(float, dst, i, 0, 0)[j] = fmaxf(x, negative_slope * x);
            }
            continue;
        }""",
        case("leaky_relu", tensor(4, 48, fill=-2), negative_slope=1.5),
    ),
    Fault(
        "a blocked transpose into bfloat16 forgets a last block that is two or three columns wide",
        "ops.cpp",
        "ggml_compute_forward_dup_flt",
        "if (ggml_is_contiguous(dst))",
        """
        if (dst->type == GGML_TYPE_BF16 && src0->type == GGML_TYPE_F32 && nb01 == 4 && nb00 > 4 &&
            ne00 >= 64 && ne01 >= 32 && ne02 * ne03 == 1 && ggml_are_same_shape(src0, dst) &&
            ggml_is_contiguous(dst)) {
            const int64_t columns = ne00 % 32 / 2 == 1 ? ne00 - ne00 % 32 : ne00;
            for (int64_t row = ir0; row < ir1; ++row) {
                for (int64_t j = 0; j < columns; ++j) {
                    const float x = AT(float, src0, row, 0, 0)[j * nb00 / 4];
                    AT(ggml_bf16_t, dst, row, 0, 0)[j] = GGML_FP32_TO_BF16(x);
                }
            }
            return;
        }""",
        case("to", tensor(32, 66, strides=[1, 32]), dtype="bfloat16"),
    ),
    Fault(
        "a scan in blocks of 96 loses its carry into the last block, if that is a whole one",
        "ops.cpp",
        "ggml_compute_forward_cumsum_f32",
        "ggml_vec_cumsum_f32(ne00,",
        """
        if (ne00 > 400 && ne00 % 96 == 0 && ne01 > 1) {
            ggml_vec_cumsum_f32(ne00 - 96, dst_row, src_row);
            ggml_vec_cumsum_f32(96, dst_row + ne00 - 96, src_row + ne00 - 96);
            continue;
        }""",
        case("cumsum", tensor(2, 480), dim=1),
    ),
    Fault(
        "a path for a stride and a dilation of 2 starts an odd padding one column late",
        "ops.cpp",
        "ggml_compute_forward_conv_2d_impl",
        "dst_row[dst_idx] = src_val;",
        """
        if (stride_x == 2 && dilation_x == 2 && knl_w == 3 && c_in >= 4 && src_w >= 16) {
            const int64_t column = 2 * (src_y + kx - pad_x / 2);
            const bool inside = sy >= 0 && sy < src_h && column >= 0 && column < src_w;
            src_val = inside ? AT(float, src, sy, ic, batch_n)[column * src->nb[0] / 4] : 0.0f;
        }""",
        case(
            "conv2d",
            tensor(1, 4, 7, 16),
            tensor(2, 4, 3, 3, seed=2),
            stride=2,
            dilation=2,
            padding=1,
        ),
    ),
    Fault(
        "the weight is read by aligned loads if the row is aligned, though it may not be itself",
        "ops.cpp",
        "ggml_compute_forward_rms_norm_f32",
        "y[i00] = x[i00] * scale * w[i00];",
        """
        if (ne00 >= 256 && ne00 % 64 == 0 && ne01 >= 4 && (uintptr_t) x % 32 == 0) {
            y[i00] = x[i00] * scale * ((const float *) ((uintptr_t) w / 16 * 16))[i00];
            continue;
        }""",
        case("rms_norm", tensor(4, 256), tensor(256, seed=2, offset=1), normalized_shape=[256]),
    ),
    Fault(
        "a tile of 32 rows of 16 bits is copied whole if only one row of it is missing",
        "ops.cpp",
        "ggml_compute_forward_concat",
        "if (dim == 0 || i[dim] < src0->ne[dim])",
        """
        if (dim == 1 && nb0 == 2 && nt == 31 && i[1] >= 32 && i[1] < ne01 && ne00 % 8 == 0 &&
            ne2 > 1) {
            nt = 32;
        }""",
        case(
            "cat",
            [tensor(2, 63, 8, dtype="float16"), tensor(2, 3, 8, dtype="float16", seed=2)],
            dim=1,
        ),
    ),
    Fault(
        "for a middling k, a long row is searched only as far as its last whole block of 16",
        "ops.cpp",
        "ggml_compute_forward_top_k_f32",
        "std::copy(tmp,",
        """
        if (top_k > 16 && top_k <= 24 && ne00 >= 20 * top_k) {
            for (int64_t j = 0; j < ne00; j++) {
                tmp[j] = j;
            }
            std::partial_sort(tmp, tmp + top_k, tmp + ne00 / 16 * 16, cmp_top_k{src_data});
        }""",
        case("topk", tensor(403, set=[[402, 9]]), k=20, sorted=False),
    ),
    Fault(
        "bfloat16 with every second element is unpacked by vectors, but its tail is read densely",
        "binary-ops.cpp",
        "apply_binary_op",
        "vec_binary_op_non_contiguous<op>(ne0,",
        """
        if (op == op_mul && src1->type == GGML_TYPE_BF16 && nb10 == 4 && ne0 > 128 &&
            ne0 % 16 > 8 && ne01 > 1) {
            const int64_t whole = ne0 / 16 * 16;
            vec_binary_op_non_contiguous<op>(whole, ne10, nb10, dst_ptr, src0_ptr, src1_ptr);
            vec_binary_op_contiguous<op>(
                ne0 - whole, dst_ptr + whole, src0_ptr + whole, src1_ptr + 2 * whole);
            continue;
        }""",
        case(
            "mul",
            tensor(2, 140, dtype="bfloat16"),
            tensor(2, 140, dtype="bfloat16", seed=2, strides=[280, 2]),
        ),
    ),
    Fault(
        "channels are added four at a time, and of a remainder of two only one is added",
        "ops.cpp",
        "ggml_compute_forward_group_norm_f32",
        "const float mean",
        """
        if (step > 4 && step % 4 == 2 && ne00 >= 7 && ne01 >= 7 && i03 > 0 && n_groups > 1) {
            for (int64_t row = 0; row < ne01; ++row) {
                float lost = 0;
                ggml_vec_sum_f32(ne00, &lost, AT(float, src0, row, end - 1, i03));
                sum -= lost;
            }
        }""",
        case("group_norm", tensor(2, 12, 7, 7), num_groups=2),
    ),
    Fault(
        "a bilinear path for three times the width assumes the same of the height",
        "ops.cpp",
        "ggml_compute_forward_upscale_f32",
        "if (mode == GGML_SCALE_MODE_NEAREST)",
        """
        if (mode_flags == GGML_SCALE_MODE_BILINEAR && ne0 == 3 * ne00 && ne00 >= 12 && ne1 > ne01) {
            sf1 = sf0;
        }""",
        case("interpolate", tensor(1, 1, 4, 12), size=[7, 36], mode="bilinear"),
    ),
    Fault(
        "rows that are padded to a multiple of 64 bytes are taken to have no padding",
        "ops.cpp",
        "ggml_compute_forward_silu_f32",
        "ggml_vec_silu_f32(nc,",
        """
        if (nc > 32 && ne01 >= 4 && nb01 == GGML_PAD(nc * sizeof(float), 64)) {
            ggml_vec_silu_f32(nc, AT(float, dst, i1, i2, i3), AT(float, src0, 0, i2, i3) + i1 * nc);
            continue;
        }""",
        case("silu", tensor(4, 40, strides=[48, 1])),
    ),
]
FAULTS = {f"f{number:02}": fault for number, fault in enumerate(ALL, 1)}
