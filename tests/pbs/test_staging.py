"""-W stagein and stageout."""

import pytest

from roost.errors import InputError
from roost.pbs.submit import Submission


def test_files_and_folders_are_copied_in_and_out(sh, pbs):
    for name in ("a/data", "b/data", "tree/deep/leaf", "results/earlier"):
        sh.write(name, f"{name}\n")
    here, node = f"head:{sh.folder}", sh.folder / "node"
    staging = f"""
        #PBS -W stagein=$TMPDIR/first@{here}/a/data,$TMPDIR@{here}/b/data,{node}/copy@head:$PBS_O_WORKDIR/tree
        #PBS -W stageout=$TMPDIR/made@{here}/results,{node}/copy@{here}/back.$PBS_JOBID,$TMPDIR/absent@{here}/absent
        cd $TMPDIR; ls -A; cat first data {node}/copy/deep/leaf > made
    """
    job = pbs.submit("-j oe -l nodes=n2", staging)
    *listed, notice = pbs.output(job).splitlines()
    assert (listed, pbs.attributes(job)["exit_status"]) == (["data", "first"], "0")
    assert notice.startswith("Unable to stage out ")
    assert sh.read("results/made") == "a/data\nb/data\ntree/deep/leaf\n"
    assert sh.read(f"back.{job}/deep/leaf") == "tree/deep/leaf\n"
    assert pbs.attributes(job)["stagein"].startswith("$TMPDIR/first@head:")


def test_a_missing_file_holds_the_job_and_an_original_on_a_shared_disk_is_left_alone(sh, pbs):
    path = sh.folder / "data"
    job = pbs.submit(f"-W stagein={path}@head:{path}", f"cat {path}")
    assert str(path) in pbs.wait(job, "H")["comment"]
    before = sh.write("data", "late\n").stat()
    sh(f"qrls {job}")
    assert pbs.output(job) == "late\n"
    assert (path.stat().st_ino, path.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


@pytest.mark.parametrize(("files", "fix"), [("data", "LOCAL@HOST:REMOTE"), ("*.dat@head:in", "name each file")])
def test_a_bad_list_is_refused(files, fix):
    with pytest.raises(InputError) as caught:
        Submission(["-W", f"stagein={files}", "--", "true", "now"])
    assert fix in caught.value.fix
