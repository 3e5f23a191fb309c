# The tools are those of .venv, so their versions are the lock file's and nothing is downloaded.
repos:
  - repo: local
    hooks:
      - {id: ruff, name: ruff, entry: .venv/bin/ruff check --fix, language: system, types: [python]}
      - {id: format, name: format, entry: .venv/bin/ruff format, language: system, types: [python]}
      - {id: mypy, name: mypy, entry: .venv/bin/mypy, language: system, files: ^src/, pass_filenames: false}
      - {id: imports, name: imports, entry: .venv/bin/lint-imports, language: system, files: ^src/, pass_filenames: false}
      - id: no-patient-data
        name: no patient data
        entry: Videos, tables and models belong to DVC, not to git.
        language: fail
        files: (?i)\.(mp4|mov|mkv|avi|webm|mpe?g|m2?ts|xlsx|eaf|boris|parquet|safetensors)$
        # Synthetic, and a few kilobytes each.
        exclude: ^tests/encoders/(released_backbones|reference_encodings)/
