"""One tiny network that marks red areas, written in the ways that exporters and converters write it."""

import json
import re
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser

from edgecervix import InputError, Segmenter
from edgecervix.backends.onnxruntime import OnnxRunner
from edgecervix.data.phantom import phantom
from edgecervix.engines.importing import Preprocessing, import_onnx
from edgecervix.imaging.outlines import probabilities
from edgecervix.imaging.overlap import dice
from edgecervix.imaging.sampling import shrink
from edgecervix.inference.outliner import Outliner

PICTURE = shrink(phantom(0, (160, 120))[0], (48, 32))
LOGITS = 20 * (PICTURE[..., 2] / 255 - PICTURE[..., 1] / 255) - 5
OPTIONS = ["--size", "48x32", "--channels", "rgb", "--mean", "0", "--std", "1", "--backend", "onnxruntime"]
WEIGHTS = {
    "w": np.reshape([20.0, -20, 0], (1, 3, 1, 1)),
    "b": [-5.0],
    "w2": np.reshape([-10.0, 10, 0, 10, -10, 0], (2, 3, 1, 1)),
    "b2": [2.5, -2.5],
    "w3": np.reshape([-10.0, 10, 0, 10, -10, 0, 0, 0, 0], (3, 3, 1, 1)),
    "b3": [2.5, -2.5, -99],
    "wide": np.ones((1, 1, 7, 7)) / 49,
    "one": 1.0,
    "half": 0.5,
    "full": 255.0,
    "twice": [1.0, 1, 2, 2],
    "first": np.array([0]),
    "second": np.array([1]),
    "third": np.array([2]),
}
ONE, TWO, THREE = "l = Conv(x, w, b)", "l = Conv(x, w2, b2)", "l = Conv(x, w3, b3)"
PLAIN = "y = Conv(x, w, b)"


def written(body, takes="float[1,3,32,48] x", gives="float[n] y", opset=17, dtype=np.float32, **saving):
    model = parser.parse_model(f'<ir_version: 8, opset_import: ["" : {opset}]> net ({takes}) => ({gives}) {{ {body} }}')
    for name, value in WEIGHTS.items():
        if re.search(rf"\b{name}\b", body):
            array = np.asarray(value)
            model.graph.initializer.append(
                numpy_helper.from_array(array.astype(dtype) if array.dtype.kind == "f" else array, name)
            )
    for dim in model.graph.input[0].type.tensor_type.shape.dim:
        if dim.dim_param == "minus_one":
            dim.dim_value = -1
    onnx.save(model, "net.onnx", **saving)
    return Path("net.onnx")


def imported_map(path, channel=1, output=None):
    model = import_onnx(path, Preprocessing((48, 32), True, (0,) * 3, (1,) * 3, channel, output))
    return Outliner(OnnxRunner(model.graph)).maps(PICTURE)[0]


