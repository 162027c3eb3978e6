"""A release's programs on today's libraries, and its command lines on today's programs."""

import re
import signal

import pytest

from dump import captures as c
from releases import ENDPOINT, EXAMPLES, GROUP, TODAY, TOOLS, assert_kept, assert_runs_on, output

BRIEF = ENDPOINT + "?linger=200ms"
# What a release's program now rightly prints otherwise, as patterns of the release's lines.
CORRECTED = [
    r".* => failed$",  # with no error object; tests/compat checks that each still fails, with one
]


def on_today(bed, host, program, *arguments):
    """Starts a program that has no run path, and so can only load the library that it is given."""
    assert "PATH" not in output("readelf", "-d", program)
    return bed.spawn(host, program, *arguments, env=TODAY.libraries)


def test_only_the_examples_load_the_library(release):
    """The tools hold their own copy of it, so running them would say nothing about today's."""
    programs = {path.name: output("readelf", "-d", path) for path in release.build.glob("bin/*")}
    assert sorted(name for name, needs in programs.items() if "libpgm" in needs) == EXAMPLES
    assert sorted(name for name, needs in programs.items() if "libpgm" not in needs) == TOOLS
    assert sorted(path.stem for path in release.source.glob("examples/*.c*")) == EXAMPLES


def test_the_examples_run_on_todays_library(release, testbed):
    bed = testbed(hosts=3)
    receivers = []
    for host, name in [(2, "basic_recv"), (3, "glib_recv")]:
        bed.nft(host, "udp dport 7500 @th,96,8 4 numgen inc mod 2 == 0 drop")
        receivers.append(on_today(bed, host, release.program(name), ENDPOINT))
        bed.wait_joined(host, GROUP)
    idle = on_today(bed, 1, release.program("idle_source"), BRIEF + "&spm=20ms")
    receivers[1].wait_for("10.77.0.1")
    for process in (idle, *receivers):
        assert_runs_on(process, TODAY)
    idle.send_signal(signal.SIGINT)
    assert int(idle.finish().out.split()[0]) > 0

    on_today(bed, 1, release.program("basic_send"), ENDPOINT, "hello", "world").finish()
    for receiver in receivers:
        receiver.wait_for("world")
    ticker = on_today(bed, 1, release.program("cpp_ticker"), ENDPOINT + "?bundle=on")
    assert ticker.finish().out == "100 ticks sent\n"
    for receiver in receivers:
        receiver.wait_for("1099\n").send_signal(signal.SIGINT)
        words = re.findall(r"(hello|world|1\d\d\d)$", receiver.finish().out, re.M)
        assert words == ["hello", "world", *map(str, range(1000, 1100))]


