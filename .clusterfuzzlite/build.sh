#!/bin/bash -eu
# Builds the libFuzzer targets into $OUT, from the top of the checkout.
set -eu
build=${WORK:-$PWD}/build-clusterfuzzlite

# The tool's own code gives no feedback, and the system's libraries need the system's libstdc++.
# The targets run on a machine without those libraries, so they take copies along.
cmake -S . -B "$build" -G Ninja --fresh -DOPSIEVE_TESTS=OFF -DOPSIEVE_COVERAGE=ON \
  -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0 \
  -DCMAKE_CXX_COMPILER="$CXX" \
  -DCMAKE_CXX_FLAGS="$CXXFLAGS -fno-sanitize=fuzzer-no-link -stdlib=libstdc++" \
  -DOPSIEVE_FUZZING_ENGINE="$LIB_FUZZING_ENGINE" \
  -DCMAKE_BUILD_WITH_INSTALL_RPATH=ON -DCMAKE_INSTALL_RPATH="\$ORIGIN/lib"
cmake --build "$build" --parallel "$(nproc)" --target fuzz_targets

mkdir -p "$OUT/lib"
cp fuzz/targets/case_file.dict "$OUT/fuzz_case_file.dict"
for target in "$build"/fuzz_*; do
  name=$(basename "$target")
  cp "$target" "$OUT"
  ldd "$target" | awk '/libfmt|libtomlplusplus|librapidcheck/ {print $3}' | xargs -r cp -t "$OUT/lib"
  # A target passes over the seeds of other families.
  find corpus -name '*.json' -not -path '*/large/*' >"$build/seeds.txt"
  cmake -E tar cf "$OUT/${name}_seed_corpus.zip" --format=zip --files-from="$build/seeds.txt"
done
