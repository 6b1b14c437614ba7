"""Jobs that a test can watch and end: each notes its runs in NAME.runs, and exits once NAME.go exists."""

from roost.cli.processes import Process

JOB = """
    #!/bin/sh
    echo $$ >> {folder}/$1.runs
    until [ -e {folder}/$1.go ]; do sleep 0.1; done
    echo $1 is done
"""


def submit(sh, name, *more, check=True):
    """Gives what condor_submit did."""
    if not (sh.folder / "job.sh").exists():
        sh.write("job.sh", JOB.format(folder=sh.folder), executable=True)
    lines = ["executable = job.sh", f"arguments = {name}", f"output = {name}.out", "log = jobs.log", *more, "queue"]
    sh.write(f"{name}.sub", "\n".join(lines))
    return sh(f"condor_submit -terse {name}.sub", check=check)


def runs(sh, name):
    path = sh.folder / f"{name}.runs"
    return [Process(int(pid)) for pid in path.read_text().split()] if path.exists() else []


def start(sh, name, *more):
    submit(sh, name, *more)
    return sh.until(lambda: runs(sh, name), f"{name} to start")[0]


def queue(sh):
    return dict(line.split() for line in sh("condor_q -af Args JobStatus").stdout.splitlines())
