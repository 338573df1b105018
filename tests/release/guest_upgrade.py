"""Today's daemon on the state folder that release a307db7 left."""

import json
import shutil

from support.guest import Setting
from support.paths import SOURCE

RELEASE = SOURCE / "tests/release/a307db7"
SPOOL = Setting("[etm]\nspool_quota = 1M", why="the release had a spool, which is off by default")


def test_its_incidents_and_profiles_are_served(guest):
    shutil.copytree(RELEASE, guest.share / "release")
    guest.run("""
        install -d -m 700 /var/lib/hyptraced; cp -r release/{incidents,profiles} /var/lib/hyptraced
        chown -R hyptraced: /var/lib/hyptraced""")
    guest.restart(SPOOL)

    listed = guest.ctl("incidents")
    stored = [json.loads(path.read_text()) for path in sorted(RELEASE.glob("incidents/*.json"))]
    assert listed["unreadable"] == 0
    for now, then in zip(listed["incidents"], stored, strict=True):
        assert now.items() >= then.items()
        guest.run(f"""
            hyptracectl export --incident {then["id"]} -o /tmp/trace
            cmp /tmp/trace release/incidents/{then["id"]}.pftrace""")
    assert guest.ctl("mark")["id"] == 3

    binaries = guest.ctl("profile --list")["binaries"]
    assert [binary["instructions"] for binary in binaries] == [145_200, 1400]
    stacks = guest.run("hyptracectl profile spin --format folded")
    assert "main;often;hot_loop 181\n" in stacks and "main;seldom;hot_loop 59\n" in stacks
