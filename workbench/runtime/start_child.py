"""Starts the child. It runs as a script, so that nothing of the package is imported before HIP is loaded.

NumPy brings in the system's libstdc++, after which a ROCm that ships a newer one, as conda-forge's does, fails to load.
"""

import sys
from contextlib import suppress

if __name__ == "__main__":
    with suppress(ImportError, RuntimeError):  # the server tries again, and reports why
        from rocm.bindings import hip

        hip.has_symbol("hipInit")

    from workbench.runtime.child import serve

    serve(int(sys.argv[1]))
