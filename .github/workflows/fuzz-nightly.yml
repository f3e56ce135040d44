name: Fuzz nightly
on:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:
permissions:
  contents: read
jobs:
  long:
    uses: ./.github/workflows/fuzz.yml
    with:
      seconds: 10800
