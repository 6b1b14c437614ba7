"""A job that keeps its own record, so that nothing here rests on what Roost says of itself.

Every run of a job appends to one file: "begin", "alive" a few times a second, and "end". The order of the lines shows
whether two runs were ever alive at once, and needs no clock.
"""

import re
from dataclasses import dataclass

# job NAME TICKS [INPUT]: a tick is a quarter of a second, and a file NAME.go ends the job early. It starts no process
# while it waits, so hundreds of them cost little.
SCRIPT = """#!/bin/bash
record={folder}/$1 run="$ROOST_TASK $HOSTNAME"
[ -e "$record" ] || : > "$record.first"
echo "begin $run" >> "$record"
exec 3<> <(:)
for ((tick = 0; tick < $2; tick++)); do
    [ -e "$record.go" ] && break
    read -t 0.25 -u 3
    echo "alive $run" >> "$record"
done
[ -z "$3" ] || cp "$3" "$1.result" || exit
echo "$ROOST_TASK"
echo "end $run" >> "$record"
"""
FOR_EVER = 10**6
EVENT = re.compile(r"^(\d{3}) \((\d+)\.(\d+)\.\d+\)", re.MULTILINE)


@dataclass
class Run:
    task: str
    node: str
    first: int  # Line numbers.
    last: int
    ended: bool = False


class Records:
    def __init__(self, work):
        self.folder, self.script = work / "records", work / "job"
        self.folder.mkdir()
        self.script.write_text(SCRIPT.format(folder=self.folder))
        self.script.chmod(0o755)

    def let_end(self, name):
        (self.folder / f"{name}.go").touch()

    def runs(self, name):
        path, runs, latest = self.folder / name, [], {}
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        for number, (word, task, node) in enumerate(map(str.split, lines)):
            if word == "begin":
                runs.append(Run(task, node, number, number))
                latest[task] = runs[-1]
            latest[task].last, latest[task].ended = number, word == "end"
        return runs

    def followed(self, name, other):
        """Whether it first began only after all that the other did."""
        first, last = self.folder / f"{name}.first", self.folder / other
        return last.exists() and last.stat().st_mtime <= first.stat().st_mtime

    def overlap(self, name):
        runs = self.runs(name)
        return any(earlier.last > later.first for at, later in enumerate(runs) for earlier in runs[:at])


def events(log):
    """The numbers of a user log's events, by job."""
    found = {}
    for number, cluster, index in EVENT.findall(log.read_text() if log.exists() else ""):
        found.setdefault(f"{int(cluster)}.{int(index)}", []).append(number)
    return found
