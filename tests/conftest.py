import functools
import gc
import os
import re
import shutil
import sys
from pathlib import Path

os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", CUDA_VISIBLE_DEVICES="", TF_ENABLE_ONEDNN_OPTS="1")
os.environ.update(TF_NUM_INTRAOP_THREADS="1", OMP_NUM_THREADS="1")  # Two workers share the cores.
# PyPI's PyTorch imports Triton if it can, which crashes a process that has loaded TensorFlow.
sys.modules["triton"] = None
gc.set_threshold(100_000)  # Tracing graphs makes many objects. This saves a tenth of the time.

import nltk  # noqa: E402
import pytest  # noqa: E402
import tensorflow as tf  # noqa: E402
from selenium import webdriver  # noqa: E402
from tensorflow.python.util import tf_stack  # noqa: E402

import tfsum  # noqa: E402
from tests.helpers import forget_plugins, lines, optimizing_graphs, run, write  # noqa: E402
from tests.tiny_bart import write_bart  # noqa: E402
from tests.tiny_t5 import train_pieces, write_t5  # noqa: E402
from tfrecords_tools import prepare  # noqa: E402
from tfrecords_tools.base.hub import Snapshot  # noqa: E402
from tfrecords_tools.corpus.generated import write_demo_corpus  # noqa: E402
from tfsum import export, train  # noqa: E402

tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)
# On inputs as small as the tests', optimizing a graph takes longer than running it. The commands
# that tests start as processes still optimize theirs, as does the training of the shared models.
tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
# TensorFlow records the Python stack for each op that it traces, and pytest's is deep. Keeping
# one saves a tenth of the tracing. Remove this line to see where a failing op was defined.
tf_stack.extract_stack = functools.cache(tf_stack.extract_stack)

