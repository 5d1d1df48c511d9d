import errno
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from typer.testing import CliRunner

from cvaformer.cli import app
from cvaformer.data.errors import InputError, NotFoundError
from cvaformer.model.checkpoints.checkpoint import MANIFEST, CheckpointError, seal
from cvaformer.model.checkpoints.store import ModelStore, parse_reference

DAY = 24 * 3600

# These scripts fork, which spares each process the second that the imports take.
PUBLISHER = """
import itertools, os, signal, sys
from cvaformer.model.checkpoints.checkpoint import seal
from cvaformer.model.checkpoints.store import ModelStore

store = ModelStore(sys.argv[1])
manifest = store.open("m", 1).manifest

def publish(label):
    def write(folder):
        (folder / "weights").write_text(label)
        seal(folder, manifest)
    store.promote("m", store.publish("m", write).version)
"""
KILLED_AT_EACH_FLUSH = """
for fatal in itertools.count():
    if not os.fork():
        flushes = itertools.count()
        os.fsync = lambda _: next(flushes) == fatal and os.kill(os.getpid(), signal.SIGKILL)
        publish(f"run {fatal}")
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.wait()[1])
    print(status)
    store.open("m").verify()
    if status >= 0:
        break
"""
FOUR_AT_ONCE = """
for process in range(4):
    if not os.fork():
        for turn in range(5):
            publish(f"{process} {turn}")
        os._exit(0)
assert not any(os.wait()[1] for _ in range(4))
"""


@pytest.fixture
def store(tmp_path):
    return ModelStore(tmp_path / "models")


@pytest.fixture
def publish(store, models):
    """Publish a version of `m` with a real manifest, and a label for weights."""
    manifest = ModelStore(models).open("site").manifest

    def publish(label="weights", *, promote=True):
        def write(folder):
            (folder / "weights").write_text(label)
            seal(folder, manifest)

        version = store.publish("m", write).version
        if promote:
            store.promote("m", version)
        return version

    return publish


def labels(store):
    """The weights of each version, all of which must be whole."""
    checkpoints = [store.open("m", version) for version in store.versions("m")]
    for checkpoint in checkpoints:
        checkpoint.verify()
    return [(checkpoint.folder / "weights").read_text() for checkpoint in checkpoints]


def run_publisher(store, script):
    command = [sys.executable, "-c", PUBLISHER.rstrip() + script, store.root]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, timeout=120)


def test_a_published_version_is_not_served_until_promoted(store, publish):
    publish(promote=False)
    with pytest.raises(NotFoundError, match="no promoted version"):
        store.open("m")
    store.promote("m", 1)
    publish(promote=False)
    assert (store.open("m").version, store.versions("m")) == (1, [1, 2])


def test_a_deleted_number_is_not_used_again(store, publish):
    publish()
    publish(promote=False)
    shutil.rmtree(store.folder("m") / "2")
    assert publish() == 3


def test_a_damaged_version_is_not_promoted(store, publish):
    publish()
    publish(promote=False)
    (store.folder("m") / "2/weights").write_text("flipped")
    with pytest.raises(CheckpointError, match="checksum"):
        store.promote("m", 2)
    assert store.open("m").version == 1


def test_rollback_retraces_promotions_and_holds_until_the_next(store, publish):
    publish()
    publish(promote=False)
    publish()
    publish()
    assert [store.rollback("m"), store.rollback("m")] == [3, 1]
    with pytest.raises(InputError, match="no sound version that was promoted earlier"):
        store.rollback("m")
    publish(promote=False)
    assert (store.open("m").version, store.promotion("m").rolled_back) == (1, True)
    store.promote("m", 5)
    assert not store.promotion("m").rolled_back
    assert store.rollback("m") == 1  # not 3 or 4, which were rejected


def test_rollback_passes_over_damaged_and_deleted_versions(store, publish):
    publish()
    publish()
    publish()
    publish()
    (store.folder("m") / "3/weights").write_text("flipped")
    shutil.rmtree(store.folder("m") / "2")
    assert store.rollback("m") == 1


def test_a_rollback_cannot_come_between_a_check_and_its_promotion(store, publish):
    publish()
    publish()
    publish(promote=False)
    rollback = threading.Thread(target=store.rollback, args=["m"])

    def check():
        rollback.start()
        rollback.join(0.3)

    store.promote("m", 3, check)
    rollback.join()
    assert (store.open("m").version, store.promotion("m").rolled_back) == (2, True)


def test_prune_spares_the_latest_the_promoted_and_the_one_before(store, publish):
    for version in range(1, 9):
        publish(promote=version in (1, 2, 4))
    assert store.prune("m", keep=2) == [1, 3, 5, 6]
    assert store.versions("m") == [2, 4, 7, 8]
    assert store.rollback("m") == 2
    with pytest.raises(InputError, match="--keep must be 1 or more"):
        store.prune("m", keep=0)


