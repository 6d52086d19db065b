"""The commands `enzympy-cc` and `enzympy-c++`."""

import sys

from enzympy.wrapper.command import Command
from enzympy.wrapper.compiling import compile_and_stop
from enzympy.wrapper.headers import precompile, refuse_attributes_in_modules
from enzympy.wrapper.toolchain import Failed, Toolchain

_HELP = """
OPTIONS OF ENZYMPY:
  -enzympy-check              Test the derivatives while the program runs
  -enzympy-explain            Report what is active and what is stored, line by line
  -enzympy-explain-html=FILE  Write that report as a page
  -mllvm -enzyme-OPTION       Set one of Enzyme's options

The variable ENZYMPY_CLANG chooses the clang."""


def cc() -> int:
    return _main(is_cxx=False)


def cxx() -> int:
    return _main(is_cxx=True)


def _main(is_cxx: bool) -> int:
    try:
        command = Command(sys.argv[1:])
        refuse_attributes_in_modules(command)
        with Toolchain(is_cxx) as toolchain:
            if not command.generates_code:
                toolchain.run(command.words())
                if command.has("--help"):
                    print(_HELP)
            elif command.precompiles:
                precompile(toolchain, command)
            elif command.links:
                from enzympy.wrapper.linking import link

                link(toolchain, command)
            else:
                compile_and_stop(toolchain, command)
    except Failed as failure:
        return failure.status
    except OSError as error:
        return Failed.because(f"{error.filename}: {error.strerror}" if error.filename else str(error)).status
    except KeyboardInterrupt:
        return 130
    return 0
