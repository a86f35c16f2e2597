"""An exported page in headless Chromium, opened from disk."""

import base64
import json
import shutil
from contextlib import contextmanager

import cv2
import numpy as np
import pytest
import torch
from playwright.sync_api import sync_playwright

from splatar.geometry.cameras import Camera, intrinsics

# Playwright itself turns off Chromium's background networking, updates and sync.
_FLAGS = ["--disable-quic", "--use-angle=swiftshader", "--enable-unsafe-swiftshader"]
_WITH_VIEWER = "async () => {{ const viewer = await (await import('main.js')).viewer; {} }}"
_SET = "(input, value) => { input.value = value; input.dispatchEvent(new Event('input')) }"


@contextmanager
def chromium():
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_FLAGS)


class Visit:
    """With reduced motion, unless told otherwise: then nothing plays or glides by itself."""

    def __init__(self, browser, file, size=(680, 380), **options):
        options = {"reduced_motion": "reduce", "offline": True} | options
        self.page = browser.new_page(viewport={"width": size[0], "height": size[1]}, **options)
        self.page.set_default_timeout(120_000)
        self.errors, self.requests = [], []
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.goto(file.as_uri())

    def run(self, script):
        return self.page.evaluate(_WITH_VIEWER.format(script))

    def settle(self):
        self.run("await new Promise(requestAnimationFrame)")  # input reaches the page with the next frame
        self.page.wait_for_selector("#splats[aria-busy=false]")

    def slide(self, label, value, group=""):
        slider = self.page.locator("details", has_text=group).get_by_label(label, exact=True)
        slider.evaluate(_SET, value)

    def seek(self, frame):
        self.page.locator("#scrub").evaluate(_SET, frame)

    def open_tab(self, label):
        self.page.get_by_role("button", name=label).click()

    def touch(self, starts, ends):
        """Drag one or more fingers."""
        session = self.page.context.new_cdp_session(self.page)
        for kind, places in ("touchStart", starts), ("touchMove", ends), ("touchEnd", []):
            points = [{"x": x, "y": y, "id": finger} for finger, (x, y) in enumerate(places)]
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    def vertices(self):
        self.settle()
        return torch.tensor(json.loads(self.run("return `[${viewer.mesh.positions}]`"))).view(-1, 3)

    def camera(self):
        self.settle()
        return _camera(self.run("return viewer.orbit.camera(viewer.canvas.width, viewer.canvas.height)"))

    def picture(self):
        """The canvas over black, its alpha, and its camera."""
        self.settle()
        camera, address = self.run("return [viewer.draw(), viewer.canvas.toDataURL()]")
        png = np.frombuffer(base64.b64decode(address.partition(",")[2]), np.uint8)
        rgba = torch.from_numpy(cv2.imdecode(png, cv2.IMREAD_UNCHANGED)[..., [2, 1, 0, 3]]) / 255
        return rgba[..., :3] * rgba[..., 3:], rgba[..., 3], _camera(camera)


def _camera(values):
    viewmat, size = (
        torch.tensor([*values["viewmat"], 0, 0, 0, 1]).float().view(4, 4),
        (values["width"], values["height"]),
    )
    return Camera(viewmat, intrinsics(values["focal"], *size), *size)
