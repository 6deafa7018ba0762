"""detector demo, on a generated video and on a stream from a loopback server."""

import json
import os
import re
import signal
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import cv2
import numpy as np
import pytest
from untrained import ALL_FILES, write_weights

import darknetpy
from darknetpy.cli import screen, window
from darknetpy.formats import video

DEMO = f"detector demo {ALL_FILES} -thresh .4"
FRAMES = 12


@pytest.fixture(autouse=True)
def _video(project, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    write_weights()
    writer = cv2.VideoWriter("in.avi", cv2.VideoWriter.fourcc(*"MJPG"), 10, (256, 256))
    for number in range(FRAMES):
        writer.write(np.roll(cv2.imread("images/valid_000.jpg"), 9 * number, axis=1))
    writer.release()


def frames_of(path):
    capture = cv2.VideoCapture(path)
    return [capture.retrieve()[1] for _ in iter(capture.grab, False)]


def saved():
    return json.loads(Path("out.json").read_text())


@pytest.mark.parametrize("name", ["out.mp4", "out.avi", "new/out.m4v"])
def test_a_file_gives_every_frame(project, name):
    result = project.run(f"{DEMO} in.avi -out_filename {name} -json_file_output out.json")
    assert result.status == 0 and result.out.count("Objects:") == FRAMES
    assert "window. For one, run" in result.err
    frames = frames_of("in.avi")
    expected = darknetpy.Detector("tiny.cfg", "tiny.weights")(frames, thresh=0.4, bgr=True)
    assert [frame["frame_id"] for frame in saved()] == list(range(1, FRAMES + 1))
    for frame, found in zip(saved(), expected, strict=True):
        scores = sorted((item["confidence"] for item in frame["objects"]), reverse=True)
        assert scores and scores == pytest.approx(found.scores, abs=1e-5)
    assert [frame.shape for frame in frames_of(name)] == [(256, 256, 3)] * FRAMES
    assert cv2.VideoCapture(name).get(cv2.CAP_PROP_FPS) == 10


@pytest.mark.parametrize("suffix", video.CODECS)
def test_it_replaces_its_own_video_but_not_a_cameras(project, suffix):
    for _ in range(2):
        assert project.run(f"{DEMO} in.avi -out_filename out{suffix}").status == 0
    Path(f"camera{suffix}").write_bytes(Path("in.avi").read_bytes())
    result = project.run(f"{DEMO} out{suffix} -out_filename camera{suffix}")
    assert "is not a video that darknetpy wrote" in result.err
    assert Path(f"camera{suffix}").read_bytes() == Path("in.avi").read_bytes()


def test_out_is_taken_for_the_flag_that_was_meant(project):
    result = project.run(f"{DEMO} in.avi -out out.json -out out.mp4 -prefix frames/a")
    assert len(saved()) == len(frames_of("out.mp4")) == len(os.listdir("frames")) == FRAMES
    darknets = r"Objects:|\w+: \d+%|FPS:[\d.]+ \t AVG_FPS:[\d.]+|"
    assert all(re.fullmatch(darknets, line) for line in result.out.splitlines())


@pytest.mark.parametrize("name", ["clip.jpg", "clips"])
def test_a_video_given_to_test_is_sent_to_detect(project, name):
    Path("clips").mkdir()
    for copy in "clip.jpg", "clips/a.MP4":
        Path(copy).write_bytes(Path("in.avi").read_bytes())
    result = project.run(f"detector test {ALL_FILES} {name}")
    assert result.status == 1 and "video" in result.err and "darknetpy detect" in result.err


def test_prefix_saves_frames_in_their_own_colours(project):
    project.run(f"{DEMO} in.avi -prefix plain -dontdraw_bbox")
    project.run(f"{DEMO} in.avi -prefix drawn")
    source = frames_of("in.avi")[2].astype(int)
    plain, drawn = (cv2.imread(f"{name}_00000003.jpg") for name in ("plain", "drawn"))
    assert np.abs(plain - source).mean() < 2 < np.abs(drawn - source).mean()


@contextmanager
def camera_on_loopback():
    """Sends MJPEG until the reader hangs up, as a network camera does."""
    content, done = Path("images/valid_000.jpg").read_bytes(), threading.Event()
    head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(content)}\r\n\r\n"

    class Camera(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            try:
                while not done.wait(0.005):
                    self.wfile.write(head.encode() + content + b"\r\n")
            except OSError:
                pass

    with HTTPServer(("127.0.0.1", 0), Camera) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://me:secret@127.0.0.1:{server.server_port}/video?password=secret"
        finally:
            done.set()
            server.shutdown()


def test_ctrl_c_ends_a_stream_with_whole_files(project, monkeypatch):
    monkeypatch.delenv("http_proxy", raising=False)
    present = screen.Screen.present

    def interrupt_the_third(self, *arguments):
        present(self, *arguments)
        if self._run.images == 3:
            os.kill(os.getpid(), signal.SIGINT)

    monkeypatch.setattr(screen.Screen, "present", interrupt_the_third)
    with camera_on_loopback() as address:
        result = project.run(f"{DEMO} {address} -out_filename out.mp4 -json_file_output out.json")
    numbers = [frame["frame_id"] for frame in saved()]
    assert result.status == 0 and len(numbers) == 3 and "secret" not in result.out + result.err
    assert len(frames_of("out.mp4")) == numbers[-1] - numbers[0] + 1


class FakeCamera:
    """Only number 2 is plugged in. It gives three frames."""

    def __init__(self, number):
        self.number, self.left = number, 3

    def isOpened(self):
        return self.number == 2

    def get(self, _):
        return -1

    def read(self):
        self.left -= 1
        return self.left >= 0, np.zeros((48, 64, 3), np.uint8)

    def release(self):
        pass


def test_a_camera_is_chosen_by_its_number(project, monkeypatch):
    monkeypatch.setattr(video.cv2, "VideoCapture", FakeCamera)
    assert "camera 0: cannot open it" in project.run(DEMO).err
    assert project.run(f"{DEMO} -c 2 -json_file_output out.json").status == 0
    assert saved()[-1]["frame_id"] == 3


def test_a_video_that_is_cut_short_is_reported(project):
    content = Path("in.avi").read_bytes()
    Path("in.avi").write_bytes(content[: len(content) // 2])
    assert f"of {FRAMES} frames." in project.run(f"{DEMO} in.avi -dont_show").err


def test_it_says_how_to_get_a_window(monkeypatch):
    monkeypatch.setattr(window.cv2, "getBuildInformation", lambda: "  GUI:   NONE\n")
    assert "pip install" in window.why_no_window()
    monkeypatch.setattr(window.cv2, "getBuildInformation", lambda: "  GUI:   QT5\n")
    assert "there is no display" in window.why_no_window()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("none.mp4", "none.mp4: there is no such video"),
        ("tiny.weights", "not a video"),
        ("in.avi -out_filename ./in.avi", "one of the command's inputs"),
        ("in.avi -out_filename out.gif", "must end in .avi or .mp4"),
        ("in.avi -out_filename in.avi/out.mp4", "cannot make the folder"),
    ],
)
def test_a_mistake_gets_one_message(project, flags, message):
    result = project.run(f"{DEMO} {flags}")
    assert result.status != 0 and result.err.count("error: ") == 1 and message in result.err
    assert len(frames_of("in.avi")) == FRAMES
