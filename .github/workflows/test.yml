name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    # Compiling the AWS SDK takes about 9 GB, which a private repository's standard runner lacks.
    runs-on: ubuntu-24.04
    # The lab builds its guests from the machine's own Debian packages.
    container:
      image: rust:1.95-bookworm
      # Building the guests' disk mounts /proc and /dev in a chroot.
      options: --init --privileged
    timeout-minutes: 150
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/onehost/lab
            ~/.cache/onehost/tools
          key: tools-${{ hashFiles('ami/**', 'tests/tools/**', 'xtask/lab/guest/**', 'xtask/lab/moto/**') }}
      - name: Install Python
        run: apt-get update && apt-get install --yes --no-install-recommends python3-venv
      - run: tests/run --all
        env:
          CARGO_INCREMENTAL: "0"
