"""How LLVM 15 to 22 each spell IR. All of it works on text."""
