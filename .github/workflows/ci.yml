name: CI

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0  # The tests build the last release.
      - uses: actions/cache@v6
        with:
          path: ${{ runner.temp }}/cudashim-cache
          key: packages-${{ hashFiles('stubs/*/sources.toml', 'tests/support/nvidia.py', 'tests/corpus/entries.toml') }}
      # As root, for the tests' mount namespaces and their set-uid program.
      - run: sudo env CUDASHIM_CACHE="$RUNNER_TEMP/cudashim-cache" bash .ci/run
      - run: sudo chown -R "$USER" "$RUNNER_TEMP/cudashim-cache"
