"""Inputs that jobs share: sent once, and never stale, spoilt or without bound."""

import mmap
import os
from contextlib import closing

import pytest

from roost.worker.files import cache
from roost.worker.files.cache import Cache, UnderWayError
from roost.worker.files.intake import HUGE_BYTES
from tests.worker.standin import StandIn
from tests.worker.test_transfer import round_trip, transferring, write

SIZE = 20_000  # Too large to travel in a listing.


def first_byte(node, script="head -c1 data"):
    round_trip(node, script, {"paths": ["data"]}, paths=[])
    return node.read()


def test_a_file_is_sent_once_whatever_jobs_do_to_their_copies(node):
    write(node, data="a" * SIZE)
    assert [first_byte(node, "head -c1 data; printf b 1<> data") for _ in range(3)] == ["a"] * 3
    assert node.requests.count("fetchinputs") == 1


@pytest.mark.heavy
@pytest.mark.parametrize(("alone", "copies"), [(False, [1, 1, 1]), (True, [0, 1, 1])])
def test_a_lone_jobs_huge_file_is_kept_once_another_wants_it(new_node, alone, copies):
    node = new_node()
    with open(node.folder / "data", "wb") as file:
        file.truncate(HUGE_BYTES)
    fields = transferring(node, {"paths": ["data"], "alone": alone})
    for expected in copies:
        assert node.run(f"cmp data {node.folder}/data", **fields).exit_code == 0
        sizes = [it.stat().st_size for it in os.scandir(f"{node.home.execute}/inputs-me")]
        assert sizes.count(HUGE_BYTES) == expected


def test_tiny_inputs_take_no_connection(node):
    write(node, data="tiny")
    assert (first_byte(node), node.requests) == ("t", [])


def test_inputs_arrive_though_their_listing_is_lost(node, monkeypatch):
    monkeypatch.setattr(node, "listing", False)
    write(node, data="tiny")
    assert first_byte(node) == "t"


def test_a_change_shows_though_size_and_time_are_put_back(node):
    for letter in "abc":
        write(node, data=letter * SIZE)
        os.utime(node.folder / "data", (1000, 1000))
        assert first_byte(node) == letter


def test_a_change_through_a_memory_map_shows(node):
    write(node, data="-" * SIZE)
    with open(node.folder / "data", "r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        for letter in "abc":
            mapped[0] = ord(letter)
            assert first_byte(node) == letter


def test_a_job_that_writes_into_the_cache_spoils_nothing(node):
    write(node, data="a" * SIZE)
    assert first_byte(node, "for kept in ../../inputs-me/*; do printf b 1<> $kept && echo spoilt; done")
    assert first_byte(node) == "a"


def test_a_folder_of_many_files_arrives_whole_for_jobs_that_race(node):
    write(node, **{f"many__{number}": f"{number:5}" * 1000 for number in range(450)})
    script = f"diff -r many {node.folder}/many"
    tasks = [node.start(script, **transferring(node, {"paths": ["many"]})) for _ in range(3)]
    assert [node.end(task).exit_code for task in tasks] == [0, 0, 0]


def test_the_cache_goes_with_the_worker(tmp_path):
    with closing(StandIn(tmp_path)) as node:
        write(node, data="a" * SIZE)
        first_byte(node)
        assert "inputs-me" in os.listdir(node.home.execute)
    assert not os.listdir(node.home.execute)


@pytest.fixture
def kept(tmp_path):
    (joined := Cache(str(tmp_path), "me")).join()
    yield joined
    joined.leave()


def keep(kept, version, size):
    if draft := kept.claim(version, size):
        draft.write(bytes(size))
        draft.close(keep=True)


def test_the_least_recently_used_files_make_room(kept, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 10_000)
    monkeypatch.setattr(cache, "BYTES_PER_MARK", 1)
    with open(os.devnull, "wb") as nowhere:
        for number in range(40):
            keep(kept, f"{number:02}", 700)
            assert kept.copy("00", 700, nowhere.fileno())
            assert sum(it.stat().st_size for it in os.scandir(kept.folder) if it.name != cache.TALLY) <= 10_000
    keep(kept, "ff", 10_001)
    assert [kept.has("39", 700), kept.has("01", 700), kept.has("ff", 10_001)] == [True, False, False]


def test_one_fetcher_at_a_time(kept):
    draft = kept.claim("aa", 1)
    with pytest.raises(UnderWayError):
        kept.claim("aa", 1)
    draft.close()
    keep(kept, "aa", 1)
    assert kept.has("aa", 1)


def test_owners_share_nothing_and_a_folder_that_others_can_write_is_not_trusted(kept, tmp_path):
    keep(kept, "aa", 1)
    (other := Cache(str(tmp_path), "you")).join()
    assert not other.has("aa", 1)
    other.leave()
    os.chmod(kept.folder, 0o777)
    (wary := Cache(str(tmp_path), "me")).join()
    assert (wary.has("aa", 1), wary.claim("bb", 1)) == (False, None)


def test_what_a_crash_left_is_not_trusted(tmp_path):
    (tmp_path / "inputs-me").mkdir(0o700)
    (left := tmp_path / "inputs-me/aa").write_bytes(b"\0")
    os.utime(left, ns=(0, cache.SEAL_NS))
    (fresh := Cache(str(tmp_path), "me")).join()
    assert not fresh.has("aa", 1)
    fresh.leave()


def test_programs_that_follow_one_another_get_nothing_of_the_last(new_pool, shell_on):
    pool = new_pool().up("n1", "--cpus", "1")
    sh = shell_on(pool)
    spoil = 'cksum < $0; stat -c "%a %h" $0; ln $0 "$1" 2>/dev/null; chmod 711 $0; echo more >> $0; exit'
    for name, padding in (("long", 30_000), ("short", 10_000)):
        sh.write(name, f"#!/bin/sh\n{spoil}\n#{name[0] * padding}\n", executable=True)
    text = 'should_transfer_files = YES\ntransfer_output_files = ""\nlog = log\noutput = out.$(p).$(Process)\n'
    text += f"executable = $(p)\narguments = {sh.folder}/link.$(p)\nqueue 10 p in long short\n"
    sh("condor_submit - && condor_wait log", stdin=text)
    for name in ("long", "short"):
        assert {it.read_text() for it in sh.folder.glob(f"out.{name}.*")} == {sh(f"cksum < {name}").stdout + "755 1\n"}
        assert sh.read(f"link.{name}") == sh.read(name) + "more\n"
    sh.until(lambda: not list(pool.home().glob("execute/*/spare")), "the idle keeper to hold no program")