SOFT = {
    "cast after sigmoid": {
        "body": "h = Cast<to=10>(x) l = Conv(h, w, b) s = Sigmoid(l) y = Cast<to=1>(s)",
        "dtype": "f2",
    },
    "fp16 in and out": {"body": PLAIN, "takes": "float16[1,3,32,48] x", "gives": "float16[n] y", "dtype": "f2"},
    "uint8 nhwc": {
        "body": "t = Transpose<perm=[0,3,1,2]>(i) f = Cast<to=1>(t) x = Div(f, full) " + PLAIN,
        "takes": "uint8[1,32,48,3] i",
    },
    "dynamic axes": {"body": PLAIN, "takes": "float[n,c,h,v] x"},
    "axes of -1": {"body": PLAIN, "takes": "float[minus_one,3,minus_one,minus_one] x"},
    "no batch": {"body": f"x = Unsqueeze(i, first) {ONE} y = Squeeze(l)", "takes": "float[3,32,48] i"},
    "nhwc softmax": {
        "body": f"x = Transpose<perm=[0,3,1,2]>(i) {TWO} t = Transpose<perm=[0,2,3,1]>(l) y = Softmax(t)",
        "takes": "float[n,h,v,3] i",
    },
    "spelt-out softmax": {"body": f"{TWO} e = Exp(l) s = ReduceSum(e, second) y = Div(e, s)"},
    "spelt-out sigmoid": {"body": f"{ONE} m = Neg(l) e = Exp(m) s = Add(e, one) y = Reciprocal(s)"},
    "log softmax": {"body": f"{TWO} y = LogSoftmax<axis=1>(l)"},
    "one class of a log softmax": {"body": f"{TWO} s = LogSoftmax<axis=1>(l) y = Slice(s, second, third, second)"},
    "log sigmoid": {"body": f"{ONE} s = Sigmoid(l) y = Log(s)"},
    "three classes": {"body": f"{THREE} y = Identity(l)"},
    "softmax of three": {"body": f"{THREE} y = Softmax<axis=1>(l)"},
    "external data": {"body": PLAIN, "save_as_external_data": True, "location": "net.data", "size_threshold": 0},
    "opset 7": {"body": f"{ONE} y = Sigmoid(l)", "opset": 7},
    "opset 21": {"body": f"{ONE} y = Sigmoid(l)", "opset": 21},
    # Gelu(l) - Gelu(-l) is l, in either form.
    "gelu": {"body": f"{ONE} m = Neg(l) p = Gelu(l) q = Gelu(m) y = Sub(p, q)", "opset": 20},
    "gelu by tanh": {
        "body": f'{ONE} m = Neg(l) p = Gelu<approximate="tanh">(l) q = Gelu(m) y = Sub(p, q)',
        "opset": 20,
    },
    "opset 22": {"body": PLAIN, "opset": 22},
}


@pytest.mark.parametrize("form", SOFT)
def test_each_form_gives_the_networks_probabilities(form):
    assert 0.1 < (LOGITS > 0).mean() < 0.9
    assert np.abs(probabilities(imported_map(written(**SOFT[form]))) - probabilities(LOGITS)).max() < 2e-3


@pytest.mark.parametrize(
    "body",
    [
        f"{TWO} y = ArgMax<axis=1, keepdims=0>(l)",
        f"{THREE} a = ArgMax<axis=1>(l) y = Cast<to=2>(a)",
        f"{ONE} s = Sigmoid(l) y = Greater(s, half)",
    ],
)
def test_a_network_that_decides_for_itself_keeps_its_decision(body):
    assert np.array_equal(imported_map(written(body)) > 0, LOGITS > 0)


@pytest.mark.parametrize(("opset", "op"), [(9, "Upsample"), (10, "Resize")])
def test_an_old_resize_samples_where_it_did(opset, op):
    got = imported_map(written(f'{ONE} y = {op}<mode="linear">(l, twice)', opset=opset))
    assert np.abs(got[::2, ::2] - LOGITS).max() < 1e-3


def test_one_of_several_outputs_is_named_and_never_guessed():
    path = written(f"{PLAIN} aux = Neg(y)", gives="float[n] aux, float[n] y")
    with pytest.raises(InputError, match=r"aux .* y .*--onnx-output"):
        imported_map(path)
    assert np.abs(imported_map(path, output="y") - LOGITS).max() < 1e-3


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        ({"body": f"{ONE} s = Sigmoid(l) y = Mul(s, full)"}, "nothing below 0"),
        ({"body": f"{ONE} m = Neg(l) s = Softplus(m) y = Neg(s)"}, "logarithms"),
        ({"body": f"{TWO} y = Softmax<axis=1>(l)", "opset": 11}, "not over its classes"),
        ({"body": f"{ONE} y = Conv(l, wide)"}, "no map of the whole"),
        ({"body": f"{TWO} y = GlobalAveragePool(l)"}, "no map"),
        ({"body": f"{ONE} q = QuantizeLinear(l, one) y = DequantizeLinear(q, one)"}, "already quantised"),
        ({"body": f"{ONE} r = RandomNormalLike(l) y = Add(l, r)"}, "evaluation mode"),
        ({"body": f"{ONE} y = Add(l, z)", "takes": "float[1,3,32,48] x, float[1] z"}, "one input"),
        ({"body": "y = Identity(x)", "takes": "float[1,1,32,48] x"}, "3 channels"),
        ({"body": f"{ONE} y = NoSuchOperator(l)"}, "NoSuchOperator"),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(form, cause):
    with pytest.raises(InputError, match=rf"(?s)net\.onnx.*{cause}"):
        imported_map(written(**form))


