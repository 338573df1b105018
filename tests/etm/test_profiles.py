"""Profiles of real binaries, their names, and the merging of many hosts'."""

import gzip
import json
import shutil
import subprocess

import etm_encoder
import pytest
from etm_encoder import output
from etm_recording import PID, Recording, autofdo, profile, record

from support.cli import ctl, find, serve, snapshot
from support.paths import shared

FAR = 0xAAAA00000000
DEMANGLED = "app::mix(int, unsigned long)"


def ran_as(program, path, name, windows=None, build_id=None):
    recording = Recording()
    recording.map(program, name, build_id=build_id)
    recording.run(program, windows or program.windows())
    return recording.save(path)


def hottest(path, *options):
    functions = snapshot(path, *options)["etm"]["functions"]
    return functions[0]["function"] if functions else None


def split(program, root, debug_name):
    """Leaves a stripped /opt/hot under root, and its debug file, where mix() has a C++ name."""
    debug = root / debug_name
    debug.parent.mkdir(parents=True, exist_ok=True)
    (root / "opt").mkdir(exist_ok=True)
    rename = "--redefine-sym=mix=_ZN3app3mixEim"
    output("llvm-objcopy", "--only-keep-debug", rename, program.path, debug)
    output(
        "llvm-objcopy",
        "--strip-all",
        f"--add-gnu-debuglink={debug}",
        program.path,
        root / "opt/hot",
    )
    return debug


@pytest.mark.parametrize(
    "place",
    [
        ".build-id/{}/{}.debug",
        "usr/lib/debug/.build-id/{}/{}.debug",
        "opt/hot.dbg",
        "opt/.debug/hot.dbg",
        "usr/lib/debug/opt/hot.dbg",
        "usr/lib/debug/opt/hot",
    ],
)
def test_a_separate_debug_file_gives_demangled_names(program, data, tmp_path, place):
    debug = split(program, tmp_path, place.format(program.build_id[:2], program.build_id[2:]))
    ran_as(program, data, "/opt/hot")
    assert hottest(data, "--symfs", tmp_path) == DEMANGLED
    assert profile(data, "--symfs", tmp_path).stderr == ""

    debug.write_bytes(debug.read_bytes().replace(bytes.fromhex(program.build_id), b"\xee" * 20))
    assert hottest(data, "--symfs", tmp_path) is None
    assert " -g " in profile(data, "--symfs", tmp_path).stderr
    assert profile(data, "--symfs", tmp_path, "--format", "bolt").stderr == ""


def test_with_no_build_id_the_links_crc_decides(program, data, tmp_path):
    debug = split(program, tmp_path, "opt/hot.dbg")
    binary = tmp_path / "opt/hot"
    binary.write_bytes(binary.read_bytes().replace(b"\3\0\0\0GNU\0", b"\3\0\0\0XXX\0"))
    ran_as(program, data, "/opt/hot", build_id="")
    assert hottest(data, "--symfs", tmp_path) == DEMANGLED
    debug.write_bytes(debug.read_bytes() + b"\0")
    assert hottest(data, "--symfs", tmp_path) is None


def test_a_saved_profile_is_named_later_from_the_debug_file_alone(program, data, tmp_path):
    name = f"symbols/.build-id/{program.build_id[:2]}/{program.build_id[2:]}.debug"
    split(program, tmp_path, name)
    ran_as(program, data, "/opt/hot")
    saved, symbols = tmp_path / "saved.json", tmp_path / "symbols"
    profile(data, "--symfs", tmp_path, "--format", "json", "-o", saved)
    assert hottest(saved) is None

    whole = record(program, tmp_path / "whole", program.windows())
    named = profile(saved, "--symfs", symbols, "--format", "folded").stdout
    assert named == profile(whole, "--format", "folded").stdout.replace("mix", DEMANGLED)
    with serve(saved) as daemon:
        options = ("--socket", daemon.path, "--symfs", symbols, "profile", "--format", "folded")
        assert ctl(*options).stdout == named
    later, at_once = snapshot(saved, "--symfs", symbols), snapshot(whole)
    assert [row["instructions"] for row in later["etm"]["functions"]] == [
        row["instructions"] for row in at_once["etm"]["functions"]
    ]


@pytest.mark.parametrize("kind", etm_encoder.LINKS)
def test_autofdo_offsets_are_places_in_the_file(kind, data):
    program = etm_encoder.linked(kind)
    windows = program.windows()
    record(program, data, windows, shift=program.shift)
    run = profile(data, "--symfs", program.path.parent, "--format", "autofdo-offsets")
    _, branches = autofdo(run.stdout)
    assert all(
        etm_encoder.kind_of(int.from_bytes(program.bytes[at:][:4], "little")) for at, _ in branches
    )
    delta = program.text - program.offset - program.base
    assert {(a + delta, b + delta): n for (a, b), n in branches.items()} == program.branches(
        windows
    )


