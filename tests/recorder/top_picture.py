"""Turns what a program wrote to a terminal into an SVG of its last screen."""

import html
import re
import tempfile
from pathlib import Path

from test_top import shown, terminal

WIDTH, HEIGHT = 9, 19
COLOURS = {"31": "#f2777a", "32": "#8fc98f", "33": "#f0c674"}
RISING, WIDENING = "▁▂▃▄▅▆▇█", "▏▎▍▌▋▊▉█"


def cells(screen):
    """(column, row, character, colour, bold)"""
    colour, weight = None, None
    for row, line in enumerate(screen.splitlines()):
        column = 0
        for codes, character in re.findall(r"\x1b\[([\d;]*)m|(.)", line):
            for code in [] if character else codes.split(";"):
                colour = COLOURS.get(code, None if code in ("", "0", "39") else colour)
                weight = code if code in ("1", "2") else None if code in ("", "0", "22") else weight
            if character.strip():
                plain = {"1": "#ffffff", "2": "#8a8f98"}.get(weight, "#d0d4da")
                yield column, row, character, colour or plain, weight == "1"
            column += len(character)


def shape(column, row, character, colour, bold):
    """Blocks are drawn, as fonts differ in them."""
    x, bottom = (column + 1) * WIDTH, (row + 1.5) * HEIGHT
    if character not in RISING + WIDENING:
        weight = ' font-weight="bold"' if bold else ""
        text = html.escape(character)
        return f'<text x="{x}" y="{bottom - 5}" fill="{colour}"{weight}>{text}</text>'
    width = WIDTH * (WIDENING.find(character) + 1 or 8) / 8
    height = (HEIGHT - 3) * (RISING.find(character) + 1 or 8) / 8
    top = bottom - height - 1
    return f'<rect x="{x}" y="{top}" width="{width}" height="{height}" fill="{colour}"/>'


def draw(output, path):
    with tempfile.NamedTemporaryFile() as saved:
        saved.write(output + b"\x1b[24;1H\x1b[mend")
        saved.flush()
        with terminal(f"stty -onlcr; cat {saved.name}; sleep 600") as tmux:
            plain = shown(tmux, "\nend")
            screen = tmux("capture-pane", "-p", "-e", "-E", "22")
    rows = len(plain.rsplit("end", 1)[0].rstrip().splitlines())
    Path(path).write_text(
        f'<svg xmlns="http://www.w3.org/2000/svg" '
        f'width="{82 * WIDTH}" height="{(rows + 1) * HEIGHT}" '
        'font-family="monospace" font-size="15" shape-rendering="crispEdges">\n'
        '<rect width="100%" height="100%" fill="#1d1f21"/>\n'
        + "".join(shape(*cell) for cell in cells(screen))
        + "\n</svg>\n"
    )
