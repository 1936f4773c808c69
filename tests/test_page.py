"""The page in headless Chromium, whose microphone is fed from a file.

Screenshots go to build/screenshots.
"""

import contextlib
import os
import re
import shutil

import numpy as np
import pytest
from helpers import ROOT, clips, conversation, need, pcm, write_wav
from playwright.sync_api import expect, sync_playwright
from scipy.io import wavfile
from serving import served

from timbrel.audio.sources import read

expect.set_options(timeout=45_000)
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]


@contextlib.contextmanager
def opened(service, microphone, width):
    need(chromium := shutil.which("chromium"), "chromium is not installed")
    fake = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium,
            chromium_sandbox=os.geteuid() != 0,
            args=[*QUIET, *fake, f"--use-file-for-fake-audio-capture={microphone}"],
        )
        page, errors, requests = browser.new_page(viewport={"width": width, "height": 700}), [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda note: "Security Policy" in note.text and errors.append(note))
        page.on("request", lambda request: requests.append(request.url))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(service.url)
        yield page
        assert errors == []
        assert all(url.startswith(service.url) for url in requests)


@pytest.fixture
def microphone(tmp_path):
    samples = np.concatenate(list(map(read, clips("ada"))))
    wavfile.write(tmp_path / "microphone.wav", 16_000, np.frombuffer(pcm(samples), "<i2"))
    return tmp_path / "microphone.wav"


def sign_in(page, token):
    page.locator("#token").focus()
    page.keyboard.type(token)
    page.keyboard.press("Enter")


def tab_to(page, name):
    for _ in range(30):
        page.keyboard.press("Tab")
        if (
            page.evaluate("(document.activeElement.ariaLabel ?? document.activeElement.innerText)")
            == name
        ):
            return
    pytest.fail(f"the keyboard does not reach {name}")


def drop(page, selector, paths):
    files = [[path.name, list(path.read_bytes())] for path in paths]
    transfer = page.evaluate_handle(
        """files => {
          const transfer = new DataTransfer();
          for (const [name, bytes] of files)
            transfer.items.add(new File([Uint8Array.from(bytes)], name));
          return transfer;
        }""",
        files,
    )
    page.dispatch_event(selector, "drop", {"dataTransfer": transfer})


def shoot(page, name):
    page.screenshot(path=ROOT / "build" / "screenshots" / f"{name}.png", full_page=True)


def test_enrol_listen_see_a_timeline_and_delete(microphone, tmp_path):
    talk = write_wav(tmp_path / "meeting.wav", conversation("ada", "ben", "stranger", "ada")[0])
    with served(tmp_path / "v.db") as service, opened(service, microphone, 1000) as page:
        sign_in(page, "wrong")
        expect(page.locator("#sign-in .status")).to_contain_text("not a token")
        sign_in(page, service.tokens["manage"])
        expect(page.locator("#needed-text")).to_have_text("Speech still needed: 20 s")
        expect(page.locator("#name")).to_be_focused()
        page.keyboard.type("Ada")
        tab_to(page, "Record")
        page.keyboard.press("Enter")
        expect(page.locator("#needed-text")).to_have_text(re.compile(r"needed: [1-9] s|Enough"))
        page.keyboard.press("Enter")
        expect(page.locator("#enrol .status")).to_contain_text("Ada: 1 added")

        drop(page, "#enrol", clips("ben"))
        expect(page.locator("#retry")).to_have_text("Enrol as Ada anyway")
        page.fill("#name", "Ben")
        drop(page, "#enrol", clips("ben"))
        expect(page.locator("#enrol .status")).to_contain_text("Ben: 3 added")

        page.set_input_files("#timeline-file", talk)
        expect(page.locator("#timeline td:last-child")).to_have_text(
            ["Ada", "Ben", "(unknown)", "Ada"]
        )
        tab_to(page, "Listen")
        page.keyboard.press("Space")
        expect(page.locator("#now")).to_have_text("Ada")
        shoot(page, "desktop")
        page.keyboard.press("Space")
        expect(page.locator("#now")).to_have_text("Not listening")

        tab_to(page, "Delete Ben")
        page.keyboard.press("Enter")
        expect(page.locator("#speakers summary b")).to_have_text(["Ada"])


def test_a_phone_a_name_that_looks_like_markup_and_a_checking_token(microphone, tmp_path):
    name = "<img src=x onerror=alert(1)>" + "W" * 40
    with served(tmp_path / "v.db") as service, opened(service, microphone, 340) as page:
        sign_in(page, service.tokens["manage"])
        page.set_input_files("#enrol-files", clips("ada"))
        expect(page.locator("#enrol .status")).to_have_text("Type a name first.")
        page.fill("#name", name)
        page.set_input_files("#enrol-files", __file__)
        expect(page.locator("#enrol .status")).to_contain_text("test_page.py: not a known audio")
        page.set_input_files("#enrol-files", clips("ada"))
        page.locator("#speakers summary").click()
        page.set_input_files("#timeline-file", microphone)
        expect(page.locator("#lanes > span")).to_have_text([name])
        shoot(page, "phone")
        assert page.locator("img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 340

        page.click("#sign-out")
        sign_in(page, service.tokens["check"])
        page.click("#listen")
        expect(page.locator("#now")).to_have_text(name)
        expect(page.locator("section:visible")).to_have_count(1)
