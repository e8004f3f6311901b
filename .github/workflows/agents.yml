# Tries the newest release of each agent, so that a change to an agent's format is noticed within a week.
name: Agents

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  latest:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - uses: mamba-org/setup-micromamba@v2
      - name: Allow the namespaces that cut the agents off from the network
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: scripts/try-agents --latest --keep "$RUNNER_TEMP/trials"
      - name: Pack the agents' homes and logs
        if: failure()
        run: tar -C "$RUNNER_TEMP" --exclude=.cache --exclude=node_modules --exclude='trials/*/*/tmp' -czf trials.tar.gz trials
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: trials
          path: trials.tar.gz
