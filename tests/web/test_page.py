"""The page in real Chromium. Any script error, breach of its policy or request to another address fails a test."""

import contextlib
import http.server
import re
import threading

import pytest

from tests.support.web import chromium

pytestmark = pytest.mark.browser

NEVER = "requirements = false"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def expect():
    from playwright.sync_api import expect

    expect.set_options(timeout=30_000)
    return expect


@pytest.fixture
def page(browser, site):
    faults = []
    with contextlib.closing(browser.new_context()) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", lambda it: (faults.append(it), it.dismiss()))
        page.on("console", lambda it: it.type == "error" and "Failed to load" not in it.text and faults.append(it.text))
        page.on("request", lambda it: it.url.startswith(site.address) or faults.append(it.url))
        page.goto(site.url)
        page.wait_for_selector("#nodes li")
        yield page
    assert not faults


def test_an_idle_page_asks_nothing_and_still_hears_of_a_job(page, expect, submit):
    expect(page.locator("#list")).to_contain_text("No jobs yet")
    expect(page.locator("#totals")).to_contain_text("0 of 2")
    page.clock.install()
    page.reload()
    page.wait_for_selector("#nodes li")
    page.wait_for_timeout(1000)
    asked = []
    page.on("request", lambda it: asked.append(it.url))
    page.clock.run_for(3_600_000)
    page.wait_for_timeout(300)
    assert [it for it in asked if "/changes" not in it] == []
    submit(NEVER, "batch_name = newcomer", queue=3)
    expect(page.locator("#list")).to_contain_text("newcomer")
    expect(page.locator("#queue-legend")).to_contain_text("Waiting 3")


def test_the_key_leaves_the_address_bar_and_without_it_nothing_shows(page, browser, site, expect):
    assert site.key not in page.url
    with contextlib.closing(browser.new_page()) as stranger:
        stranger.goto(page.url)
        expect(stranger.get_by_text("You are not logged in")).to_be_visible()
        expect(stranger.locator("main")).to_be_hidden()
        stranger.goto(site.url)
        expect(stranger.locator("#nodes")).to_contain_text("n1")


def test_a_job_named_script_stays_text(page, expect, sh):
    markup = "<img src=x onerror=alert(1)></script>"
    batch = sh(f"roost submit --name '<script>' -- sh -c 'echo \"{markup}\" >&2; exit 3'").stdout.strip()
    sh(f"roost wait {batch}", check=False)
    page.locator("#search").fill("<script>")
    expect(page.locator("#list tbody tr")).to_have_count(1)
    page.get_by_role("cell", name="<script>", exact=True).click()
    expect(page.locator("#detail-title")).to_have_text(f"{batch}.0 <script>")
    expect(page.locator(".output")).to_have_text(markup)
    expect(page.locator("#detail dl")).to_contain_text(markup)
    expect(page.locator(".timeline")).to_contain_text(re.compile("Submitted.*Started.*Failed"))
    assert (page.locator("script").count(), page.locator("img").count()) == (1, 1)


def test_finding_holding_releasing_and_removing_by_keyboard(page, expect, sh, submit):
    cluster = submit(NEVER, "arguments = part-$(Process).x", queue=100_000)
    keys, detail = page.keyboard, page.locator("#detail")
    page.get_by_role("link", name="Jobs", exact=True).press("Enter")
    keys.press("/")
    keys.type("part-98765.x")
    expect(page.locator("#list a.id")).to_have_text([job := f"{cluster}.98765"])
    keys.press("ArrowDown")
    keys.press("Enter")
    expect(detail.locator(".badge")).to_have_text("Waiting")
    assert detail.locator(".cause").inner_text() in sh(f"roost why {job} --json").stdout
    for state, status in (("Held", "5"), ("Waiting", "1")):
        keys.press("Tab")
        keys.press("Enter")
        expect(detail.locator(".badge")).to_have_text(state)
        assert sh(f"condor_q {job} -af JobStatus").stdout.strip() == status
    for key in ("Tab", "Enter", "Enter"):  # The answer that has the focus is to keep it.
        keys.press(key)
    assert sh(f"condor_q {job} -af JobStatus").stdout.strip() == "1"
    for key in ("Enter", "Tab", "Enter"):
        keys.press(key)
    expect(detail.locator(".badge")).to_have_text("Removed")
    keys.press("Escape")
    expect(page.locator("#list .badge")).to_have_text(["Removed"])
    expect(page.locator("#list a.id")).to_be_focused()


