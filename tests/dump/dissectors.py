"""Holds pgmdump's reading of a capture against tshark's and tcpdump's, field by field."""

import re
import subprocess

from captures import ACK, NAK, NCF, NNAK, ODATA, POLL, POLR, RDATA, SPM, SPMR, listed
from harness import TIMEOUT, need_program

DATA = {"pgm.spm.sqn": "sqn", "pgm.spm.trail": "trail"}
REQUEST = {"pgm.nak.sqn": "sqn", "pgm.nak.src.ip": "nla", "pgm.nak.grp.ip": "group"}
BODIES = {
    SPM: DATA | {"pgm.spm.lead": "lead", "pgm.spm.path.ip": "nla"},
    ODATA: DATA,
    RDATA: DATA,
    NAK: REQUEST,
    NNAK: REQUEST,
    NCF: REQUEST,
    ACK: {"pgm.ack.maxsqn": "sqn", "pgm.ack.bitmap": "bitmap"},
    POLR: {"pgm.polr.sqn": "sqn", "pgm.polr.round": "round"},
    POLL: {
        "pgm.poll.sqn": "sqn",
        "pgm.poll.round": "round",
        "pgm.poll.subtype": "subtype",
        "pgm.poll.path.ip": "nla",
        "pgm.poll.backoff_ivl": "backoff_us",
        "pgm.poll.rand_str": "random",
        "pgm.poll.matching_bmask": "mask",
    },
}
HEADER = {
    "pgm.hdr.type": "type_code",
    "pgm.hdr.opts": "flags",
    "pgm.hdr.tsdulen": "tsdu_length",
}
ACKER = {"pgm.opts.ccdata.tstamp": "timestamp", "pgm.opts.ccdata.acker.ip": "nla"}
OPTIONS = {
    "FRAGMENT": {
        "pgm.opts.fragment.first_sqn": "first_sqn",
        "pgm.opts.fragment.fragment_offset": "offset",
        "pgm.opts.fragment.total_length": "total",
    },
    "JOIN": {"pgm.opts.join.min_join": "min_sqn"},
    "PARITY_PRM": {"pgm.opts.parity_prm.prm_grp": "group_size"},
    "PGMCC_DATA": ACKER,
    "PGMCC_FEEDBACK": ACKER | {"pgm.opts.ccdata.lossrate": "loss_rate"},
    "REDIRECT": {"pgm.opts.redirect.dlr.ip": "nla"},
    "NAK_BO_IVL": {
        "pgm.opts.nak_bo_ivl.bo_ivl": "interval_us",
        "pgm.opts.nak_bo_ivl.bo_ivl_sqn": "interval_sqn",
    },
}
FAULTS = ["_ws.malformed", "pgm.bad_checksum", "pgm.address_format_invalid"]
FAULTS += ["pgm.opts.type.invalid", "pgm.opts.tlen.invalid", "pgm.genopts.len.invalid"]
OTHERS = ["frame.time_epoch", "pgm.hdr.sport", "pgm.hdr.dport", "pgm.hdr.gsi"]
OTHERS += ["pgm.hdr.cksum.status", "ip.src", "ip.dst", "ipv6.src", "ipv6.dst"]


