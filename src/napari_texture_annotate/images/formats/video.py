"""Video files, as stacks whose frames are decoded when they are asked for."""

from __future__ import annotations

import threading
from bisect import bisect_right
from collections.abc import Generator
from pathlib import Path
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ..header import Header, Index, tidy_axes


class Reader:
    """Keeps its place, so that reading frames in order decodes each once."""

    def __init__(self, path: Path, indices: bool, position: int) -> None:
        self._path, self._lock = path, threading.Lock()
        with self._open() as container:
            if not container.streams.video:
                raise InputError("it holds no video")
            rate = container.streams.video[0].average_rate
            reorders = container.streams.video[0].codec_context.has_b_frames
            # Where the frames' times cannot be trusted, each search starts from the beginning.
            names = container.format.name.split(",")
            timed = "mp4" in names or "matroska" in names or ("avi" in names and not reorders)
            # A header's count of frames is often wrong or absent, so packets are listed instead.
            packets = [
                (packet.pts, packet.is_keyframe)
                for packet in container.demux(video=0)
                if packet.size and not packet.is_discard
            ]
        self._times: list[Any] = [time for time, _ in packets]
        self._keys = [0]
        if None not in self._times and timed:
            packets.sort()
            self._times.sort()
            self._keys += [number for number, (_, key) in enumerate(packets) if key and number]
        self._frames, self._next = self._decode(0), len(packets)
        first = self._frame(0)
        shape = (len(packets), *first.shape)
        self._frames.close()
        self._next = len(packets)
        self.header = Header(
            (shape,),
            tidy_axes("TYXS", shape),
            first.dtype.str,
            rgb=shape[-1] == 3,
            time_step=float(1 / rate) if rate else None,
        )

    def read(self, level: int, index: Index) -> NDArray:
        with self._lock:
            frames = [self._frame(number) for number in range(index[0].start, index[0].stop)]
        return np.stack(frames)[(slice(None), *index[1:])]

    def _open(self) -> Any:
        # No other protocol: a playlist named like a video must not be followed.
        return av.open(f"file:{self._path}", container_options={"protocol_whitelist": "file"})

    def _frame(self, number: int) -> NDArray:
        key = self._keys[bisect_right(self._keys, number) - 1]
        if not key <= self._next <= number:
            self._frames, self._next = self._decode(key), key
        # Until the frame is found, so that a failure makes the next call start afresh.
        start, self._next = self._next, len(self._times)
        for at, frame in enumerate(self._frames, start):
            if at == number:
                self._next = number + 1
                return _pixels(frame)
        raise InputError(f"its frame {number} is damaged or missing")

    def _decode(self, key: int) -> Generator[Any, None, None]:
        """Yield the frames from a key frame on."""
        with self._open() as container:
            stream = container.streams.video[0]
            # Some containers land late, so the search starts from the key frame before.
            before = self._keys[max(self._keys.index(key) - 1, 0)]
            if before:
                container.seek(self._times[before], stream=stream)
            for frame in container.decode(stream):
                if not key or frame.pts >= self._times[key]:
                    yield frame


def _pixels(frame: Any) -> NDArray:
    grey = frame.format.name.startswith("gray")
    deep = grey and frame.format.components[0].bits > 8
    values = frame.to_ndarray(format="gray16le" if deep else "gray" if grey else "rgb24")
    return np.rot90(np.atleast_3d(values), round(frame.rotation / 90))
