"""CUDA kernels: their PTX assembles, and their derivatives agree with central differences.

The kernels run on this machine's processor, with `gpu_on_cpu.c` for the GPU's instructions. If there is
a GPU, they run there too.
"""

import ctypes
import importlib.util
import math
import re
import subprocess
from pathlib import Path

import pytest
from toolchain import CLANGS, ENZYMPY, NEWEST, run

HERE = Path(__file__).parent
KERNELS = re.findall(r"(?m)^CASE\((\w+)\)", (HERE / "kernels.cu").read_text())
BLOCKS, THREADS, N = 2, 64, 100
PTX_70 = ("-Xclang", "-target-feature", "-Xclang", "+ptx70")
DEVICE = ("-x", "cuda", "--cuda-device-only", "-nocudainc", "-nocudalib", "--cuda-gpu-arch=sm_70", *PTX_70)


def find_toolkit():
    found = importlib.util.find_spec("nvidia") and importlib.util.find_spec("nvidia.cuda_nvcc")
    return Path(found.submodule_search_locations[0]) if found else None


def find_gpu():
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    return driver if driver.cuInit(0) == 0 else None


TOOLKIT, GPU = find_toolkit(), find_gpu()
pytestmark = pytest.mark.skipif(not (NEWEST and TOOLKIT), reason="needs clang and nvidia-cuda-nvcc-cu12")


def libdevice():
    return "-Xclang", "-mlink-builtin-bitcode", "-Xclang", TOOLKIT / "nvvm/libdevice/libdevice.10.bc"


def differentiate(source, folder, clang=NEWEST, flags=("-O2",)):
    variadic = ("-Xclang", "-fcuda-allow-variadic-functions") * (clang.version < 19)
    run(*clang.cxx, *DEVICE, *variadic, *flags, "-w", "-S", "-emit-llvm", source, "-o", folder / "in.ll")
    command = [*ENZYMPY, "-enzyme", folder / "in.ll", "-o", folder / "out.ll"]
    return subprocess.run(command, capture_output=True, text=True)


def assemble(folder, clang=NEWEST):
    """Returns the PTX, which calls nothing but what the driver has."""
    target = ("--target=nvptx64-nvidia-cuda", "-march=sm_70", *PTX_70)
    run(*clang.cc, *target, *libdevice(), "-w", "-O2", "-S", folder / "out.ll", "-o", folder / "out.ptx")
    run(TOOLKIT / "bin/ptxas", "-arch=sm_80", folder / "out.ptx", "-o", folder / "out.cubin")
    return (folder / "out.ptx").read_text()


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernels")
    done = differentiate(HERE / "kernels.cu", folder)
    assert (done.returncode, done.stderr) == (0, "")
    return folder


@pytest.fixture(scope="module")
def ptx(built):
    return assemble(built)


def on_cpu(folder):
    ir = (folder / "out.ll").read_text()
    ir = re.sub(r"(?m)^(@.*addrspace\(3\) global .*), align", r'\1, section "shared", align', ir)
    ir = re.sub(r'(?m)^target .*|"target-(cpu|features)"="[^"]*"|ptx_kernel ', "", ir)
    ir = re.sub(r"@llvm\.(nvvm[\w.]+)", lambda name: "@" + name[1].replace(".", "_"), ir)
    (folder / "host.ll").write_text(ir)
    sources = folder / "host.ll", HERE / "gpu_on_cpu.c"
    run(*NEWEST.cc, "-w", "-shared", "-fPIC", "-pthread", *sources, "-lm", "-o", folder / "host.so")
    library = ctypes.CDLL(folder / "host.so")
    return lambda name, *arrays: library.launch(getattr(library, name), BLOCKS, THREADS, *arrays, N)


def on_gpu(ptx):
    def call(name, *arguments):
        assert getattr(GPU, name)(*arguments) == 0, name

    context, module, kernel = (ctypes.c_void_p() for _ in range(3))
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    call("cuCtxSetCurrent", context)
    call("cuModuleLoadData", ctypes.byref(module), ptx.encode())
    size, buffers = ctypes.c_size_t(8 * N), [ctypes.c_uint64() for _ in range(4)]
    for buffer in buffers:
        call("cuMemAlloc_v2", ctypes.byref(buffer), size)
    values = [*buffers, ctypes.c_int(N)]

    def launch(name, *arrays):
        call("cuModuleGetFunction", ctypes.byref(kernel), module, name.encode())
        for buffer, array in zip(buffers, arrays, strict=True):
            call("cuMemcpyHtoD_v2", buffer, array, size)
        parameters = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        call("cuLaunchKernel", kernel, BLOCKS, 1, 1, THREADS, 1, 1, 0, None, parameters, None)
        for buffer, array in zip(buffers, arrays, strict=True):
            call("cuMemcpyDtoH_v2", array, buffer, size)

    return launch


@pytest.fixture(scope="module", params=["cpu", "gpu"] if GPU else ["cpu"])
def launch(request, built):
    return on_cpu(built) if request.param == "cpu" else on_gpu(request.getfixturevalue("ptx"))


def array(element):
    return (ctypes.c_double * N)(*map(element, range(N)))


def dot(first, second):
    return math.fsum(a * b for a, b in zip(first, second, strict=True))


