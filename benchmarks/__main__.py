import sys
from importlib import import_module

from benchmarks.measuring import HEADER

BESIDE_A_BASELINE = ("stdio", "agent", "fleet")
MODULES = (*BESIDE_A_BASELINE, "syncing", "sizes", "merging", "findings")

names = sys.argv[1:] or MODULES
if set(names).intersection(BESIDE_A_BASELINE):
    print(HEADER)
for name in names:
    if name not in BESIDE_A_BASELINE:
        print()
    import_module(f"benchmarks.{name}").main()
