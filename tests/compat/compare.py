"""compare.py RELEASED NOW: fails unless each file in NOW still says what the one in RELEASED says.

A later version may add keys to JSON, columns to CSV and events to a trace. Other files are equal.
"""
import csv
import json
import sys
from pathlib import Path


def differences(old, new, place):
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old:
            if key in new:
                yield from differences(old[key], new[key], f"{place}.{key}")
            else:
                yield f"{place}.{key} is gone"
    elif isinstance(old, list) and isinstance(new, list):
        if len(old) != len(new):
            yield f"{place} had {len(old)} items, and has {len(new)}"
        for index, pair in enumerate(zip(old, new)):
            yield from differences(*pair, f"{place}.{index}")
    elif old != new or isinstance(old, bool) != isinstance(new, bool):
        yield f"{place} was {old!r}, and is {new!r}"


def missing_events(old, new, place):
    by_time = {}
    for event in new["traceEvents"]:
        by_time.setdefault(event.get("ts"), []).append(event)
    for event in old["traceEvents"]:
        if all(any(differences(event, other, place)) for other in by_time.get(event.get("ts"), [])):
            yield f"{place} lacks {event}"


def by_figure(totals):
    """A diff's totals are text for people. It may compare more figures, and one has a new title."""
    return {row.pop("figure").replace("leaked bytes", "bytes not freed"): row for row in totals}


def without_leaks(name, answer):
    """Release 0.1.0 called what was live at exit in a garbage-collected heap leaked."""
    if name == "managed-owners.json":
        freed, live = answer
        return [{**freed, **{key: freed[key] + live[key] for key in ("count", "bytes")}}]
    if name == "managed-first.json":
        return [{**row, "leaked": False} for row in answer]
    if name in ("managed-summary.report", "managed-leaks.report"):
        values = answer["values"]
        values["not_freed_bytes"] = values["leaked_bytes"]
        values["not_freed_blocks"] = values["leaked_blocks"]
        values["leaked_bytes"] = values["leaked_blocks"] = 0
    if name == "managed-summary.report":
        for row in answer["tables"]["processes"] + answer["tables"]["threads"]:
            row["leaked"] = 0
    return answer


def read(path):
    with path.open(encoding="utf-8", newline="") as file:
        if path.suffix == ".csv":
            return list(csv.DictReader(file))
        if path.suffix == ".txt":
            return file.readlines()
        content = json.load(file)
        if path.name == "diff.report":
            content["tables"]["totals"] = by_figure(content["tables"]["totals"])
        if path.suffix == ".report":
            # A report's sentences are for people, and may be reworded.
            return {key: content[key] for key in ("values", "tables")}
        return content


def main(released, now):
    files = sorted(released.iterdir())
    found = [] if files else [f"{released} has no answers"]
    for file in files:
        compare = missing_events if file.suffix == ".trace" else differences
        answer = without_leaks(file.name, read(file))
        found += list(compare(answer, read(now / file.name), file.name))[:3]
    sys.exit("\n".join(found) or None)


main(Path(sys.argv[1]), Path(sys.argv[2]))