@pytest.mark.parametrize(
    ("anchor", "saved"), [("_text", True), ("_stext", True), ("_stext", False)]
)
def test_a_live_kernels_profile_takes_its_addresses_from_vmlinux(data, tmp_path, anchor, saved):
    """Its offsets count from the anchor, which the first release did not save."""
    kernel = etm_encoder.linked("kernel")
    record(kernel, data, kernel.windows(), shift=kernel.shift)
    symfs, distance = ("--symfs", kernel.path.parent), 0x1000 if anchor == "_stext" else 0
    head, *rows = map(json.loads, profile(data, *symfs, "--format", "json").stdout.splitlines())
    head.update(base="0", text_address="0", text_offset=0, text_size=0, segments=[], anchor=anchor)
    if not saved:
        del head["anchor"]
    for row in rows:
        if row[0] == "stack":
            row[2] = [word - distance for word in row[2]]
        else:
            row[1:3] = row[1] - distance, row[2] - (0 if row[0] == "function" else distance)
    live = tmp_path / "live.json"
    live.write_text("\n".join(map(json.dumps, [head, *rows])))

    assert "matching vmlinux" in profile(live, "--format", "llvm", status=1).stderr
    for form in ("llvm", "bolt", "autofdo-offsets"):
        assert (
            profile(live, *symfs, "--format", form).stdout
            == profile(data, *symfs, "--format", form).stdout
        )


@pytest.fixture
def hosts(program, tmp_path):
    """A folder of three hosts' inputs, and the profile of them all."""
    windows, folder = program.windows(), tmp_path / "hosts"
    (folder / "b").mkdir(parents=True)
    record(program, folder / "a.data", windows[:40], shift=FAR)
    for name, part in (("b/1.json", windows[40:70]), ("c.json", windows[70:])):
        profile(record(program, tmp_path / "part", part), "--format", "json", "-o", folder / name)
    return folder, profile(record(program, tmp_path / "all", windows)).stdout


def test_inputs_merge_as_a_folder_as_options_and_as_the_shell_lists_them(hosts):
    folder, whole = hosts
    names = [folder / name for name in ("a.data", "b", "c.json")]
    for inputs in ([folder], names, [names[0], "--file", names[1], "--file", names[2]]):
        run = ctl("--file", *inputs, "profile", "hot")
        assert (run.stdout, run.stderr) == (whole, "")


def test_no_input_is_dropped_or_doubled_in_silence(hosts):
    folder, whole = hosts
    (folder / "copy.gz").write_bytes(gzip.compress((folder / "c.json").read_bytes()))
    (folder / "notes").write_text("hello")
    (folder / "dangling").symlink_to("absent")
    run = profile(folder)
    assert run.stdout == whole and "copy.gz is the same as" in run.stderr
    assert "notes is left out" in run.stderr and "dangling is left out" in run.stderr
    assert "only those merge" in profile(folder, "--file", folder / "notes", status=1).stderr
    assert "cannot read" in profile(folder, "--file", folder / "absent", status=1).stderr
    assert "counted twice" in profile("-", stdin=(folder / "c.json").read_bytes() * 2).stderr


def test_trace_that_cannot_be_decoded_is_not_left_out_of_a_merge_in_silence(program, hosts):
    folder, whole = hosts
    ran_as(program, folder / "elsewhere.data", "/gone/hot")
    run = profile(folder)
    assert run.stdout == whole and "hot is left out" in run.stderr and "--symfs" in run.stderr
    run = profile(folder, "--symfs", program.path.parent)
    assert run.stdout != whole and run.stderr == ""


def test_dwarf_5_is_warned_of_for_the_autofdo_that_cannot_read_it(data, tmp_path):
    program = etm_encoder.Program(
        tmp_path / "hot", [*etm_encoder.LINK, "-gdwarf-5"], etm_encoder.program()
    )
    record(program, data, program.windows())
    assert "-gdwarf-4" in profile(data).stderr
    assert profile(data, "--format", "autofdo-offsets").stderr == ""


@pytest.mark.parametrize("options", [".", "-S .", "-s .", "-sc .", "--tab -a ."])
def test_what_jq_has_reformatted_reads_the_same(hosts, options):
    saved = hosts[0] / "c.json"
    pretty = subprocess.check_output(["jq", *options.split(), saved])
    run = profile("-", "--format", "json", stdin=b"Welcome to host c\n" + pretty)
    assert (run.stdout, run.stderr) == (saved.read_text(), "")


def test_a_cut_profile_is_not_taken_for_whole_and_the_next_is_read(hosts):
    first, second = ((hosts[0] / name).read_bytes() for name in ("b/1.json", "c.json"))
    alone, ends = profile("-", stdin=second).stdout, first.index(b"\n") + 1
    for size in (*range(30, ends + 90, 23), first.index(b"\n", ends) + 1, len(first) - 3):
        run = profile("-", stdin=first[:size] + second)
        assert "cut short" in run.stderr or "damaged" in run.stderr, size
        ranges, _ = autofdo(run.stdout)
        assert all(ranges[key] >= count for key, count in autofdo(alone)[0].items()), size
    assert "% of the counts" in profile("-", stdin=first[: first.index(b"\n", ends) + 1]).stderr
    assert "empty" in profile("-", stdin=first[:ends], status=1).stderr


