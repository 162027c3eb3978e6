"""What a folder of public headers promises, as facts that can be compared between versions."""

import re
from xml.etree import ElementTree

from harness import need_program
from releases import output

# Calls take the size of these, so fields may be added at their ends.
GROWING = ("pgm_socket_stats", "pgm_source_stats", "pgm_receiver_stats")


class Headers:
    def __init__(self, include, scratch):
        names = sorted(path.name for path in (include / "pgm").glob("*.h"))
        scratch.mkdir()
        self._source, library = scratch / "all.c", scratch / "all.so"
        lines = ["#include <poll.h>", "#include <sys/epoll.h>"]
        lines += [f"#include <pgm/{name}>" for name in names if not name.startswith("win")]
        self._source.write_text("\n".join([*lines, "void anchor(void) {}\n"]))
        glib = output("pkg-config", "--cflags", "glib-2.0").split()
        self._compiler = [need_program("gcc"), "-I", include, *glib, self._source]
        self._prototypes = scratch / "prototypes"
        flags = ["-shared", "-g", "-fno-eliminate-unused-debug-types"]
        output(*self._compiler, *flags, "-aux-info", self._prototypes, "-o", library)
        self._types = ElementTree.fromstring(
            output(need_program("abidw"), "--load-all-types", library)
        )
        self._by_id = {each.get("id"): each for each in self._types.iter() if each.get("id")}
        self.files = set(names)

    def functions(self):
        """Prototypes, with those of inline functions."""
        return set(re.findall(r"\*/ ([^;]*\bpgm_\w+ \([^;]*);", self._prototypes.read_text()))

    def enumerators(self):
        pairs = ((each.get("name"), each.get("value")) for each in self._types.iter("enumerator"))
        return {name: int(value) for name, value in pairs if name.startswith("PGM_")}

    def constants(self):
        """Enumerators and macros, with the value of each that is a number."""
        text = output(*self._compiler, "-E", "-dM")
        macros = dict(re.findall(r"^#define ((?:PGM|pgm)_\w+|\w+_PGM)\S* ?(.*)", text, re.M))
        numbers = {
            name: int(match[1], 0)
            for name, body in macros.items()
            if (match := re.fullmatch(r"\(?(0x[\da-fA-F]+|[1-9]\d*|0)[uUlL]*\)?", body))
        }
        numbers |= self.enumerators()
        return {*macros, *numbers, *(f"{name} = {value}" for name, value in numbers.items())}

    def layouts(self):
        """The size of each type, and the place and size of each member that is not a spare."""
        facts = set()
        for each in self._by_id.values():
            name = each.get("name", "")
            if not name.startswith("pgm_") or each.tag == "function-decl":
                continue
            if each.tag == "typedef-decl":
                facts.add(f"typedef {name}")
            if self._bits(each) and name not in GROWING:
                facts.add(f"{name} has {self._bits(each)} bits")
            facts.update(self._members(each, name, 0))
        return facts

    def _bits(self, element):
        if element.tag == "enum-decl":
            return self._bits(element.find("underlying-type"))
        if element.get("size-in-bits") or not element.get("type-id"):
            return element.get("size-in-bits")
        return self._bits(self._by_id[element.get("type-id")])

    def _members(self, record, name, start):
        for member in record.findall("data-member"):
            variable = member.find("var-decl")
            offset = start + int(member.get("layout-offset-in-bits", 0))
            if not variable.get("name"):
                yield from self._members(self._by_id[variable.get("type-id")], name, offset)
            elif variable.get("name") != "reserved":
                yield f"{name}.{variable.get('name')} has {self._bits(variable)} bits at {offset}"
