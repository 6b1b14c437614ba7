import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from roost.web.app import API, ROUTES

REFERENCE = (Path(__file__).parents[2] / "docs/reference/web.md").read_text()
NEVER = "requirements = false"
PATHS = [(method, API + re.sub(r"{action.*}", "remove", path).format(id="1.0")) for method, path in ROUTES]
PATHS += [("GET", f"{API}/changes"), ("GET", "/metrics")]


def test_every_route_needs_the_key(site):
    for method, path in PATHS:
        for key in ("", "wrong", "é", site.key[:-1]):
            assert site.request(path, method, key=key).status == 401, path
    assert site.request("/api/v1/pool", key="", Cookie=f"key={site.key}").status == 401


def test_another_site_is_refused_even_with_the_key(site, submit):
    cluster = submit(NEVER)
    for headers in ({"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}, {"Sec_Fetch_Site": "same-site"}):
        assert site.post(f"jobs/{cluster}/remove", **headers).status == 403
    assert site.request(f"/api/v1/jobs/{cluster}/remove").status == 405
    preflight = site.request(f"/api/v1/jobs/{cluster}/remove", "OPTIONS", Origin="http://127.0.0.1:1")
    assert not any(name.lower().startswith("access-control") for name in preflight.headers)
    assert site.post(f"jobs/{cluster}/remove", Origin=site.address).json["done"] == 1


def test_a_foreign_host_name_is_refused_and_a_tunnel_is_not(site):
    for path in ("/", "/api/v1/pool"):
        for host in ("rebound.invalid", "127.0.0.1.rebound.invalid:80", "localhost.rebound.invalid", "[", ""):
            assert site.request(path, Host=host).status in (400, 403), host
        assert site.request(path, Host="localhost:9999").status == 200


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("jobs?limit=0", 400), ("jobs?state=odd", 400), ("jobs?colour=red", 400), ("jobs?start=1", 400),
        ("jobs?batch=" + "9" * 30, 400), ("trend?span=year", 400), ("jobs/twelve", 400), ("jobs/999999", 404),
        ("jobs/999999/why", 404), ("jobs/999999/dag", 404), ("jobs/999999/output", 404), ("nothing", 404),
        ("jobs?dag_node=%22%5C%ff&q=%ff", 200),
    ],
)  # fmt: skip
def test_odd_input_gets_a_plain_answer(site, path, status):
    reply = site.request(f"/api/v1/{path}")
    assert reply.status == status
    assert status == 200 or reply.json["error"]["cause"]
    assert "default-src 'none'" in reply.headers["Content-Security-Policy"]


def test_pages_cover_every_job_once_across_queue_and_history(site, sh, submit):
    older = submit(NEVER, "batch_name = paged", queue=30)
    newer = submit(NEVER, "batch_name = paged", queue=5000)
    sh(f"condor_hold {newer}.1999 {newer}.2000 {older}.3; condor_rm {older}.7")
    sh(f"condor_rm -constraint 'ClusterId == {newer} && ProcId >= 4990'")
    every = [f"{newer}.{it}" for it in range(5000)] + [f"{older}.{it}" for it in range(30)]
    held, removed = [f"{newer}.1999", f"{newer}.2000", f"{older}.3"], [*every[4990:5000], f"{older}.7"]
    assert site.ids("jobs", q="PAGED", limit=777) == every
    assert site.ids("jobs", q="paged", state="held", limit=1) == held
    assert site.ids("jobs", q="paged", state="failed", limit=4) == removed
    assert site.ids("jobs", batch=older, state="waiting") == [it for it in every[5000:] if it not in held + removed]
    assert site.ids("batches", q="paged", limit=1) == [newer, older]
    assert site.ids("batches", q="paged", owner="somebody-else") == []
    (row,) = site.get("batches", batch=newer)["batches"]
    assert (row["size"], row["waiting"], row["held"], row["failed"]) == (5000, 4988, 2, 10)


def test_search_finds_what_differs_from_job_to_job_even_after_removal(site, sh, submit):
    cluster = submit(NEVER, "arguments = --in Sample-$(Process).fq", "environment = TOKEN=hush", queue=5000)
    assert site.ids("jobs", q="true sample-4321.fq") == [f"{cluster}.4321"]
    assert site.ids("jobs", q="hush") == []
    sh(f"condor_qedit {cluster}.9 JobBatchName '\"renamed\"'")
    assert site.ids("jobs", q="renamed") == [f"{cluster}.9"]
    sh(f"condor_rm {cluster}")
    assert site.ids("jobs", q="sample-4321.fq", state="failed") == [f"{cluster}.4321"]
    assert site.get("batches", batch=cluster)["batches"][0]["removed"]


