"""Programs built outside the checkout, in each way that docs/install.md offers."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, PROGRAMS, ROOT, need_program, skip

ENDPOINT = "epgm://eth0;239.192.0.1:7500"
VERSION = re.search(r"pgmcast VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]


def run(*command, status=0, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert status in (None, done.returncode), (
        f"{command}\n{done.stdout[-3000:]}\n{done.stderr[-3000:]}"
    )
    return done.stdout


def library_folder(prefix):
    return next(prefix.glob("lib*/**/libpgmcast.so.1")).parent


def compile_with(package, source, *flags, folder):
    found = run("pkg-config", "--cflags", "--libs", *flags, package, PKG_CONFIG_PATH=folder).split()
    run("cc", "-Wall", "-Wextra", "-Werror", *flags, source, "-o", source.with_suffix(""), *found)
    return source.with_suffix("")


def assert_says_hello(testbed, *programs, **environment):
    bed = testbed(hosts=1)
    for program in programs:
        said = bed.run(1, program, ENDPOINT, env=environment).out
        assert said == f"hello from pgmcast {VERSION}\n"


def assert_run_paths_are_absolute(tree, at_least):
    """An empty entry is the current folder, and a relative one starts there."""
    # Another test may be building the wheel, whose libraries find each other by $ORIGIN.
    parts = [part for part in tree.iterdir() if part != BUILD / "wheel"]
    paths = [path for part in parts for path in (part, *part.rglob("*"))]
    files = [path for path in paths if path.is_file() and not path.is_symlink()]
    linked = [path for path in files if path.suffix != ".o" and is_elf(path)]
    assert len(linked) >= at_least
    for path in linked:
        for entries in re.findall(r"\(R(?:UN)?PATH\).*?\[(.*)\]", run("readelf", "-d", path)):
            assert all(entry.startswith("/") for entry in entries.split(":")), f"{path}: {entries}"


def is_elf(path):
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def build_with_cmake(project, *flags, **variables):
    run("cmake", "-S", project, "-B", project / "build", "-G", "Ninja", *flags, **variables)
    run("cmake", "--build", project / "build", "-j", "2")
    return project / "build/hello", project / "build/hello_static"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installed tree that has since been moved."""
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture
def project(tmp_path):
    return Path(shutil.copytree(Path(__file__).parent / "consumer", tmp_path / "project"))


def test_installed_programs_run_and_have_manual_pages(prefix):
    assert sorted(path.name for path in (prefix / "bin").iterdir()) == PROGRAMS
    for program in PROGRAMS:
        assert VERSION in run(prefix / "bin" / program, "--version")
        assert (prefix / f"share/man/man1/{program}.1").exists()
    assert (prefix / "share/man/man7/pgmcast-options.7").exists()


def test_pkg_config(prefix, project, testbed):
    libraries = library_folder(prefix)
    program = compile_with("pgmcast", project / "hello.c", folder=libraries / "pkgconfig")
    assert_says_hello(testbed, program, LD_LIBRARY_PATH=libraries)


@pytest.mark.parametrize("package", ["pgmcast", "openpgm-5.3"])
def test_a_static_program_finds_its_route_and_rebuilds_from_parity(
    prefix, project, testbed, package
):
    folder = next(prefix.rglob(f"{package}.pc")).parent
    program = compile_with(package, project / "hello.c", "--static", folder=folder)
    assert "no dynamic section" in run("readelf", "-d", program)
    bed = testbed(hosts=1)
    bed.sh(1, "ip link add other type veth; ip address add 10.78.0.1/24 dev other")
    bed.sh(1, "ip link set other up; ip link set veth0 up")
    # The data and its plain repairs never arrive; a type and the parity flag are these 16 bits.
    lost = bed.nft(1, "udp dport 7500 @th,96,16 & 0xfe80 == 0x0400 counter drop", hook="input")
    said = bed.run(1, program, "epgm://239.192.0.1:7500?fec=4+1").out
    assert said == f"hello from pgmcast {VERSION}\n" and lost.packets() > 0


