name: New releases

# Fails when NVIDIA has published a release that the catalogue lacks.
on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v7
      - run: scripts/refresh --check-new | tee "$GITHUB_STEP_SUMMARY"
        shell: bash  # Which sets pipefail.
