import os
import shutil
import struct
import unicodedata
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageFile, ImageOps

from nonlin import NonlinError, load_data

RED = (200, 30, 30)


def save(path, image, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, **options)
    return path


def noise(seed, size=(8, 8)):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (*size, 3), np.uint8))


def fill(root, *folders, count=5):
    for folder in folders:
        for index in range(count):
            save(root / folder / f"{index}.png", noise([index, *os.fsencode(folder)]))
    return root


def decoded(root, *files, **options):
    """Load (name, image, saving options) as a test set, which keeps its order."""
    fill(root, "train/a", "train/b")
    for number, (name, image, saving) in enumerate(files):
        save(root / "test/a" / f"{number:02}{name}", image, **saving)
    return load_data(root, **options).test.images


@pytest.fixture
def root(tmp_path):
    return tmp_path / "pets"


def test_a_folder_of_classes_is_split_and_keeps_its_labels(root):
    data = load_data(fill(root, "dog", "cat", count=20))
    assert (data.name, data.classes, data.input_shape) == ("pets", ("cat", "dog"), (8, 8, 3))
    splits = [*data.training_splits(), data.test]
    assert [np.bincount(split.labels).tolist() for split in splits] == [[14, 14], [2, 2], [4, 4]]
    ours = {
        image.tobytes(): data.classes[label]
        for split in splits
        for image, label in zip(split.images, split.labels, strict=True)
    }
    assert ours == {Image.open(path).tobytes(): path.parent.name for path in root.glob("*/*")}


@pytest.mark.parametrize(
    ("splits", "sizes"),
    [
        ({"train": 10, "val": 3, "test": 4}, [20, 6, 8]),
        ({"Training": 10, "VALID": 3, "Testing": 4}, [20, 6, 8]),
        ({"train": 10, "test": 4}, [18, 2, 8]),
        ({"train": 10, "val": 3}, [18, 2, 6]),
        ({"zip/seg_train/seg_train": 10, "zip/seg_test/seg_test": 4}, [18, 2, 8]),
        ({"carsTrain": 10, "carsTest": 4, "extra": 1}, [18, 2, 8]),
        ({"train": 10}, [14, 2, 4]),
    ],
)
def test_given_splits_are_kept(splits, sizes, root):
    for split, count in splits.items():
        fill(root, f"{split}/cat", f"{split}/dog", count=count)
    data = load_data(root)
    assert data.classes == ("cat", "dog")
    assert [len(split) for split in (*data.training_splits(), data.test)] == sizes


def test_imagenets_unlabelled_test_folder_is_left_out(root):
    fill(fill(root, "train/n01/images", "train/n02/images", "test"), "val/n01", "val/n02", count=2)
    data = load_data(root)
    assert (data.classes, len(data.test)) == (("n01", "n02"), 4)
    assert "'test' has no class folders" in data.notes[0]


def test_a_class_may_be_called_train(root):
    assert load_data(fill(root, "car", "test_tube", "train")).classes == (
        "car",
        "test_tube",
        "train",
    )


def test_stray_files_are_neither_classes_nor_images(root):
    clean = load_data(fill(root, "cat", "dog")).fingerprint
    fill(root, ".ipynb_checkpoints", "__MACOSX/cat", "cat/.ipynb_checkpoints", "dog/@eaDir")
    for name in ("cat/._0.jpg", "cat/Thumbs.db", "dog/notes.txt", ".DS_Store", "README.md"):
        (root / name).write_bytes(b"\0\5\26\7")
    save(root / "preview.png", noise(0))
    (root / "cat/up").symlink_to(root)
    (root / "dog/again").symlink_to(root / "dog")
    if hasattr(os, "mkfifo"):
        os.mkfifo(root / "dog/pipe.png")
    assert load_data(root).fingerprint == clean


def test_class_names_match_across_case_and_unicode_forms(root, monkeypatch):
    decomposed = unicodedata.normalize("NFD", "CAFÉ")
    fill(root, "train/Café", "train/猫 [1]", f"test/{decomposed}", "test/猫 [1]")
    monkeypatch.setenv("HOME", str(root.parent))
    data = load_data("~/pets/")
    assert (data.classes, data.test.labels.tolist()) == (("Café", "猫 [1]"), [0] * 5 + [1] * 5)


