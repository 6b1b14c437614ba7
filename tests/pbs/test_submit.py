"""From scripts, as people really save them, to descriptions. No pool is needed."""

import os

import pytest

from roost.classad import UNDEFINED, Ad
from roost.classad.wire import from_wire
from roost.errors import RoostError
from roost.pbs import resources
from roost.pbs.submit import Submission

CLEAN = "#!/bin/sh\n#PBS -N clean\n#PBS -l nodes=1:ppn=2,walltime=1:00:00\n#PBS -j oe\necho hi\n"


@pytest.fixture
def submit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", "/home/ann")

    def submit(text, *flags):
        (tmp_path / "job.sh").write_bytes(text.encode())
        return Submission([*flags, "job.sh"])

    return submit


def as_ad(fields):
    known = {"ClusterId": 12, "ProcId": 3, "ServerName": "head", "RequestMemory": 128}
    return Ad(known | {name: from_wire(field) for name, field in fields.items()})


def ad_of(submission):
    return as_ad(submission.request["description"]["ad"])


def chunks_of(fields):
    """Count, Cpus, Memory, Gpus and Tasks of each chunk."""
    ad = as_ad(fields)
    names = ("Count", "Cpus", "Memory", "Gpus", "Tasks")
    values = [[Ad({**ad, **chunk}).evaluate(name) for name in names] for chunk in ad.evaluate("Chunks")]
    return [tuple(None if value is UNDEFINED else value for value in chunk) for chunk in values]


def attributes(text):
    return resources.attributes(resources.parse_items(text))


@pytest.mark.parametrize(
    "saved", ["\ufeff" + CLEAN, CLEAN.replace("\n", "\r\n"), CLEAN.replace("\n", "\r"), CLEAN.rstrip()]
)
def test_our_copy_is_clean_however_the_script_was_saved(submit, saved):
    assert submit(saved).request == submit(CLEAN).request


@pytest.mark.parametrize(
    "directives",
    [
        "  #PBS\t-N clean  \n\n# note\n#PBS\n#PBS -lnodes=1:ppn=2 -joe # it's a comment\n#PBS -l walltime=3600",
        "#PBS -N 'clean' -j OE\n#PBS -l nodes=1:ppn=2, Walltime = 1:0:0\n#$ -N sge\n##PBS -N off\n# #PBS -N off",
        "#PBS -N first -j oe \\\n  -l nodes=1:ppn=2,\\\nwalltime=60:00\n#PBS\u00a0-N clean",
    ],
)
def test_directives_as_people_type_them(submit, directives):
    submission = submit(f"{directives}\necho hi\n")
    assert submission.request["description"]["ad"] == submit(CLEAN).request["description"]["ad"]
    assert submission.hints == []


@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        ("\u2013l nodes=1", 2, "plain hyphen: '-l'"),
        ("-t 5-1", 235, "write 1-5"),
        ("-q", 2, "requires an argument"),
        ("-l walltime=2h", 168, "Resource_List.walltime"),
        ("-l nodes=1:ppn=$N", 168, "'$N'"),
        ("-l select=1:big", 168, "has no value"),
        ("-W depend=bogus:1", 2, "illegal -W dependency value: 'bogus:1'"),
        ("-W depend=afterok:", 2, "names no job"),
        ("-D /srv", 2, "not supported"),
        ("-N 'a b'", 2, "illegal -N value"),
        ("-N it's", 1, "unmatched '"),
        ("-p 2000", 2, "-1024 to 1023"),
        ("-d nowhere", 1, "cannot chdir"),
        ("-i 3", 1, "array"),
    ],
)
def test_a_mistake_is_named_with_its_line(submit, line, status, said):
    with pytest.raises(RoostError) as caught:
        submit(f"#!/bin/sh\n#PBS {line}\ntrue\n")
    assert (caught.value.where, caught.value.status) == ("job.sh:2", status)
    assert said in str(caught.value)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("date\n#PBS -N late", "move it above line 1"),
        ("\n#PBS l nodes=2", "'l nodes=2' is ignored"),
        ("\n#pbs -N x", "is a comment"),
        ("\nmpirun \u2013np 2 a.out", "plain hyphen"),
        ("\n#PBS -l select=1:ncpus=1:gpu_model=a100", "'gpu_model=a100'"),
        ("\n#PBS -l file=1gb", "not enforced"),
        ("\n#PBS -l mem=4000", "in bytes"),
        ("\n#PBS -W group_list=lab", "usual groups"),
    ],
)
def test_what_torque_passes_over_gets_a_hint(submit, text, said):
    (hint,) = submit(text).hints
    assert hint.startswith("job.sh:2: ")
    assert said in hint


def test_an_unknown_resource_is_a_warning(submit):
    misspelt, valueless = submit("#PBS -l waltime=1:00,wd").warnings
    assert "did you mean walltime" in misspelt
    assert "'wd'" in valueless


