<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="opsieve torch:cpu" tests="1" failures="1" errors="0" skipped="0" time="0.010">
    <testcase classname="opsieve.div" name="div-value-1b6b">
      <failure message="new: result[0] = 187.0; accepted: 186.0">file      floor.json
call      torch.div(a, b, rounding_mode=&#34;floor&#34;)
a         bfloat16[2] = [560.0, 560.0]
b         bfloat16[2] = [3.0, 3.0]
got       result[0] = 187.0 (2 of 2 elements are wrong)
accepted  186.0
replay    opsieve replay --device torch:cpu results/replay/findings/div-value-1b6b/case.json
</failure>
    </testcase>
  </testsuite>
</testsuites>