def test_every_colour_mode_and_format_becomes_rgb(root):
    red = Image.new("RGB", (20, 12), RED)
    files = [
        (".JPG", red, {}),
        (".jpeg", red.convert("CMYK"), {}),
        (".png", red.quantize(), {}),
        (".PNG", red.convert("RGBA"), {}),
        (".gif", red, {}),
        (".webp", red, {}),
        (".bmp", red, {}),
        (".tiff", red.resize((1, 1)), {}),
        (".jpg", red, {"format": "PNG"}),
        (".png", Image.new("L", (9, 300), 77), {}),
        (".png", Image.new("LA", (9, 9), (77, 255)), {}),
        (".png", Image.new("1", (9, 9), 1), {}),
    ]
    colours = decoded(root, *files, image_size=4).mean(axis=(1, 2))
    np.testing.assert_allclose(colours, [RED] * 9 + [[77] * 3] * 2 + [[255] * 3], atol=3)


def test_drawings_on_transparency_stay_visible(root):
    pixels = np.zeros((8, 8, 4), np.uint8)
    pixels[0, :2] = (0, 0, 0, 255), (255, 255, 255, 255)
    palette = Image.new("P", (8, 8))
    drawing, clear = decoded(
        root, (".png", Image.fromarray(pixels), {}), (".png", palette, {"transparency": 0})
    )
    assert drawing[0, :3, 0].tolist() == [0, 255, 128] and (clear == 128).all()


@pytest.mark.parametrize(
    ("suffix", "dtype", "black", "white"),
    [
        (".png", np.uint16, 0, 65535),
        (".png", np.uint16, 0, 4095),
        (".pgm", np.uint16, 0, 255),
        (".tif", np.int32, -1000, 3000),
        (".tif", np.float32, 0, 1),
    ],
)
def test_deep_images_share_one_scale(suffix, dtype, black, white, root):
    ramps = np.linspace(0, 1, 64).reshape(8, 8) * [[[1]], [[0.25]]]
    files = [
        (suffix, Image.fromarray((black + r * (white - black)).astype(dtype)), {}) for r in ramps
    ]
    np.testing.assert_allclose(decoded(root, *files)[..., 0], ramps * 255, atol=1)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_every_exif_orientation_is_upright(suffix, root):
    files = []
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        files.append((suffix, noise(0), {"exif": exif}))
    ours = decoded(root, *files)
    assert len({image.tobytes() for image in ours}) == 8
    for image, path in zip(ours, sorted(root.glob("test/a/*")), strict=True):
        with Image.open(path) as stored:
            np.testing.assert_array_equal(image, ImageOps.exif_transpose(stored))


def test_large_images_shrink_whole(root, capsys):
    wide = Image.new("RGB", (900, 300))
    wide.paste(RED, (0, 0, 100, 300))
    for name in ("a", "b"):
        save(root / name / "0.jpg", wide)
    image = load_data(root).train.images[0]
    assert image.shape == (64, 64, 3) and "resized to 64×64" in capsys.readouterr().err
    np.testing.assert_allclose(image[32, 2], RED, atol=3)


def png_of(*chunks):
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks
    )


def png_header(side):
    return png_of(b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0), b"IDAT")


