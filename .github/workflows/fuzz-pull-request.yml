name: Fuzz a pull request
on: pull_request
permissions:
  contents: read
jobs:
  short:
    uses: ./.github/workflows/fuzz.yml
    with:
      seconds: 120