def test_only_the_winner_is_read(submit):
    ad = ad_of(submit("#PBS -l walltime=$T,nodes=2 -t $RANGE", "-l", "walltime=5,select=1", "-J", "1-1"))
    assert (ad["WallTimeLimit"], ad["RequestCpus"], ad["PbsArrayOption"]) == (5, 1, "J")


def test_an_array_of_a_million_is_one_part(submit):
    description = submit("", "-J", "2-2000000:2%5").request["description"]
    assert (description["parts"], description["max_running"]) == ([{"first": 2, "count": 10**6, "stride": 2}], 5)


@pytest.mark.parametrize(
    ("flags", "out", "err"),
    [
        ("-t 3", "{}/job.sh.o12-3", "{}/job.sh.e12-3"),
        ("-J 1-3 -o logs/ -e e.^array_index^", "{}/logs/job.sh.o12.3", "{}/e.3"),
        ("-t 3 -o /dev/null -e .", "/dev/null", "{}/./job.sh.e12-3"),
        ("-o $PBS_O_WORKDIR/${PBS_JOBNAME}.$PBS_JOBID -e $HOME/e", "{}/job.sh.12.head", "/home/ann/e"),
        ("-o localhost:x -j oe", "/home/ann/x", "/home/ann/x"),
        ("-k e -j eo -N a/b", "~/a_b.e12", "~/a_b.e12"),
        ('-v D=/data -o $D/"{x} -e $$(y)', '/data/"{{x}}', "{}/$$(y)"),
    ],
)
def test_where_output_goes(submit, tmp_path, flags, out, err):
    ad = ad_of(submit("", *flags.split()))
    assert (ad.evaluate("Out"), ad.evaluate("Err")) == (out.format(tmp_path), err.format(tmp_path))
    assert ad.evaluate("SpoolOut") == (not out.startswith(("~", "/dev/null")))


def test_capital_v_inside_a_job_leaves_that_jobs_identity_behind(submit, monkeypatch):
    for name in ("PBS_JOBID", "PBS_ARRAYID", "PBS_O_WORKDIR", "MINE"):
        monkeypatch.setenv(name, "inherited")
    assert [word for word in ad_of(submit("", "-V"))["Environment"].split() if "=inherited" in word] == [
        "MINE=inherited"
    ]


@pytest.mark.parametrize(
    ("text", "chunks", "cpus", "placement"),
    [
        ("nodes=02:ppn=3+n1,mem=700mb", [(2, 3, 300, None, None), (1, 1, 100, None, None)], 7, "scatter"),
        ("nodes=2,ppn=4,pmem=1gb,gpus=4", [(2, 4, 4096, 2, None)], 8, "scatter"),
        ("nodes=2:ppn=1:gpus=1:shared:mem=1gb", [(2, 1, 1024, 1, None)], 2, "scatter"),
        ("procs=4,mem=1gb", [(4, 1, 256, None, None)], 4, None),
        ("select=2:ncpus=4:mpiprocs=2:mem=1G+ngpus=1", [(2, 4, 1024, None, 2), (1, 1, None, 1, 1)], 9, None),
        ("select=1:ncpus=2,place=pack:excl", [(1, 2, 128, None, 1)], 2, "pack"),
    ],
)
def test_shapes(text, chunks, cpus, placement):
    fields = attributes(text)
    assert (chunks_of(fields), fields["RequestCpus"], fields.get("Placement")) == (chunks, cpus, placement)


def test_one_plain_node_is_an_ordinary_request():
    assert attributes("nodes=1:ppn=4") == {"RequestCpus": 4, "PbsResource_nodes": "1:ppn=4"}


def test_a_default_joins_a_request_for_something_else_and_yields_to_one_for_the_same():
    job = attributes("nodes=2:ppn=2")
    assert job.keys().isdisjoint(attributes("mem=1gb"))
    assert chunks_of(job | attributes("mem=1gb")) == [(2, 2, 512, None, None)]
    assert chunks_of(job | attributes("pmem=1gb")) == [(2, 2, 2048, None, None)]
    assert all(job.keys() & attributes(default) for default in ("ncpus=1", "nodes=1", "select=1", "procs=1"))
    assert attributes("pmem=1gb").keys() & attributes("mem=1gb")


def test_endless_directives_are_refused(submit):
    with pytest.raises(RoostError, match="directives are longer"):
        submit("#PBS -l " + "a=1," * 10**6)


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write anywhere")
def test_a_folder_that_cannot_take_the_output_gets_a_hint(submit):
    assert "cannot write in '/usr'" in submit(CLEAN, "-o", "/usr/no/such/out").hints[0]
    assert submit(CLEAN, "-o", "/dev/null", "-e", "new/folder/err").hints == []
