"""The Python package: its wheel, its own tests run from that, its types and its page."""

import fcntl
import os
import re
import shutil
import subprocess
import sys
import uuid
import zipfile

import pytest

from harness import BIN, BUILD, ROOT, need_program

RUN = os.environ.get("PYTEST_XDIST_TESTRUNUID") or uuid.uuid4().hex
SUITES = sorted((ROOT / "bindings/python/tests").glob("test_*.py"))
GROUP = "239.192.0.1"


def run(*command):
    environment = os.environ | {"PYTHON": sys.executable}
    done = subprocess.run(command, capture_output=True, text=True, check=False, env=environment)
    assert done.returncode == 0, f"{command}:\n{done.stdout[-2000:]}\n{done.stderr[-4000:]}"
    return done.stdout.strip()


@pytest.fixture(scope="session")
def python():
    """The interpreter of that environment, which has nothing else but pytest."""
    folder = BUILD / "wheel"
    interpreter = folder / "venv/bin/python"
    with (BUILD / "wheel.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / RUN).exists():
            shutil.rmtree(folder, ignore_errors=True)
            wheel = run(ROOT / "bindings/python/build-wheel", folder)
            run(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
            install = [sys.executable, "-m", "pip", "--python", interpreter, "install"]
            run(*install, "--no-index", wheel)
            run(*install, "--no-compile", "pytest")
            (folder / RUN).touch()
    return interpreter


def test_the_wheel_is_abi3_and_needs_only_the_c_library(python, testbed):
    (wheel,) = (BUILD / "wheel").glob("*.whl")
    assert re.fullmatch(r"pgmcast-[\d.]+-cp311-abi3-manylinux.*", wheel.name)
    names = zipfile.ZipFile(wheel).namelist()
    assert "pgmcast/py.typed" in names and any("licenses/libglib" in name for name in names)
    script = """
maps = lambda: {line.split()[-1] for line in open("/proc/self/maps") if ".so" in line}
before = maps()
import pgmcast
with pgmcast.Receiver("ipc://wheel") as receiver, pgmcast.Sender("ipc://wheel") as sender:
    sender.send(b"hello")
    assert receiver.recv().data == b"hello"
print(*maps() - before)
"""
    loaded = testbed(hosts=1).run(1, python, "-I", "-c", script).out.split()
    ours = [
        path for path in loaded if re.search("pgm|glib|isal|mnl|crypto|pcre", path.split("/")[-1])
    ]
    assert len(ours) >= 4 and all(path.startswith(str(python.parents[1])) for path in ours)
    (extension,) = python.parents[1].rglob("_native.abi3.so")
    assert run("nm", "-D", "--defined-only", extension).split()[2::3] == ["PyInit__native"]


@pytest.mark.parametrize("suite", SUITES, ids=lambda path: path.stem)
def test_the_installed_package(python, testbed, suite):
    flags = ["-q", "-p", "no:cacheprovider", "-o", "pythonpath=", "-W", "error::ResourceWarning"]
    environment = {"PYTEST_ADDOPTS": "", "PYTHONPATH": ""}
    testbed(hosts=1).run(1, python, "-m", "pytest", *flags, suite, env=environment, timeout=240)


def test_names_come_from_the_library(python):
    header = (ROOT / "include/pgm/event.h").read_text()
    for prefix, names in (("EVENT", "EVENT_TYPES"), ("LOSS", "LOSS_CAUSES")):
        constants = re.findall(rf"^    PGM_{prefix}_(\w+)", header, re.M)
        known = run(python, "-c", f"import pgmcast; print(*pgmcast.{names})").split()
        assert sorted(known) == sorted(name.lower().replace("_", "-") for name in constants)


@pytest.fixture
def programs(tmp_path):
    """The whole programs of the manual's page, which are those that have a name."""
    page = (ROOT / "docs/python.md").read_text()
    found = re.findall(r"`(\w+\.py)`[^`]*\n```python\n(.*?)```", page, re.S)
    assert len(found) == page.count("```python")
    for name, code in found:
        (tmp_path / name).write_text(code)
    return tmp_path


def test_the_programs_of_the_manual(python, testbed, programs):
    bed = testbed(hosts=1)
    leaked = bed.nft(0, "meta l4proto udp counter", device="port1")
    names = ["receive.py", "watch.py", "tasks.py"]
    plain, watching, tasks = (bed.spawn(1, python, programs / name) for name in names)
    bed.wait_joined(1, GROUP, count=3)
    bed.run(1, python, programs / "send.py")
    assert plain.finish().out == "1 fx/eur b'1.0842'\n3 fx/gbp b'1.2710'\n4 fx/gbp b'1.2712'\n"
    assert re.search(r"started.*\n.* ended\n4 messages, 0 lost\n", watching.finish().out)
    assert tasks.finish().out == "passed on 4 messages\n"
    assert leaked.packets() == 0


def test_the_manuals_durable_receiver(python, testbed, programs):
    bed = testbed(hosts=1)
    script = f"""import pgmcast, signal
sender = pgmcast.Sender("epgm://lo;{GROUP}:7500", journal="{programs}/journal")
sender.send_batch([b"a", b"b", b"c", b"d"])
print("sent", flush=True)
signal.pause()"""
    bed.spawn(1, python, "-c", script).wait_for("sent")
    runs = [bed.run(1, python, "resume.py", cwd=programs).out for _ in range(2)]
    assert runs == ["1 b'a'\n2 b'b'\n", "3 b'c'\n4 b'd'\n"]


def test_mypy_takes_the_manual_and_finds_mistakes(python, programs):
    (programs / "wrong.py").write_text(
        "import pgmcast\n"
        "pgmcast.Sender('ipc://x').send('text')\n"
        "pgmcast.Receiver('ipc://x').recv().position + 1\n"
    )
    command = [need_program("mypy"), "--strict", "--python-executable", python, "."]
    done = subprocess.run(command, cwd=programs, capture_output=True, text=True, check=False)
    faults = re.findall(r"^(\S+:\d+): error", done.stdout, re.M)
    assert faults == ["wrong.py:2", "wrong.py:3"], done.stdout + done.stderr


def test_python_and_pgmcat_understand_each_other(python, testbed, tmp_path):
    bed = testbed(hosts=2, loss=5)
    endpoint = f"epgm://eth0;{GROUP}:7500"
    lines = [f"line {number}" for number in range(300)]
    receiver = bed.spawn(2, BIN / "pgmcat", "recv", "--lines", "--count=300", endpoint)
    bed.wait_joined(2, GROUP)
    script = f"import pgmcast; pgmcast.Sender({endpoint!r}).send_batch(map(str.encode, {lines}))"
    bed.run(1, python, "-c", script)
    assert receiver.finish().out.splitlines() == lines


def test_missing_dependencies_are_named_together_with_their_command(tmp_path):
    command = ["cmake", "-S", ROOT, "-B", tmp_path / "build", "-DPGMCAST_PYTHON=ON"]
    command += ["-DPGMCAST_TOOLS=OFF", "-DCMAKE_DISABLE_FIND_PACKAGE_Python=ON"]
    environment = os.environ | {"PKG_CONFIG_LIBDIR": str(tmp_path), "PKG_CONFIG_PATH": ""}
    done = subprocess.run(command, capture_output=True, text=True, check=False, env=environment)
    assert done.returncode != 0
    assert "install libglib2.0-dev libisal-dev libmnl-dev libssl-dev python3-dev\n" in done.stderr
