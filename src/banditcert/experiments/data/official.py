"""The built-in datasets, from their official sources."""

import gzip
import socket
import zipfile
from collections.abc import Sequence
from http.client import HTTPException
from pathlib import Path

import numpy as np

from banditcert.core.errors import InputError
from banditcert.core.files import atomic, reading
from banditcert.experiments.data.dataset import Dataset
from banditcert.experiments.data.idx import parse_idx, read_idx_folder

STALL_SECONDS = 60


def official_dataset(name: str, downloads: Path) -> Dataset:
    if name == "digits":
        return _digits()
    # torchvision takes seconds to import, and digits does without it.
    from torchvision import datasets

    folder = downloads / name
    if name == "emnist":
        return _emnist(download(name, folder, "gzip.zip", [datasets.EMNIST.url], datasets.EMNIST.md5))
    if name == "cifar100":
        cifar = datasets.CIFAR100
        archive = download(name, folder, cifar.filename, [cifar.url], cifar.tgz_md5)
        # These are pickles; torchvision opens them only if they have the official checksums.
        datasets.utils.extract_archive(archive, folder)
        train, test = cifar(folder, train=True), cifar(folder, train=False)
        return Dataset(train.data, np.array(train.targets), test.data, np.array(test.targets))
    source = {"mnist": datasets.MNIST, "fashion-mnist": datasets.FashionMNIST}[name]
    for filename, md5 in source.resources:
        download(name, folder, filename, [mirror + filename for mirror in source.mirrors], md5)
    return read_idx_folder(folder)


def download(dataset: str, folder: Path, filename: str, urls: Sequence[str], md5: str) -> Path:
    """Fetch a file from the first address that gives the right checksum, unless it is there already."""
    from torchvision.datasets.utils import check_integrity, download_url

    target, failures = folder / filename, []
    if check_integrity(target, md5):
        return target
    socket.setdefaulttimeout(STALL_SECONDS)  # torchvision sets no timeout of its own
    for url in urls:
        try:
            with atomic(target) as scratch:
                download_url(url, scratch.parent, scratch.name, md5)
            return target
        except (OSError, HTTPException) as error:
            failures.append(f"  {url}: {error}")
        except RuntimeError:
            failures.append(f"  {url}: the transfer was cut short, or the file has the wrong checksum")
    raise InputError(
        "\n".join([f"Could not download {filename}:", *failures])
        + f"\nTo supply it by hand, save it (MD5 {md5}) as {target}, or set sources.{dataset}.path to a local copy."
    )


def _digits() -> Dataset:
    from sklearn.datasets import load_digits

    images, labels = load_digits(return_X_y=True)
    test = np.arange(len(labels)) % 4 == 0
    return Dataset(images[~test], labels[~test], images[test], labels[test])


def _emnist(path: Path) -> Dataset:
    with reading(path), zipfile.ZipFile(path) as archive:
        return Dataset(
            *(
                parse_idx(gzip.decompress(archive.read(f"gzip/emnist-balanced-{split}-{kind}-ubyte.gz")))
                for split in ("train", "test")
                for kind in ("images-idx3", "labels-idx1")
            )
        )