def test_unreadable_images_are_all_named_and_skipped_only_on_request(root, monkeypatch, capsys):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    clean = load_data(fill(root, "cat", "dog"), image_size=8).fingerprint
    whole = save(root / "cat/half.jpg", noise(0, (200, 200))).read_bytes()
    bad = {
        "cat/half.jpg": whole[: len(whole) // 2],
        "cat/empty.png": b"",
        "dog/page.jpg": b"<html>",
        "dog/large.png": png_header(11_000),
        "dog/vast.png": png_header(100_000),
    }
    for name, content in bad.items():
        (root / name).write_bytes(content)
    (root / "dog/link.jpg").symlink_to("gone")
    with pytest.raises(NonlinError, match="6 of the images") as error:
        load_data(root, image_size=8)
    assert all(name in str(error.value) for name in [*bad, "dog/link.jpg"])
    assert str(error.value).count("limit of 120,000,000 pixels") == 2
    for _ in range(2):
        assert load_data(root, image_size=8, skip_unreadable=True).fingerprint == clean
        assert "cat/half.jpg" in capsys.readouterr().err
    with pytest.raises(NonlinError, match="6 of the images"):
        load_data(root, image_size=8)
    assert ImageFile.LOAD_TRUNCATED_IMAGES


@pytest.mark.parametrize(
    ("folders", "message"),
    [
        (["cat"], "two or more classes; it has 'cat'"),
        (["."], "no class folders"),
        (["train", "test"], "two or more classes; it has none"),
        (["train/cat", "train/dog", "test/dogs"], "lacks: 'dogs'. Did you mean 'dog'"),
        (["train/cat", "train/dog", "val/eel"], "validation set has classes"),
        (["cat/train", "cat/test", "dog/train", "dog/test"], "holds splits"),
        (["val/cat", "val/dog", "test/cat", "test/dog"], "classes or splits"),
        (["train/cat", "train/dog", "holdout/cat"], "classes or splits"),
        (["train/cat", "train/dog", "test/cat", "test2/cat"], "could be the test set"),
        (["cat", "dog" + "/a" * 40], "nested more than"),
    ],
)
def test_layouts_that_cannot_be_used_name_the_cause(folders, message, root):
    with pytest.raises(NonlinError, match=message):
        load_data(fill(root, *folders, count=1))


def test_an_empty_class_is_named(root):
    (fill(root, "cat", "dog") / "eel").mkdir()
    with pytest.raises(NonlinError, match="empty of images: 'eel'"):
        load_data(root)
    (root / "eel/0.png").touch()
    with pytest.raises(NonlinError, match=r"empty once.*'eel'"):
        load_data(root, skip_unreadable=True)


def test_the_cache_is_reused_until_a_file_changes(root, tmp_path, capsys):
    path = save(fill(root, "cat", "dog") / "cat/x.bmp", noise(1))
    seen = {load_data(root).fingerprint}
    assert "Decoding" in capsys.readouterr().err
    assert load_data(root).fingerprint in seen and capsys.readouterr().err == ""

    def overwrite_keeping_size_and_time():
        before = path.stat()
        save(path, noise(2))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    changes = [
        overwrite_keeping_size_and_time,
        lambda: path.rename(root / "dog/x.bmp"),
        lambda: (root / "dog/x.bmp").unlink(),
        lambda: save(path, noise(3)),
    ]
    for change in changes:
        change()
        seen.add(load_data(root).fingerprint)
    assert len(seen) == 5
    assert len(list((tmp_path / "cache").rglob("facts.json"))) == 1
    assert load_data(shutil.copytree(root, tmp_path / "moved")).fingerprint in seen


def test_a_full_disk_is_noticed_before_decoding(root, monkeypatch, capsys):
    usage = shutil.disk_usage(root.parent)._replace(free=10**6)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(NonlinError, match=r"needs 1\.0 GB.*NONLIN_CACHE"):
        load_data(fill(root, "cat", "dog"), image_size=4096)
    assert "Decoding" not in capsys.readouterr().err


def test_parallel_decoding_gives_the_same_data(root, tmp_path, monkeypatch):
    alone = load_data(fill(root, "cat", "dog", count=100)).fingerprint
    monkeypatch.setattr("nonlin.data.folders._WORTH_PROCESSES", 0)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "2")
    (root / "dog/bad.jpg").touch()
    data = load_data(root, skip_unreadable=True)
    assert data.fingerprint == alone and "dog/bad.jpg" in data.notes[0]


def test_the_training_images_alone_choose_the_size(root):
    for index in range(10):
        save(root / "train" / "ab"[index % 2] / f"{index}.png", noise(index, (4, 6)))
    save(root / "test/a/wide.png", noise(0, (8, 12)))
    assert load_data(root).input_shape == (4, 6, 3)


def write_deep(path, values):
    """Write 16-bit bands, which Pillow cannot. A TIFF's name says how it is stored."""
    path.parent.mkdir(parents=True, exist_ok=True)
    height, width, bands = values.shape
    rows = values.astype(">u2")
    if path.suffix == ".png":
        kind = {2: 4, 3: 2, 4: 6}[bands]
        header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 16, kind, 0, 0, 0)
        pixels = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
        path.write_bytes(png_of(header, b"IDAT" + pixels, b"IEND"))
    elif path.suffix == ".ppm":
        path.write_bytes(f"P6 {width} {height} 65535\n".encode() + rows.tobytes())
    else:
        options = {
            "byteorder": ">" if "big" in path.name else "<",
            "compression": "zlib" if "zip" in path.name else None,
            "extratags": [(274, "H", 1, 3)] if "turned" in path.name else [],
        }
        stored = values[::-1, ::-1] if "turned" in path.name else values
        tifffile.imwrite(path, stored.astype(np.uint16), photometric="rgb", **options)