# The default shortlist would hold all of the demo's words.
EXTRA_FLAGS = {
    "fre_lvt": "--shortlist=64",
    "headline": "--shortlist=64 --entities --token_features=number --n_best=2",
    "pretrained": "--shortlist=64 --lvt_size=100 --lvt_negatives=16 --batch_tokens=768 "
    "--peak_learning_rate=0.01 --prefix=summarize: --lora_rank=0",
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Gives one worker all tests that share the trained models, and marks them as slow.

    The rest go file by file. The longest groups come first, so that both workers end together.
    """

    def group(item):
        return "trained" if "trained" in item.fixturenames else item.path.stem

    for item in items:
        item.add_marker(pytest.mark.xdist_group(group(item)))
        if group(item) == "trained":
            item.add_marker(pytest.mark.slow)
    slow = {group(item) for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: (group(item) != "trained", group(item) not in slow))


@pytest.fixture(autouse=True, scope="session")
def no_nltk_download():
    def refuse(*args, **kwargs):
        raise ValueError("tests have no network")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(nltk, "download", refuse)
        yield


@pytest.fixture(autouse=True, scope="session")
def own_cache(tmp_path_factory):
    os.environ["TFSUM_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def no_plugins():
    forget_plugins()


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("TFSUM_TEST_DATA", "/nonexistent"))
    if not folder.is_dir():
        pytest.skip("TFSUM_TEST_DATA names no folder of real corpora")
    return folder


@pytest.fixture
def transformers():
    pytest.importorskip("torch", reason="make peers installs PyTorch")
    return pytest.importorskip("transformers", reason="make peers installs transformers")


@pytest.fixture
def browser(tmp_path):
    binary, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (binary and driver):
        pytest.skip("the pages' tests need chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = binary
    for flag in ("headless", "disable-gpu", "disable-background-networking", "disable-sync"):
        options.add_argument(f"--{flag}")
    options.add_argument("--disable-component-update")
    options.add_argument(f"--user-data-dir={tmp_path}/browser")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as started:
        yield started


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The demo corpus: raw text, with case and digits."""
    folder = tmp_path_factory.mktemp("demo")
    write_demo_corpus(folder)
    return folder


@pytest.fixture(scope="session")
def data_dir(demo, tmp_path_factory):
    """The demo corpus, prepared from Gigaword's spelling of it: PTB tokens, lower case and #.

    The training split comes with its trees, dates and plurals. The annotator does the others.
    """
    folder = tmp_path_factory.mktemp("data")
    tokenize = nltk.TreebankWordTokenizer().tokenize
    flags = {}
    for split in ("train", "valid"):
        for side, suffix in (("source", "src"), ("target", "tgt")):
            text = [
                re.sub(r"\d", "#", " ".join(tokenize(line)).lower()).replace("witnesses", "<unk>")
                for line in lines(demo / f"{split}.{suffix}")
            ]
            flags[f"{split}_{side}"] = write(folder / f"{split}.{suffix}", text)
    trees = (demo / "train.conllu").read_text().replace("witnesses", "<unk>")
    trees = re.sub(r"(?m)^(\d+\t)(\d+)", lambda m: m[1] + "#" * len(m[2]), trees)
    trees = re.sub(r"(?m)^(\d+\t\w+day\t.*)_$", r"\1NER=B-DATE", trees)
    trees = re.sub(r"(?m)(\tNNS\t)_", r"\1Number=Plur", trees)
    flags["train_annotations"] = write(folder / "train.conllu", [trees])
    run(prepare, data_dir=folder / "data", max_source_length=40, token_features="Number", **flags)
    return folder / "data"


@pytest.fixture(scope="session")
def tiny_t5(demo, tmp_path_factory):
    """Returns the Hugging Face folder of a random `t5` or `flan`, with the demo corpus's pieces."""
    pieces = train_pieces(lines(demo / "train.src") + lines(demo / "train.tgt"))
    return functools.cache(lambda kind: write_t5(tmp_path_factory.mktemp(kind), kind, pieces))


@pytest.fixture(scope="session")
def tiny_bart(demo, tmp_path_factory):
    """The Hugging Face folder of a random BART, with the demo corpus's pieces."""
    texts = lines(demo / "train.src") + lines(demo / "train.tgt")
    return write_bart(tmp_path_factory.mktemp("bart"), texts)


@pytest.fixture(scope="session")
def pieces_dir(demo, tiny_t5, tmp_path_factory):
    """The demo corpus as it is written, prepared for the tiny T5s."""
    folder = tmp_path_factory.mktemp("pieces") / "data"
    flags = {"train_source": demo / "train.src", "train_target": demo / "train.tgt"}
    flags.update(train_annotations=demo / "train.conllu", valid_size=40)
    run(prepare, data_dir=folder, pretrained=tiny_t5("flan"), **flags)
    return folder


@pytest.fixture(scope="session")
def hub():
    """Returns the folder of a model of the Hugging Face hub, or skips the test."""

    def folder(name):
        try:
            snapshot = Snapshot.find(name)
            snapshot.weight_files()
        except tfsum.InputError as error:
            pytest.skip(str(error))
        return snapshot.folder

    return folder


@pytest.fixture(scope="session")
def trained(data_dir, tmp_path_factory, request):
    """Returns the model_dir of the named model, trained on first use."""

    @functools.cache
    @optimizing_graphs()
    def model_dir(model):
        folder = tmp_path_factory.mktemp(model)
        if model == "pretrained":
            flags = {"pretrained": request.getfixturevalue("tiny_t5")("flan"), "model_dir": folder}
            flags.update(data_dir=request.getfixturevalue("pieces_dir"), train_steps=500)
            run(train, *EXTRA_FLAGS[model].split(), **flags)
            return folder
        run(
            train,
            f"--flagfile=configs/{model}.flags",
            "--flagfile=configs/tiny.flags",
            *EXTRA_FLAGS.get(model, "").split(),
            data_dir=data_dir,
            model_dir=folder,
            train_steps=500,
            checkpoint_steps=300,
            batch_tokens=768,
            lvt_size=100,
            lvt_negatives=16,
        )
        return folder

    return model_dir


@pytest.fixture(scope="session")
def loaded(trained):
    """Returns the named model's summarizer, whose graph takes seconds to build."""
    return functools.cache(lambda model: tfsum.load(trained(model)))


@pytest.fixture(scope="session")
def exported(trained, tmp_path_factory):
    """Returns the version folder of the named model's export."""

    @functools.cache
    def export_dir(model):
        folder = tmp_path_factory.mktemp("export")
        run(export, model_dir=trained(model), export_dir=folder)
        return folder / "1"

    return export_dir