def run(program, *args):
    command = [need_program(program), *map(str, args)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def tshark_rows(path, udp_port):
    fields = dict.fromkeys(FAULTS + OTHERS)
    for table in (HEADER, *BODIES.values(), *OPTIONS.values()):
        for field in table:
            names = [field + "v4", field + "v6"] if field.endswith(".ip") else [field]
            fields |= dict.fromkeys(names)
    flags = ["-d", f"udp.port=={udp_port},pgm", "-o", "pgm.check_checksum:TRUE", "-T", "fields"]
    lines = run("tshark", "-n", "-r", path, *flags, *(f"-e{field}" for field in fields))
    return [dict(zip(fields, line.split("\t"), strict=True)) for line in lines]


def check_fields(table, ours, row):
    for field, key in table.items():
        if field.endswith(".ip"):
            assert ours[key] == row[field + "v4"] + row[field + "v6"], (field, ours)
        else:
            value = int(ours[key], 16) if key == "bitmap" else ours[key]
            # tshark 4.0 declares the timestamp 16 bits wide, and prints no more of it.
            accepted = (value, value % 2**16) if key == "timestamp" else (value,)
            assert int(row[field], 0) in accepted, (field, ours)


def check_packet(ours, row):
    assert abs(ours["time"] - float(row["frame.time_epoch"])) < 1e-6
    assert (ours["src"], ours["dst"]) == tuple(
        row[f"ip.{e}"] + row[f"ipv6.{e}"] for e in ("src", "dst")
    )
    ports = [row["pgm.hdr.sport"], row["pgm.hdr.dport"]]
    if ours["type_code"] in (NAK, NNAK, POLR, ACK):
        ports.reverse()
    gsi = bytes.fromhex(row["pgm.hdr.gsi"].replace(":", ""))
    assert (ours["tsi"], ours["port"]) == (".".join(map(str, [*gsi, ports[0]])), int(ports[1]))
    check_fields(HEADER | BODIES[ours["type_code"]], ours, row)
    if ours["checksum"] != "none":
        verdict = row["pgm.hdr.cksum.status"].split(",")[-1]  # tshark 4.0 has two such fields
        assert (ours["checksum"], verdict) == ("good", "1"), ours

    for option in ours.get("options", []):
        if "coded" not in option:
            check_fields(OPTIONS.get(option["name"], {}), option, row)


def check_labels(path, udp_port, packets):
    """tshark has some options, and the numbers of a NAK list, only in its labels."""
    options = [o for p in packets if p["type_code"] in BODIES for o in p.get("options", [])]
    if options:
        lines = run("tshark", "-n", "-r", path, "-d", f"udp.port=={udp_port},pgm", "-O", "pgm")
        assert len(options) == sum(line.lstrip().startswith("Option: ") for line in lines)
        lists = " ".join(line for line in lines if re.match(r" +List\b", line))
        theirs = [int(sqn, 16) for sqn in re.findall("0x[0-9a-f]+", lists)]
        assert [sqn for option in options for sqn in option.get("sqns", [])] == theirs


def check_with_tcpdump(path, packets):
    """tshark knows neither SPMRs nor our private types."""
    lines = run("tcpdump", "-n", "-v", "-#", "-T", "pgm", "-r", path)
    parts = re.split(r"^ *(\d+)  (?=\d\d:)", "\n".join(lines), flags=re.M)
    text = dict(zip(parts[1::2], parts[2::2], strict=True))
    for ours in packets:
        *gsi, sport = map(int, ours["tsi"].split("."))
        theirs = text[str(ours["frame"])]
        is_spmr = ours["type_code"] == SPMR
        ports = (ours["port"], sport) if is_spmr else (sport, ours["port"])
        name = "SPMR" if is_spmr else f"UNKNOWN type 0x{ours['type_code']:02x}"
        expected = rf"\b{ports[0]} > \S*\b{ports[1]}: PGM, length {ours['tsdu_length']} "
        assert re.search(expected + f"0x{bytes(gsi).hex()} {name}", theirs), (ours, theirs)
        # In a type that it does not know, tcpdump takes the sequence number for an option.
        assert not is_spmr or ("Bad" not in theirs and "[|" not in theirs), theirs
        assert ours["checksum"] == "good"


def agree(path, udp_port=7500):
    """Checks a capture of nothing but sound PGM, and returns pgmdump's packets."""
    packets = listed(path)
    rows = tshark_rows(path, udp_port)
    assert len(packets) == len(rows) > 0
    for ours, row in zip(packets, rows, strict=True):
        assert "error" not in ours and not any(row[fault] for fault in FAULTS), (ours, row)
        if ours["type_code"] in BODIES:
            check_packet(ours, row)
    check_labels(path, udp_port, packets)
    if others := [packet for packet in packets if packet["type_code"] not in BODIES]:
        check_with_tcpdump(path, others)
    return packets
