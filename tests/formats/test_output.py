import os
import stat
import subprocess
import sys

import pytest

from jaxctx import InputError
from jaxctx.output import file_in, refuse_overwrite, whole_file, whole_folder


def contents(folder):
    return {file.name: file.read_text() for file in folder.iterdir() if file.is_file()}


def write(folder, text, names=("a.txt", "b.txt")):
    with whole_folder(folder) as scratch:
        for name in names:
            (scratch / name).write_text(text)


@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError])
def test_a_failure_leaves_the_old_output_and_nothing_else(tmp_path, error):
    write(tmp_path / "out", "old")
    for writer, path in (whole_file, "out/a.txt"), (whole_folder, "out"), (whole_folder, "new"):
        with pytest.raises(error), writer(tmp_path / path) as scratch:
            (scratch / "a.txt" if scratch.is_dir() else scratch).write_text("half")
            raise error
    assert sorted(file.name for file in tmp_path.rglob("*")) == ["a.txt", "b.txt", "out"]
    assert contents(tmp_path / "out") == {"a.txt": "old", "b.txt": "old"}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux swaps two folders in one step")
def test_a_kill_at_any_step_leaves_one_whole_folder(tmp_path):
    script = """if True:
        import os, sys
        from jaxctx.output import whole_folder
        steps = iter(range(int(sys.argv[2])))
        def die(event, _):
            if event.startswith(("os.", "shutil.", "ctypes.dlsym")) and next(steps, None) is None:
                os._exit(9)
        with whole_folder(sys.argv[1]) as scratch:
            for name in "a.txt", "b.txt":
                (scratch / name).write_text("new")
            sys.addaudithook(die)
    """
    seen = set()
    for step in range(12):
        write(out := tmp_path / str(step), "old")
        (out / "notes.md").write_text("mine")
        subprocess.run([sys.executable, "-c", script, out, str(step)], check=False)
        seen.add(tuple(text for _, text in sorted(contents(out).items())))
    assert seen == {("old", "old", "mine"), ("new", "new", "mine")}


@pytest.mark.parametrize("inside", [True, False])
def test_other_files_are_kept_and_stale_results_are_refused(tmp_path, monkeypatch, inside):
    write(tmp_path, "old")
    (tmp_path / "notes.md").write_text("mine")
    if inside:
        monkeypatch.chdir(tmp_path)
    write(tmp_path, "new")
    with pytest.raises(InputError, match=r"'b.txt'"):
        write(tmp_path, "newer", ["a.txt"])
    assert contents(tmp_path) == {"a.txt": "new", "b.txt": "new", "notes.md": "mine"}
    assert not inside or os.path.samefile(".", tmp_path)  # noqa: PTH121


def test_inputs_are_known_under_any_name(tmp_path):
    write(tmp_path / "in", "input")
    (tmp_path / "link").symlink_to(tmp_path / "in")
    for output in "in", "link", "link/a.txt", "in/../in/b.txt":
        with pytest.raises(InputError, match="overwrite the input"):
            refuse_overwrite(tmp_path / output, None, "a (.*) pattern" * 99, tmp_path / "in")
    refuse_overwrite(tmp_path / "out", tmp_path / "in")


def test_a_private_file_stays_private_and_a_pipe_is_not_replaced(tmp_path):
    (tmp_path / "f").touch(0o600)
    with whole_file(tmp_path / "f") as scratch:
        scratch.write_text("new")
    assert stat.S_IMODE((tmp_path / "f").stat().st_mode) == 0o600
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="Name a file"), whole_file(tmp_path / "pipe"):
        pass


@pytest.mark.parametrize("name", ["../x.txt", "/x.txt", "..\\x.txt", "..", "x" * 300])
def test_names_that_leave_the_folder(tmp_path, name):
    with pytest.raises(InputError):
        file_in(tmp_path, name)
