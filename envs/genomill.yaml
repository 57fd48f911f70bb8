channels:
  - conda-forge
  - nodefaults
dependencies:
  - python >=3.11
  - alembic
  - backports.zstd
  - h5py
  - numba
  - platformdirs
  - pydantic
  - python-isal
  - python-xxhash
  - scipy
  - sqlalchemy
