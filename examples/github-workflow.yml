# Copy to .github/workflows/models.yml. The job fails if a model does not convert, match its source or fit its budget.
name: Models

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  convert:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
        with:
          lfs: true
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      # In another repository, give the path or the address of a checkout of tflc in place of the dot.
      - run: pip install '.[tensorflow]'
      - run: make -C examples -j 2 --keep-going --output-sync
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: models
          path: |
            examples/build/*.tflite
            examples/build/*.cc
            examples/build/*.html
