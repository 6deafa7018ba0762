"""`darknetpy review` in a process of its own, and a person's hands on its page."""

import re
import subprocess
import sys
from contextlib import contextmanager

from selenium.webdriver import ActionChains
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.support.wait import WebDriverWait

PATIENCE = 60  # seconds, on the slowest machine


@contextmanager
def serving(*arguments):
    """Gives the process, with its `address`."""
    command = [sys.executable, "-m", "darknetpy", "review", *arguments, "-dont_show"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            found = (re.search(r"http://\S+", line) for line in process.stdout)
            process.address = next(filter(None, found))[0]
            yield process
        finally:
            process.kill()


class Page:
    def __init__(self, window, address):
        self.window = window
        window.get(address)
        self.wait(lambda: self.text("#image-name"))

    def wait(self, condition):
        return WebDriverWait(self.window, PATIENCE, 0.05).until(lambda _: condition())

    def find(self, selector):
        return self.window.find_element("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(x => x.innerText)"
        return self.window.execute_script(script, selector)

    def text(self, selector):
        return " ".join(self.texts(selector))

    def expect(self, selector, words):
        self.wait(lambda: words in self.text(selector))

    def saved(self):
        self.expect("#saving", "Saved")

    def press(self, *keys, holding=None):
        actions = ActionChains(self.window)
        if holding:
            actions.key_down(holding).send_keys(*keys).key_up(holding).perform()
        else:
            actions.send_keys(*keys).perform()

    def drag(self, *places):
        """Through places in the image, from 0 to 1. One place is a click."""
        script = "return document.querySelector('#stage img').getBoundingClientRect()"
        picture = self.window.execute_script(script)
        builder = ActionBuilder(self.window, duration=0)
        for number, (x, y) in enumerate(places):
            builder.pointer_action.move_to_location(
                round(picture["x"] + x * picture["width"]),
                round(picture["y"] + y * picture["height"]),
            )
            if number == 0:
                builder.pointer_action.pointer_down()
        builder.pointer_action.pointer_up()
        builder.perform()
