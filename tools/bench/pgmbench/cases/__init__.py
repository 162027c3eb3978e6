"""Every case, under the heading that it has in the page."""

from . import (
    catching_up,
    costs,
    experiments,
    files,
    folders,
    groups,
    journals,
    latency,
    networks,
    python,
    relaying,
    same_host,
    sealing,
    speed,
)

SECTIONS = {
    "Speed beside the peers": speed.CASES,
    "Latency": latency.CASES,
    "One host": same_host.CASES,
    "Loss and large groups": groups.CASES,
    "Real networks": networks.CASES,
    "Files": files.CASES,
    "Folders": folders.CASES,
    "Sealed streams": sealing.CASES,
    "Python": python.CASES,
    "Topics and relays": relaying.CASES,
    "Journals": journals.CASES,
    "Catching up": catching_up.CASES,
    "Experiments": experiments.CASES,
    "Costs": costs.CASES,
}
CASES = {case.name: case for cases in SECTIONS.values() for case in cases}
