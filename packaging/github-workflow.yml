# A sample for another project, as .github/workflows/cuda.yml: its CUDA tests, checked on a runner with no GPU.
# Set the repository variable DRYWARP_WHEEL to the URL of drywarp's wheel, or to git+ and its git URL.
name: CUDA tests
on: [push, pull_request]

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4

      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"

      - name: Install drywarp and nvcc
        env:
          WHEEL: ${{ vars.DRYWARP_WHEEL }}
        run: pip install "drywarp[nvcc] @ $WHEEL"

      # Below the command, CMake finds that nvcc.
      - name: Build
        run: |
          drywarp run cmake -B build -DCMAKE_CUDA_ARCHITECTURES=90 -DCMAKE_CUDA_FLAGS=-lineinfo
          cmake --build build --parallel

      - name: Test, and look for bugs
        run: drywarp check --html findings.html ctest --test-dir build --output-on-failure

      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: findings
          path: findings.html
