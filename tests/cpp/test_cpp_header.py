"""<pgm/pgmcast.hpp>: its page, its example with Asio, its cost and other ways to compile it."""

import re
import signal
import subprocess

from harness import BIN, BUILD, ROOT, TEST_BIN, need_program, skip

GROUP = "239.192.0.1"
CALLS, BATCH = 10000, 64  # as in cost.cpp


def test_the_programs_of_the_manual(testbed, tmp_path):
    page = (ROOT / "docs/cpp.md").read_text()
    found = re.findall(r"`(\w+)\.cpp`[^`]*\n```cpp\n(.*?)```", page, re.S)
    assert len(found) == page.count("```cpp") == 2
    flags = ["-std=c++17", "-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Werror"]
    flags += [f"-I{ROOT}/include", f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lpgmcast"]
    for name, code in found:
        (tmp_path / f"{name}.cpp").write_text(code)
        command = [need_program("c++"), f"{name}.cpp", "-o", name, *flags]
        subprocess.run(command, cwd=tmp_path, check=True)
    bed = testbed(hosts=1)
    receiver = bed.spawn(1, tmp_path / "receive")
    bed.wait_joined(1, GROUP)
    bed.run(1, tmp_path / "send")
    assert receiver.finish().out == "1 fx/eur 1.0842\n3 fx/gbp 1.2710\n4 fx/gbp 1.2712\n"


def test_it_compiles_as_cxx20_without_exceptions():
    source = "#include <pgm/pgmcast.hpp>\n"
    source += "static_assert(std::forward_iterator<pgmcast::batch::iterator>);"
    command = [need_program("clang++"), "-std=c++20", "-fno-exceptions", "-fno-rtti", "-Werror"]
    command += ["-Wall", "-Wextra", "-fsyntax-only", f"-I{ROOT}/include", "-xc++", "-"]
    subprocess.run(command, input=source, text=True, check=True)


def test_the_asio_bridge_passes_on_messages_and_losses_while_held_up(testbed, tmp_path):
    if not (BIN / "asio_bridge").exists():
        skip("Asio was not installed")
    bed = testbed(hosts=2)
    endpoint = f"epgm://eth0;{GROUP}:7500"
    lines = [f"{number:0100}" for number in range(300)]
    (tmp_path / "lines").write_text("\n".join([*lines[:200], "x" * 500, *lines[200:]]) + "\n")
    reading = ["recv", "--lines", "--count=300", "ipc://out?join=oldest"]
    reader = bed.spawn(2, BIN / "pgmcat", *reading)
    bridge = bed.spawn(
        2, BIN / "asio_bridge", f"{endpoint}?max-message=200", "ipc://out?rate=1Mbit"
    )
    bed.wait_joined(2, GROUP)
    bed.run(1, BIN / "pgmcat", "send", "--lines", endpoint, tmp_path / "lines", status=None)
    assert reader.finish(None).out.splitlines() == lines
    assert "over max-message" in bridge.err and "over max-message" in reader.err
    bridge.send_signal(signal.SIGINT)
    bridge.finish()


def test_a_call_takes_only_a_few_instructions_more_than_in_c(tmp_path):
    """Instructions are counted, not timed, so a busy machine changes nothing."""
    counts = tmp_path / "counts"
    command = [need_program("valgrind"), "-q", "--tool=callgrind", f"--callgrind-out-file={counts}"]
    subprocess.run([*command, TEST_BIN / "cpp_cost"], check=True)
    report = subprocess.check_output(
        ["callgrind_annotate", "--inclusive=yes", "--threshold=100", "--auto=no", counts], text=True
    )

    def cost(function):
        found = re.findall(rf"^ *([\d,]+) .*:{function}\b", report, re.M)
        return max(int(each.replace(",", "")) for each in found) / CALLS

    extra = {name: cost(f"cpp_{name}") - cost(f"c_{name}") for name in ("send", "topic")}
    extra |= {
        name: (cost(f"cpp_{name}") - cost(f"c_{name}")) / BATCH for name in ("batch", "receive")
    }
    print(extra)
    assert max(extra["send"], extra["topic"]) <= 6 and max(extra["batch"], extra["receive"]) <= 4
