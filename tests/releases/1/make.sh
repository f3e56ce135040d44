# How the files that the release wrote were made. It ran here, with the release's opsieve and a
# python3 that has its package and PyTorch 2.14.1 first on the PATH.
set -u
faults=sim:mul-tail,div-int-trap,softmax-no-max,std-half-accumulator,mul-host-first
scratch=$(mktemp -d)

opsieve check --device $faults --op mul,div,softmax,std_mean --dtype float16,int32 --cases 3000 --out results
opsieve triage results --device $faults --known known/accepted.toml --accept --out "$scratch"
opsieve replay floor.json --device torch:cpu --out results/replay
rm results/report.html results/replay/report.html  # large, and nothing reads them

opsieve fuzz --device sim:relu-nan --op relu --cases 200 --dtype float32 --max-elements 8 --corpus corpus --out "$scratch"
ls corpus/*.json | tail -n +9 | xargs rm  # eight are enough
mkdir corpus/regressions && cp floor.json corpus/regressions
cp cases/inplace.json "corpus/$(sha1sum <cases/inplace.json | cut -c -40)"

opsieve corpus merge written cases
cc -shared -fPIC -I plugin/include plugin/spy.c -o "$scratch/spy.so"
CALLS=plugin/calls.jsonl opsieve replay cases --device "plugin:$scratch/spy.so" --out "$scratch"
opsieve ops --json | python3 -m json.tool --compact >operators.json

python3 -B -c 'import kernels, opsieve; opsieve.check(kernels.rare, "relu", cases=1, store="store")'
failures=$(echo store/*)/failures
rm -r store/*/run-*
echo '{"version": 1, "op": "relu", "inputs": [{"dtype": "float32", "shape": [1], "fill": 1234.5}]}' >"$scratch/rare.json"
opsieve corpus merge "$failures" "$scratch/rare.json"
