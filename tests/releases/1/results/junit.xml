<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="opsieve sim:mul-tail,div-int-trap,softmax-no-max,std-half-accumulator,mul-host-first" tests="7" failures="7" errors="0" skipped="0" time="2.233">
    <testcase classname="opsieve.div" name="div-crash-af1f">
      <failure message="new: the worker died of SIGFPE; accepted: a result or an error">when      int8, int16, int32 or int64; rounding_mode: trunc or floor; values: limit; any layout
call      torch.div(a, b, rounding_mode=&#34;floor&#34;)
a         int32[1] = [-2147483648]
b         int32[1] = [-1]
got       the worker died of SIGFPE
accepted  a result or an error
replay    opsieve replay --device sim:mul-tail,div-int-trap,softmax-no-max,std-half-accumulator,mul-host-first results/findings/div-crash-af1f/case.json
</failure>
    </testcase>
    <testcase classname="opsieve.mul" name="mul-value-14f2">
      <failure message="new: result[16] = 0.0; accepted: 1.0">when      any dtype; 17 or more elements; any layout
call      torch.mul(a, b)
a         float16[17] = all 1.0
b         float16[17] = all 1.0
got       result[16] = 0.0
accepted  1.0
replay    opsieve replay --device sim:mul-tail,div-int-trap,softmax-no-max,std-half-accumulator,mul-host-first results/findings/mul-value-14f2/case.json
</failure>
    </testcase>
    <testcase classname="opsieve.softmax" name="softmax-value-6db3">
      <failure message="new: result[0] = nan; accepted: 1.0">when      float16, bfloat16 or float32; any layout
call      torch.softmax(a, dim=0)
a         float16[1] = [100.0]
got       result[0] = nan
accepted  1.0
replay    opsieve replay --device sim:mul-tail,div-int-trap,softmax-no-max,std-half-accumulator,mul-host-first results/findings/softmax-value-6db3/case.json
</failure>
    </testcase>
    <testcase classname="opsieve.std_mean" name="std_mean-value-b20e">
      <failure message="new: std = 0.003193; accepted: 0.0 to 3.04e-06">when      float16 or bfloat16; 2 or more elements; any layout
call      torch.std_mean(a)
a         float16[3] = [5.9, 5.9, 5.9]
got       std = 0.003193 (2 of 2 elements are wrong)
accepted  0.0 to 3.04e-06
replay    opsieve replay --device sim:mul-tail,div-int-trap,softmax-no-max,std-half-accumulator,mul-host-first results/findings/std_mean-value-b20e/case.json
</failure>
    </testcase>
    <testcase classname="opsieve.mul" name="mul-error-cdd4">
      <failure message="new: raised Expected all tensors to be on the same device; accepted: float16[1]">when      any dtype; operands: on the host + 0-dim; any layout
call      torch.mul(a, b)
a         float16[] (on the host) = 1.0
b         float16[1] = [1.0]
got       raised Expected all tensors to be on the same device
accepted  float16[1]
replay    opsieve replay --device sim:mul-tail,div-int-trap,softmax-no-max,std-half-accumulator,mul-host-first results/findings/mul-error-cdd4/case.json
</failure>
    </testcase>
    <testcase classname="opsieve.softmax" name="softmax-special-cf2f">
      <failure message="new: result[0] = 0.0; accepted: nan">when      any dtype; values: inf; 2 or more elements; any layout
call      torch.softmax(a, dim=0)
a         float16[2] = [1.0, inf]
got       result[0] = 0.0
accepted  nan
replay    opsieve replay --device sim:mul-tail,div-int-trap,softmax-no-max,std-half-accumulator,mul-host-first results/findings/softmax-special-cf2f/case.json
</failure>
    </testcase>
    <testcase classname="opsieve.std_mean" name="std_mean-range-5ae1">
      <failure message="new: std = inf; accepted: 282.2">when      float16; 2 or more elements; any layout
call      torch.std_mean(a)
a         float16[2] = [1.0, 400.0]
got       std = inf
accepted  282.2
replay    opsieve replay --device sim:mul-tail,div-int-trap,softmax-no-max,std-half-accumulator,mul-host-first results/findings/std_mean-range-5ae1/case.json
</failure>
    </testcase>
  </testsuite>
</testsuites>
