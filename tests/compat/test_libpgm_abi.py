"""Our headers and library against OpenPGM's. What to check is read from OpenPGM's own headers, so
nothing can be left out by mistake."""

import json
import re

import pytest

from harness import COMPAT_LIB, ROOT, need_program
from libpgm import openpgm_headers, openpgm_library, output

OUR_HEADERS = ROOT / "include"
PLAIN_HEADERS = sorted({path.name for path in OUR_HEADERS.glob("pgm/*.h")} - {"gsource.h"})
WHOLE_API = """
#include <poll.h>
#include <sys/epoll.h>
#include <pgm/pgm.h>
#include <pgm/zinttypes.h>
"""
PROBE = """
#include <stdio.h>
#define NUMBER(value) printf("%s = %lld\\n", #value, (long long)(value));
#define TYPE(thing, ...) NUMBER(__builtin_types_compatible_p(__typeof__(thing), __VA_ARGS__))
#define MEMBER(type, name) ((type *)0)->name
#define BITS(type, name) { \\
    union { type whole; unsigned char bytes[sizeof(type)]; } both = { .bytes = { 0 } }; \\
    both.whole.name--; \\
    printf("%s =", #name); \\
    for (size_t i = 0; i < sizeof both; i++) printf(" %x", both.bytes[i]); \\
    puts(""); }
"""
# Exported by accident: no header declares them. docs/migration.md lists them.
INTERNALS = re.compile(
    r"if6_default_group_addr|pgm_(\w*strerror|(compat_)?csum_\w+|\w+ifaddrs|get(net|proto)byname"
    r"|gf\w+|histogram\w+|inet6?_\w+|smp_system|sock_list\w*|spaced_primes_closest)"
)


@pytest.fixture(scope="module")
def declarations():
    """The top level of clang's syntax tree for OpenPGM's headers."""
    command = [need_program("clang"), "-fsyntax-only", "-Xclang", "-ast-dump=json", "-xc", "-"]
    return json.loads(output(*command, f"-I{openpgm_headers()}", input=WHOLE_API))["inner"]


def named(declarations, *kinds):
    return [
        node
        for node in declarations
        if node["kind"] in kinds and node.get("name", "").lstrip("_").startswith("pgm_")
    ]


def probe_structs(declarations):
    for record in named(declarations, "RecordDecl"):
        struct = f"struct {record['name']}"
        fields = [node for node in record.get("inner", []) if node["kind"] == "FieldDecl"]
        if fields:
            yield f"NUMBER(sizeof({struct})) NUMBER(_Alignof({struct}))"
        for field in fields:
            if field.get("isBitfield"):
                yield f"BITS({struct}, {field['name']})"
            else:
                yield f"NUMBER(offsetof({struct}, {field['name']}))"
                yield f"TYPE(MEMBER({struct}, {field['name']}), {field['type']['qualType']})"


def probe_names(declarations):
    for node in named(declarations, "FunctionDecl", "VarDecl", "TypedefDecl"):
        if "static_assert" not in node["name"]:
            kind = node["type"]["qualType"].replace("__attribute__((noreturn))", "")
            yield f"TYPE({node['name']}, {kind})"
    for node in declarations:
        for constant in node.get("inner", []) if node["kind"] == "EnumDecl" else []:
            if constant.get("name", "").startswith("PGM_"):
                yield f"NUMBER({constant['name']})"


def probe_macros():
    is_openpgm = False
    for line in output("cc", "-E", "-dD", f"-I{openpgm_headers()}", "-", input=WHOLE_API).split(
        "\n"
    ):
        if line.startswith("# "):
            is_openpgm = "/pgm/" in line
        macro = re.fullmatch(r"#define (\w+)(\(.*?\))? ?(.*)", line)
        if not is_openpgm or not macro or re.search("^__PGM|(?i:restrict)", macro[1]):
            continue
        name, parameters, body = macro.groups()
        yield f"#ifndef {name}\n#error {name} is missing\n#endif"
        if not parameters and re.match(r"[\d(]|UINT|PGM_\w+_COUNT", body):
            yield f"NUMBER({name})"
        if name.startswith("PGM_IS_"):
            yield f"for (int type = 0; type < 256; type++) NUMBER({name}(type))"


