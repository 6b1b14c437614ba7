import pwd


def test_a_pretend_machine_has_users_that_the_real_one_lacks(lab):
    one, other = lab.machine("one"), lab.machine("other", users=["bob"])
    assert one.shell("alice").out("id -Gn; hostname; command -v qsub").split() == [
        *("alice", "physics", "one", "/usr/local/bin/qsub")
    ]
    assert "no such user" in other.root.refused("id alice")
    assert 61001 not in [entry.pw_uid for entry in pwd.getpwall()]
    one.root(f"touch /var/lib/mine {lab.local}/mine {lab.homes}/ours")
    other.root(f"test ! -e /var/lib/mine -a ! -e {lab.local}/mine -a -e {lab.homes}/ours")
