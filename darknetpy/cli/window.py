"""A window for pictures, where OpenCV and the machine can have one."""

import os
import re
import subprocess
import sys

import cv2

from darknetpy.formats.image import Image

CLOSING_KEYS = (27, ord("q"))  # Esc
LARGEST = 1280, 900


def why_no_window() -> str | None:
    """None if there can be one, and otherwise how to get one."""
    if not re.search(r"GUI:\s+(QT|GTK|WIN32|COCOA)", cv2.getBuildInformation()):
        return (
            "this OpenCV cannot open a window. For one, run `pip uninstall -y "
            "opencv-python-headless && pip install --force-reinstall --no-deps opencv-python`."
        )
    if sys.platform != "linux":
        return None
    if not os.environ.get("DISPLAY") and not os.environ.get("WAYLAND_DISPLAY"):
        return "there is no display for a window. For one, run on a desktop or through `ssh -X`."
    # Qt aborts the whole process if it cannot reach the display, so a child tries first.
    trial = "import cv2, resource as r; r.setrlimit(r.RLIMIT_CORE, (0, 0)); cv2.namedWindow('a')"
    if subprocess.run([sys.executable, "-P", "-c", trial], capture_output=True).returncode:
        return "OpenCV cannot open a window on this display. Check DISPLAY, or use `ssh -X`."
    return None


class Window:
    def __init__(self, title: str) -> None:
        self.title, self._is_open = title, False

    def show(self, bgr: Image) -> bool:
        """Whether the user has left the window open."""
        if not self._is_open:
            height, width = bgr.shape[:2]
            scale = min(LARGEST[0] / width, LARGEST[1] / height, 1)
            cv2.namedWindow(self.title, cv2.WINDOW_NORMAL | cv2.WINDOW_GUI_NORMAL)
            cv2.resizeWindow(self.title, round(width * scale), round(height * scale))
            self._is_open = True
        cv2.imshow(self.title, bgr)
        return cv2.waitKey(1) not in CLOSING_KEYS and self._is_visible()

    def wait_for_key(self) -> None:
        while cv2.waitKey(100) < 0 and self._is_visible():
            pass

    def close(self) -> None:
        if self._is_open:
            cv2.destroyAllWindows()

    def _is_visible(self) -> bool:
        try:
            # GTK gives -1, since it does not know.
            return cv2.getWindowProperty(self.title, cv2.WND_PROP_VISIBLE) != 0
        except cv2.error:
            return False
