import gzip
import hashlib
import io
import pickle
import socket
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file
from torchvision import datasets, models
from torchvision.transforms import v2

from banditcert.core.errors import InputError
from banditcert.experiments.data.local import local_dataset
from banditcert.experiments.data.official import official_dataset
from banditcert.experiments.data.resnet import embed, fetch_weights

RNG = np.random.default_rng(0)
PARTS = {
    "x_train": RNG.integers(256, size=(6, 4, 5), dtype=np.uint8),
    "y_train": np.uint8([0, 1, 2, 0, 1, 2]),
    "x_test": RNG.integers(256, size=(3, 4, 5), dtype=np.uint8),
    "y_test": np.uint8([2, 1, 0]),
}


def idx_files(prefix="", test="t10k"):
    names = [f"{prefix}{split}-{kind}-ubyte.gz" for split in ("train", test) for kind in ("images-idx3", "labels-idx1")]
    return {
        name: gzip.compress(bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes())
        for name, array in zip(names, PARTS.values(), strict=True)
    }


def md5(content):
    return hashlib.md5(content).hexdigest()


def read(path):
    return local_dataset(path, "label", 0.25).checked(str(path))


def assert_is_sample(dataset):
    for name, array in PARTS.items():
        np.testing.assert_array_equal(getattr(dataset, name), array)


@pytest.fixture
def server(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            content = site.files[self.path.lstrip("/")]
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content[: len(content) // 2] if site.cuts else content)

        def log_message(self, *arguments):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as site:
        site.files, site.cuts, site.url = idx_files(), False, f"http://127.0.0.1:{site.server_port}/"
        monkeypatch.setattr(datasets.MNIST, "mirrors", [site.url])
        monkeypatch.setattr(datasets.MNIST, "resources", [(name, md5(content)) for name, content in site.files.items()])
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        yield site
        site.shutdown()


@pytest.fixture
def dead_url():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unheard.getsockname()[1]}/"


def test_a_download_tries_each_mirror_and_is_kept(server, dead_url, tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.MNIST, "mirrors", [dead_url, server.url])
    assert_is_sample(official_dataset("mnist", tmp_path))
    monkeypatch.setattr(datasets.MNIST, "mirrors", [dead_url])
    assert_is_sample(official_dataset("mnist", tmp_path))


@pytest.mark.parametrize(("fault", "cause"), [("altered", "checksum"), ("cut", "cut short"), ("no route", "refused")])
def test_a_failed_download_says_what_where_and_how(fault, cause, server, dead_url, tmp_path, monkeypatch):
    name, url = "train-images-idx3-ubyte.gz", dead_url if fault == "no route" else server.url
    monkeypatch.setattr(datasets.MNIST, "mirrors", [url])
    server.cuts = fault == "cut"
    server.files[name] += b"!" * (fault == "altered")
    with pytest.raises(InputError) as error:
        official_dataset("mnist", tmp_path)
    for part in (url + name, cause, str(tmp_path / "mnist" / name), "sources.mnist.path"):
        assert part in str(error.value)
    assert not list((tmp_path / "mnist").iterdir())


def test_emnist_balanced_is_taken_from_the_official_archive(server, tmp_path, monkeypatch):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("gzip/emnist-digits-train-images-idx3-ubyte.gz", b"another split")
        for name, member in idx_files("gzip/emnist-balanced-", "test").items():
            archive.writestr(name, member)
    server.files["gzip.zip"] = content.getvalue()
    monkeypatch.setattr(datasets.EMNIST, "url", server.url + "gzip.zip")
    monkeypatch.setattr(datasets.EMNIST, "md5", md5(content.getvalue()))
    assert_is_sample(official_dataset("emnist", tmp_path))


def test_cifar100_is_taken_from_the_official_archive(server, tmp_path, monkeypatch):
    pixels = RNG.integers(256, size=(2, 3, 32, 32), dtype=np.uint8)
    batch = pickle.dumps({"data": pixels.reshape(2, -1), "fine_labels": [1, 0]})
    members = {"train": batch, "test": batch, "meta": pickle.dumps({"fine_label_names": ["apple", "bed"]})}
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for name, member in members.items():
            entry = tarfile.TarInfo(f"cifar-100-python/{name}")
            entry.size = len(member)
            archive.addfile(entry, io.BytesIO(member))
    server.files["cifar.tar.gz"] = content.getvalue()
    official = {"url": server.url + "cifar.tar.gz", "tgz_md5": md5(content.getvalue())}
    official |= {"train_list": [["train", md5(batch)]], "test_list": [["test", md5(batch)]]}
    for name, value in (official | {"meta": datasets.CIFAR100.meta | {"md5": md5(members["meta"])}}).items():
        monkeypatch.setattr(datasets.CIFAR100, name, value)
    dataset = official_dataset("cifar100", tmp_path)
    np.testing.assert_array_equal(dataset.x_test, pixels.transpose(0, 2, 3, 1))
    assert dataset.y_train.tolist() == [1, 0]


@pytest.mark.parametrize("zipped", [True, False])
def test_a_folder_of_idx_files(zipped, tmp_path):
    for name, content in idx_files().items():
        path = tmp_path / (name if zipped else name.removesuffix(".gz"))
        path.write_bytes(content if zipped else gzip.decompress(content))
    assert_is_sample(read(tmp_path))
    path.write_bytes(path.read_bytes()[:-2])
    with pytest.raises(InputError, match=path.name):
        read(tmp_path)
    path.unlink()
    with pytest.raises(InputError, match="t10k-labels"):
        read(tmp_path)


def test_parquet_with_encoded_images(tmp_path):
    def png(image):
        content = io.BytesIO()
        Image.fromarray(image).save(content, "png")
        return {"bytes": content.getvalue(), "path": "image.png"}

    for name, split, rows in (
        ("train-0", "train", slice(4)),
        ("train-1", "train", slice(4, 6)),
        ("test-0", "test", slice(3)),
    ):
        columns = {"img": list(map(png, PARTS[f"x_{split}"][rows])), "label": PARTS[f"y_{split}"][rows]}
        pd.DataFrame(columns).to_parquet(tmp_path / f"{name}.parquet")
    assert_is_sample(read(tmp_path))
    with pytest.raises(InputError, match="label_column"):
        local_dataset(tmp_path, "fine_label", 0.25)


def test_an_npz_file(tmp_path):
    np.savez(tmp_path / "data.npz", **PARTS)
    assert_is_sample(read(tmp_path / "data.npz"))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"y_test": np.array([{}, {}, {}])}, "allow_pickle"),
        ({"y_test": np.arange(2)}, "one label for each"),
        ({"y_test": np.array([0, np.nan, 1])}, "label is missing"),
        ({"x_test": np.full((3, 4, 5), np.inf)}, "finite"),
        ({"x_test": np.zeros((3, 7))}, "shape"),
        ({"y_train": np.zeros(6), "y_test": np.zeros(3)}, "1 distinct"),
    ],
)
def test_a_bad_npz_file_is_named(change, cause, tmp_path):
    np.savez(tmp_path / "data.npz", **PARTS | change)
    with pytest.raises(InputError, match=rf"data\.npz.*{cause}"):
        read(tmp_path / "data.npz")


