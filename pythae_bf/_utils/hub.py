"""Pythae checkpoints on the Hugging Face Hub. Nothing that is fetched is run here."""

import re
from pathlib import Path

from pythae_bf.errors import CheckpointError, import_extra

_SCHEME = "hf://"
_ID = re.compile(r"(\w[\w.-]*)/\w[\w.-]*(@.+)?", re.ASCII)
_NEEDED = ("model_config.json", "model.pt")
_OPTIONAL = ("environment.json", "network.json", "schema.json")
_PICKLES = ("encoder.pkl", "decoder.pkl", "discriminator.pkl", "metric.pkl")


def is_hub_id(source: object) -> bool:
    """`hf://owner/name`, or `owner/name` where no folder `owner` makes that a mistyped path."""
    if not isinstance(source, str):
        return False
    bare = _ID.fullmatch(source)
    return source.startswith(_SCHEME) or (bare is not None and not Path(bare[1]).exists())


def download(source: str) -> Path:
    """The cached folder of `[hf://]owner/name[@revision]`, with the files of one commit."""
    purpose = f"{source} is not a path on this machine, and fetching it from the Hugging Face Hub"
    hub = import_extra("huggingface_hub", "hub", purpose)
    from huggingface_hub import constants, errors

    repository, _, revision = source.removeprefix(_SCHEME).partition("@")
    name = _NEEDED[0]
    try:
        folder = Path(hub.hf_hub_download(repository, name, revision=revision or None)).parent
        for name in (*_NEEDED[1:], *_OPTIONAL, *_PICKLES):
            try:
                hub.hf_hub_download(repository, name, revision=folder.name)
            except errors.EntryNotFoundError as error:
                # A lost connection must not pass for a model that has no scaling.
                unknown = isinstance(error, errors.LocalEntryNotFoundError) and not (
                    constants.HF_HUB_OFFLINE
                    or hub.try_to_load_from_cache(repository, name, revision=folder.name)
                )
                if name in _NEEDED or unknown:
                    raise
    except Exception as error:  # each version of the client has its own errors of the network
        raise CheckpointError(
            f"{source} is not a path on this machine, and its {name} cannot be fetched from the "
            f"Hugging Face Hub. Check the id, your connection and your login. {_told(error)}"
        ) from None
    return folder


def upload(folder: Path, repository: str, card: str, private: bool) -> None:
    """Commit a checkpoint to exactly `owner/name`. It gets `card` only if it has no README.md."""
    hub = import_extra("huggingface_hub", "hub", "Pushing to the Hugging Face Hub")
    if not _ID.fullmatch(repository) or "@" in repository:
        raise CheckpointError(f"Expected a repository as owner/name, and found {repository!r}.")
    files = {path.name: path.read_bytes() for path in folder.iterdir()}
    try:
        api = hub.HfApi()
        api.create_repo(repository, private=private, exist_ok=True)
        if not api.file_exists(repository, "README.md"):
            files["README.md"] = card.encode()
        changes = [hub.CommitOperationAdd(name, content) for name, content in files.items()]
        # An earlier model's description of its networks would be read in place of these pickles.
        if "network.json" not in files and api.file_exists(repository, "network.json"):
            changes.append(hub.CommitOperationDelete("network.json"))
        api.create_commit(repository, changes, commit_message="Upload a model with pythae-bf")
    except Exception as error:
        raise CheckpointError(
            f"The model was not pushed to {repository}. Check the name, your connection, and that "
            f"your login may write there. {_told(error)}"
        ) from None


def _told(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split()):.300}"
