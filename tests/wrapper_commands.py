"""Running `enzympy-cc` and `enzympy-c++`, which are installed beside the interpreter."""

import os
import subprocess
import sysconfig

from toolchain import NEWEST


def environment(clang=NEWEST, scripts=None):
    """One in which the commands of enzympy are on the PATH, and use this clang."""
    path = os.pathsep.join([str(scripts or sysconfig.get_path("scripts")), os.environ["PATH"]])
    return os.environ | {"PATH": path, "ENZYMPY_CLANG": str(clang)}


def shell(script, folder, *, status=0, **settings):
    """Run commands that must end with this status. Returns what they print, to either stream."""
    done = subprocess.run(
        ["sh", "-ec", script],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
        **{"env": environment()} | settings,
    )
    assert done.returncode == status, f"{script}\nexit status {done.returncode}\n{done.stdout}"
    return done.stdout