def test_a_labelled_table(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text(";a;Label;b;split\n0;1;dog;2;train\n1;3;cat;4;Test\n2;5;cat;6;train\n", "utf-8-sig")
    dataset = read(path)
    assert (dataset.x_train.tolist(), dataset.y_train.tolist()) == ([[1, 2], [5, 6]], [1, 0])
    assert (dataset.x_test.tolist(), dataset.y_test.tolist()) == ([[3, 4]], [0])
    path.write_text("a,label\n" + "".join(f"{row},{row % 2}\n" for row in range(8)))
    assert (len(read(path).y_train), len(read(path).y_test)) == (6, 2)
    path.write_text("a,label\n1,0\n,1\n")
    with pytest.raises(InputError, match="column 'a', row 2"):
        read(path)


@pytest.mark.parametrize("mark", ["NA", "nan", "?", "none"])
def test_a_mark_of_a_missing_label_is_no_class_among_numbers_but_may_be_among_words(mark, tmp_path):
    (path := tmp_path / "table.csv").write_text(f"a,label\n1,0\n2,1\n3,{mark}\n4,1\n")
    with pytest.raises(InputError, match=r"column 'label', row 3: .* is not a label"):
        read(path)
    path.write_text(f"a,label\n1,EU\n2,SA\n3,{mark}\n4,SA\n")
    assert read(path).actions == 3
    path.write_text("a,label\n1,EU\n2,SA\n3,\n4,SA\n")
    with pytest.raises(InputError, match="column 'label', row 3: an empty cell"):
        read(path)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [("1 10 2 1.0 10.0", [0, 1, 2, 0, 1]), ("True false TRUE", [1, 0, 1]), ("1.1 1.10 007 7 A a", [1, 2, 0, 3, 4, 5])],
)
def test_two_spellings_of_a_whole_number_or_a_truth_are_one_class(labels, classes, tmp_path):
    rows = "".join(f"0,{label},train\n" for label in labels.split())
    (path := tmp_path / "table.csv").write_text(f"a,label,split\n{rows}{rows.replace('train', 'test')}")
    assert read(path).y_train.tolist() == classes


@pytest.mark.slow
def test_resnet_features_are_those_before_the_classifier_at_each_size(tmp_path):
    torch.manual_seed(0)
    network = models.resnet50().eval()
    save_file(network.state_dict(), tmp_path / "weights.safetensors")
    images = RNG.integers(256, size=(1, 8, 8, 3), dtype=np.uint8)
    weights = fetch_weights(str(tmp_path / "weights.safetensors"))
    for side in (32, 224):
        found = embed(images, weights, "cpu", side=side)
        theirs = models.ResNet50_Weights.DEFAULT.transforms(resize_size=side, crop_size=side)
        prepare = v2.Compose([v2.ToImage(), v2.ToDtype(torch.float32, scale=True), v2.Resize(side), theirs])
        with torch.no_grad():
            np.testing.assert_allclose(network.fc(torch.tensor(found)), network(prepare(images[0])[None]), atol=0.01)


def test_weights_of_another_network_are_refused(tmp_path):
    save_file({"conv1.weight": torch.zeros(3)}, tmp_path / "other.safetensors")
    with pytest.raises(InputError, match="not a ResNet-50"):
        fetch_weights(str(tmp_path / "other.safetensors"))


@pytest.mark.slow
def test_weights_may_be_parameters_in_bfloat16_and_are_used_without_tf32(monkeypatch):
    weights = models.resnet50().to(torch.bfloat16).state_dict(keep_vars=True)
    monkeypatch.setattr(models.ResNet50_Weights, "get_state_dict", lambda *_, **__: weights)
    found = fetch_weights("IMAGENET1K_V2")
    assert found["conv1.weight"].tolist() == weights["conv1.weight"].tolist()
    allowed = set()
    hook = torch.nn.modules.module.register_module_forward_pre_hook(
        lambda *_: allowed.add(torch.backends.cudnn.allow_tf32) if torch.is_inference_mode_enabled() else None
    )
    with hook:
        embed(np.zeros((1, 8, 8), np.uint8), found, "cpu")
    assert (allowed, torch.backends.cudnn.allow_tf32) == ({False}, True)
