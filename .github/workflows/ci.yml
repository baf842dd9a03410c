name: CI
on:
  push: {branches: [main]}
  pull_request:
permissions: {contents: read}
jobs:
  check:
    runs-on: ubuntu-latest
    # Debian has Chromium and its driver as packages. Ubuntu has them only as a snap.
    container: python:3.11-trixie
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix: {command: [.ci/run, make test-lowest]}
    steps:
      - uses: actions/checkout@v4
      - run: ${{ matrix.command }}
