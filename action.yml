name: Install with cudashim placeholders
description: Installs Python requirements without downloading NVIDIA's wheels, for CPU-only jobs.
inputs:
  requirements:
    description: Requirements, requirements files or lock files, separated by white space
    required: true
runs:
  using: composite
  steps:
    - name: Install cudashim
      shell: bash
      run: |
        python -m venv "$RUNNER_TEMP/cudashim"
        "$RUNNER_TEMP/cudashim/bin/python" -m pip install --quiet "$GITHUB_ACTION_PATH"
    - name: Install the requirements
      shell: bash
      env:
        REQUIREMENTS: ${{ inputs.requirements }}
      run: |
        read -r -d '' -a inputs <<<"$REQUIREMENTS" || true
        "$RUNNER_TEMP/cudashim/bin/cudashim" placeholders --python python \
          -o "$RUNNER_TEMP/placeholders" -- "${inputs[@]}" | tee "$RUNNER_TEMP/placeholders.log"
        eval "$(tail -n 1 "$RUNNER_TEMP/placeholders.log")"
