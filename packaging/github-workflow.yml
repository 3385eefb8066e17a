# A sample for another project, as .github/workflows/cuda.yml: its CUDA tests, checked on a runner with no GPU.
# Set the repository variable DRYWARP_URL to the git URL of drywarp.
name: CUDA tests
on: [push, pull_request]

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4

      - name: Fetch drywarp
        id: drywarp
        env:
          URL: ${{ vars.DRYWARP_URL }}
        run: |
          git clone --depth 1 "$URL" ~/drywarp
          echo "commit=$(git -C ~/drywarp rev-parse HEAD)" >>"$GITHUB_OUTPUT"

      - uses: actions/cache@v4
        with:
          key: drywarp-${{ steps.drywarp.outputs.commit }}
          path: |
            ~/.cache/ccache
            ~/drywarp/.tools

      - name: Install drywarp and nvcc
        run: |
          ~/drywarp/dev install ~/.local
          echo ~/.local/bin >>"$GITHUB_PATH"
          echo "CUDACXX=$HOME/drywarp/.tools/cuda/bin/nvcc" >>"$GITHUB_ENV"

      - name: Build
        run: |
          cmake -B build -DCMAKE_CUDA_ARCHITECTURES=90 -DCMAKE_CUDA_FLAGS=-lineinfo
          cmake --build build --parallel

      - name: Test, and look for bugs
        run: drywarp check --html findings.html ctest --test-dir build --output-on-failure

      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: findings
          path: findings.html
