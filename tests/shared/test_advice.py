"""In a shared pool, people are offered only the steps that they may take."""

import json


def test_another_users_job_is_explained_with_no_offer_to_change_it(lab):
    head = lab.machine("head")
    head.root("roost up --shared --cpus 2 --memory 4096")
    alice, bob = head.shell("alice"), head.shell("bob")
    failed, held = alice.out("roost submit --array 2 -- false"), alice.submit("executable = /bin/true", "hold = true")

    def offers(user):
        said = user(f"roost wait {failed}", check=False).stdout
        assert "2 failed" in said
        answers = (json.loads(user.out(f"roost why --json {job}")) for job in (failed, f"{failed}.0", held))
        return "roost retry" in said, {step["command"] for it in answers for step in it["next"]}

    assert offers(alice) == (True, {f"roost retry {failed}", f"condor_release {held}"})
    assert offers(head.root) == (False, {f"condor_release {held}"})
    assert offers(bob) == (False, set())
