import sys
from importlib import import_module

MODULES = ("merging", "findings", "fleet")

for name in sys.argv[1:] or MODULES:
    import_module(f"benchmarks.{name}").main()
