name: CI

on: [push, pull_request]

permissions:
  contents: read

jobs:
  check:
    name: ${{ matrix.name }}
    runs-on: ubuntu-latest
    # Debian 12 has PostgreSQL 15, and the clang-format that the code is laid out with.
    container: debian:12
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: PostgreSQL 15, run: scripts/with-upgrade make test }
          - { name: PostgreSQL 16, run: make test PG_CONFIG="$(scripts/conda pg16)/pg_config" }
          - { name: PostgreSQL 17, run: make test PG_CONFIG="$(scripts/conda pg17)/pg_config" }
          - { name: PostgreSQL 18, run: make test PG_CONFIG="$(scripts/conda pg18)/pg_config" }
          - { name: Assertions, run: make test-assertions }
          - { name: Frameworks, run: make test-frameworks }
          - { name: Sanitizers, run: make sanitize }
          - { name: Linters, run: make lint }
          - { name: Installs, run: make check-install }
    env:
      PG_CFLAGS: -Werror
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git make
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0  # the upgrade test builds 1.0
      # The runner, not the container's root, owns the workspace.
      - run: chown -R root .
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: /usr/local/bin/micromamba
      - if: matrix.name == 'Assertions'
        uses: actions/cache@v4
        with:
          path: /var/tmp/rowlog-ci/pg15-assertions
          key: assertions-${{ hashFiles('scripts/assertions-server') }}
      - run: ${{ matrix.run }}
