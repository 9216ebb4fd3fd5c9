# Profiles a simulation under callgrind. For a pull request, it posts what changed as a comment, and
# fails if the estimated cycles rise by more than 5%. For the main branch, it keeps a history of the
# last 100 commits. The job summary has the cost of the program's parts, and the trend.
#
# Copy it to .github/workflows/ and set the values under "env". The repository variable
# PROFCTL_REPOSITORY is profctl's git URL.
name: Profile

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read
  pull-requests: write

# Two pushes at once would each miss the other's recording.
concurrency: profile-${{ github.ref }}

env:
  BUILD: g++ -O2 -g simulation.cc -o simulation
  WORKLOAD: ./simulation 200
  LIMIT: CEst=+5%
  CATEGORIES: |
    Tracking=Propagator::Step
    Digitize $1=^(.+)::digitizeHit

jobs:
  profile:
    runs-on: ubuntu-24.04
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha || github.event.before }}
          path: base
          persist-credentials: false
      - uses: actions/checkout@v4
        with:
          path: new
          persist-credentials: false

      - name: Install profctl
        env:
          PROFCTL_REPOSITORY: ${{ vars.PROFCTL_REPOSITORY }}
        run: |
          sudo apt-get update
          sudo apt-get install -y autoconf automake pkgconf valgrind libev-dev libunwind-dev \
            libdw-dev libelf-dev libiberty-dev libjansson-dev libmicrohttpd-dev libxxhash-dev \
            libzstd-dev zlib1g-dev
          git clone --depth 1 "$PROFCTL_REPOSITORY" "$RUNNER_TEMP/profctl"
          cd "$RUNNER_TEMP/profctl"
          autoreconf -i
          ./configure
          make -j"$(nproc)"
          sudo make install

      - name: Record both commits
        run: |
          for side in base new; do
            (
              cd "$side"
              eval "$BUILD"
              eval "set -- $WORKLOAD"
              profctl run --callgrind --callgrind-opt=--cache-sim=yes \
                --callgrind-opt=--branch-sim=yes --tag commit="$(git rev-parse --short HEAD)" \
                -o "../$side-recording" -- "$@"
            )
          done

      - name: Summarize
        run: |
          printf '%s' "$CATEGORIES" > categories.txt
          profctl top new-recording --metric CEst --categories categories.txt --format markdown \
            >> "$GITHUB_STEP_SUMMARY"

      - name: Fetch the history
        uses: actions/cache/restore@v4
        with:
          path: history
          key: profile-history-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: profile-history-

      - name: Compare with the base commit and the history
        run: |
          profctl summary new-recording --baseline base-recording --metric CEst --format markdown |
            tee comment.md >> "$GITHUB_STEP_SUMMARY"
          mkdir -p history
          cp -rT new-recording "history/$(printf %08d "$GITHUB_RUN_NUMBER")-$GITHUB_RUN_ATTEMPT"
          printf '%s\n' history/* | head -n -100 | xargs -r rm -r
          printf '\n### Trend\n\n' >> "$GITHUB_STEP_SUMMARY"
          profctl trend history/* --metric CEst --format markdown >> "$GITHUB_STEP_SUMMARY"
          profctl trend history/* -o trend.html

      - name: Keep the history
        if: github.event_name == 'push'
        uses: actions/cache/save@v4
        with:
          path: history
          key: profile-history-${{ github.run_id }}-${{ github.run_attempt }}

      # A fork's pull request has no token that may write, and gets only the job summary.
      - name: Post the summary
        if: github.event.pull_request.head.repo.full_name == github.repository
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.html_url }}
        run: gh pr comment "$PULL_REQUEST" --body-file comment.md --edit-last --create-if-none

      - name: Check the limit
        if: github.event_name == 'pull_request'
        run: |
          printf '\n### Against the base commit\n\n' >> "$GITHUB_STEP_SUMMARY"
          profctl check new-recording --baseline base-recording --max "$LIMIT" --format markdown |
            tee -a "$GITHUB_STEP_SUMMARY"

      - name: Keep the trend page and the recordings, whose .callgrind files open in KCachegrind
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: callgrind
          path: |
            base-recording
            new-recording
            trend.html
