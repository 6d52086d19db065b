"""The benchmark programs, their sizes, and the groups that get a geometric mean."""

from dataclasses import dataclass
from pathlib import Path

SIZES = ("small", "large")


@dataclass(frozen=True)
class Program:
    """A file in programs/, with the integers that its `setup` receives at each size."""

    file: str
    small: tuple[int, ...]
    large: tuple[int, ...]

    @property
    def source(self) -> Path:
        return Path(__file__).parent / "programs" / self.file

    @property
    def name(self) -> str:
        return self.source.stem

    def dimensions(self, size: str) -> tuple[int, ...]:
        return self.small if size == "small" else self.large


CORE = [
    Program("gmm.c", (10, 25, 1000), (64, 50, 1000)),  # dimensions, components, points
    Program("det.c", (7,), (9,)),  # rows
    Program("ode.c", (1000, 10), (100_000, 100)),  # states, steps
    Program("lse.c", (10_000,), (1_280_000,)),  # values
]
CLASSIC = [
    *CORE,
    Program("ba.c", (16, 800, 3184), (49, 7776, 31_843)),  # cameras, points, observations
    Program("kmeans.c", (16, 100, 1000), (16, 100, 10_000)),  # dimensions, centres, points
    Program("lstm.c", (4, 1024, 14), (6, 8192, 14)),  # layers, characters, width
    Program("llsq.c", (1640, 128), (16_392, 128)),  # points, terms
]
LIBRARIES = [
    Program("vector.cpp", (200, 500), (2000, 500)),  # masses, steps
    Program("eigen.cpp", (32, 200), (100, 200)),  # states, steps
]
MODES = [
    Program("width1.c", (2000,), (20_000,)),  # steps
    Program("width8.c", (2000,), (20_000,)),  # steps
    Program("split.c", (10_000, 8), (100_000, 8)),  # samples, stages
]
APPLICATIONS = [
    Program("heat.c", (64, 100), (200, 100)),  # side, steps
    Program("waves.cpp", (400, 100), (4000, 100)),  # cells, steps
    Program("particles.cpp", (500,), (1600,)),  # atoms
    Program("fem.cpp", (18,), (38,)),  # nodes a side
    Program("cholesky.c", (140,), (300,)),  # rows
    Program("mlp.c", (64, 64), (200, 64)),  # width, batch
    Program("pricing.c", (500, 52), (5000, 52)),  # paths, dates
    Program("fft.c", (8192,), (65_536,)),  # samples
    Program("quadrature.cpp", (20,), (200,)),  # frequency
    Program("pendulums.c", (100_000,), (1_000_000,)),  # steps
    Program("conv.c", (22, 8), (66, 8)),  # side, channels
    Program("attention.cpp", (40, 32), (150, 32)),  # tokens, width
    Program("nbody.c", (30, 50), (95, 50)),  # bodies, steps
    Program("solve.c", (90,), (200,)),  # rows
    Program("binomial.c", (500,), (1600,)),  # levels
    Program("sparse.cpp", (32, 20), (100, 20)),  # side, iterations
    Program("hmm.c", (12, 1000), (12, 10_000)),  # states, observations
    Program("burgers.c", (500, 300), (5000, 300)),  # cells, steps
    Program("logistic.c", (2000, 25), (20_000, 25)),  # rows, features
    Program("options.c", (5000,), (50_000,)),  # options
    Program("kalman.c", (6, 1000), (6, 10_000)),  # states, steps
    Program("garch.c", (25_000,), (250_000,)),  # days
    Program("warping.c", (110, 8), (350, 8)),  # length, width
    Program("boltzmann.c", (20, 40), (64, 40)),  # side, steps
    Program("volume.cpp", (24, 400), (24, 4000)),  # side, rays
    Program("robot.cpp", (2000,), (20_000,)),  # poses
    Program("sinkhorn.cpp", (80, 30), (250, 30)),  # points, iterations
    Program("ranking.cpp", (400, 4000, 32), (4000, 40_000, 32)),  # users, preferences, width
    Program("reactor.c", (400, 100), (4000, 100)),  # cells, steps
    Program("coating.cpp", (40, 400), (40, 4000)),  # layers, colours
    Program("batchnorm.c", (16, 200), (16, 2000)),  # channels, length
    Program("drone.cpp", (1200,), (12_000,)),  # steps
    Program("echo.c", (64, 5000), (64, 50_000)),  # taps, samples
    Program("frailty.c", (250,), (2500,)),  # clinics
    Program("graphnet.cpp", (120, 600), (1200, 6000)),  # nodes, edges
    Program("hessenberg.c", (70, 16), (150, 32)),  # rows, shifts
    Program("magnet.cpp", (50,), (156,)),  # nodes a side
    Program("maxwell.c", (40, 100), (126, 100)),  # side, steps
    Program("phylogeny.cpp", (64, 300), (64, 3000)),  # species, sites
    Program("polymer.cpp", (1500,), (15_000,)),  # atoms
    Program("swaption.c", (40, 50), (40, 500)),  # rates, paths
    Program("willmore.cpp", (70,), (220,)),  # vertices a side
    Program("acoustic.c", (16, 40), (32, 40)),  # side, steps
    Program("argon.c", (8,), (17,)),  # atoms a side
    Program("doolittle.c", (110,), (240,)),  # rows
    Program("orbitals.c", (32,), (70,)),  # rows
    Program("shocktube.c", (250, 100), (2500, 100)),  # cells, steps
    Program("vcycle.cpp", (6, 2), (7, 5)),  # levels, steps
    Program("morse.cpp", (5, 15), (10, 15)),  # atoms a side, steps
    Program("treecode.cpp", (700,), (4000,)),  # stars
]
UNTUNED = [
    Program("airways.cpp", (2047, 16), (20_479, 16)),  # tubes, frequencies
    Program("beam.cpp", (4000,), (40_000,)),  # elements
    Program("droplet.cpp", (130, 10), (420, 10)),  # particles, steps
    Program("flow.cpp", (8, 32, 64), (8, 32, 640)),  # half the dimensions, width, batch
    Program("hawkes.c", (10, 3000), (10, 30_000)),  # streams, events
    Program("heston.c", (250, 50), (2500, 50)),  # paths, dates
    Program("householder.c", (140, 56), (300, 120)),  # rows, columns
    Program("levinson.c", (80,), (800,)),  # frames
    Program("nurbs.cpp", (20, 4000), (20, 40_000)),  # control points a side, points
    Program("riccati.cpp", (1500,), (15_000,)),  # steps
    Program("shallow.c", (24, 50), (76, 50)),  # side, steps
    Program("transcript.c", (160, 32), (500, 110)),  # frames, letters
]
GROUPS = {
    "core": CORE,
    "classic": CLASSIC,
    "libraries": LIBRARIES,
    "modes": MODES,
    "applications": APPLICATIONS,
    "untuned": UNTUNED,
    "all": CLASSIC + LIBRARIES + MODES + APPLICATIONS + UNTUNED,
}


def select(names: list[str]) -> list[Program]:
    """Return the programs that are named, or are in a named group, in the catalog's order."""
    grouped = [program for name in names for program in GROUPS.get(name, [])]
    return [program for program in GROUPS["all"] if program in grouped or program.name in names]
