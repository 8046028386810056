"""The command line: one module for each command group, registered in `main`.

Each module lists its slow imports in `__lazy_modules__`, so `--help` loads no numerical library.
"""
