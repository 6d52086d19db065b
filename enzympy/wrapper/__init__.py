"""`enzympy-cc` and `enzympy-c++`: clang, with derivatives.

Each object file keeps the IR that it was made from, as it was before any optimisation. A file with
requests is differentiated when it is compiled, if it can be. When it is linked, it is differentiated
again if other files have something to add: a definition, a custom rule, the target of a pointer.

A build runs this once for each file, and most files ask for nothing. So the modules on that path
(`cli`, `command`, `toolchain`, `compiling`, `headers`, `elf`, `linking`) import not even `re` or `typing`.
"""