def test_paging_and_an_update_that_keeps_the_focus(page, expect, submit):
    cluster, ids = submit(NEVER, queue=60), page.locator("#list a.id")
    page.locator("#totals").get_by_role("link", name="Waiting").click()
    for button, first in (("Next", 25), ("Next", 50), ("Previous", 25), ("First", 0)):
        page.get_by_role("link", name=button).click()
        expect(ids.first).to_have_text(f"{cluster}.{first}")
    ids.nth(3).focus()
    newer = submit(NEVER, queue=2)
    expect(ids.first).to_have_text(f"{newer}.0")
    expect(page.locator(":focus")).to_have_text(f"{cluster}.3")


def test_a_running_job_s_output_grows(page, expect, sh):
    batch = sh("mkfifo gate; roost submit -- sh -c 'echo one; read x < gate; echo two; sleep 600'").stdout.strip()
    page.locator("#search").fill(batch)
    page.keyboard.press("Enter")
    expect(page.locator(".output")).to_have_text("one")
    sh("echo > gate")
    expect(page.locator(".output")).to_have_text("one two")


def test_a_large_dag_is_drawn_by_state_and_walked_by_keyboard(page, expect, sh):
    sh.write("ok.sub", "executable = /bin/true\nqueue\n")
    sh.write("held.sub", "executable = /bin/true\nhold = true\nqueue\n")
    sh.write("bad.sub", "executable = /bin/false\nqueue\n")
    many = [f"n{number}" for number in range(1900)]
    lines = ["JOB first ok.sub", "JOB <b> held.sub", "JOB bad bad.sub", *(f"JOB {it} ok.sub" for it in many)]
    sh.write("a.dag", "\n".join([*lines, "PARENT first CHILD <b> bad", f"PARENT <b> CHILD {' '.join(many)}\n"]))
    sh("condor_submit_dag -batch-name wide a.dag")
    page.get_by_role("cell", name="wide").click()
    for label in ("first: done", "<b>: held", "bad: failed", "n1899: not ready"):
        expect(page.locator(f'.node[aria-label="{label}"]')).to_have_count(1)
    colours = page.eval_on_selector_all(".node rect", "all => all.slice(0, 4).map(it => getComputedStyle(it).fill)")
    assert len(set(colours)) == 4
    assert page.locator(".graph svg").bounding_box()["height"] < 1000
    page.locator(".node").first.focus()
    page.keyboard.press("ArrowDown")
    expect(page.locator(".caption")).to_have_text("<b>: held, after first")
    page.keyboard.press("Enter")
    expect(page.locator("#detail-title")).to_contain_text("<b>")


def test_the_theme_follows_the_system_until_one_is_chosen(page):
    def is_dark():
        return int(re.search(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0]) < 128

    assert not is_dark()
    page.emulate_media(color_scheme="dark")
    assert is_dark()
    page.locator("#theme").click()
    page.reload()
    assert not is_dark()


def test_it_fits_a_phone(page, submit):
    submit(NEVER, f"batch_name = {'long' * 40}")
    page.set_viewport_size({"width": 390, "height": 800})
    page.get_by_role("cell", name="longlong").wait_for()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_page_on_another_port_can_neither_act_nor_frame(page, site, sh, submit):
    cluster = submit(NEVER)

    class Blank(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(f"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n<iframe src={site.address}>".encode())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Blank) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        tab = page.context.new_page()
        tab.goto(f"http://127.0.0.1:{other.server_port}/")
        other.shutdown()
    post = "url => fetch(url, {method: 'POST', mode: 'no-cors', credentials: 'include'}).catch(() => {})"
    tab.evaluate(post, f"{site.address}/api/v1/jobs/{cluster}/remove")
    assert sh(f"condor_q {cluster} -af JobStatus").stdout.strip() == "1"
    assert not tab.frames[1].url.startswith(site.address)