def test_layouts_types_and_constants_are_the_same(declarations, tmp_path):
    checks = [*probe_structs(declarations), *probe_names(declarations), *probe_macros()]
    source = "\n".join([WHOLE_API, PROBE, "int main(void) {", *checks, "}"])

    def run_probe(headers):
        output("cc", f"-I{headers}", "-xc", "-", "-o", tmp_path / "probe", input=source)
        return output(tmp_path / "probe").splitlines()

    theirs = run_probe(openpgm_headers())
    for known in (
        "offsetof(struct pgm_sk_buff_t, tsi)",
        "PGM_RDATA_MAX_RTE",
        "PGM_OPT_END",
        "bind3",
    ):
        assert any(known in line for line in theirs), f"the probe missed {known}"
    assert not [line for line in theirs if "compatible" in line and line.endswith("= 0")]
    assert run_probe(OUR_HEADERS) == theirs


def exports(library):
    """Each symbol's name, with "function" or the size of the variable."""
    rows = map(str.split, output("nm", "-DS", "--defined-only", library).splitlines())
    return {
        row[3].split("@")[0]: "function" if row[2] == "T" else int(row[1], 16)
        for row in rows
        if len(row) == 4
    }


def test_every_export_but_the_accidental_ones_is_there(declarations):
    library = COMPAT_LIB / "libpgm-5.3.so.0"
    wanted = {
        name: kind
        for name, kind in exports(openpgm_library()).items()
        if not INTERNALS.fullmatch(name)
    }
    declared = named(declarations, "FunctionDecl", "VarDecl")
    assert not [node["name"] for node in declared if INTERNALS.fullmatch(node["name"])]
    assert "pgm_recvmsgv" in wanted
    offered = exports(library)
    assert {name: offered.get(name) for name in wanted} == wanted
    assert "[libpgm-5.3.so.0]" in output("readelf", "-d", library)


def test_every_header_file_is_there():
    theirs = {path.name for path in (openpgm_headers() / "pgm").iterdir()}
    assert "pgm.h" in theirs
    assert theirs <= {path.name for path in (OUR_HEADERS / "pgm").iterdir()}


def compile_strictly(compiler, standard, folder, header_sets):
    """Each set of headers, included twice, is a source file. GLib's are not on the path."""
    sources = []
    for number, headers in enumerate(header_sets):
        sources.append(folder / f"{number}.{'cc' if '++' in compiler else 'c'}")
        includes = "".join(f"#include <pgm/{header}>\n" for header in headers)
        sources[-1].write_text(includes * 2 + "extern int x;\n")
    warnings = ["-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Wundef", "-pedantic", "-Werror"]
    command = [need_program(compiler), f"-std={standard}", f"-I{OUR_HEADERS}", "-fsyntax-only"]
    output(*command, *warnings, *sources)


def test_each_header_compiles_alone(tmp_path):
    assert len(PLAIN_HEADERS) > 20
    compile_strictly("gcc", "c99", tmp_path, [[header] for header in PLAIN_HEADERS])


@pytest.mark.parametrize(
    ("compiler", "standard"), [("clang", "c17"), ("g++", "c++98"), ("clang++", "c++20")]
)
def test_the_headers_compile_as_c_and_cpp(compiler, standard, tmp_path):
    compile_strictly(compiler, standard, tmp_path, [PLAIN_HEADERS])


def test_a_cpp_program_links_beside_glib(tmp_path):
    source = """
    #include <pgm/pgm.h>
    #include <pgm/gsource.h>
    static void handle(const int, const char *restrict, void *restrict) {}
    int main() { pgm_log_set_handler(handle, NULL); return pgm_init(NULL) ? MIN(0, 1) : 1; }
    """
    glib = output("pkg-config", "--cflags", "glib-2.0").split()
    library = [COMPAT_LIB / "libpgm-5.3.so.0", f"-Wl,-rpath,{COMPAT_LIB}"]
    (tmp_path / "main.cc").write_text(source)
    command = [need_program("g++"), "-Wall", "-Werror", f"-I{OUR_HEADERS}", *glib]
    output(*command, tmp_path / "main.cc", *library, "-o", tmp_path / "main")
    output(tmp_path / "main")
