# Profiles a simulation under callgrind for each pull request, writes the cost of its parts to the
# job summary, and fails if the estimated cycles rise by more than 5%. Copy it to .github/workflows/
# and set the values under "env". The repository variable PROFCTL_REPOSITORY is profctl's git URL.
name: Profile

on:
  pull_request:

permissions:
  contents: read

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
          ref: ${{ github.event.pull_request.base.sha }}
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
                --callgrind-opt=--branch-sim=yes -o "../$side-recording" -- "$@"
            )
          done

      - name: Summarize
        run: |
          printf '%s' "$CATEGORIES" > categories.txt
          profctl top new-recording --metric CEst --categories categories.txt --format markdown \
            >> "$GITHUB_STEP_SUMMARY"

      - name: Check the limit
        run: |
          printf '\n### Against the base commit\n\n' >> "$GITHUB_STEP_SUMMARY"
          profctl check new-recording --baseline base-recording --max "$LIMIT" --format markdown |
            tee -a "$GITHUB_STEP_SUMMARY"

      - name: Keep the recordings, whose .callgrind files open in KCachegrind
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: callgrind
          path: |
            base-recording
            new-recording
