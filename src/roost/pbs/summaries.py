"""What each command is for, and an example. Only `--help` imports this."""

SUMMARIES = {
    "qsub": ("Submit a script, or standard input, and print the job's id.", "qsub -l nodes=1:ppn=4 job.sh"),
    "qstat": ("Show jobs, queues or the server. With -f, a job's comment says why it waits.", "qstat -f 12"),
    "qdel": ("Delete jobs. A running job is stopped, and what it has printed is delivered.", "qdel 12 '13[4]'"),
    "qhold": ("Keep jobs from starting. A job that is running gets the hold and runs on.", "qhold 12"),
    "qrls": ("Release holds. A dependency shows as a system hold, so releasing that drops it.", "qrls 12"),
    "qalter": ("Change jobs, with the options of qsub.", "qalter -l walltime=4:00:00 12"),
    "qmove": ("Send waiting jobs to another queue.", "qmove long 12"),
    "qorder": ("Exchange the places of two waiting jobs.", "qorder 12 13"),
    "qrerun": ("Stop running jobs and queue them again.", "qrerun 12"),
    "qrun": ("Start jobs now, whatever holds, queues and limits say.", "qrun -H node2 12"),
    "qsig": ("Send a signal to running jobs, or suspend and resume them.", "qsig -s USR1 12"),
    "qselect": ("Print the ids of the jobs that meet every condition.", "qselect -s Q -u ada"),
    "qstart": ("Let a queue's jobs start.", "qstart batch"),
    "qstop": ("Keep a queue's jobs from starting. Those that run go on.", "qstop batch"),
    "qenable": ("Let a queue take new jobs.", "qenable batch"),
    "qdisable": ("Make a queue refuse new jobs. Those that it has still run.", "qdisable batch"),
    "qmgr": ("Look at and change the server, its queues and its nodes.", "qmgr -c 'print server'"),
    "pbsnodes": ("Show nodes, take them out of service and put them back.", "pbsnodes -o -N 'new disk' node2"),
    "pbsdsh": ("Inside a job, run a program once for each line of the node file.", "pbsdsh -u hostname"),
    "tracejob": ("Tell a job's story, from its submission to its end.", "tracejob 12"),
}  # fmt: skip