def test_a_static_position_independent_program(prefix, project):
    folder = library_folder(prefix) / "pkgconfig"
    flags = run("pkg-config", "--static", "--cflags", "--libs", "pgmcast", PKG_CONFIG_PATH=folder)
    run("cc", "-static-pie", project / "classic.c", *flags.split(), "-o", project / "classic")
    assert run(project / "classic") == "libpgm 5.3 from pgmcast\n"


def test_the_static_library_leaves_the_names_of_isal_and_libmnl_alone(prefix):
    symbols = run("nm", "-g", library_folder(prefix) / "libpgmcast.a")
    assert "pgm_ec_init_tables" in symbols
    assert not re.findall(r" ((?:ec|gf|mnl)_\w+)", symbols), "add them to packaging/static"


def test_find_package(prefix, project, testbed):
    assert_says_hello(testbed, *build_with_cmake(project, f"-DCMAKE_PREFIX_PATH={prefix}"))


def test_the_stand_in_for_openpgm_is_opt_in(prefix, project):
    compat = library_folder(prefix) / "pgmcast/compat"
    for pattern in ("libpgm-5.3*", "libpgm.*", "openpgm*"):
        assert all(compat in path.parents for path in prefix.rglob(pattern))
    program = compile_with("openpgm-5.3", project / "classic.c", folder=compat / "pkgconfig")
    assert run(program) == "libpgm 5.3 from pgmcast\n"
    assert re.search(rf"libpgm-5\.3\.so\.0 => {re.escape(str(compat))}/", run("ldd", program))


@pytest.mark.parametrize("kind", [[], ["--static"]], ids=["shared", "static"])
def test_the_systems_openpgm_is_never_linked_in_place_of_the_stand_in(prefix, project, kind):
    system = run("pkg-config", "--variable=libdir", "openpgm-5.3", status=None).strip()
    if not system or not Path(system, "libpgm.a").exists():
        skip("libpgm-dev is not installed")
    folder = library_folder(prefix) / "pgmcast/compat/pkgconfig"
    flags = run("pkg-config", "--cflags", "--libs", *kind, "openpgm-5.3", PKG_CONFIG_PATH=folder)
    by_hand = [flags.replace("-lpgmcast-compat", name) for name in ("-lpgm", "-lpgm-5.3")]
    for line in [f"-L{system} {flags}", *by_hand]:
        run("cc", *kind, project / "classic.c", *line.split(), "-o", project / "classic")
        assert run(project / "classic") == "libpgm 5.3 from pgmcast\n", line


def test_no_built_or_installed_file_looks_for_libraries_in_the_current_folder(prefix):
    assert_run_paths_are_absolute(BUILD, at_least=40)
    assert_run_paths_are_absolute(prefix, at_least=8)


def test_nor_does_one_whose_dependency_is_in_a_private_folder(tmp_path):
    private = tmp_path / "private"
    private.mkdir()
    system = Path(run("pkg-config", "--variable=libdir", "libmnl").strip())
    shutil.copy(system / "libmnl.so", private)
    (private / "libmnl.pc").write_text(
        f"Name: m\nDescription: m\nVersion: 9\nLibs: -L{private} -lmnl"
    )
    build = tmp_path / "build"
    run("cmake", "-S", ROOT, "-B", build, "-G", "Ninja", PKG_CONFIG_PATH=private)
    paths = set(re.findall(r"-Wl,-rpath,(\S*)", run("ninja", "-C", build, "-t", "commands")))
    assert str(private) in paths
    assert all(entry.startswith("/") for path in paths for entry in path.split(":")), paths


