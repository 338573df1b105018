"""Reads and writes Perfetto's protobuf, and checks a trace's nesting and flows."""

import collections
import struct


def varint(number):
    number &= (1 << 64) - 1
    out = bytearray()
    while number >= 0x80:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*out, number])


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    value = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(value)) + value


def fields(data):
    """A message as {number: [values]}; nested messages stay bytes."""
    found, at = collections.defaultdict(list), 0

    def number():
        nonlocal at
        value = shift = 0
        while True:
            value |= (data[at] & 0x7F) << shift
            at, shift = at + 1, shift + 7
            if data[at - 1] < 0x80:
                return value

    while at < len(data):
        tag = number()
        if tag & 7 == 0:
            value = number()
        else:
            size = {1: lambda: 8, 2: number}[tag & 7]()
            value, at = data[at : at + size], at + size
            assert len(value) == size
            value = struct.unpack("<Q", value)[0] if tag & 7 == 1 else value
        found[tag >> 3].append(value)
    return found


Slice = collections.namedtuple("Slice", "track name start end arguments")
Point = collections.namedtuple("Point", "track name time")


class Trace:
    """Does what Perfetto's importer does: a stable sort by time, and a stack for each track."""

    def __init__(self, path):
        self.tracks, self.slices, self.flows, self.counts = {}, [], [], []
        self._open, self._flows = {}, {}
        events = []
        for packet in map(fields, fields(path.read_bytes())[1]):
            assert packet[10] == [1]
            for track in map(fields, packet[60]):
                assert track[1][0] not in self.tracks
                assert all(parent in self.tracks for parent in track[5])
                self.tracks[track[1][0]] = track[2][0].decode()
            events += [(packet[8][0], fields(event)) for event in packet[11]]
        for time, event in sorted(events, key=lambda pair: pair[0]):
            self._take(time, event)
        assert not self._open, "a slice has no end"
        assert not self._flows, "a flow has no end"

    def _take(self, time, event):
        kind, uuid = event[9][0], event[11][0]
        track, name = self.tracks[uuid], b"".join(event[23]).decode()
        if kind == 1:
            assert uuid not in self._open, f"slices overlap on {track} at {time}"
            arguments = {
                item[10][0].decode(): item[6][0].decode() if item[6] else item[3][0]
                for item in map(fields, event[4])
            }
            self._open[uuid] = Slice(track, name, time, None, arguments)
        elif kind == 2:
            self.slices.append(self._open.pop(uuid)._replace(end=time))
        elif kind == 4:
            self.counts.append(Point(track, event[30][0], time))
        for flow in event[47]:
            assert flow not in self._flows
            self._flows[flow] = Point(track, name, time)
        for flow in event[48]:
            self.flows.append((self._flows.pop(flow), Point(track, name, time)))

    def on(self, start):
        """The slices of the tracks whose names begin so."""
        return [item for item in self.slices if item.track.startswith(start)]

    def arrows(self, source, target):
        return [pair for pair in self.flows if (pair[0].name, pair[1].name) == (source, target)]