def test_the_first_releases_profiles_are_whole_unless_they_are_cut():
    folder = shared("../releases/a307db7/profiles")
    assert profile(folder, "spin").stderr == ""
    lines = next(folder.glob("*1-*")).read_bytes().splitlines(keepends=True)
    assert "cut short" in profile("-", stdin=b"".join(lines[:2])).stderr


def test_the_binary_that_is_asked_for_is_kept_whatever_else_there_is(hosts, tmp_path):
    saved = (hosts[0] / "c.json").read_text()
    head = json.loads(saved.splitlines()[0]) | {"joined_windows": 0, "edge_total": 1, "records": 1}
    others = [
        json.dumps(head | {"build_id": f"{i:040x}", "path": f"/bin/{i}"}) + '\n["range",4,8,1]\n'
        for i in range(1, 5000)
    ]
    # The same build ran under another name before.
    (tmp_path / "fleet").write_text(saved.replace("/hot", "/alias") + "".join(others) + saved)
    ranges, _ = autofdo(profile("-", stdin=saved.encode()).stdout)
    merged, _ = autofdo(profile(tmp_path / "fleet", "hot").stdout)
    assert merged == {key: 2 * count for key, count in ranges.items()}


def test_no_output_overwrites_an_input(program, hosts, tmp_path):
    folder = hosts[0]
    binary = shutil.copy(program.path, tmp_path)
    (tmp_path / "link").symlink_to(folder / "a.data")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    for source, target in (
        (folder / "a.data", folder / "a.data"),
        (folder / "a.data", tmp_path / "link"),
        (folder, folder / "b/1.json"),
        (folder, binary),
    ):
        assert "is left alone" in profile(source, "-o", target, status=1).stderr
    run = ctl("--file", folder / "c.json", "metrics", "--textfile", folder / "c.json", status=1)
    assert "is left alone" in run.stderr
    assert before == {path: path.read_bytes() for path in before}


def test_diff_compares_the_shares_of_functions(program, data, tmp_path):
    def inside(caller):
        return [w for w in program.windows(20, 23) if len(program.stacks[w.start]) == caller]

    before = record(program, data, program.windows())
    profile(
        record(program, tmp_path / "b", inside(1) + inside(2)),
        "--format",
        "json",
        "-o",
        tmp_path / "after.json",
    )
    shares = [
        {row["function"]: row["share"] for row in snapshot(path)["etm"]["functions"]}
        for path in (before, tmp_path / "b")
    ]
    rows = json.loads(ctl("diff", before, tmp_path / "after.json").stdout)["functions"]
    assert [
        {row["function"]: row[side] for row in rows if row[side]} for side in ("before", "after")
    ] == [pytest.approx(side) for side in shares]
    assert (rows[0]["function"], rows[0]["verdict"]) == ("mix", "colder")
    assert find(rows, function="_start")["verdict"] == "hotter"
    same = json.loads(ctl("diff", before, before).stdout)["functions"]
    assert {row["verdict"] for row in same} == {"alike"}


@pytest.mark.parametrize("told_by", ["its kernel", "its name"])
def test_a_guests_user_code_is_not_taken_for_the_vmms(program, data, told_by):
    """Under VHE the thread is the VMID. This guest runs at the very addresses of its VMM."""

    def trace(window, level, tid):
        context = bytes([0x70 | level]) + tid.to_bytes(4, "little")
        plain = program.encode(window)
        at = len(etm_encoder.OPENING) + 9
        return plain[:at] + context + plain[at + 1 :]

    recording, vcpu = Recording(configr=0x8080), PID + 1
    recording.map(program)
    name = b"CPU 0/KVM" if told_by == "its name" else b"worker"
    recording.add(3, PID.to_bytes(4, "little") + vcpu.to_bytes(4, "little") + name.ljust(16, b"\0"))
    one, two, three, four = program.windows()[:4]
    recording.window(trace(one, 0, PID), [0])
    kernel = (
        trace(three, 1, vcpu)[len(etm_encoder.OPENING) - 1 :] if told_by == "its kernel" else b""
    )
    recording.window(trace(two, 0, vcpu) + kernel, [0])
    recording.window(trace(four, 0, vcpu), [0])
    recording.publish()
    etm = snapshot(recording.save(data))["etm"]
    assert etm["total"]["instructions"] == len(one)
    assert [row["reason"] for row in etm["missing_code"]] == ["guest"]


def test_a_static_programs_stacks_leave_out_the_c_librarys_start_for_llvm(program, data, tmp_path):
    def depths(*options):
        samples = profile(data, "--format", "llvm", *options).stdout.split("/0\n")[:-1]
        return sorted(sample.count("\t") for sample in samples)

    record(program, data, [w for w in program.windows() if len(program.stacks[w.stop]) > 1])
    renaming = "--redefine-sym=_start=__libc_start_call_main"
    output("llvm-objcopy", renaming, program.path, tmp_path / "hot")
    assert depths("--symfs", tmp_path) == [depth - 1 for depth in depths()] != []