def test_an_index_map_needs_the_cervixs_index():
    with pytest.raises(InputError, match=r"3 classes.*--cervix-channel 0 to 2"):
        imported_map(written(f"{THREE} y = ArgMax<axis=1>(l)"), channel=None)


@pytest.mark.parametrize("spoil", [lambda: Path("net.data").unlink(), lambda: Path("net.onnx").write_bytes(b"")])
def test_a_missing_part_is_named(cli, spoil):
    path = written(**SOFT["external data"])
    spoil()
    ran = cli("build-engine", path, *OPTIONS)
    assert ran.status == 2 and "net.onnx" in ran.err and "again" in ran.err


def test_a_network_for_bytes_takes_no_normalisation(cli):
    path = written(**SOFT["uint8 nhwc"])
    ran = cli("build-engine", path, *OPTIONS[:4], "--backend", "onnxruntime")
    assert ran.status == 0 and "would go unseen" in ran.out
    ran = cli("build-engine", path, *OPTIONS[:4], "--mean", "0.5", "--std", "0.25")
    assert ran.status == 2 and "Drop --mean and --std" in ran.err


def test_a_converters_fp16_file_gives_its_twins_mask(cli, data):
    case, masks = data.parent / "cases/onnx-fp16-sigmoid", []
    if not case.exists():
        pytest.skip("needs the folder of cases beside the real images")
    for name in ("half", "twin"):
        assert cli("build-engine", case / f"{name}.onnx", *OPTIONS, "--size", "64x64", "--out", name).status == 0
        with Segmenter.load(name) as segmenter:
            masks.append(segmenter(cv2.imread(str(case / "a.jpg"))).mask)
    assert dice(*masks) > 0.995 and masks[0].sum() == pytest.approx(10754, rel=0.01)


@pytest.mark.parametrize("labels", ["masks", "boxes"])
def test_a_wrong_channel_order_is_refused_beside_a_fixed_mask(cli, labels):
    for folder in ("data/images", "data/masks" if labels == "masks" else "data/labels"):
        Path(folder).mkdir(parents=True)
    for seed in range(22):
        image, mask = phantom(seed, (160, 120))
        image[..., 2] = np.where(mask, 255, image[..., 1])
        cv2.imwrite(f"data/images/{seed}.png", image)
        x, y, width, height = np.divide(cv2.boundingRect(mask.view(np.uint8)), (160, 120) * 2)
        if labels == "masks":
            cv2.imwrite(f"data/masks/{seed}.png", mask * np.uint8(255))
        else:
            Path(f"data/labels/{seed}.txt").write_text(f"0 {x + width / 2} {y + height / 2} {width} {height}")
    command = ["build-engine", written(PLAIN), *OPTIONS, "--data", "data", "--precision", "fp32", "--out", "e"]
    wrong = cli(*command, "--channels", "bgr", "--report", "r.html")
    assert wrong.status == 3 and f"is 0.000 on 22 true {labels}" in wrong.err and not Path("e").exists()
    assert "far worse than a fixed mask" in Path("r.html").read_text()
    right = cli(*command)
    assert right.status == 0 and re.search(r"FP32's own (Dice|box IoU) is 0\.9", right.out)
    assert json.loads(Path("e/engine.json").read_text())["gate"]["source"] == "measured"