def test_the_examples_compile_with_todays_headers(release):
    glib = output("pkg-config", "--cflags", "glib-2.0").split()
    for source in release.source.glob("examples/*.c*"):
        compiler = ["cc"] if source.suffix == ".c" else ["c++", "-std=c++17"]
        flags = ["-fsyntax-only", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE"]
        output(*compiler, *flags, "-I", TODAY.source / "include", *glib, source)


def classic_program(release, name, library, folder, home=None):
    """A program for libpgm's calls on the release's headers and library; by default its own."""
    sources = [(home or release).source / f"tests/compat/{each}.c" for each in (name, "classic")]
    flags = ["-D_GNU_SOURCE", "-pthread", "-I", release.source / "include"]
    flags += ["-L", release.build / "lib", "-L", release.build / "lib/compat", f"-l{library}"]
    output("cc", *sources, *flags, "-o", folder / name)
    return folder / name


@pytest.mark.parametrize("library", ["pgmcast", "pgm"], ids=["library", "stand-in"])
@pytest.mark.parametrize("name", ["calls", "helpers", "options"])
def test_libpgms_calls_give_the_same_results(release, testbed, tmp_path, name, library):
    program = classic_program(release, name, library, tmp_path)
    bed = testbed(hosts=1)

    def facts(version):
        done = bed.run(1, program, env=version.libraries | {"LD_DEBUG": "libs"})
        assert f"calling init: {version.build}/lib/" in done.err
        lines = [line for line in done.out.splitlines() if " => " in line]
        return {line for line in lines if not any(re.match(each, line) for each in CORRECTED)}

    assert_kept(facts(release), facts(TODAY), at_least=20)


def test_a_classic_program_streams_on_todays_stand_in(release, testbed, tmp_path):
    peer = classic_program(release, "peer", "pgm", tmp_path)
    bed = testbed()
    lost = bed.nft(2, "udp dport 7500 @th,96,8 4 numgen inc mod 10 == 5 counter drop")
    receiver = on_today(bed, 2, peer, "recv", f"eth0;{GROUP}", "200")
    bed.wait_joined(2, GROUP)
    assert_runs_on(receiver, TODAY)
    sender = on_today(bed, 1, peer, "send", f"eth0;{GROUP}", "200")
    assert "received 200" in receiver.finish().out
    assert_runs_on(sender, TODAY)
    assert lost.packets() > 0


@pytest.mark.parametrize("role", ["send", "both"])
def test_a_classic_program_may_poll_one_descriptor_alone(release, testbed, tmp_path, role):
    program = classic_program(release, "one_descriptor", "pgm", tmp_path, home=TODAY)
    bed = testbed()
    lost = bed.nft(2, "udp dport 7500 @th,96,8 4 numgen inc mod 10 == 5 counter drop")
    # After the first few, no SPM wakes anybody.
    env = TODAY.libraries | {"PGM_OPTIONS": "heartbeat=none&spm=1000s"}
    receiver = bed.spawn(2, program, "recv", f"eth0;{GROUP}", "100", env=env)
    bed.wait_joined(2, GROUP)
    bed.spawn(1, program, role, f"eth0;{GROUP}", "100", env=env)
    assert "received 100" in receiver.finish().out
    assert lost.packets() == 10


@pytest.mark.parametrize("tool", TOOLS)
def test_flags_keep_their_letters_and_arguments(release, tool):
    def facts(version):
        text = output(version.program(tool), "--help-all")
        flags = re.findall(r"^  (?:(-\w), )?(--[\w-]+=?)", text, re.M)
        return {*(name for _, name in flags), *(flag for flag in flags if flag[0])}

    assert_kept(facts(release), facts(TODAY), at_least=10)


NOWHERE = f"epgm://eth9;{GROUP}:7500"
STATUSES = {
    "pgmcat": [
        (0, f"send {BRIEF}&rate=1Mbit near"),
        (1, f"send {ENDPOINT} missing"),
        (1, f"recv {NOWHERE}"),
        (2, f"fetch {ENDPOINT}"),
        (3, f"recv {ENDPOINT} --timeout 50ms"),
        (3, f"send {BRIEF} near --receivers 1 --timeout 50ms"),
    ],
    "pgmdoctor": [
        (2, "--listen --send " + ENDPOINT),
        (0, f"--duration 0 {ENDPOINT}?rate=1Mbit&receive-buffer=64KiB&send-buffer=64KiB"),
        (3, "--duration 0 eth0;224.0.0.200:7500"),
        (4, f"--duration 0 {NOWHERE}"),
    ],
    "pgmdump": [
        (0, "-r near --type ODATA,NAK --since 1ms --until 1s -c 5"),
        (0, "--compare near near"),
        (1, "-r missing"),
        (2, "-r near --type NONSENSE"),
        (3, "--compare near far"),
    ],
    "pgmperf": [
        (0, f"send {BRIEF} --count 3 --size 12-50"),
        (1, f"ping {BRIEF} --count 1 --timeout 50ms"),
        (1, f"recv {NOWHERE}"),
        (2, f"send {ENDPOINT} --size big"),
    ],
    "pgmsim": [
        (0, "--messages 20 --receivers 2 --for r1:loss=50% --api classic-blocking"),
        (0, "--messages 20 --receivers 2 --at 0:r1:cut"),
        (2, "--loss much"),
        (3, "--messages 20 --receivers 2 --at 0:r1:cut --expect-all"),
    ],
    "pgmtop": [(0, "--once -i 10ms"), (1, "--http 10.77.0.99:9464"), (2, "-i soon")],
}


@pytest.mark.parametrize("tool", TOOLS)
def test_exit_statuses(release, testbed, tmp_path, tool):
    frames = [(number / 100, c.frame(c.data(number))) for number in range(20)]
    c.write(tmp_path / "near", frames)
    c.write(tmp_path / "far", frames[:9] + frames[10:])
    bed = testbed(hosts=1)
    for status, line in [(0, "--version"), (0, "--help"), (2, "--nonsense"), *STATUSES[tool]]:
        for version in (release, TODAY):
            bed.run(1, version.program(tool), *line.split(), status=status, cwd=tmp_path)
