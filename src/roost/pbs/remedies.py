"""The next step after `roost why`, for a job that came from qsub: what for, and what to type."""

from __future__ import annotations

REMEDIES = {
    "remove": ("To give it up", "qdel {job}"),
    "release": ("To let it run", "qrls -h {holds} {job}"),
    "mend and release": ("Put that right, and then", "qrls -h {holds} {job}"),
    "continue": ("To let it go on", "qsig -s resume {job}"),
    "machines": ("To see what the nodes offer", "pbsnodes"),
    "requirements": ("To see what the nodes offer", "pbsnodes"),
    "array limit": ("To run more at once", "qalter -t %{amount} {whole}"),
    "less cpus": ("To ask for what there is", "qalter -l nodes=1:ppn={amount} {job}"),
    "less memory": ("To ask for what there is", "qalter -l mem={amount}mb {job}"),
    "less gpus": ("To ask for what there is", "qalter -l gpus={amount} {job}"),
    "less time": ("If it is that short", "qalter -l walltime={duration} {job}"),
    "more memory": ("To give it more", "qalter -l mem={amount}mb {job} && qrls -h {holds} {job}"),
    "again with memory": ("Submit it again, with this in the script", "#PBS -l mem={amount}mb"),
    "again with time": ("Submit it again, with this in the script", "#PBS -l walltime={duration}"),
    "again with environment": ("Submit it again, with this in the script", "#PBS -V"),
}
KEEPS_ENVIRONMENT = "-V"