def test_a_setuid_program_ignores_pgm_options(prefix, project, testbed):
    if os.geteuid() != 0 or os.statvfs(project).f_flag & os.ST_NOSUID:
        skip("making a setuid program needs root, and a temporary folder without nosuid")
    folder = library_folder(prefix) / "pkgconfig"
    program = compile_with("pgmcast", project / "hello.c", "--static", folder=folder)
    refusal = testbed(hosts=1).run(1, program, ENDPOINT, env={"PGM_OPTIONS": "ttl=999"}, status=1)
    assert 'PGM_OPTIONS: bad option "ttl=999"' in refusal.err

    shutil.chown(program, "nobody")
    program.chmod(0o4755)
    assert_says_hello(testbed, program, PGM_OPTIONS="ttl=999")
    bed = testbed(hosts=1)
    for options in ("ttl=999&key-file=/etc/key", "keyfile=/etc/key"):
        refusal = bed.run(1, program, ENDPOINT, env={"PGM_OPTIONS": options}, status=1)
        assert "cannot trust its environment" in refusal.err


def test_fetch_content_with_clang_and_none_of_the_tools_libraries(project, tmp_path, testbed):
    repository = tmp_path / "pgmcast"
    clutter = shutil.ignore_patterns(".*", "build", "build-*", "__pycache__")
    shutil.copytree(ROOT, repository, ignore=clutter)
    git = [need_program("git"), "-C", repository, "-c", "user.name=test", "-c", "user.email="]
    run(*git, "init", "-b", "main")
    run(*git, "add", "-A")
    run(*git, "-c", "commit.gpgsign=false", "commit", "-m", "A copy of the checkout")

    only = tmp_path / "pkgconfig"
    only.mkdir()
    private = run("pkg-config", "--print-requires-private", "glib-2.0").splitlines()
    for name in [
        "glib-2.0",
        "libisal",
        "libmnl",
        "libcrypto",
        *(line.split()[0] for line in private),
    ]:
        folder = Path(run("pkg-config", "--variable=pcfiledir", name).strip())
        shutil.copy(folder / f"{name}.pc", only)

    flags = [f"-DPGMCAST_URL={repository.as_uri()}", "-DPGMCAST_WERROR=ON"]
    programs = build_with_cmake(project, *flags, CC=need_program("clang"), PKG_CONFIG_LIBDIR=only)
    assert_says_hello(testbed, *programs)


def test_debian_packages_and_the_tarball(project, tmp_path, testbed):
    need_program("dpkg-shlibdeps")
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path)
    packages = {path.name.split("_")[0]: path for path in tmp_path.glob("*.deb")}
    assert sorted(packages) == ["libpgmcast-dev", "libpgmcast1", "pgmcast-tools"]

    depends = {name: run("dpkg-deb", "-f", path, "Depends") for name, path in packages.items()}
    assert "libisal" in depends["libpgmcast1"]
    for needed in ("libjson-c", "libpcap", "libsoup", "libncurses", "libzstd"):
        assert needed in depends["pgmcast-tools"]
        assert needed not in depends["libpgmcast1"] + depends["libpgmcast-dev"]

    for path in packages.values():
        run("dpkg-deb", "-x", path, tmp_path / "root")
    usr = tmp_path / "root/usr"
    program = compile_with("pgmcast", project / "hello.c", folder=library_folder(usr) / "pkgconfig")
    assert_says_hello(testbed, program, LD_LIBRARY_PATH=library_folder(usr))

    (tarball,) = tmp_path.glob("*.tar.gz")
    run("tar", "-xf", tarball, "-C", tmp_path)
    unpacked = tmp_path / tarball.name.removesuffix(".tar.gz")
    assert {path.relative_to(unpacked) for path in unpacked.rglob("*")} == {
        path.relative_to(usr) for path in usr.rglob("*")
    }
    assert VERSION in run(unpacked / "bin/pgmcat", "--version")
    for tree in (usr, unpacked):
        assert_run_paths_are_absolute(tree, at_least=8)
        folder = library_folder(tree) / "pgmcast/compat/pkgconfig"
        program = compile_with("openpgm-5.3", project / "hello.c", "--static", folder=folder)
        assert_says_hello(testbed, program)
