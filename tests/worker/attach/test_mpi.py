"""Plain `mpirun` across nodes. The nodes share this machine, so all of MPI's own traffic is kept on loopback."""

import glob
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

MPICH = Path(sys.executable).parent
ALLREDUCE = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <mpi.h>
int main(int argc, char **argv) {
    int rank, sum;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("%d %d %s\n", rank, sum, strrchr(getenv("ROOST_HOME"), '/') + 1);
    return MPI_Finalize();
}
"""
MPICH_ON_LOOPBACK = "export HYDRA_IFACE=lo MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=tcp FI_TCP_IFACE=lo"
OPEN_MPI_ON_LOOPBACK = """
    export OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_btl=tcp,self OMPI_MCA_pml=ob1
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
"""

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")


def build(folder, compiler):
    (folder / "allreduce.c").write_text(ALLREDUCE)
    subprocess.run([compiler, "allreduce.c"], cwd=folder, check=True)
    return folder / "a.out"


@pytest.fixture(scope="module")
def for_mpich(tmp_path_factory):
    return build(tmp_path_factory.mktemp("mpich"), MPICH / "mpicc")


def test_mpich_spreads_over_the_nodes_of_a_pbs_job(pbs, for_mpich):
    output = pbs.run("-j oe -l nodes=n2:ppn=2+n3:ppn=1", f"{MPICH_ON_LOOPBACK}\n{MPICH}/mpirun {for_mpich}")
    assert sorted(output.splitlines()) == ["0 3 n2", "1 3 n2", "2 3 n3"]


def test_ranks_get_the_scripts_variables_but_their_own_nodes_scratch(pbs):
    script = f"export WORD=hello\n{MPICH_ON_LOOPBACK}\n{MPICH}/mpirun sh -c 'echo $WORD $TMPDIR'"
    words, folders = zip(*map(str.split, pbs.run("-j oe -l nodes=2", script).splitlines()), strict=True)
    assert (words, len(set(folders))) == (("hello", "hello"), 2)


@pytest.mark.heavy
def test_mpich_starts_from_a_sister_node_too(pbs, for_mpich):
    output = pbs.run("-j oe -l nodes=n1+n2", f"{MPICH_ON_LOOPBACK}\nroost-rsh n2 {MPICH}/mpirun {for_mpich}")
    assert sorted(output.splitlines()) == ["0 1 n1", "1 1 n2"]


def test_a_parallel_job_runs_mpi_although_only_its_first_script_stays(sh, condor, for_mpich):
    condor.script(f"echo $_CONDOR_PROCNO\n{MPICH_ON_LOOPBACK}\n[ $_CONDOR_PROCNO != 0 ] || {MPICH}/mpirun {for_mpich}")
    condor.run("""
        universe = parallel
        executable = job.sh
        machine_count = 2
        request_cpus = 2
        output = out.$(Node)
        error = err.$(Node)
        queue
    """)
    first, *ranks = sh.read("out.0").splitlines()
    assert (first, sh.read("out.1"), sh.read("err.0")) == ("0", "1\n", "")
    assert sorted(line[:3] for line in ranks) == ["0 6", "1 6", "2 6", "3 6"]
    assert len({line[4:] for line in ranks}) == 2


@pytest.mark.heavy
@pytest.mark.skipif(not glob.glob("/usr/lib/*/openmpi/include/mpi.h"), reason="Debian's libopenmpi-dev is missing")
@pytest.mark.parametrize("flags", ["", "-np 4 -machinefile $PBS_NODEFILE"])
def test_open_mpi_spreads_over_the_nodes(sh, pbs, flags):
    program = build(sh.folder, "mpicc.openmpi")
    output = pbs.run("-l nodes=n1:ppn=2+n2+n3", f"{OPEN_MPI_ON_LOOPBACK}\n/usr/bin/mpirun.openmpi {flags} {program}")
    assert sorted(output.splitlines()) == ["0 6 n1", "1 6 n1", "2 6 n2", "3 6 n3"]