@pytest.mark.parametrize("white", [255, 4095, 65535])
@pytest.mark.parametrize(
    ("name", "bands"),
    [
        (name, 3)
        for name in (".png", ".ppm", ".tif", "big.tif", "zip.tif", "bigzip.tif", "turned.tif")
    ]
    + [(".png", 2), (".png", 4), (".tif", 4)],
)
def test_deep_colour_keeps_its_contrast(name, bands, white, root):
    shown = np.asarray(noise(0)) / 255 * [[[[1]]], [[[0.25]]]]
    shown = shown[..., [0, 0, 0]] if bands == 2 else shown
    for number, picture in enumerate(shown):
        colours = np.rint(picture[..., : 1 if bands == 2 else 3] * white)
        opaque = np.full((8, 8, bands - colours.shape[2]), 65535)
        write_deep(root / f"test/a/{number}{name}", np.dstack([colours, opaque]))
    np.testing.assert_allclose(decoded(root), shown * 255, atol=1)


def test_colour_that_fills_16_bits_keeps_its_upper_8(root):
    values = np.random.default_rng(0).integers(0, 65536, (8, 8, 3))
    write_deep(root / "test/a/0.png", values)
    np.testing.assert_array_equal(decoded(root)[0], values >> 8)


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((3, 8, 8), {"photometric": "minisblack"}, "3 pages"),
        ((8, 8, 4), {"photometric": "rgb", "extrasamples": ["unspecified"]}, "4 bands"),
        ((8, 8, 5), {"photometric": "rgb", "extrasamples": [2, 0]}, "5 bands"),
        ((3, 8, 8), {"photometric": "rgb", "planarconfig": "separate"}, "in planes"),
    ],
)
def test_a_tiff_that_would_lose_content_is_refused_by_name(shape, options, message, root):
    path = fill(root, "cat", "dog") / "cat/scan.tif"
    tifffile.imwrite(
        path, np.ones(shape, np.uint16 if "planes" in message else np.uint8), **options
    )
    with pytest.raises(NonlinError, match=rf"cat/scan\.tif.*{message}"):
        load_data(root)
    with pytest.raises(NonlinError, match=message):
        load_data(path)
    with Image.open(path) as image, pytest.raises(NonlinError, match=message):
        load_data(([image] * 4, [0, 1, 0, 1]))


def test_a_tiffs_preview_is_no_page(root):
    with tifffile.TiffWriter(fill(root, "test/a", count=1) / "test/a/1.tif") as file:
        file.write(np.asarray(noise(0)))
        file.write(np.asarray(noise(0))[::2, ::2], subfiletype=1)
    np.testing.assert_array_equal(decoded(root)[1], noise(0))


def test_later_frames_and_files_of_other_kinds_are_noted(root):
    save(fill(root, "cat", "dog") / "cat/a.gif", noise(0), save_all=True, append_images=[noise(1)])
    (root / "dog/scan.dcm").touch()
    other, frames = load_data(root).notes
    assert "'dog/scan.dcm'" in other and "first frame is used of 1 animation" in frames


def test_two_levels_of_folders_need_to_be_told_which_are_the_classes(root):
    fill(root, "fold1/a", "fold1/b", "fold2/a", "fold2/b")
    with pytest.raises(
        NonlinError, match=r"outer folders, 'fold1', 'fold2', or the inner ones, 'a'"
    ):
        load_data(root)
    assert load_data(root, layout="outer").classes == ("fold1", "fold2")
    data = load_data(root, layout="inner")
    ours = {
        image.tobytes(): data.classes[label]
        for split in (data.train, data.test)
        for image, label in zip(split.images, split.labels, strict=True)
    }
    assert ours == {Image.open(path).tobytes(): path.parent.name for path in root.glob("*/*/*")}


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ("a/images/1 a/masks/1 b/images/1 b/masks/1", "a/masks"),
        ("a/1 b/1 b/Ground_Truth/1", "b/Ground_Truth"),
        ("a/1 a/1_mask b/1", "a/1_mask.png"),
        ("images/1 labels/1", "labels"),
        ("with_mask/1_mask mask/1 no_mask/first/1 no_mask/second/1", None),
    ],
)
def test_masks_are_not_taken_for_examples(files, named, root):
    for number, name in enumerate(files.split()):
        save(root / f"{name}.png", noise(number))
    if named:
        with pytest.raises(NonlinError, match=f"'{named}' looks like masks"):
            load_data(root)
    data = load_data(root, layout="outer" if named else None)
    assert len(data.train) + len(data.test) == len(files.split())


def test_an_image_folder_may_share_its_name_with_a_bundled_photo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fill(tmp_path / "flower", "rose", "tulip")
    assert load_data("flower").classes == ("rose", "tulip")
    assert load_data("flower", task="field").task == "field"
