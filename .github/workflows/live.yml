# The end-to-end tests and the probes, against each SQL Server that Microsoft has an image of.
name: Live tests

on:
  workflow_dispatch:
    inputs:
      accept_eula:
        description: I accept Microsoft's license terms for SQL Server Developer
        type: boolean
        required: true

permissions:
  contents: read

jobs:
  test-live:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        version: ["2017", "2019", "2022", "2025"]
    env:
      ACCEPT_EULA: ${{ inputs.accept_eula && 'Y' || '' }}
      COMPOSE_FILE: test/compose.yaml
      SQLSERVER_VERSION: ${{ matrix.version }}
    steps:
      - uses: actions/checkout@v4
      - run: docker compose run --rm tests
      - if: failure()
        run: docker compose logs --tail 200 sqlserver
