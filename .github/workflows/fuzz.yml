# The steps of the two fuzzing workflows. To fuzz another device, change `runs-on` and `env`.
name: Fuzz
on:
  workflow_call:
    inputs:
      seconds:
        type: number
        required: true
permissions:
  contents: read
jobs:
  fuzz:
    runs-on: ubuntu-24.04
    env:
      OPSIEVE: build-coverage/opsieve
      OPSIEVE_DEVICE: sim
      OPSIEVE_KNOWN: ci/known.toml
      OPSIEVE_JOBS: 4
      OPSIEVE_MIN_CASES: 100
    steps:
      - uses: actions/checkout@v4
      - run: ci/build coverage
      - uses: actions/cache/restore@v4
        with:
          path: campaign/corpus
          key: corpus-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: corpus-
      - run: ci/fuzz run campaign ${{ inputs.seconds }}
      - uses: actions/cache/save@v4
        if: always()
        with:
          path: campaign/corpus
          key: corpus-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: results
          path: campaign/results