def test_a_job_s_timeline_output_and_use(site, sh):
    sh.write(
        "job", "#!/bin/sh\nseq 20000; printf '1%%\\r\\033[1m99%%\\n' >&2; read line < gate; exit 3\n", executable=True
    )
    job = sh("mkfifo gate; roost submit --memory 256M --time 5m -- ./job").stdout.strip() + ".0"
    sh.until(lambda: "99%" in site.request(f"/api/v1/jobs/{job}/output?stream=stderr").text, "its output")
    while_running = site.get(f"jobs/{job}/output")
    assert while_running["cut"] and while_running["text"].endswith("\n19999\n20000\n")
    assert site.get("pool")["nodes"][0]["used_cpus"] == site.get("users")["users"][0]["cpus"] == 1
    assert site.ids("jobs", state="running", q="n1") == [job]
    sh(f"echo > gate; roost wait {job}", check=False)
    assert site.get(f"jobs/{job}/output") == while_running
    assert site.get(f"jobs/{job}/output", stream="stderr") == {"text": "99%\n", "cut": False}
    facts = site.get(f"jobs/{job}")
    assert [it["event"] for it in facts["timeline"] if it["event"] != "placed"] == ["submitted", "started", "ended"]
    assert (facts["exit_code"], facts["requested"]["memory_mb"], facts["requested"]["time_s"]) == (3, 256, 300)
    assert facts["used"]["time_s"] > 0
    assert site.get("batches", batch=job.partition(".")[0])["batches"][0]["removed"] is False


def test_the_reason_is_that_of_roost_why(site, sh, submit):
    cluster = submit("request_memory = 1T")
    assert site.get(f"jobs/{cluster}.0/why")["cause"] in sh(f"roost why {cluster}.0 --json").stdout


def test_an_attribute_of_the_wrong_type_is_null(site, submit):
    cluster = submit(NEVER, "+JobName = {1, 2}", '+DAG_NodesTotal = "many"')
    assert site.get(f"jobs/{cluster}")["name"] is site.get("batches", batch=cluster)["batches"][0]["nodes"] is None


def test_a_dag_has_its_nodes_links_and_states(site, sh):
    sh.write("ok.sub", "executable = /bin/true\nqueue\n")
    sh.write("held.sub", "executable = /bin/true\nhold = true\nqueue\n")
    sh.write("a.dag", "JOB a ok.sub\nJOB b held.sub\nJOB c ok.sub\nPARENT a CHILD b\nPARENT b CHILD c\n")
    dag = re.search(r"cluster (\d+)", sh("condor_submit_dag a.dag").stdout)[1]
    wanted = [
        {"name": "a", "state": "done"},
        {"name": "b", "state": "submitted", "job": "held"},
        {"name": "c", "state": "not_ready"},
    ]
    sh.until(lambda: site.request(f"/api/v1/jobs/{dag}/dag").json.get("nodes") == wanted, "the second node")
    assert site.get(f"jobs/{dag}/dag")["links"] == [[[0], [1]], [[1], [2]]]
    assert site.ids("batches")[0] == dag
    assert {it["dag"] for it in site.get("batches", dag=dag)["batches"]} == {dag}
    assert site.get(f"jobs/{int(dag) + 1}")["dag"] == dag
    assert site.ids("jobs", dag=dag, dag_node="a", state="succeeded") == [f"{int(dag) + 1}.0"]


def test_changes_waits_until_there_is_one(site, sh, submit):
    def settled_mark():
        mark = site.get("changes")["mark"]
        try:
            site.request(f"/api/v1/changes?after={mark}", timeout=1)
        except TimeoutError:
            return mark

    mark = sh.until(settled_mark, "an idle pool to leave the request waiting")
    with ThreadPoolExecutor(1) as thread:
        waiting = thread.submit(site.get, "changes", after=mark)
        submit(NEVER)
        assert waiting.result()["mark"] != mark


def test_metrics_have_a_key_that_opens_nothing_else(site, sh, submit):
    submit(NEVER, queue=7)
    key = sh("roost web --metrics-key").stdout.strip()
    families = list(text_string_to_metric_families(site.request("/metrics", key=key).text))
    found = {(it.name, *it.labels.values()): it.value for family in families for it in family.samples}
    assert (found["roost_up",], found["roost_jobs", "waiting"], found["roost_node_cpus", "n1"]) == (1, 7, 2)
    assert found["roost_node_memory_bytes", "n1"] == 4096 * 2**20
    assert [name for name, *_ in found if f"`{name}`" not in REFERENCE] == []
    assert {site.request(path, method, key=key).status for method, path in PATHS[:-1]} == {401}


def test_every_route_is_in_the_reference():
    assert [path for _, path in ROUTES if f" {path.partition('{action')[0]}" not in REFERENCE] == []
