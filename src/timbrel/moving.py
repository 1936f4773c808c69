"""Moving all of a store's speakers: to a file, from a file, or to another system."""

import os

from timbrel import enrolment
from timbrel.audio.sources import label, naming, opened
from timbrel.errors import InvalidArgumentError, StoreError
from timbrel.names import speaker_name
from timbrel.progress import Track
from timbrel.store.exports import read_export, write_export
from timbrel.store.reading import Entry
from timbrel.store.store import Store
from timbrel.store.view import View
from timbrel.system import System


def export(store: Store, path: str | os.PathLike[str]) -> int:
    if store.database.is_file(path):
        raise InvalidArgumentError(f"{path}: that is the store itself; export to another file")
    with store.reading() as reader:
        return write_export(reader, path)


def import_(store: Store, view: View, path: str | os.PathLike[str], *, force: bool) -> int:
    count = 0
    with naming(path), opened(path) as file:
        if not store.exists():
            whole = read_export(file, label(path))
            for _ in whole.speakers:
                pass  # a damaged file must not leave a new, empty store behind
            store.create(whole.system, keep_audio=whole.keep_audio)
        exported = read_export(file, label(path))
        with store.writing() as writer:
            system = view.system(writer)
            system.require_extractor(exported.system, store.name)
            for name, entries in exported.speakers:
                kept = [e if writer.state.keep_audio else e._replace(audio=None) for e in entries]
                enrolment.add(writer, system, speaker_name(name), kept, force=force)
                count += 1
    return count


def rebuild(store: Store, system: System, track: Track) -> int:
    with store.writing() as writer:
        if not writer.state.keep_audio:
            raise StoreError(f"{store.name}: it was made without --keep-audio")
        names = writer.names()
        for name in track(names, "Rebuilding", len(names)):
            old = writer.entries(name, with_audio=True)
            new = [_heard_again(system, name, entry) for entry in old]
            writer.change(name, system, new, drop=[entry.digest for entry in old])
        writer.replace_system(system)
    store.database.erase_remnants()
    return len(names)


def _heard_again(system: System, name: str, entry: Entry) -> Entry:
    called = f"{name}'s {entry.label}"
    if entry.audio is None:
        raise StoreError(f"{called}: it was imported without its audio; remove it first")
    heard = enrolment.listen(
        system.extractor, entry.audio, entry.channel, keep_audio=False, called=called
    )
    return entry._replace(recording=heard.recording)