@pytest.mark.parametrize("kernel", KERNELS)
def test_derivatives(kernel, launch):
    step, tolerance = (1e-2, 1e-3) if kernel == "single_precision" else (1e-6, 1e-6)
    x, weights = array(lambda i: 0.9 + 0.4 * math.sin(3 * i + 1)), array(lambda i: 1.5 + math.cos(i))

    def run_at(mode, point, dx, dy):
        launch(f"{kernel}_{mode}", point, dx, y := array(lambda i: 0), dy)
        return y

    def moved(direction, by):
        return run_at("primal", array(lambda i: x[i] + by * direction[i]), array(float), array(float))

    gradient = array(lambda i: 0)
    assert run_at("reverse", x, gradient, array(weights.__getitem__))[:] == pytest.approx(moved(x, 0)[:])
    for frequency in (0, 0.7, 2.9):
        direction, tangent = array(lambda i, k=frequency: math.cos(k * i * i)), array(lambda i: 0)
        pairs = zip(moved(direction, step), moved(direction, -step), strict=True)
        slopes = [(up - down) / (2 * step) for up, down in pairs]
        run_at("forward", x, direction, tangent)
        assert max(map(abs, slopes)) > 0.1
        assert tangent[:] == pytest.approx(slopes, rel=tolerance, abs=tolerance)
        assert dot(gradient, direction) == pytest.approx(dot(weights, tangent), rel=tolerance / 100)


def body_of(ptx, kernel):
    return re.search(rf"(?s)\.entry {kernel}\(.*?// -- End function", ptx)[0]


def test_tapes_stay_in_registers_unless_a_loop_needs_more(ptx):
    for kernel in ("maths_reverse", "short_loop_reverse", "early_exit_reverse"):
        assert not re.search(
            r"\.local \.align \d+ \.b8\s+\w+\[\d{3}|malloc|call.*diffe", body_of(ptx, kernel)
        ), kernel
    assert "malloc" in ptx


@pytest.mark.parametrize("old", [each for each in CLANGS if each.version == 19], ids=str)
def test_unoptimised_input_of_an_older_compiler_assembles(old, tmp_path):
    done = differentiate(HERE / "kernels.cu", tmp_path, clang=old, flags=("-O0",))
    assert (done.returncode, done.stderr) == (0, "")
    assert "shfl.sync.idx" in assemble(tmp_path, old)


def test_libdevice_may_be_linked_in_but_not_inlined(tmp_path):
    done = differentiate(HERE / "kernels.cu", tmp_path, flags=("-O2", *libdevice()))
    assert done.returncode == 1 and "-disable-llvm-passes" in done.stderr
    early = ("-O2", "-Xclang", "-disable-llvm-passes", *libdevice())
    done = differentiate(HERE / "kernels.cu", tmp_path, flags=early)
    assert (done.returncode, done.stderr) == (0, "")
    assert ".entry maths_reverse" in assemble(tmp_path)


def program(folder, body):
    (source := folder / "f.cu").write_text(
        "#define D __attribute__((device))\n"
        'extern "C" D void __enzyme_autodiff(void *, double *, double *, double *, double *, int);\n'
        'D double scratch[64]; D int done; extern "C" D float __nv_logf(float), __nv_erff(float), '
        "__nv_sqrtf(float), __nv_ldexpf(float, int), __nv_rcbrtf(float);\n"
        f"D void f(double *x, double *y, int n) {{ {body} }}\n"
        "__attribute__((global)) void k(double *x, double *dx, double *y, double *dy, int n) {\n"
        "  __enzyme_autodiff((void *)f, x, dx, y, dy, n);\n}\n"
    )
    return source


@pytest.mark.parametrize(
    ("value", "flags", "words"),
    [
        ("__nv_logf(x[0])", "-O2", "-disable-llvm-passes"),
        ("__nv_erff(x[0])", "-O0", "-disable-llvm-passes"),
        ("__nv_ldexpf(x[0], n)", "-O2", "-disable-llvm-passes"),
        ("__nv_rcbrtf(x[0])", "-O2 -Xclang -disable-llvm-passes", "@__nv_rcbrtf has no derivative rule"),
        ("__nv_sqrtf(x[0]) * __nv_logf(n)", "-O2", ""),
        ("__builtin_fma(x[0], x[1], 2)", "-O2 -Xclang -disable-llvm-passes", ""),
    ],
)
def test_only_exact_code_of_libdevice_is_differentiated(value, flags, words, tmp_path):
    source = program(tmp_path, f"y[0] = {value};")
    done = differentiate(source, tmp_path, flags=(*flags.split(), *libdevice()))
    assert done.returncode == bool(words) and words in done.stderr, done.stderr


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("y[0] = x[0] * __nvvm_atom_add_gen_d(y + 1, x[1]);", "depends on the order of threads"),
        ("scratch[n] = x[0]; __syncthreads(); y[0] = scratch[1];", "GPU memory that has no shadow"),
        (
            "y[0] = x[0]; __nvvm_membar_gl(); if (__nvvm_atom_add_gen_i(&done, 1)) y[1] = y[2];",
            "signal through",
        ),
        (
            'y[n] = x[0]; asm volatile("bar.sync 1;" ::: "memory"); y[1] *= y[2];',
            "assembly that synchronises",
        ),
        ("__nvvm_atom_cas_gen_l((long *)y, 0, __builtin_bit_cast(long, x[0] * x[1]));", "use `atomicAdd`"),
    ],
    ids=["atomic result", "global scratch", "last block", "assembly", "swap"],
)
def test_refusal(body, words, tmp_path):
    done = differentiate(program(tmp_path, body), tmp_path, flags=("-O1", "-gline-tables-only"))
    assert done.returncode == 1
    assert words in " ".join(done.stderr.split()) and "f.cu:4" in done.stderr
