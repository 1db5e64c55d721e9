# Tunes each night, and opens a pull request when the result beats production.yaml.
# Copy it to .github/workflows/, and set the variable HARNESS_TUNER_GIT and the secret MY_KEY.
name: tune
on:
  schedule: [{cron: "0 2 * * *"}]
  workflow_dispatch:
concurrency: tune
permissions: {contents: write, pull-requests: write}
jobs:
  tune:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: sudo apt-get update && sudo apt-get install -y bubblewrap
      # The sandbox needs user namespaces, which Ubuntu 24.04 keeps from ordinary programs.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: cargo install --locked --no-default-features --git "$SOURCE" harness-tuner
        env: {SOURCE: "${{ vars.HARNESS_TUNER_GIT }}"}
      # With the earlier runs, this one can resume or reuse them, and count the test's openings.
      - uses: actions/cache/restore@v4
        with: {path: runs, key: "runs-${{ github.run_id }}", restore-keys: runs-}
      - run: harness-tuner optimize --from production.yaml --max-usd 25 --max-minutes 300 --json >result.json
        env: {MY_KEY: "${{ secrets.MY_KEY }}"}
      - uses: actions/cache/save@v4
        if: always()
        with: {path: runs, key: "runs-${{ github.run_id }}-${{ github.run_attempt }}"}
      - run: harness-tuner show latest --markdown | tee summary.md >>"$GITHUB_STEP_SUMMARY"
      - name: Propose a proven gain
        env: {GH_TOKEN: "${{ github.token }}"}
        run: |
          jq -e '.test | (.verdict | IN("better", "cheaper")) and (.used_up | not)' result.json || exit 0
          harness-tuner export latest -o production.yaml
          git switch -c "tune-$GITHUB_RUN_ID"
          git -c user.name=harness-tuner -c user.email=harness-tuner@invalid commit -m "Tune the agent" production.yaml
          git push origin HEAD
          gh pr create --title "Tune the agent" --body-file summary.md
