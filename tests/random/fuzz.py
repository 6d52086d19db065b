#!/usr/bin/env python3
"""Differentiate random C and C++ programs, and check each against its dual-number oracle.

    fuzz.py --count 2000 --seed 5000 --opt 0 2     the programs with seeds 5000 to 6999
    fuzz.py --count 1 --seed 5123 --shrink         cut a failing one down
    fuzz.py --without goto exceptions              or: --only loops libm heap
    fuzz.py --oracle                               test the generator by finite differences

A failing source is kept in the --keep folder with the two headers that it needs. A seed gives the same
program only with the same --only, --without and --language. The exit status is 0 if all are right.
"""

import argparse
import os
import shlex
import shutil
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.append(str(Path(__file__).resolve().parent.parent))

from generate import FEATURES, MODES, USUAL_MODES, generate
from shrink import shrink
from toolchain import CLANGS, NEWEST
from trial import HERE, Trial

# The sanitizer instruments only functions that ask for it, and generated functions do not.
SANITIZE_OUTPUT = ("-O1", "-fsanitize=address", "-mllvm", "-force-attribute=sanitize_address")
SANITIZE_SOURCE = ("-fsanitize=address,undefined", "-fno-sanitize-recover=all")


def parse_arguments():
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=f"features: {' '.join(FEATURES)}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--count", type=int, default=100)
    add("--seed", type=int, default=0, help="the first program's seed")
    add("--opt", nargs="+", choices=list("0123s"), default=["0", "2"])
    add("--only", nargs="*", choices=FEATURES, default=FEATURES, metavar="FEATURE")
    add("--without", nargs="+", choices=FEATURES, default=[], metavar="FEATURE")
    add("--modes", nargs="+", choices=MODES, default=USUAL_MODES)
    add("--language", choices=["c", "cpp"], help="default: both")
    add("--clang", type=int, choices=[clang.version for clang in CLANGS], help="default: the newest")
    add("--tool", type=shlex.split, help="the command that takes `in.ll -o out.ll`")
    add("--sanitize", action="store_true", help="run under AddressSanitizer")
    add("--oracle", action="store_true", help="use finite differences in place of the tool")
    add("--shrink", action="store_true", help="also keep a smallest form of each failing program")
    add("--keep", type=Path, default=Path("build/fuzz"), metavar="DIR", help="default: build/fuzz")
    add("--jobs", type=int, default=os.cpu_count())
    if NEWEST is None:
        parser.error("no clang was found")
    return parser.parse_args()


def trial_at(level, args):
    clang = next((clang for clang in CLANGS if clang.version == args.clang), NEWEST)
    trial = Trial(level, clang=clang, headers=args.headers)
    if args.oracle:
        sanitize = SANITIZE_SOURCE if args.sanitize else ()
        return replace(trial, tool=(), flags=sanitize, link_flags=sanitize)
    return replace(trial, tool=args.tool or trial.tool, link_flags=SANITIZE_OUTPUT if args.sanitize else ())


def keep(program, name, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for header in HERE.glob("*.h"):
        shutil.copy(header, folder)
    path = folder / f"{name}.{program.language}"
    path.write_text(program.source())
    return path


def signature(failure):
    """Shrinking must not slip from one crash or refusal to another, but numbers and names may change."""
    if failure is None or failure.kind == "wrong":
        return failure and failure.kind
    return [word for word in str(failure).split() if word.strip(":,").isalpha()][:8]


def check(args, seed):
    """Return the kind of the program's first failure, and a line about it."""
    features = [feature for feature in args.only if feature not in args.without]
    program = generate(seed, features, ["differences"] if args.oracle else args.modes, args.language)
    for level in args.opt:
        trial = trial_at(level, args)
        if failure := trial.failure(program):
            path = keep(program, f"seed{seed}", args.keep)
            if args.shrink:
                smallest = shrink(program, partial(fails_like, failure, trial))
                path = keep(smallest, f"seed{seed}-shrunk", args.keep)
            return failure.kind, f"{path} {' '.join([f'-O{level}', *program.flags])}: {failure}"
    return "right", None


def fails_like(failure, trial, program):
    return signature(trial.failure(program)) == signature(failure)


def main():
    args = parse_arguments()
    totals = Counter()
    with TemporaryDirectory() as args.headers, ProcessPoolExecutor(args.jobs) as pool:
        for kind, line in pool.map(partial(check, args), range(args.seed, args.seed + args.count)):
            totals[kind] += 1
            if line or not totals.total() % 100:
                print(line or f"{totals.total()} done", flush=True)
    others = "".join(f", {count} {kind}" for kind, count in totals.items() if kind != "right")
    print(f"{totals['right']} of {args.count} right{others}")
    sys.exit(totals["right"] != args.count)


if __name__ == "__main__":
    main()
