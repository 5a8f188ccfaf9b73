"""Puts results into Markdown tables."""

from __future__ import annotations

import statistics
from collections.abc import Iterable

from .caps import CONNECTIONS, RANGE, CapCheck
from .cases import CASES
from .measure import Row

MOST_MEMORY = 256e6
MOST_CONNECTIONS = 32


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.1f} ms" if seconds < 0.1 else f"{seconds:.3g} s"


def timing(row: Row | None) -> str:
    return "" if row is None else duration(row.median) if row.is_timed else "failed"


def spread(row: Row) -> str:
    if len(row.times) == 1:
        return "1 run"
    return f"{duration(min(row.times))} to {duration(max(row.times))}, {len(row.times)} runs"


def grouped(rows: Iterable[Row]) -> dict[tuple[str, str], dict[str, Row]]:
    groups: dict[tuple[str, str], dict[str, Row]] = {}
    for row in rows:
        groups.setdefault((row.group, row.subject), {})[row.tool] = row
    return groups


def install_rows(rows: list[Row]) -> list[Row]:
    return [row for case in CASES for row in rows if row.group == case]


def speed(ours: Row | None, theirs: Row | None) -> float | None:
    if ours and theirs and ours.is_timed and theirs.is_timed:
        return theirs.median / ours.median
    return None


def multiple(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}x"


def peak_memory(row: Row) -> int:
    return max(sample.peak_memory for sample in row.samples)


def verdict(tools: dict[str, Row]) -> str:
    ratio = speed(tools.get("torchpick"), tools.get("uv"))
    if ratio is None:
        return ""
    ours = tools["torchpick"]
    case = CASES[ours.group]
    if peak_memory(ours) > MOST_MEMORY:
        return "MISSED: memory"
    if ours.most("peak_connections") > MOST_CONNECTIONS:
        return "MISSED: connections"
    return "aim met" if ratio >= case.aim else "must met" if ratio >= case.must else "MISSED"


def table(title: str, header: str, lines: list[list[str]]) -> str:
    columns = header.split("|")
    body = "".join(
        f"| {' | '.join(line)} |\n" for line in [columns, ["---"] * len(columns), *lines]
    )
    return f"\n## {title}\n\n{body}" if lines else ""


def summary_table(rows: list[Row]) -> str:
    lines = [
        [
            CASES[case].title,
            subject,
            *(timing(tools.get(name)) for name in ("torchpick", "uv", "pip")),
            multiple(speed(tools.get("torchpick"), tools.get("uv"))),
            f"{CASES[case].must:g}x, {CASES[case].aim:g}x",
            verdict(tools),
        ]
        for (case, subject), tools in grouped(install_rows(rows)).items()
    ]
    return table("Installs", "Case|Set|torchpick|uv|pip|Speed against uv|Must, aim|Verdict", lines)


def detail_table(rows: list[Row]) -> str:
    lines = [
        [
            row.group,
            row.subject,
            row.tool,
            spread(row),
            duration(statistics.median(sample.cpu_seconds for sample in row.samples)),
            f"{peak_memory(row) / 1e6:.0f}",
            f"{row.served('bytes') / 1e6:.1f}",
            f"{row.served('requests'):.0f}",
            f"{row.most('peak_connections'):.0f}",
            f"{row.most('fastest_connection') / 1e6:.1f}",
            f"{row.most('line_rate') / 1e6:.0f}",
            duration(row.served("server_cpu_seconds")),
        ]
        for row in install_rows(rows)
        if row.is_timed
    ]
    header = "Case|Set|Tool|Spread|CPU|Peak MB|MB fetched|Requests|Peak connections"
    return table("Details", f"{header}|Fastest connection, MB/s|Line, MB/s|Server CPU", lines)


def command_table(rows: list[Row]) -> str:
    lines = []
    for (_, title), tools in grouped(row for row in rows if row.group == "commands").items():
        ours = tools.pop("torchpick")
        other = next(iter(tools.values()), None)
        details = [spread(ours), f"{peak_memory(ours) / 1e6:.0f}"] if ours.is_timed else ["", ""]
        baseline = f"{other.tool}: {timing(other)}" if other else ""
        lines.append([title, timing(ours), *details, baseline, multiple(speed(ours, other))])
    return table("Other commands", "Command|Median|Spread|Peak MB|Baseline|Speed against it", lines)


def scale_table(rows: list[Row]) -> str:
    lines = [
        [row.subject, timing(row), duration(sample.user_seconds), f"{sample.peak_memory / 1e6:.0f}"]
        for row in rows
        for sample in row.samples
        if row.group == "scale"
    ]
    return table("Ten times the input", "Input|Time|CPU outside the kernel|Peak MB", lines)


def cap_table(checks: list[CapCheck]) -> str:
    lines = [
        [c.scope, f"{c.cap:g}", f"{c.measured:.1f}", "yes" if c.holds else "NO"] for c in checks
    ]
    title = f"The caps, against {CONNECTIONS} connections that ask for {RANGE >> 10} KiB at a time"
    return table(title, "Rate of|Cap, MB/s|Measured, MB/s|Holds", lines)


def markdown(setting: dict[str, str], rows: list[Row], checks: list[CapCheck]) -> str:
    head = "# Benchmark\n\nMedians, on loopback. " + "; ".join(setting.values()) + ".\n"
    installs = summary_table(rows) + detail_table(rows) + cap_table(checks)
    return head + installs + command_table(rows) + scale_table(rows)
