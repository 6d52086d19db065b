"""The commands `enzympy-cc` and `enzympy-c++`."""

import sys

from enzympy.wrapper.command import Command
from enzympy.wrapper.compiling import compile_and_stop
from enzympy.wrapper.headers import precompile
from enzympy.wrapper.toolchain import Failed, Toolchain


def cc() -> int:
    return _main(is_cxx=False)


def cxx() -> int:
    return _main(is_cxx=True)


def _main(is_cxx: bool) -> int:
    try:
        command = Command(sys.argv[1:])
        with Toolchain(is_cxx) as toolchain:
            if not command.generates_code:
                toolchain.run(command.words())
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
