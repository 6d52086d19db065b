"""Time the gradients of the programs that call OpenBLAS, on one thread. The options are those of run.py."""

import os

import catalog
import executables
import run
from catalog import Program

PROGRAMS = [
    Program("blas_gemm.c", (200,), (1200,)),  # rows
    Program("blas_mlp.c", (64, 64), (400, 256)),  # width, batch
    Program("blas_rnn.c", (64, 200), (400, 200)),  # states, steps
    Program("blas_gp.c", (100,), (600,)),  # points
]

if __name__ == "__main__":
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    executables.FLAGS.append("-lopenblas")
    catalog.GROUPS = {"all": PROGRAMS}
    run.main()