def test_prune_clears_only_what_was_abandoned_long_ago(store, publish):
    publish()
    ages = {".staging-a": 30, ".resume-a": 30, ".staging-b": 0, ".resume-b": 1, ".snapshot": 30}
    for name, days in ages.items():
        folder = store.folder("m") / name
        folder.mkdir()
        (folder / "file").touch()
        os.utime(folder / "file", (time.time() - days * DAY,) * 2)
        os.utime(folder, (time.time() - 30 * DAY,) * 2)
    store.prune("m", keep=1)
    left = {name for name in ages if (store.folder("m") / name).exists()}
    assert left == {".staging-b", ".resume-b", ".snapshot"}


def test_a_prune_that_is_killed_leaves_no_partial_version(store, publish, monkeypatch):
    publish("a")
    publish("b")
    publish("c")

    def die_halfway(folder, **_):
        (folder / "weights").unlink()
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(shutil, "rmtree", die_halfway)
        with pytest.raises(KeyboardInterrupt):
            store.prune("m", keep=1)
    assert labels(store) == ["b", "c"]


def test_pruning_beside_training_keeps_the_promoted_version_readable(store, publish):
    publish()
    with ThreadPoolExecutor() as pool:
        training = pool.submit(lambda: [publish() for _ in range(10)])
        while not training.done():
            store.prune("m", keep=1)
            store.open("m").verify()
            time.sleep(0.001)
    store.prune("m", keep=1)
    assert (training.result()[-1], store.versions("m")) == (11, [10, 11])


def test_a_kill_at_any_step_leaves_only_whole_versions(store, publish):
    publish("first")
    *killed, last = map(int, run_publisher(store, KILLED_AT_EACH_FLUSH).stdout.split())
    assert (set(killed), last) == ({-signal.SIGKILL}, 0)
    found = labels(store)
    assert (found[0], found[-1]) == ("first", f"run {len(killed)}")
    assert 2 < len(found) < len(killed), "runs should die both before and after the rename"
    assert list(store.folder("m").glob(".staging-*"))


def test_processes_that_publish_at_once_each_get_a_version(store, publish):
    publish("first")
    run_publisher(store, FOUR_AT_ONCE)
    expected = ["first", *(f"{process} {turn}" for process in range(4) for turn in range(5))]
    assert sorted(labels(store)) == sorted(expected)
    assert store.versions("m") == list(range(1, 22))
    assert len(store.promotion("m").earlier) == 20


@pytest.mark.parametrize("writes_that_fit", range(5))
def test_a_full_disk_publishes_nothing_and_frees_its_space(
    store, publish, monkeypatch, writes_that_fit
):
    publish("first")
    room = iter(range(writes_that_fit))

    def flush(_):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", flush)
        with pytest.raises(OSError, match="No space"):
            publish("second")
    assert (labels(store), store.open("m").version) == (["first"], 1)
    assert not list(store.folder("m").glob(".staging-*"))
    publish("third")
    assert labels(store) == ["first", "third"]


@pytest.mark.parametrize(
    "name", ["../x", "..", ".", "", "/x", "a/b", "a\\b", "a\n", "a\0", "-a", "a" * 101, "漢" * 100]
)
def test_a_name_cannot_reach_outside_the_folder(store, tmp_path, name):
    for action in (
        lambda: store.publish(name, lambda folder: None),
        lambda: store.open(name),
        lambda: store.promote(name, 1),
        lambda: store.rollback(name),
        lambda: store.prune(name, keep=1),
    ):
        with pytest.raises(InputError, match="cannot name a model"):
            action()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("reference", ["m:", "m:x", "m:-1", "m:../2", "m:" + "9" * 5000], ids=len)
def test_a_malformed_version_is_refused(reference):
    with pytest.raises(InputError, match="NAME:VERSION"):
        parse_reference(reference)


def test_the_commands_tell_what_they_did(store, publish):
    def command(*arguments):
        arguments = ["models", *arguments, "--models", str(store.root)]
        return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout

    assert "There is no model" in command("list")
    publish()
    publish()
    publish()
    publish(promote=False)
    assert "Promoted m:4" in command("promote", "m", "4")
    assert "Rolled back to m:3" in command("rollback", "m")
    assert "Deleted [1]. m now has versions [2, 3, 4]" in command("prune", "m", "--keep", "1")
    assert "Promoted: 3, by a rollback" in command("show", "m")
    assert '"horizon": 12' in command("show", "m:4", "--json")
    (store.folder("m") / "4" / MANIFEST).unlink()
    _, second, third, fourth = command("list").splitlines()
    assert "promoted" not in second
    assert third.split()[:3] == ["m:3", "promoted", "(rollback)"]
    assert fourth.split() == ["m:4", "refused"]
    with pytest.raises(NotFoundError, match=r"no model 'n'\. Models: 'm'"):
        command("rollback", "n")
    assert list(store.root.iterdir()) == [store.folder("m")]
